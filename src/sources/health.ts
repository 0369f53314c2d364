// How a source is doing. Its row in `source_states` has an error for each activity whose last try failed.

import { LRUCache } from 'lru-cache';
import type { z } from 'zod';
import { messageOf } from '../base/errors.ts';
import { oneLine } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { cleanText, raw, sql } from '../db/sql.ts';
import type { sourceHealth } from './schema.ts';

/** The column that has the time of each activity's last success. */
const TIMES = { hearing: 'heard_at', reading: 'read_at', importing: 'read_at' };
/** A busy source's row is written no more often than this for one result. */
const NOTE_GAP_MS = 1_000;

export class HealthNotes {
  readonly #lastNoted = new LRUCache<string, 'success' | 'failure'>({ max: 10_000, ttl: NOTE_GAP_MS });

  constructor(private readonly db: Queryable) {}

  /** Runs `work`, and notes how it went. */
  async watch<Result>(sourceId: number, activity: keyof typeof TIMES, work: () => Promise<Result>): Promise<Result> {
    const result = await work().catch(async (error) => {
      await this.#note(sourceId, activity, cleanText(oneLine(messageOf(error), 1_000)));
      throw error;
    });
    await this.#note(sourceId, activity);
    return result;
  }

  async #note(sourceId: number, activity: keyof typeof TIMES, message?: string): Promise<void> {
    const [key, result] = [`${sourceId} ${activity}`, message === undefined ? 'success' : 'failure'] as const;
    if (this.#lastNoted.get(key) === result) return;
    this.#lastNoted.set(key, result);
    const change =
      message === undefined
        ? sql`${raw(TIMES[activity])} = now(), errors = errors - ${activity}::text`
        : sql`errors = errors || jsonb_build_object(${activity}::text, jsonb_build_object(
            'message', ${message}::text, 'at', now(), 'since', coalesce(errors -> ${activity}::text -> 'since', to_jsonb(now()))))`;
    // The work has been done, whatever becomes of its note.
    await this.db
      .query(sql`update zenith_bus.source_states set ${change} where source_id = ${sourceId}`)
      .catch(() => {});
  }
}

/** The sources that exist, as `source`, with the columns of `HealthRow`. */
export const SOURCES_WITH_HEALTH = sql`(
  select sources.*, heard_at, read_at, trouble.*, import_done, import_total, import_finished_at,
    (select count(*) from zenith_bus.source_problems where source_id = id) as problems,
    case when is_polled and enabled then greatest(0, extract(epoch from now() - coalesce(caught_up_at, connected_at)))::float8 end as behind_sec
  from zenith_bus.sources join zenith_bus.source_states on source_id = id left join lateral (
    select message as last_error, at as last_error_at, min(since) over () as failing_since from (
      select value ->> 'message' as message, (value ->> 'at')::timestamptz as at, (value ->> 'since')::timestamptz as since from jsonb_each(errors)
      union all select 'Instance ' || instance_id || ': ' || message, since, since from zenith_bus.source_problems where source_id = id
    ) failures order by at desc limit 1) trouble on true
  where deleted_at is null) source`;

type Health = z.input<typeof sourceHealth>;

export interface HealthRow extends Omit<Health, 'state' | 'import'> {
  enabled: boolean;
  importSince: Date | null;
  importDone: number | null;
  importTotal: number | null;
  importFinishedAt: Date | null;
}

export function showHealth(row: HealthRow): Health {
  const { enabled, importSince, importDone: done, importTotal: total } = row;
  const state = row.importFinishedAt ? 'finished' : enabled && importSince ? 'running' : 'stopped';
  return {
    ...row,
    state: !enabled ? 'disabled' : row.lastError ? 'failing' : 'ok',
    import: done === null ? null : { state, done, total },
  };
}

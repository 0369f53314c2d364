// A report's period: its rows in stretches, and the part of it that retention has removed.
import { z } from 'zod';
import { shownTime } from '../api/fields.ts';
import type { TimeRange } from '../api/time.ts';
import { one, type Queryable } from '../db/database.ts';
import { all, between, type Condition, raw, type Sql, sql, table } from '../db/sql.ts';

interface Timeline {
  table: string;
  /** An indexed time, and a number that orders the rows of one time. */
  time: string;
  seq: string;
  stretchRows: number;
}

/**
 * Yields conditions that together select the period, in order. Each selects a bounded number of rows, whoever owns them,
 * so that no query holds a connection for long. The embedded store has only one.
 */
export async function* splitPeriod(db: Queryable, timeline: Timeline, range: TimeRange): AsyncGenerator<Sql> {
  const [time, seq] = [raw(timeline.time), raw(timeline.seq)];
  for (let after: Condition; ; ) {
    const rest: Sql = all(between(timeline.time, range), after);
    // As JSON a time keeps its microseconds, whatever the session's date style.
    const [last]: { at: string; seq: number }[] = await db.query(sql`
      select to_json(${time}) as at, ${seq} as seq from (
        select ${time}, ${seq} from ${table(timeline.table)} where ${rest}
        order by ${time}, ${seq} offset ${timeline.stretchRows - 1} limit 1) last`);
    if (!last) return yield rest;
    const place = sql`(${last.at}::timestamptz, ${last.seq}::bigint)`;
    yield all(rest, sql`${time} <= ${last.at}::timestamptz and (${time}, ${seq}) <= ${place}`);
    after = sql`${time} >= ${last.at}::timestamptz and (${time}, ${seq}) > ${place}`;
  }
}

export const removedUntil = shownTime
  .nullable()
  .describe('Retention has removed history from the start of the period up to this time');

/** `isOwn` is a condition on `tenant_id`. */
export async function findRemovedUntil(db: Queryable, isOwn: Sql, { startAt, endAt }: TimeRange): Promise<Date | null> {
  const { until } = await one<{ until: Date | null }>(
    db,
    sql`select greatest(removed_until, (select max(until_at) from zenith_bus.removed_history where ${isOwn})) as until
        from zenith_bus.installation`,
  );
  if (!until || (startAt && until < startAt)) return null;
  return endAt && endAt < until ? endAt : until;
}

export const fileFormat = z.enum(['csv', 'xlsx']).describe('Gives every row as a file, in place of a page');
export type FileFormat = z.infer<typeof fileFormat>;

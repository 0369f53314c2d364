// The instance as it was at an event that does not carry it. A retry must not send the amount of a later round.
import type { Queryable } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';
import { parseExact } from '../json/parse.ts';
import type { InstanceKey } from './dispatched.ts';

/** How far back the last event that carried the instance is looked for. */
const MAX_EVENTS_BACK = 1_000;

export interface StoredInstance {
  /** Null when it is over the size that was asked for. */
  json: string | null;
  /** The text is that of an event which carries the instance. */
  isEvent: boolean;
}

/** By `seq`. The bus's copy is used where no earlier event is newer, or none is left. */
export async function readInstancesAt(
  db: Queryable,
  events: (InstanceKey & { seq: number })[],
  maxBytes: number | null = null,
): Promise<Map<number, StoredInstance>> {
  if (events.length === 0) return new Map();
  const wanted = events.map(({ tenantId, instanceId, seq }) => ({ tenantId, instanceId, at: seq }));
  const isOwn = sql`instance_id = "instanceId" and tenant_id = "tenantId"`;
  const rows = await db.query<StoredInstance & { at: number }>(sql`
    select at, is_event, case when octet_length(json) > ${maxBytes} then null else json end as json
    from json_to_recordset(${toJson(wanted)}) as wanted ("tenantId" text, "instanceId" text, at bigint), lateral (
      select * from (
        select as_of, as_of_seq, data as json, false as is_event from zenith_bus.instances where ${isOwn}
        union all (
          select occurred_at, seq, body, true
          from (select * from zenith_bus.events where ${isOwn} and seq < at order by seq desc limit ${MAX_EVENTS_BACK}) earlier
          where has_instance and body is not null limit 1)
      ) known order by as_of_seq <= at desc, as_of desc, as_of_seq desc, is_event limit 1
    ) best`);
  return new Map(rows.map(({ at, ...instance }) => [at, instance]));
}

/** As the host wrote it. */
export function parseInstance(stored: StoredInstance | undefined): unknown {
  if (!stored?.json) return undefined;
  const value = parseExact(stored.json) as { instance?: unknown };
  return stored.isEvent ? value.instance : value;
}

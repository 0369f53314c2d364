// The instance as it was at an event that does not carry it. A retry must not send the amount of a later round.
import type { Queryable } from '../db/database.ts';
import { type Sql, sql, toJson } from '../db/sql.ts';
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

/** By `seq`. It is the newest of the earlier events that carry it, and of the bus's copy unless that is from a later one. */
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
      with copy as (select as_of, as_of_seq, data from zenith_bus.instances where ${isOwn} and as_of_seq <= at)
      select as_of, as_of_seq, data as json, false as is_event from copy
      union all
      select occurred_at, seq, body, true from (
        select * from zenith_bus.events
        where ${isOwn} and seq < at and seq > coalesce((select as_of_seq from copy), 0)
        order by seq desc limit ${MAX_EVENTS_BACK}
      ) earlier
      where has_instance and body is not null
      order by as_of desc, as_of_seq desc limit 1
    ) newest`);
  return new Map(rows.map(({ at, ...instance }) => [at, instance]));
}

/** As the host wrote it. */
export function parseInstance(stored: StoredInstance | undefined): unknown {
  if (!stored?.json) return undefined;
  const value = parseExact(stored.json) as { instance?: unknown };
  return stored.isEvent ? value.instance : value;
}

/** For retention, in a query of `events`: an unfinished delivery of a later event may yet render this one's instance. */
export const IS_INSTANCE_NEEDED: Sql = sql`(
  has_instance and exists (select from zenith_bus.subscriptions where body_template is not null) and exists (
    select from (
      select seq, has_instance from zenith_bus.events next
      where instance_id = events.instance_id and tenant_id = events.tenant_id and seq > events.seq
      order by seq limit ${MAX_EVENTS_BACK}
    ) later
    where not later.has_instance and exists (
      select from zenith_bus.workflow_jobs
      where event_seq = later.seq and subscription_id is not null and status not in ('success', 'skipped') offset 0)))`;

// What has become of an event at one subscription.
import { z } from 'zod';
import { type Sql, sql } from '../../db/sql.ts';
import { HAS_ARRIVED } from '../../jobs/conditions.ts';
import type { SubscriptionRow } from '../../subscriptions/schema.ts';

export const arrivalState = z.enum(['delivered', 'waiting', 'unconfirmed', 'failed', 'neverSent']);
export type ArrivalState = z.infer<typeof arrivalState>;

export interface Arrival {
  /** Null if the event has no job for the subscription, or only one that its filter dropped. */
  state: ArrivalState | null;
  jobId: number | null;
  arrivedAt: Date | null;
}

/** Of several jobs for one event, the one whose state comes first speaks for it. */
const ORDER = sql`${arrivalState.options}::text[]`;

/** Joins an `Arrival` to `event`. */
export function joinArrival({ id, mode }: Pick<SubscriptionRow, 'id' | 'mode'>): Sql {
  const isUnacknowledged = sql`exists (
    select from zenith_bus.feed_entries where event_seq = job.event_seq and job_id = job.id
      and position > (select acknowledged from zenith_bus.feeds where subscription_id = ${id}) offset 0)`;
  // `+ 0` keeps the planner on the index of events. A feed does not record when an entry was acknowledged.
  return sql`left join lateral (
    select * from (
      select id as job_id, ${mode === 'pull' ? sql`null::timestamptz` : sql`finished_at`} as arrived_at, case
        when status = 'success' and ${mode === 'pull' ? isUnacknowledged : sql`false`} then 'waiting'
        when status = 'success' or ${HAS_ARRIVED} then 'delivered'
        when finished_at is null then 'waiting'
        when may_have_arrived or dead_reason = 'unconfirmed' then 'unconfirmed'
        when status <> 'skipped' then 'failed'
        when error_code is distinct from 'filtered_out' then 'neverSent' end as state
      from zenith_bus.workflow_jobs job where event_seq = event.seq and subscription_id + 0 = ${id}) job
    order by array_position(${ORDER}, state), job_id limit 1) arrival on true`;
}

/** For an event that has no delivery: its dispatch, if that may still make one, or may have done so before a restore. */
export const JOIN_DISPATCH = sql`left join lateral (
  select id as dispatch_id,
    case when finished_at is null then 'waiting' when may_have_arrived then 'unconfirmed' else 'failed' end as dispatch_state
  from zenith_bus.job_queue
  where arrival.job_id is null and not event.imported and event_seq = event.seq and idempotency_key = 'dispatch' limit 1) dispatch on true`;

// Conditions on jobs, for a query whose alias for them is `job`. No index names `status`, so each of these is written
// in the terms of the partial index that was made for it.

import { fn } from '../db/functions.ts';
import { type Condition, equals, refersTo, type Sql, sql } from '../db/sql.ts';
import type { DeadReason, JobStatus } from './job.ts';

export const IS_RUNNING = sql`(
  job.status = 'running' and job.id = any (array(select unnest(job_ids) from zenith_bus.job_starts)))`;
export const IS_DEAD = sql`job.dead_reason is not null`;
/** The job waits, runs, or is dead and waits for a person. With an order key, that is the index of those. */
export const IS_UNFINISHED = sql`(job.finished_at is null or ${IS_DEAD})`;
/** Waiting jobs are in two partial indexes, and the planner uses them only if both halves are named. */
export const IS_WAITING = sql`(
  job.status in ('pending', 'retrying') and ((job.finished_at is null and not job.held) or job.held))`;

const BY_STATUS: Partial<Record<JobStatus, Sql>> = {
  pending: sql`job.status = 'pending' and ${IS_WAITING}`,
  running: IS_RUNNING,
  retrying: sql`job.status = 'retrying' and job.finished_at is null and job.scheduled_at is not null`,
  dead: IS_DEAD,
};

export function hasStatus(status: JobStatus | undefined): Condition {
  return (
    status &&
    (BY_STATUS[status] ?? sql`job.status = ${status} and job.finished_at is not null and job.dead_reason is null`)
  );
}

export function hasTarget(gate: string | undefined): Condition {
  // Dispatch jobs are left out of the indexes on gates.
  return gate === 'event_dispatch' ? equals('job.job_type', gate) : equals('job.gate', gate);
}

export function hasDeadReason(reason: DeadReason | undefined): Condition {
  return equals('job.dead_reason', reason);
}

export function hasEvent(event: { instanceId?: string; eventId?: string; eventType?: string }): Condition {
  return refersTo(
    'job.event_seq',
    sql`select seq from zenith_bus.events`,
    equals('instance_id', event.instanceId),
    equals('event_id', event.eventId),
    equals('type', event.eventType),
  );
}

/** For an event, with no alias needed. `offset 0` keeps it one index look-up for each event. */
export function hasUnfinishedDispatch(eventSeq: Sql): Sql {
  return sql`exists (
    select from zenith_bus.job_queue where event_seq = ${eventSeq} and idempotency_key = 'dispatch' and finished_at is null offset 0)`;
}

/** Its request may be on its way, even if the job has been cancelled. */
export const IS_IN_FLIGHT = sql`coalesce(job.lease_until > now(), false)`;

/** It was cancelled in mid-send, and the answer that then came was a success. */
export const HAS_ARRIVED = sql`(job.status = 'cancelled' and exists (
  select from zenith_bus.attempts where id = job.execution_id and status = 'success'))`;

/** For `job_queue`: the job is in this backlog, and waits only for its due time and its gate. See backlogs.sql. */
export function isInBacklog(jobType: Sql, tenantId: Sql, gate: Sql): Sql {
  return sql`${fn('waits_in')}(job, ${jobType}, ${tenantId}, ${gate})`;
}

/** Every backlog, as `backlog` with its `job_type`, `tenant_id`, `gate`, and the due time of its `head`. */
export const BACKLOGS = sql`${fn('list_backlogs')}() backlog`;
export const IS_IN_THAT_BACKLOG = isInBacklog(sql`backlog.job_type`, sql`backlog.tenant_id`, sql`backlog.gate`);

export function countJobsAt(gate: Sql, condition: Sql): Sql {
  return sql`(select count(*) from zenith_bus.job_queue job where job.gate = ${gate} and ${condition})`;
}

/** The waiting jobs of one backlog, held ones too. Running ones are subtracted, so that the indexes alone give the rest. */
export function countWaiting(jobType: Sql, tenantId: Sql, gate: Sql): Sql {
  const isOwn = sql`job.job_type collate "C" = ${jobType} and job.tenant_id collate "C" = ${tenantId}`;
  const running = sql`(select count(*) from ${fn('in_flight_at')}(${gate}) job where job.status = 'running' and ${isOwn})`;
  return sql`(
    ${countJobsAt(gate, sql`job.finished_at is null and not job.held and ${isOwn}`)} + ${countJobsAt(gate, sql`job.held`)} - ${running})`;
}

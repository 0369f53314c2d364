// Conditions on jobs, each written so that the planner can use the partial index that was made for it.

import { fn } from '../db/functions.ts';
import { type Condition, equals, refersTo, type Sql, sql } from '../db/sql.ts';
import type { DeadReason, JobStatus } from './job.ts';

/** The job waits only for its due time and its gate, and not for an earlier job. */
const IS_QUEUED = sql`(status in ('pending', 'retrying') and not held)`;

export const IS_WAITING = sql`(${IS_QUEUED} or held)`;

/** This and the next four are for a query whose alias for the table is `job`. */
export function hasStatus(status: JobStatus | undefined): Condition {
  // Pending jobs are in two partial indexes, and the planner uses them only if both halves are named.
  return status === 'pending'
    ? sql`job.status = 'pending' and (job.held or not job.held)`
    : equals('job.status', status);
}

export function hasDeadReason(reason: DeadReason | undefined): Condition {
  return reason && sql`job.status = 'dead' and job.dead_reason = ${reason}`;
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

/** Its request may be on its way, even if the job has been cancelled. */
export const IS_IN_FLIGHT = sql`coalesce(job.lease_until > now(), false)`;

/** It was cancelled in mid-send, and the answer that then came was a success. */
export const HAS_ARRIVED = sql`(job.status = 'cancelled' and exists (
  select from zenith_bus.attempts where id = job.execution_id and status = 'success'))`;

/** The job is in this backlog: see backlogs.sql. Only with all three parts can the index of due jobs be used. */
export function isInBacklog(jobType: Sql, tenantId: Sql, gate: Sql): Sql {
  return sql`
    ${IS_QUEUED} and job_type collate "C" = ${jobType} and tenant_id collate "C" = ${tenantId} and gate = ${gate} collate "C"`;
}

/** Every backlog, as `backlog` with its `job_type`, `tenant_id`, `gate`, and the due time of its `head`. */
export const BACKLOGS = sql`${fn('all_backlogs')}() backlog`;
export const IS_IN_THAT_BACKLOG = isInBacklog(sql`backlog.job_type`, sql`backlog.tenant_id`, sql`backlog.gate`);

export function countJobsAt(gate: Sql, condition: Sql): Sql {
  return sql`(select count(*) from zenith_bus.workflow_jobs where gate = ${gate} and ${condition})`;
}

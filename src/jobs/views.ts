// Jobs and their attempts, as operators read them.

import { z } from 'zod';
import { type Caller, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { intParam, shownHostId, shownTenant, shownTime, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery, type Page, readPage } from '../api/paging.ts';
import { groupBy } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { equals, type Sql, sql } from '../db/sql.ts';
import { HAS_ARRIVED, hasDeadReason, hasEvent, hasStatus, hasTarget } from './conditions.ts';
import { subscriptionGate, targetName } from './gates.ts';
import type { Job } from './job.ts';
import { ATTEMPT_STATUSES, DEAD_REASONS, JOB_STATUSES } from './job.ts';
import type { Ledger } from './ledger.ts';
import { seesQuotes, shownTo, withoutQuotes } from './quotes.ts';
import { refusalError } from './refusals.ts';

const repairEntry = z.object({ action: z.string(), actor: z.string(), note: z.string().nullable(), at: z.string() });

export const jobView = z.object({
  id: z.int(),
  jobType: z.string(),
  queue: z.string(),
  tenantId: shownTenant,
  status: z.enum(JOB_STATUSES),
  deadReason: z.enum(DEAD_REASONS).nullable(),
  mayHaveArrived: z.boolean(),
  /** It was cancelled, but its late answer was a success. */
  hasArrived: z.boolean(),
  operationKey: z.string(),
  generation: z.int(),
  attempt: z.int(),
  /** Of all generations. A repair may name it, to be refused if there has been another since. */
  attemptCount: z.int(),
  maxAttempts: z.int(),
  nextRetryAt: shownTime.nullable(),
  heldByJobId: z.int().nullable(),
  /** For a dead job: how many others wait for it, counted up to 1,000. */
  holdsBack: z.int(),
  target: z.string(),
  targetName: z.string().nullable(),
  subscriptionId: z.int().nullable(),
  eventId: z.string().nullable(),
  eventType: z.string().nullable(),
  instanceId: shownHostId.nullable(),
  errorCode: z.string().nullable(),
  errorMessage: z.string().nullable(),
  lastAttemptAt: shownTime.nullable(),
  repairs: z.array(repairEntry),
  /** For a press on a card, in the jobs' own routes. */
  decision: z
    .object({
      userId: shownHostId,
      userName: z.string().nullable(),
      taskId: shownHostId,
      choice: z.enum(['approve', 'reject']),
    })
    .optional(),
  createdAt: shownTime,
  finishedAt: shownTime.nullable(),
});
export type JobRow = z.input<typeof jobView>;

export const attemptView = z.object({
  id: z.int(),
  generation: z.int(),
  attempt: z.int(),
  status: z.enum(ATTEMPT_STATUSES),
  requestUrl: z.string().nullable(),
  responseStatus: z.int().nullable(),
  responseBody: z.string().nullable(),
  errorCode: z.string().nullable(),
  errorMessage: z.string().nullable(),
  durationMs: z.int().nullable(),
  startedAt: shownTime,
  finishedAt: shownTime.nullable(),
});

export const jobDetail = jobView.extend({ attempts: z.array(attemptView) });
nameSchemas({ Job: jobView, Attempt: attemptView, JobDetail: jobDetail });

export const jobQuery = listQuery.extend({
  jobType: z.string().optional(),
  status: z.enum(JOB_STATUSES).optional(),
  deadReason: z.enum(DEAD_REASONS).optional(),
  instanceId: hostId.optional(),
  eventId: storedText(128).optional(),
  subscriptionId: intParam.optional(),
  target: storedText(512).optional(),
  errorCode: storedText(64).optional(),
});

export const NEXT_RETRY_AT = sql`case when job.status = 'retrying' then job.run_at end as next_retry_at`;

export const JOB_COLUMNS = sql`
  job.*, job.gate as target, ${targetName(sql`job.gate`)} as target_name, gate.queue, gate.max_attempts,
  ${NEXT_RETRY_AT}, event.event_id, event.type as event_type, event.instance_id,
  latest.error_message, coalesce(latest.started_at, job.started_at) as last_attempt_at,
  case when job.status in ('pending', 'retrying') then (
    select id from zenith_bus.job_queue
    where order_key between job.order_key and job.order_key and id < job.id and step <= job.step
      and (finished_at is null or (dead_reason is not null and gate.dead_holds_order)) order by order_key, id limit 1
  ) end as held_by_job_id, ${HAS_ARRIVED} as has_arrived,
  case when job.status <> 'dead' then 0 else coalesce((job.payload ->> 'holdsBack')::integer, 0) + (
    select count(*) from (
      select from zenith_bus.job_queue
      where gate.dead_holds_order and order_key = job.order_key and id > job.id and step >= job.step
        and finished_at is null and status <> 'running' limit 1000) later
  ) end as holds_back,
  array(
    select json_build_object(
      'action', split_part(action, '.', 2), 'actor', actor, 'note', details ->> 'note',
      'at', to_char(created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'))
    from zenith_bus.audit_log where target_type = 'job' and target_id = job.id::text order by id
  ) as repairs`;

export const JOBS = sql`zenith_bus.workflow_jobs job`;
export const JOB_JOINS = sql`
  left join zenith_bus.gates gate on gate.key = job.gate
  left join zenith_bus.events event on event.seq = job.event_seq
  left join lateral (
    select error_message, started_at from zenith_bus.attempts where id = job.execution_id union all
    select error_message, started_at from zenith_bus.job_history where id = job.id limit 1) latest on true`;

export async function listJobs(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof jobQuery> & { eventType?: string },
  condition?: Sql,
): Promise<Page<JobRow>> {
  const where = [
    condition,
    visibleTo(caller, 'job.tenant_id', query.tenantId),
    equals('job.job_type', query.jobType),
    hasStatus(query.status),
    hasDeadReason(query.deadReason),
    equals('job.gate', query.subscriptionId && subscriptionGate(query.subscriptionId)),
    hasTarget(query.target),
    equals('job.error_code', query.errorCode),
    hasEvent(query),
  ];
  const listing = { select: JOB_COLUMNS, from: JOBS, joins: JOB_JOINS, where, orderBy: sql`job.id desc` };
  const page = await readPage<JobRow>(db, listing, query);
  return { ...page, list: page.list.map((job) => shownTo(caller, job)) };
}

export async function getJob(db: Queryable, caller: Caller, id: number): Promise<z.input<typeof jobDetail>> {
  const [job] = await db.query<JobRow>(
    sql`select ${JOB_COLUMNS} from ${JOBS} ${JOB_JOINS} where job.id = ${id} and ${visibleTo(caller, 'job.tenant_id')}`,
  );
  if (!job) throw refusalError('notFound');
  const attempts = await db.query<z.input<typeof attemptView>>(
    sql`select * from zenith_bus.workflow_job_executions where job_id = ${id} order by id`,
  );
  return seesQuotes(caller, job)
    ? { ...job, attempts }
    : { ...withoutQuotes(job), attempts: attempts.map(withoutQuotes) };
}

export async function withDecisions<Row extends JobRow>(
  { types }: Ledger,
  caller: Caller,
  jobs: Row[],
): Promise<Row[]> {
  for (const [jobType, own] of groupBy(jobs, (job) => job.jobType)) {
    // Each row has all the job's columns, of which its view shows only some.
    const described = (await types.get(jobType)?.describe?.(own as unknown as Job[])) ?? [];
    for (const [index, { userName, ...decision }] of described.entries())
      (own[index] as Row).decision = { ...decision, userName: seesQuotes(caller) ? userName : null };
  }
  return jobs;
}

export function jobsOfEvent(db: Queryable, caller: Caller, eventSeq: number): Promise<JobRow[]> {
  return readJobs(db, caller, sql`job.event_seq = ${eventSeq}`, sql`order by job.id`);
}

export function readJobs(db: Queryable, caller: Caller, condition: Sql, order: Sql): Promise<JobRow[]> {
  return db.query(sql`
    select ${JOB_COLUMNS} from ${JOBS} ${JOB_JOINS} where ${condition} and ${visibleTo(caller, 'job.tenant_id')} ${order}`);
}

// Replay by filter: sends the matching deliveries again, once for each subscription and event.

import { z } from 'zod';
import { type Caller, visibleTo } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { id } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { parseRange, timeRange } from '../../api/time.ts';
import { FORM_IN_DOUBT } from '../../approvals/waiting.ts';
import { all, between, equals, type Sql, sql } from '../../db/sql.ts';
import { eventType } from '../../events/schema.ts';
import { HAS_ARRIVED, IS_IN_FLIGHT } from '../../jobs/conditions.ts';
import { ATTEMPT_STATUSES, type JobStatus } from '../../jobs/job.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { lockJobs, retry } from '../../jobs/repair.ts';
import { DELIVERY_JOB } from '../router.ts';
import { findSubscription } from '../views.ts';
import {
  type BulkCursor,
  computePace,
  cursorField,
  formatNextCursor,
  PAGE_SIZE,
  pagedResult,
  readFirstCursor,
} from './cursor.ts';
import { IS_SUPERSEDED, isFinished } from './records.ts';
import { redeliverJobs } from './resend.ts';

const JOB_STATUSES_BY_FILTER = {
  failed: ['dead'],
  dead: ['dead'],
  success: ['success'],
  skipped: ['skipped'],
  cancelled: ['cancelled'],
  pending: ['pending'],
  retrying: ['retrying'],
  all: ['dead', 'success', 'pending', 'retrying'],
} satisfies Record<string, JobStatus[]>;

export const replayFilter = z.strictObject({
  subscriptionId: id.nullish(),
  tenantId: hostId.nullish(),
  eventType: eventType.nullish(),
  status: z.enum(Object.keys(JOB_STATUSES_BY_FILTER) as (keyof typeof JOB_STATUSES_BY_FILTER)[]).nullish(),
  ...timeRange,
  instanceId: hostId.nullish(),
  /** Only jobs that have had such an attempt. */
  attempt: z.strictObject({ status: z.enum(ATTEMPT_STATUSES).nullish(), ...timeRange }).nullish(),
  includeUnconfirmed: z.boolean().nullish(),
  dryRun: z.boolean().nullish(),
  cursor: cursorField,
});
type ReplayFilter = z.output<typeof replayFilter>;

/** `waiting` is how many of `count` were already waiting. A replay does not change when those are due. */
export const replayResult = pagedResult.extend({ waiting: z.int() });
nameSchemas({ ReplayResult: replayResult });

interface Candidate {
  id: number;
  status: JobStatus;
  executionId: number | null;
}

export async function replayByFilter(
  ledger: Ledger,
  caller: Caller,
  filter: ReplayFilter,
  zone: string,
): Promise<z.input<typeof replayResult>> {
  const { db } = ledger;
  if (filter.subscriptionId) await findSubscription(db, caller, filter.subscriptionId);
  const cursor = filter.cursor ?? (await readFirstCursor(db, sql`select max(id) from zenith_bus.workflow_jobs`));
  const jobs = selectMatchingJobs(caller, filter, cursor, zone);

  const found = await db.query<Candidate>(
    sql`select id, status, execution_id from ${jobs} where refusal is null order by id limit ${PAGE_SIZE + 1}`,
  );
  const page = found.slice(0, PAGE_SIZE);
  const last = found.length > PAGE_SIZE ? page.at(-1)?.id : undefined;
  const refused = await db.query<{ refusal: string; count: number }>(
    sql`select refusal, count(*) from ${jobs}
        where refusal is not null and id <= ${last ?? cursor.upTo} group by refusal`,
  );
  const skipped = Object.fromEntries(refused.map(({ refusal, count }) => [refusal, count]));

  const count = filter.dryRun ? page.length : await resendPage(ledger, caller, page, cursor);
  if (count < page.length) skipped.changed = page.length - count;
  const waiting = page.filter(isWaiting).length;
  return {
    count,
    waiting,
    skipped,
    cursor: last ? formatNextCursor(cursor, last, filter.dryRun ? 0 : count - waiting) : null,
  };
}

function isWaiting({ status }: Candidate): boolean {
  return status === 'pending' || status === 'retrying';
}

/**
 * Selects the newest job of each subscription and event that matches the filter, with the reason to skip it, if any.
 * `neverDelivered` is a job that was marked as arrived without having had a successful attempt.
 */
function selectMatchingJobs(caller: Caller, filter: ReplayFilter, cursor: BulkCursor, zone: string): Sql {
  const { status, startAt, endAt } = filter.attempt ?? {};
  const where = all(
    sql`job.id > ${cursor.after} and job.id <= ${cursor.upTo} and not ${IS_SUPERSEDED}`,
    sql`job.status = any (${JOB_STATUSES_BY_FILTER[filter.status ?? 'failed']})`,
    visibleTo(caller, 'job.tenant_id', filter.tenantId ?? undefined),
    equals('job.subscription_id', filter.subscriptionId),
    equals('event.type', filter.eventType),
    equals('event.instance_id', filter.instanceId),
    Boolean(status ?? startAt ?? endAt) &&
      sql`exists (
      select from zenith_bus.workflow_job_executions
      where ${all(sql`job_id = job.id`, equals('status', status), between('started_at', parseRange({ startAt, endAt }, zone)))})`,
    between('job.created_at', parseRange(filter, zone)),
  );
  return sql`(
    select job.id, job.status, job.execution_id, case
      when not subscription.enabled then 'disabled'
      when job.status in ('pending', 'retrying') then null
      when ${HAS_ARRIVED} then 'arrived'
      when job.may_have_arrived and not ${filter.includeUnconfirmed === true} then 'unconfirmed'
      when job.error_code = ${FORM_IN_DOUBT} then 'formInDoubt'
      when ${IS_IN_FLIGHT} then 'inFlight'
      when job.status = 'success' and not exists (
        select from zenith_bus.workflow_job_executions where job_id = job.id and status = 'success'
      ) then 'neverDelivered'
    end as refusal
    from zenith_bus.workflow_jobs job
    join zenith_bus.subscriptions subscription on subscription.id = job.subscription_id
    left join zenith_bus.events event on event.seq = job.event_seq
    where ${where}
  ) jobs`;
}

/** Returns how many jobs were handled. A job that has changed since it was selected is left alone. */
async function resendPage(ledger: Ledger, caller: Caller, page: Candidate[], cursor: BulkCursor): Promise<number> {
  const ended = new Map(page.filter((job) => !isWaiting(job)).map((job) => [job.id, job]));
  const sent = await ledger.db.transaction(async (tx) => {
    const jobs = (await lockJobs(tx, caller, [...ended.keys()])).filter(
      (job) => job.status === ended.get(job.id)?.status && job.executionId === ended.get(job.id)?.executionId,
    );
    const failed = jobs.filter((job) => !retry().refusal(job));
    if (failed.length > 0) await retry(computePace(cursor)).apply(ledger, tx, caller, failed);
    const finished = jobs.filter((job) => isFinished(job.status));
    return failed.length + (await redeliverJobs(tx, caller, finished, computePace(cursor, failed.length))).length;
  });
  // Jobs that were already waiting need only a wake-up.
  ledger.db.signal(DELIVERY_JOB);
  return sent + page.length - ended.size;
}

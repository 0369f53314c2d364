// A delivery record is one attempt, shown beside the state that its job is in now.

import { z } from 'zod';
import { type Caller, visibleTo } from '../../api/caller.ts';
import { numeral, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, type Page, readPage } from '../../api/paging.ts';
import { shownHostId, shownJson, shownTenant, shownTime } from '../../api/shown.ts';
import { parseRange, timeRange } from '../../api/time.ts';
import { type BusError, notFound } from '../../base/errors.ts';
import { type Locale, text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { between, equals, sql } from '../../db/sql.ts';
import { eventType } from '../../events/schema.ts';
import { hasDeadReason, hasStatus, IS_IN_FLIGHT } from '../../jobs/conditions.ts';
import { ATTEMPT_STATUSES, DEAD_REASONS, JOB_STATUSES, type JobStatus } from '../../jobs/job.ts';
import { REFUSALS, type Refusal } from '../../jobs/refusals.ts';
import { type JobState, retry } from '../../jobs/repair.ts';
import { attemptView, NEXT_RETRY_AT } from '../../jobs/views.ts';

export const deliveryRecord = attemptView.extend({
  jobId: z.int(),
  subscriptionId: z.int(),
  subscriptionName: z.string(),
  eventId: z.string(),
  eventType: z.string(),
  instanceId: shownHostId,
  taskId: shownHostId.nullable(),
  tenantId: shownTenant,
  operationKey: z.string(),
  jobStatus: z.enum(JOB_STATUSES),
  deadReason: z.enum(DEAD_REASONS).nullable(),
  mayHaveArrived: z.boolean(),
  nextRetryAt: shownTime.nullable(),
  isLatest: z.boolean(),
  canRetry: z.boolean(),
  canReplay: z.boolean(),
  whyNoRetry: z.string().nullable(),
  whyNoReplay: z.string().nullable(),
});
type DeliveryRecord = z.input<typeof deliveryRecord>;

export const deliveryDetail = deliveryRecord.extend({
  payload: shownJson,
  requestHeaders: z.record(z.string(), z.string()).nullable(),
});

export const deliveryQuery = listQuery.extend({
  subscriptionId: numeral.optional(),
  instanceId: hostId.optional(),
  eventId: storedText(128).optional(),
  eventType: eventType.optional(),
  status: z.enum(ATTEMPT_STATUSES).optional(),
  jobStatus: z.enum(JOB_STATUSES).optional(),
  deadReason: z.enum(DEAD_REASONS).optional(),
  ...timeRange,
});

export interface RecordRow extends Omit<DeliveryRecord, 'canRetry' | 'canReplay' | 'whyNoRetry' | 'whyNoReplay'> {
  targetEnabled: boolean;
  inFlight: boolean;
  superseded: boolean;
}

/** True when the event has since been given to the same subscription in a newer job. */
export const SUPERSEDED = sql`
  exists (
    select from zenith_bus.workflow_jobs newer
    where newer.event_seq = job.event_seq and newer.subscription_id = job.subscription_id and newer.id > job.id)`;

const COLUMNS = sql`
  record.*, job.tenant_id, job.operation_key, job.status as job_status, job.dead_reason, job.may_have_arrived,
  ${NEXT_RETRY_AT}, job.execution_id = record.id as is_latest, ${IS_IN_FLIGHT} as in_flight,
  ${SUPERSEDED} as superseded, subscription.name as subscription_name, subscription.enabled as target_enabled,
  event.event_id, event.type as event_type, event.instance_id, event.task_id`;
const TABLES = sql`
  zenith_bus.workflow_job_executions record
  left join zenith_bus.workflow_jobs job on job.id = record.job_id
  left join zenith_bus.subscriptions subscription on subscription.id = record.subscription_id
  left join zenith_bus.events event on event.seq = job.event_seq`;
const IS_DELIVERY = sql`record.subscription_id is not null`;

export function isFinished(status: JobStatus): boolean {
  return status === 'success' || status === 'skipped';
}

function retryRefusal(row: RecordRow): Refusal | undefined {
  const job: JobState = { ...row, status: row.jobStatus };
  return row.isLatest ? retry().refusal(job) : 'notLatest';
}

export function replayRefusal(row: RecordRow): Refusal | undefined {
  if (!isFinished(row.jobStatus) || !row.isLatest || !row.targetEnabled) return retryRefusal(row);
  return row.superseded ? 'superseded' : undefined;
}

function show<Row extends RecordRow>(row: Row, locale: Locale): Row & DeliveryRecord {
  const [noRetry, noReplay] = [retryRefusal(row), replayRefusal(row)];
  return {
    ...row,
    canRetry: !noRetry,
    canReplay: !noReplay,
    whyNoRetry: noRetry ? REFUSALS[noRetry][locale] : null,
    whyNoReplay: noReplay ? REFUSALS[noReplay][locale] : null,
  };
}

export async function listRecords(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof deliveryQuery>,
  zone: string,
  locale: Locale,
): Promise<Page<DeliveryRecord>> {
  const where = [
    IS_DELIVERY,
    visibleTo(caller, 'job.tenant_id', query.tenantId),
    equals('record.subscription_id', query.subscriptionId),
    equals('record.status', query.status),
    // Implied, but it is the jobs that are indexed so.
    query.status === 'running' && hasStatus('running'),
    hasStatus(query.jobStatus),
    hasDeadReason(query.deadReason),
    equals('event.instance_id', query.instanceId),
    equals('event.event_id', query.eventId),
    equals('event.type', query.eventType),
    between('record.started_at', parseRange(query, zone)),
  ];
  const orderBy = sql`record.started_at desc, record.id desc`;
  const page = await readPage<RecordRow>(db, { select: COLUMNS, from: TABLES, where, orderBy }, query);
  return { ...page, list: page.list.map((row) => show(row, locale)) };
}

export function readRecords(db: Queryable, caller: Caller, ids: number[]): Promise<RecordRow[]> {
  return db.query(sql`
    select ${COLUMNS} from ${TABLES}
    where record.id = any (${ids}) and ${IS_DELIVERY} and ${visibleTo(caller, 'job.tenant_id')}`);
}

export async function getRecord(
  db: Queryable,
  caller: Caller,
  id: number,
  locale: Locale,
): Promise<z.input<typeof deliveryDetail>> {
  const [row] = await db.query<RecordRow & { payload: string; requestHeaders: Record<string, string> | null }>(sql`
    select ${COLUMNS}, event.body as payload from ${TABLES}
    where record.id = ${id} and ${IS_DELIVERY} and ${visibleTo(caller, 'job.tenant_id')}`);
  if (!row) throw noSuchRecord();
  return show(row, locale);
}

export function noSuchRecord(): BusError {
  return notFound(text('delivery record', '投递记录'));
}

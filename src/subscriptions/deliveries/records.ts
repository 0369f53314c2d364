// Reads delivery records. A record is one attempt of a delivery, shown with the current state of its job.

import { z } from 'zod';
import { type Caller, visibleTo } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { intParam, shownHostId, shownTenant, shownTime, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { COUNT_LIMIT, listQuery, type Page, readPageWithCount } from '../../api/paging.ts';
import { parseRange, timeRange } from '../../api/time.ts';
import { type BusError, notFound } from '../../base/errors.ts';
import { type Locale, text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { all, between, type Condition, empty, equals, join, type Sql, sql } from '../../db/sql.ts';
import { eventType } from '../../events/schema.ts';
import { endedAttempts, runningAttempts } from '../../jobs/attempt-rows.ts';
import { HAS_ARRIVED, hasDeadReason, hasEvent, hasStatus, IS_IN_FLIGHT } from '../../jobs/conditions.ts';
import { subscriptionGate } from '../../jobs/gates.ts';
import { ATTEMPT_STATUSES, DEAD_REASONS, JOB_STATUSES, type JobStatus } from '../../jobs/job.ts';
import { REFUSALS, type Refusal } from '../../jobs/refusals.ts';
import { type JobState, retry } from '../../jobs/repair.ts';
import { attemptView, JOBS, NEXT_RETRY_AT } from '../../jobs/views.ts';
import { sentBodySql } from '../../requests/bodies.ts';
import { shownBody } from '../../requests/options.ts';
import { headersOfJob } from '../sender.ts';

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
  hasArrived: z.boolean(),
  nextRetryAt: shownTime.nullable(),
  isLatest: z.boolean(),
  canRetry: z.boolean(),
  canReplay: z.boolean(),
  whyNoRetry: z.string().nullable(),
  whyNoReplay: z.string().nullable(),
  /** The same as `startedAt`. */
  createdAt: shownTime,
  /** In a list it is null if it is over 16 KiB. */
  payload: shownBody.nullable(),
});
type DeliveryRecord = z.input<typeof deliveryRecord>;

export const deliveryDetail = deliveryRecord.extend({
  payload: shownBody,
  requestHeaders: z.record(z.string(), z.string()).nullable(),
});
nameSchemas({ DeliveryRecord: deliveryRecord, DeliveryDetail: deliveryDetail });

export const deliveryQuery = listQuery.extend({
  subscriptionId: intParam.optional(),
  instanceId: hostId.optional(),
  eventId: storedText(128).optional(),
  eventType: eventType.optional(),
  status: z.enum(ATTEMPT_STATUSES).optional(),
  jobStatus: z.enum(JOB_STATUSES).optional(),
  deadReason: z.enum(DEAD_REASONS).optional(),
  ...timeRange,
});
type DeliveryQuery = z.output<typeof deliveryQuery>;

export interface RecordRow extends Omit<DeliveryRecord, 'canRetry' | 'canReplay' | 'whyNoRetry' | 'whyNoReplay'> {
  targetEnabled: boolean;
  targetDeleted: boolean;
  inFlight: boolean;
  superseded: boolean;
}

/** True if a newer job carries the same event to the same subscription. */
export const IS_SUPERSEDED = sql`
  exists (
    select from zenith_bus.workflow_jobs newer
    where newer.event_seq = job.event_seq and newer.subscription_id = job.subscription_id and newer.id > job.id)`;

const COLUMNS = sql`
  record.*, record.started_at as created_at, job.tenant_id, job.operation_key, job.status as job_status, job.dead_reason, job.may_have_arrived,
  ${NEXT_RETRY_AT}, job.execution_id = record.id as is_latest, ${IS_IN_FLIGHT} as in_flight,
  ${IS_SUPERSEDED} as superseded, subscription.name as subscription_name, subscription.enabled as target_enabled,
  subscription.deleted_at is not null as target_deleted, ${HAS_ARRIVED} as has_arrived,
  event.event_id, event.type as event_type, event.instance_id, event.task_id`;
const PAYLOAD = sql`coalesce(${sentBodySql(sql`job.id`, sql`record.id`)}, event.body)`;
const MAX_LISTED_BYTES = 16 * 1024;
const NEWEST_FIRST = sql`order by record.started_at desc, record.id desc`;
const JOINS = sql`
  left join lateral (select * from zenith_bus.workflow_jobs where id = record.job_id limit 1) job on true
  left join zenith_bus.subscriptions subscription on subscription.id = record.subscription_id
  left join zenith_bus.events event on event.seq = job.event_seq`;
const IS_DELIVERY = sql`record.subscription_id is not null`;

/** A finished job is never retried. Only a new job can send its event again. */
export function isFinished(status: JobStatus, hasArrived = false): boolean {
  return status === 'success' || status === 'skipped' || hasArrived;
}

function findRetryRefusal(row: RecordRow): Refusal | undefined {
  const job: JobState = { ...row, status: row.jobStatus };
  return row.isLatest ? retry().refusal(job) : 'notLatest';
}

export function findReplayRefusal(row: RecordRow): Refusal | undefined {
  if (!isFinished(row.jobStatus, row.hasArrived) || !row.isLatest || !row.targetEnabled) return findRetryRefusal(row);
  return row.superseded ? 'superseded' : undefined;
}

function showRecord<Row extends RecordRow>(row: Row, locale: Locale): Row & DeliveryRecord {
  const [noRetry, noReplay] = [findRetryRefusal(row), findReplayRefusal(row)];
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
  query: DeliveryQuery,
  zone: string,
  locale: Locale,
): Promise<Page<DeliveryRecord>> {
  const { subscriptionId, status, page, pageSize } = query;
  const jobConditions = [
    (!caller.platform || query.tenantId !== undefined) && visibleTo(caller, 'job.tenant_id', query.tenantId),
    hasStatus(query.jobStatus),
    hasDeadReason(query.deadReason),
    hasEvent(query),
  ];
  const where = all(
    IS_DELIVERY,
    equals('record.subscription_id', subscriptionId),
    equals('record.status', status),
    between('record.started_at', parseRange(query, zone)),
  );
  const parts = [...(status === 'running' ? [] : endedAttempts(...jobConditions)), runningAttempts(...jobConditions)];
  const newest = selectFromEach(parts, sql`*`, sql`${where} ${NEWEST_FIRST} limit ${page * pageSize}`);
  const payload = sql`case when octet_length(${PAYLOAD}) <= ${MAX_LISTED_BYTES} then ${PAYLOAD} end as payload`;
  const rows = sql`select ${COLUMNS}, ${payload} from ${newest} ${JOINS} ${NEWEST_FIRST}`;
  const filtersJobs = jobConditions.some(Boolean) && !(status ?? query.startAt ?? query.endAt);
  const countQuery = filtersJobs
    ? countByJobs(query, jobConditions)
    : sql`select count(*) from ${selectFromEach(parts, empty, sql`${where} order by started_at desc limit ${COUNT_LIMIT}`)}`;
  const found = await readPageWithCount<RecordRow>(db, rows, countQuery, query);
  return { ...found, list: found.list.map((row) => showRecord(row, locale)) };
}

function selectFromEach(parts: Sql[], columns: Sql, where: Sql): Sql {
  const selects = parts.map((part) => sql`(select ${columns} from ${part} record where ${where})`);
  return sql`(${join(selects, ' union all ')}) record`;
}

function selectByIds(ids: number[]): Sql {
  const parts = [...endedAttempts(), runningAttempts()];
  return selectFromEach(parts, sql`*`, sql`record.id = any (${ids}) and ${IS_DELIVERY}`);
}

/** Counts records by summing the `attempt_count` of their jobs, which avoids looking up a job for each record. */
function countByJobs({ subscriptionId, eventType }: DeliveryQuery, jobConditions: Condition[]): Sql {
  const where = all(equals('job.gate', subscriptionId && subscriptionGate(subscriptionId)), ...jobConditions);
  // The `order by` only chooses the index that the planner starts from: events by type, or one on jobs.
  return sql`
    select coalesce(sum(attempt_count), 0) as count from (
      select attempt_count from ${JOBS} where subscription_id is not null and attempt_count > 0 and ${where}
      order by ${eventType ? sql`event_seq` : sql`id`} desc limit ${COUNT_LIMIT}) jobs`;
}

export function readRecords(db: Queryable, caller: Caller, ids: number[]): Promise<RecordRow[]> {
  return db.query(sql`
    select ${COLUMNS} from ${selectByIds(ids)} ${JOINS} where ${visibleTo(caller, 'job.tenant_id')}`);
}

export async function getRecord(
  db: Queryable,
  caller: Caller,
  id: number,
  locale: Locale,
): Promise<z.input<typeof deliveryDetail>> {
  const [row] = await db.query<RecordRow & { payload: string; requestHeaders: Record<string, string> | null }>(sql`
    select ${COLUMNS}, ${PAYLOAD} as payload
    from ${selectByIds([id])} ${JOINS} where ${visibleTo(caller, 'job.tenant_id')}`);
  if (!row) throw noSuchRecord();
  const { eventType: type, eventId, requestHeaders: recorded } = row;
  return showRecord(
    { ...row, requestHeaders: recorded && { ...headersOfJob({ type, eventId }, row), ...recorded } },
    locale,
  );
}

export function noSuchRecord(): BusError {
  return notFound(text('delivery record', '投递记录'));
}

import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { batchResult, byId, idBatch } from '../../api/fields.ts';
import { pageOf } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import type { WaitRules } from '../../approvals/waiting.ts';
import { sql } from '../../db/sql.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { jobView, listJobs } from '../../jobs/views.ts';
import { DELIVERY_JOB } from '../router.ts';
import { SUBSCRIPTIONS_PATH } from '../routes.ts';
import { backfill, backfillRequest } from './backfill.ts';
import { pagedResult } from './cursor.ts';
import { deliveryDetail, deliveryQuery, deliveryRecord, getRecord, listRecords } from './records.ts';
import { replayByFilter, replayFilter, replayResult } from './replay.ts';
import { replayRecord, retryRecord, retryRecords } from './resend.ts';

const DELIVERIES_PATH = `${SUBSCRIPTIONS_PATH}/deliveries`;
const scheduledJob = z.object({ jobId: z.int() });
nameSchemas({ ScheduledJob: scheduledJob });

export function deliveryRoutes(ledger: Ledger, zone: string, waitRules: WaitRules): Route[] {
  return [
    route({
      method: 'GET',
      path: `${DELIVERIES_PATH}/list`,
      name: 'listDeliveries',
      summary: 'List delivery records, one for each attempt',
      access: 'workflow:event-delivery:view',
      query: deliveryQuery,
      reply: pageOf(deliveryRecord),
      handle: ({ caller, query, locale }) => listRecords(ledger.db, caller, query, zone, locale),
    }),
    route({
      method: 'GET',
      path: `${DELIVERIES_PATH}/unattempted`,
      name: 'listUnattemptedDeliveries',
      summary: 'List the deliveries that have had no attempt, and so have no record',
      access: 'workflow:event-delivery:view',
      query: deliveryQuery.omit({ status: true, deadReason: true, startAt: true, endAt: true }),
      reply: pageOf(jobView),
      handle: ({ caller, query: { jobStatus: status = 'pending', ...query } }) =>
        listJobs(ledger.db, caller, { ...query, status, jobType: DELIVERY_JOB }, sql`job.attempt_count = 0`),
    }),
    route({
      method: 'GET',
      path: `${DELIVERIES_PATH}/{id}`,
      name: 'getDelivery',
      summary: 'A delivery record with its request',
      access: 'workflow:event-delivery:view',
      params: byId,
      reply: deliveryDetail,
      handle: ({ caller, params, locale }) => getRecord(ledger.db, caller, params.id, locale),
    }),
    route({
      method: 'POST',
      path: `${DELIVERIES_PATH}/{id}/retry`,
      name: 'retryDelivery',
      summary: 'Retry the dead or cancelled job of this record',
      access: 'workflow:event-delivery:retry',
      params: byId,
      reply: scheduledJob,
      handle: ({ caller, params }) => retryRecord(ledger, caller, params.id),
    }),
    route({
      method: 'POST',
      path: `${DELIVERIES_PATH}/{id}/replay`,
      name: 'replayDelivery',
      summary: 'Deliver again: a new job if this one is done, else a retry',
      access: 'workflow:event-delivery:retry',
      params: byId,
      reply: scheduledJob,
      handle: ({ caller, params }) => replayRecord(ledger, caller, params.id),
    }),
    route({
      method: 'POST',
      path: `${DELIVERIES_PATH}/batch-retry`,
      name: 'retryDeliveries',
      summary: 'Retry the jobs of these records, each once',
      access: 'workflow:event-delivery:retry',
      body: idBatch,
      reply: batchResult,
      handle: ({ caller, body }) => retryRecords(ledger, caller, body.ids),
    }),
    route({
      method: 'POST',
      path: `${DELIVERIES_PATH}/replay`,
      name: 'replayDeliveries',
      summary: 'Replay by filter, at most 500 a call',
      access: 'workflow:event-delivery:retry',
      body: replayFilter,
      reply: replayResult,
      handle: ({ caller, body }) => replayByFilter(ledger, caller, body, zone),
    }),
    route({
      method: 'POST',
      path: `${SUBSCRIPTIONS_PATH}/{id}/backfill`,
      name: 'backfillSubscription',
      summary: 'Deliver stored events that match and were never sent, at most 500 a call',
      access: 'workflow:event-delivery:retry',
      params: byId,
      body: backfillRequest,
      reply: pagedResult,
      handle: ({ caller, params, body }) => backfill(ledger, caller, params.id, body, zone, waitRules),
    }),
  ];
}

// Backfill: jobs for stored events that a subscription missed, because it was disabled or did not exist.

import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { type Caller, NO_TENANT } from '../../api/caller.ts';
import { storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { parseRange, timeInput } from '../../api/time.ts';
import type { WaitRules } from '../../approvals/waiting.ts';
import { countBy } from '../../base/collections.ts';
import { all, between, equals, sql, toJson } from '../../db/sql.ts';
import type { EventIdentity } from '../../jobs/enqueue.ts';
import { enqueueJobs, type NewJob } from '../../jobs/enqueue.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { refusalError } from '../../jobs/refusals.ts';
import { filterStoredEvent } from '../filter.ts';
import { firstDelivery, orderKeyOf } from '../router.ts';
import { findSubscription } from '../views.ts';
import type { PagedResult } from './cursor.ts';
import { computePace, cursorField, formatNextCursor, PAGE_SIZE, readFirstCursor } from './cursor.ts';
import { successorKey } from './resend.ts';

export const backfillRequest = z.strictObject({
  startAt: timeInput,
  endAt: timeInput,
  events: z
    .array(z.strictObject({ eventId: storedText(128), tenantId: hostId.nullish() }))
    .min(1)
    .max(PAGE_SIZE)
    .nullish()
    .describe("Only these. An event's tenant is by default the subscription's"),
  includeImported: z.boolean().nullish().describe('Also send imported events, which may have been acted on long ago'),
  dryRun: z.boolean().nullish(),
  cursor: cursorField,
});

interface MissedEvent extends EventIdentity {
  seq: number;
  instanceId: string;
  /** The delivery that was skipped while it waited, by the filter or because the subscription was disabled, if there is one. */
  skippedJobId: number | null;
  mayHaveArrived: boolean;
  imported: boolean;
}

export async function backfill(
  ledger: Ledger,
  caller: Caller,
  id: number,
  request: z.output<typeof backfillRequest>,
  zone: string,
  waitRules: WaitRules,
): Promise<PagedResult> {
  const { db } = ledger;
  const subscription = await findSubscription(db, caller, id);
  if (!subscription.enabled) throw refusalError('disabled');
  const cursor = request.cursor ?? (await readFirstCursor(db, sql`select max(seq) from zenith_bus.events`));

  const named = request.events?.map(({ eventId, tenantId }) => ({
    id: eventId,
    tenant: tenantId ?? subscription.tenantId,
  }));
  const jobsOfEvent = sql`select from zenith_bus.workflow_jobs where event_seq = seq`;
  const deliveriesOfEvent = sql`${jobsOfEvent} and subscription_id = ${id}`;
  // An event is left out until its dispatch has succeeded, since the dispatch will make its delivery.
  const where = all(
    sql`seq > ${cursor.after} and seq <= ${cursor.upTo} and type = any (${subscription.events})`,
    subscription.tenantId !== NO_TENANT && equals('tenant_id', subscription.tenantId),
    equals('definition_id', subscription.definitionId),
    between('occurred_at', parseRange(request, zone)),
    named &&
      sql`(event_id, tenant_id) in (select * from json_to_recordset(${toJson(named)}) as named (id text, tenant text))`,
    sql`body is not null and exists (${jobsOfEvent} and job_type = 'event_dispatch' and status = 'success')`,
    sql`not exists (${deliveriesOfEvent} and not (status = 'skipped' and error_code in ('subscription_disabled', 'filtered_out')))`,
  );
  // What came back from a backup may have been backfilled after that backup was made.
  const ifRestored = sql`(
    select case when keys_survived then restored_at else 'epoch' end from zenith_bus.installation
    where restored_at > greatest(events.created_at, ${subscription.createdAt}))`;
  const found = await db.query<MissedEvent>(sql`
    select seq, tenant_id, instance_id, event_id, least(same_keys_before, ${ifRestored}) as same_keys_before, imported,
      exists (${deliveriesOfEvent} and may_have_arrived) as may_have_arrived,
      (select max(id) from zenith_bus.workflow_jobs where event_seq = seq and subscription_id = ${id}) as skipped_job_id
    from zenith_bus.events where ${where} order by seq limit ${PAGE_SIZE + 1}`);
  const page = found.slice(0, PAGE_SIZE);

  const jobs: NewJob[] = [];
  const skipReasons: string[] = [];
  for (const event of page) {
    const held = event.mayHaveArrived ? 'unconfirmed' : event.imported && !request.includeImported && 'imported';
    const passes = !held && (await filterStoredEvent(db, subscription, event.seq, waitRules));
    if (!passes) {
      skipReasons.push(held || 'filteredOut');
      continue;
    }
    const job = firstDelivery(subscription, event, passes);
    if (event.skippedJobId) job.idempotencyKey = successorKey(event.skippedJobId);
    // A feed needs no pacing, since its receiver pulls. It does need each instance's events in order.
    if (subscription.mode === 'pull') job.orderKey = orderKeyOf(job, event);
    else job.delayMs = computePace(cursor, jobs.length).firstMs;
    jobs.push(job);
  }

  const count = request.dryRun
    ? jobs.length
    : await db.transaction(async (tx) => {
        // `for key share` stops retention from deleting an event before its job is committed.
        const lockedEvents = await tx.query<{ seq: number }>(
          sql`select seq from zenith_bus.events where seq = any (${jobs.map((job) => job.eventSeq)}) for key share`,
        );
        const jobIds = await enqueueJobs(
          tx,
          jobs.filter((job) => lockedEvents.some(({ seq }) => seq === job.eventSeq)),
        );
        await audit(tx, caller, 'subscription.backfill', subscription, {
          name: subscription.name,
          startAt: request.startAt,
          endAt: request.endAt,
          includeImported: request.includeImported,
          count: jobIds.length,
        });
        return jobIds.length;
      });

  const last = found.length > PAGE_SIZE ? page.at(-1)?.seq : undefined;
  return {
    count,
    skipped: countBy(skipReasons),
    cursor: last ? formatNextCursor(cursor, last, request.dryRun ? 0 : count) : null,
  };
}

import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { type DispatchedEvent, instanceKey } from '../events/dispatched.ts';
import { couldMatch, type EventFilter, matches } from '../events/matching.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { subscriptionGate } from '../jobs/gates.ts';
import { compileFilter, type FilterResult, UNDECIDED } from './filter.ts';
import type { SubscriptionRow } from './schema.ts';

type Candidate = EventFilter & Pick<SubscriptionRow, 'id' | 'ordering' | 'filter'>;

/** One delivery job for each subscription that an event matches, by the configuration committed now. */
export async function fanOutDeliveries(tx: Queryable, events: DispatchedEvent[]): Promise<void> {
  const rows = await tx.query<Candidate>(sql`
    select id, tenant_id, definition_id, events, ordering, filter from zenith_bus.subscriptions
    where ${couldMatch(events)} order by id`);
  const candidates = rows.map((row) => ({ ...row, applyFilter: compileFilter(row.filter) }));

  const jobs: NewJob[] = [];
  for (const event of events) {
    for (const candidate of candidates) {
      const passes = matches(candidate, event) && candidate.applyFilter(event.value, event.instanceJson);
      if (!passes) continue;
      const job = deliveryJob(candidate, event.seq, passes);
      if (candidate.ordering === 'instance') job.orderKey = `${job.gate} ${instanceKey(event)}`;
      jobs.push(job);
    }
  }
  await enqueueJobs(tx, jobs);
}

/** The job belongs to the subscription's owner, who for a platform subscription is not the event's. */
export function deliveryJob(
  subscription: { id: number; tenantId: string },
  eventSeq: number,
  passes: FilterResult = true,
): NewJob {
  const gate = subscriptionGate(subscription.id);
  const { id: subscriptionId, tenantId } = subscription;
  const payload = passes === true ? undefined : UNDECIDED;
  return { jobType: 'webhook_delivery', gate, tenantId, eventSeq, subscriptionId, idempotencyKey: gate, payload };
}

import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { couldMatch, type EventFilter, matches } from '../events/matching.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { subscriptionGate } from './schema.ts';

/** One delivery job for each subscription that an event matches, by the configuration committed now. */
export async function fanOutDeliveries(tx: Queryable, events: DispatchedEvent[]): Promise<void> {
  const candidates = await tx.query<EventFilter & { id: number }>(
    sql`select id, tenant_id, definition_id, events from zenith_bus.subscriptions where ${couldMatch(events)} order by id`,
  );
  const jobs = events.flatMap((event) =>
    candidates.filter((candidate) => matches(candidate, event)).map((match) => deliveryJob(match, event.seq)),
  );
  await enqueueJobs(tx, jobs);
}

/** The job belongs to the subscription's owner, who for a platform subscription is not the event's. */
export function deliveryJob(subscription: { id: number; tenantId: string }, eventSeq: number): NewJob {
  const gate = subscriptionGate(subscription.id);
  const { id: subscriptionId, tenantId } = subscription;
  return { jobType: 'webhook_delivery', gate, tenantId, eventSeq, subscriptionId, idempotencyKey: gate };
}

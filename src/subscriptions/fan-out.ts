import { NO_TENANT } from '../api/caller.ts';
import { unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { type SubscriptionRow, subscriptionGate } from './schema.ts';

type Matcher = Pick<SubscriptionRow, 'id' | 'tenantId' | 'definitionId' | 'events'>;

/** One delivery job for each subscription that an event matches, by the configuration committed now. */
export async function fanOutDeliveries(tx: Queryable, events: DispatchedEvent[]): Promise<void> {
  const candidates = await tx.query<Matcher>(sql`
    select id, tenant_id, definition_id, events from zenith_bus.subscriptions
    where enabled and tenant_id = any (${unique([NO_TENANT, ...events.map((event) => event.tenantId)])})
      and (definition_id is null or definition_id = any (${unique(events.map((event) => event.definitionId))}))
      and events && ${unique(events.map((event) => event.type))}
    order by id`);
  const jobs = events.flatMap((event) =>
    candidates.filter((candidate) => matches(candidate, event)).map((match) => deliveryJob(match, event.seq)),
  );
  await enqueueJobs(tx, jobs);
}

function matches({ tenantId, definitionId, events }: Matcher, event: DispatchedEvent): boolean {
  return (
    (tenantId === NO_TENANT || tenantId === event.tenantId) &&
    (definitionId === null || definitionId === event.definitionId) &&
    events.includes(event.type)
  );
}

/** The job belongs to the subscription's owner, who for a platform subscription is not the event's. */
export function deliveryJob(subscription: { id: number; tenantId: string }, eventSeq: number): NewJob {
  const gate = subscriptionGate(subscription.id);
  const { id: subscriptionId, tenantId } = subscription;
  return { jobType: 'webhook_delivery', gate, tenantId, eventSeq, subscriptionId, idempotencyKey: gate };
}

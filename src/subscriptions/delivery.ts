import { unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { readBodies } from '../events/bodies.ts';
import type { JobType } from '../jobs/job.ts';
import { failure } from '../outbound/outcome.ts';
import { filterStoredEvent, UNDECIDED } from './filter.ts';
import type { Sender } from './sender.ts';

export function deliveryJobType(db: Queryable, sender: Sender): JobType {
  return {
    name: 'webhook_delivery',
    pool: 'sends',
    async prepare(jobs) {
      const [receivers, events] = await Promise.all([
        sender.readReceivers(unique(jobs.map((job) => job.subscriptionId ?? 0))),
        readBodies(db, jobs),
      ]);
      // Encoded once, however many subscriptions get it.
      const payloads = new Map([...events].map(([seq, event]) => [seq, { ...event, body: Buffer.from(event.body) }]));
      return async (job, mayStart) => {
        const receiver = receivers.get(job.subscriptionId ?? 0);
        const payload = payloads.get(job.eventSeq);
        if (!receiver || receiver.subscription.deletedAt) {
          return failure('skipped', 'subscription_deleted', 'Not sent: the subscription has been deleted');
        }
        if (!receiver.subscription.enabled) {
          return failure('skipped', 'subscription_disabled', 'Not sent: the subscription is disabled');
        }
        if (!payload) return failure('permanent', 'event_missing', 'Not sent: the event is not stored');
        if (job.payload === UNDECIDED) {
          const passes = await filterStoredEvent(db, receiver.subscription, payload.seq);
          if (passes === false) {
            return failure('skipped', 'filtered_out', 'Not sent: the event does not pass the filter');
          }
          if (passes !== true) {
            return failure('permanent', 'filter_failed', `Not sent: the filter failed: ${passes.error}`);
          }
        }
        const { id: jobId, attempt, operationKey } = job;
        return sender.deliver(receiver, { ...payload, jobId, attempt, operationKey, mayStart });
      };
    },
  };
}

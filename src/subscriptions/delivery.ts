import type { Queryable } from '../db/database.ts';
import type { RecentEvents } from '../events/recent.ts';
import type { JobType } from '../jobs/job.ts';
import { failure } from '../outbound/outcome.ts';
import { filterStoredEvent, UNDECIDED } from './filter.ts';
import { DELIVERY_JOB } from './router.ts';
import type { Sender } from './sender.ts';

export function deliveryJobType(db: Queryable, recent: RecentEvents, sender: Sender): JobType {
  return {
    name: DELIVERY_JOB,
    pool: 'sends',
    async prepare(jobs) {
      const ids = jobs.map((job) => job.subscriptionId ?? 0);
      const [receivers, events] = await Promise.all([
        sender.cachedReceivers(jobs[0]?.cacheVersion ?? '', ids),
        recent.readBodies(jobs),
      ]);
      return async (job, mayStart) => {
        const receiver = receivers.get(job.subscriptionId ?? 0);
        const event = events.get(job.eventSeq ?? 0);
        if (!receiver || receiver.subscription.deletedAt) {
          return failure('skipped', 'subscription_deleted', 'Not sent: the subscription has been deleted');
        }
        if (!receiver.subscription.enabled) {
          return failure('skipped', 'subscription_disabled', 'Not sent: the subscription is disabled');
        }
        if (!event) return failure('permanent', 'event_missing', 'Not sent: the event is not stored');
        if (job.payload === UNDECIDED) {
          const passes = await filterStoredEvent(db, receiver.subscription, job.eventSeq ?? 0);
          if (passes === false) {
            return failure('skipped', 'filtered_out', 'Not sent: the event does not pass the filter');
          }
          if (passes !== true) {
            return failure('permanent', 'filter_failed', `Not sent: the filter failed: ${passes.error}`);
          }
        }
        const { id: jobId, attempt, operationKey } = job;
        return sender.deliver(receiver, event, { jobId, attempt, operationKey, mayStart });
      };
    },
  };
}

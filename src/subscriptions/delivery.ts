import type { Budget } from '../base/budget.ts';
import { PARSED_PER_BYTE } from '../base/memory.ts';
import type { Queryable } from '../db/database.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import type { RecentEvents } from '../events/recent.ts';
import type { JobType } from '../jobs/job.ts';
import { withRoom } from '../jobs/room.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { beforeSending, failure } from '../outbound/outcome.ts';
import type { FilterResult } from './filter.ts';
import { filterStoredEvent, UNDECIDED } from './filter.ts';
import { DELIVERY_JOB } from './router.ts';
import type { Sender } from './sender.ts';

export function deliveryJobType(db: Queryable, recent: RecentEvents, sends: Budget, sender: Sender): JobType {
  return {
    name: DELIVERY_JOB,
    pool: 'sends',
    async prepare(jobs) {
      const ids = jobs.map((job) => job.subscriptionId ?? 0);
      const [receivers, withBody] = await Promise.all([
        sender.cachedReceivers(jobs[0]?.cacheVersion ?? '', ids),
        recent.prepareBodies(jobs),
      ]);
      return async (job, mayStart) => {
        const receiver = receivers.get(job.subscriptionId ?? 0);

        if (!receiver || receiver.subscription.deletedAt) {
          return failure('skipped', 'subscription_deleted', 'Not sent: the subscription has been deleted');
        }
        if (!receiver.subscription.enabled) {
          return failure('skipped', 'subscription_disabled', 'Not sent: the subscription is disabled');
        }

        if (job.payload === UNDECIDED) {
          const verdict = await withRoom(sends, job, PARSED_PER_BYTE * MAX_EVENT_BYTES, async () =>
            verdictOf(await beforeSending(filterStoredEvent(db, receiver.subscription, job.eventSeq ?? 0))),
          );
          if (verdict.kind !== 'delivered') return verdict;
        }
        const { id: jobId, attempt, operationKey } = job;
        return withBody(job, async (event) =>
          event
            ? sender.deliver(receiver, event, { jobId, attempt, operationKey, mayStart })
            : failure('permanent', 'event_missing', 'Not sent: the event is not stored'),
        );
      };
    },
  };
}

/** What ends a job whose filter has been asked again. `delivered` stands for a pass. */
function verdictOf(passes: FilterResult): Outcome {
  if (passes === true) return { kind: 'delivered' };
  if (passes === false) return failure('skipped', 'filtered_out', 'Not sent: the event does not pass the filter');
  return failure('permanent', 'filter_failed', `Not sent: the filter failed: ${passes.error}`);
}

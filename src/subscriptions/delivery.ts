// The webhook_delivery job: one event to one subscription, by a request or into its feed.

import type { WaitRules } from '../approvals/waiting.ts';
import type { Budget } from '../base/budget.ts';
import { PARSED_PER_BYTE } from '../base/memory.ts';
import type { Queryable } from '../db/database.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import type { FoundEvent, RecentEvents } from '../events/recent.ts';
import { withMemory } from '../jobs/attempt.ts';
import type { ClaimedJob, JobType, RunJob } from '../jobs/job.ts';
import { beforeSending, failure, type Outcome } from '../outbound/outcome.ts';
import type { BodySource, SentBodies } from '../requests/bodies.ts';
import type { FeedWriter } from './feed/writer.ts';
import { FILTER_UNDECIDED, type FilterResult, filterStoredEvent } from './filter.ts';
import type { Renderer, TemplatedDelivery } from './renderer.ts';
import { DELIVERY_JOB } from './router.ts';
import { headersOfJob, type Receiver, type Sender } from './sender.ts';

export interface DeliveryDeps {
  db: Queryable;
  recent: RecentEvents;
  sends: Budget;
  sender: Sender;
  renderer: Renderer;
  bodies: SentBodies;
  feeds: FeedWriter;
  waitRules: WaitRules;
}

export function deliveryJobType({
  db,
  recent,
  sends,
  sender,
  renderer,
  bodies,
  feeds,
  waitRules,
}: DeliveryDeps): JobType {
  async function prepare(jobs: ClaimedJob[]): Promise<RunJob> {
    const ids = jobs.map((job) => job.subscriptionId ?? 0);
    const [receivers, events] = await Promise.all([
      sender.cachedReceivers(jobs[0]?.cacheVersion ?? '', ids),
      recent.find(jobs),
    ]);
    const templated = new Map<ClaimedJob, TemplatedDelivery>();
    for (const job of jobs) {
      const [template, event] = [receivers.get(job.subscriptionId ?? 0)?.template, events.get(job.eventSeq ?? 0)];
      if (template && event) templated.set(job, { job, event, template });
    }
    // After the receivers, since an edit that adds a template commits bodies with it.
    const [sendBody, withRendered] = await Promise.all([
      bodies.prepare(jobs),
      renderer.prepare([...templated.values()]),
    ]);
    const withBody = recent.withBodies(events);

    return async (job, mayStart) => {
      const [receiver, event] = [receivers.get(job.subscriptionId ?? 0), events.get(job.eventSeq ?? 0)];
      if (!receiver || receiver.subscription.deletedAt) {
        return failure('skipped', 'subscription_deleted', 'Not sent: the subscription has been deleted');
      }
      if (!receiver.subscription.enabled) {
        return failure('skipped', 'subscription_disabled', 'Not sent: the subscription is disabled');
      }
      if (!event) return eventMissing();
      const dropped = job.payload === FILTER_UNDECIDED && (await filterAgain(job, receiver));
      if (dropped) return dropped;

      const toRender = templated.get(job);
      const source: BodySource = {
        render: toRender && ((send) => withRendered(toRender, send)),
        plain: (send) => withBody(job, async (whole) => (whole ? send(whole.body) : eventMissing())),
        reserve: (bytes, work) => withMemory(sends, job, bytes, work),
      };
      return sendBody(job, source, (body) => sendOrAppend(job, receiver, event, body, mayStart));
    };
  }

  async function sendOrAppend(
    job: ClaimedJob,
    receiver: Receiver,
    event: FoundEvent,
    body: Buffer | string,
    mayStart: () => boolean,
  ): Promise<Outcome> {
    if (receiver.subscription.mode === 'pull') return feeds.append(job, Buffer.byteLength(body));
    const { id: jobId, attempt, operationKey } = job;
    const delivery = { body, jobId, attempt, operationKey, mayStart };
    const outcome = await sender.deliver(receiver, event, delivery);
    outcome.requestHeaders &&= withoutKnown(outcome.requestHeaders, headersOfJob(event, delivery));
    return outcome;
  }

  /** Gives the outcome that ends the job, unless its event now passes. */
  async function filterAgain(job: ClaimedJob, { subscription }: Receiver): Promise<Outcome | undefined> {
    const outcome = await withMemory(sends, job, PARSED_PER_BYTE * MAX_EVENT_BYTES, async () =>
      outcomeOfFilter(await beforeSending(filterStoredEvent(db, subscription, job.eventSeq ?? 0, waitRules, job))),
    );
    return outcome.kind === 'delivered' ? undefined : outcome;
  }

  return {
    name: DELIVERY_JOB,
    pool: 'sends',
    prepare,
    askIfApplied: (question) => sender.askIfApplied(question),
  };
}

function withoutKnown(headers: Record<string, string>, known: Record<string, string>): Record<string, string> {
  const others: Record<string, string> = {};
  for (const name in headers) if (headers[name] !== known[name]) others[name] = headers[name] as string;
  return others;
}

function eventMissing(): Outcome {
  return failure('permanent', 'event_missing', 'Not sent: the event is not stored');
}

/** What ends a job whose filter has been asked again. `delivered` stands for a pass. */
function outcomeOfFilter(passes: FilterResult): Outcome {
  if (passes === true) return { kind: 'delivered' };
  if (passes === false) return failure('skipped', 'filtered_out', 'Not sent: the event does not pass the filter');
  if ('hold' in passes) return passes.hold;
  return failure('permanent', 'filter_failed', `Not sent: the filter failed: ${passes.error}`);
}

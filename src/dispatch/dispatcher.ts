// The event_dispatch job. It has two commits, so a crash loses neither and repeats neither: the fan-out, and then
// the subscribers' writes, which end the job. The fan-out is first, so that no subscriber can delay a delivery.
// It is often part of the publish's own commit, and the job then begins at its second step.

import { context } from '@opentelemetry/api';
import { applyUpdates, groupUpdates } from '../approvals/cache.ts';
import type { Reader } from '../approvals/reader.ts';
import { weighEvents } from '../approvals/rows.ts';
import { Batcher } from '../base/batcher.ts';
import { countWithin } from '../base/collections.ts';
import { LARGE_BYTES, nextSlice } from '../base/event-loop.ts';
import { type MemoryBudget, PARSED_PER_BYTE } from '../base/memory.ts';
import { DISPATCH_JOB } from '../events/publish.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { ClaimedJob, JobType, RunJob } from '../jobs/job.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import { FanOut, type FanOutDeps } from './fan-out.ts';
import { BATCH_BYTES, IN_ORDER, isOpened, type OpenDeps, type OpenedJob, openEvents } from './open.ts';
import type { SubscriberCalls } from './subscriber-calls.ts';
import { LOCK_TIMEOUT_MS, type SubscriberWrites } from './subscriber-writes.ts';

/** Under load, events gather for this long and share the subscribers' many statements, which spares the processor. */
const SUBSCRIBERS_GAP_MS = 100;
/** An instance's last event is often about to end in another process, and waiting for that spares a second attempt. */
const FINISH_TRIES = 4;

export interface DispatchDeps extends OpenDeps, FanOutDeps {
  reader: Reader;
  writes: SubscriberWrites;
  calls: SubscriberCalls;
  memory: MemoryBudget;
}

export function dispatchJobType(deps: DispatchDeps): JobType {
  const fanOut = new FanOut(deps);
  const rules = { ...IN_ORDER, holderOf: ({ job }: OpenedJob) => job.tenantId };
  const finishing = new Batcher((items) => finish(deps, items), { ...rules, gapMs: SUBSCRIBERS_GAP_MS });

  async function runSteps(item: OpenedJob): Promise<Outcome> {
    if (item.job.step === 0 && !(await fanOut.add(item))) return waitsForEarlierEvent();
    const turn = deps.reader.after(item.event);
    if (turn === 'later') return waitsForEarlierEvent();
    if (turn) item.reading = await turn;
    for (let tries = 0; tries < FINISH_TRIES; tries += 1) {
      // After a crash, jobs run one at a time, so they skip the batcher and its gap.
      const outcome = item.job.isSuspect && tries === 0 ? (await finish(deps, [item]))[0] : await finishing.add(item);
      if (outcome) return outcome;
    }
    return waitsForEarlierEvent();
  }

  async function prepare(): Promise<RunJob> {
    const opening = new Batcher((jobs: ClaimedJob[]) => openEvents(deps, jobs), {
      blamesItem: blamesJob,
      weigh: bytesOf,
      holderOf: (job) => job.tenantId,
      maxWeight: BATCH_BYTES,
    });
    return (job) => {
      const startedAt = performance.now();
      return deps.memory.dispatch.run(job.tenantId, bytesOf(job) * PARSED_PER_BYTE, async () => {
        const event = await opening.add(job);
        if (!isOpened(event)) return event;
        return runSteps({ job, event, startedAt, traceContext: context.active() });
      });
    };
  }
  return { name: DISPATCH_JOB, pool: 'dispatch', isolatesCrashes: true, prepare };
}

/** The size of a job's event, which publish.sql gives it. */
function bytesOf({ payload }: ClaimedJob): number {
  return typeof payload === 'number' ? payload : BATCH_BYTES;
}

function waitsForEarlierEvent(): Outcome {
  return failure('released', 'earlier_event_unfinished', 'Waits for an earlier event of its instance');
}

/**
 * Runs the second step for as many of the first items as fit in one batch.
 * An item gets no outcome if an earlier event of its instance is unfinished.
 */
async function finish(deps: DispatchDeps, items: OpenedJob[]): Promise<(Outcome | undefined)[]> {
  const events = items.map(({ event }) => event);
  const [loaded, made] = [await weighEvents(deps.db, events), await deps.writes.weigh(events)];
  const weights = items.map(
    ({ event, reading }, index) =>
      event.bytes + (loaded[index] ?? 0) + made(event) + (reading?.description?.instance?.bytes ?? 0) / 8,
  );
  const count = countWithin(weights, BATCH_BYTES, (weight) => weight);
  const heavy = events.slice(0, count).find((_event, index) => (weights[index] ?? 0) > LARGE_BYTES);
  if (heavy) await nextSlice(heavy.tenantId);
  return writeAll(deps, items.slice(0, count));
}

async function writeAll(
  { ledger, reader, writes, calls }: DispatchDeps,
  items: OpenedJob[],
): Promise<(Outcome | undefined)[]> {
  const { events, results } = await ledger.db.transaction(
    async (tx) => {
      const ready = await ledger.ready(tx, items);
      const { news, events } = await applyUpdates(tx, reader, groupUpdates(ready));
      const failures = await writes.write(tx, news);

      const results = ready.map(({ job, event, startedAt }) => ({
        job,
        outcome: dispatched(failures.get(event.seq)),
        durationMs: Math.round(performance.now() - startedAt),
      }));
      await ledger.finishWithin(tx, results);
      return { events, results };
    },
    { lockTimeoutMs: LOCK_TIMEOUT_MS },
  );

  calls.start(events, items);
  const outcomes = new Map(results.map(({ job, outcome }) => [job, outcome]));
  return items.map(({ job }) => outcomes.get(job));
}

function dispatched(failedSubscribers: string[] | undefined): Outcome {
  if (!failedSubscribers) return { kind: 'delivered', recorded: true };
  const errorMessage = `${failedSubscribers.join(', ')}: the write failed, and is retried by a job of its own`;
  return { kind: 'delivered', recorded: true, errorCode: 'subscriber_failed', errorMessage };
}

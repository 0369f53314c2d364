// The event_dispatch job. It has two commits, so a crash loses neither and repeats neither: the fan-out, and then
// the subscribers' writes, which end the job. The fan-out is first, so that no subscriber can delay a delivery.
import { Batcher } from '../base/batcher.ts';
import { Budget } from '../base/budget.ts';
import type { OpenedEvent } from '../events/dispatched.ts';
import { applyToInstances } from '../events/instances.ts';
import { DISPATCH_JOB } from '../events/publish.ts';
import { applyToTasks } from '../events/tasks.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { ClaimedJob, JobType, RunJob } from '../jobs/job.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import { type FanOutDeps, fanOut } from './fan-out.ts';
import { type LookUpDeps, lookUpInstances } from './look-up.ts';
import { BATCH_BYTES, isOpened, type OpenDeps, type OpenedJob, openEvents } from './open.ts';
import type { SubscriberCalls } from './subscriber-calls.ts';
import { LOCK_TIMEOUT_MS, type SubscriberWrites } from './subscriber-writes.ts';

/** Of the bodies of the events that are being dispatched. */
const MAX_BYTES_IN_FLIGHT = 4 * 2 ** 20;
/** Under load, events gather for this long and share the subscribers' many statements, which spares the processor. */
const SUBSCRIBERS_GAP_MS = 100;
/** An instance's last event is often about to end in another process, and waiting for that spares a second attempt. */
const FINISH_TRIES = 4;

export interface DispatchDeps extends OpenDeps, LookUpDeps, FanOutDeps {
  writes: SubscriberWrites;
  calls: SubscriberCalls;
}

export function dispatchJobType(deps: DispatchDeps): JobType {
  const budget = new Budget(MAX_BYTES_IN_FLIGHT);
  const rules = {
    blamesItem: blamesJob,
    weigh: ({ event }: OpenedJob) => event.bytes,
    maxWeight: BATCH_BYTES,
    // The jobs of a batch do not wait for each other, and one that was released may arrive after its successor.
    rank: ({ job }: OpenedJob) => job.id,
  };
  const fanningOut = new Batcher((items) => fanOut(deps, items), rules);
  const finishing = new Batcher((items) => finish(deps, items), { ...rules, gapMs: SUBSCRIBERS_GAP_MS });

  async function runSteps(item: OpenedJob): Promise<Outcome> {
    if (item.job.step === 0 && !(await fanningOut.add(item))) return notItsTurn();
    for (let tries = 0; tries < FINISH_TRIES; tries += 1) {
      const outcome = await finishing.add(item);
      if (outcome) return outcome;
    }
    return notItsTurn();
  }

  async function prepare(): Promise<RunJob> {
    // One for each claim, so that a host which is slow to look up an instance holds up no other claim.
    const opening = new Batcher((jobs: ClaimedJob[]) => open(deps, jobs), {
      blamesItem: blamesJob,
      weigh: bytesOf,
      maxWeight: BATCH_BYTES,
    });
    return (job) => {
      const startedAt = performance.now();
      return budget.run(bytesOf(job), async () => {
        const event = await opening.add(job);
        return isOpened(event) ? runSteps({ job, event, startedAt }) : event;
      });
    };
  }
  return { name: DISPATCH_JOB, pool: 'dispatch', prepare };
}

/** The size of a job's event, which publish.sql gives it. */
function bytesOf({ payload }: ClaimedJob): number {
  return typeof payload === 'number' ? payload : BATCH_BYTES;
}

function notItsTurn(): Outcome {
  return failure('released', 'earlier_event_unfinished', 'Waits for an earlier event of its instance');
}

async function open(deps: DispatchDeps, jobs: ClaimedJob[]): Promise<(OpenedEvent | Outcome)[]> {
  const opened = await openEvents(deps, jobs);
  const answered = await lookUpInstances(deps, opened.filter(isOpened));
  return opened.map((result) => (isOpened(result) && answered.get(result)) || result);
}

/** Gives no outcome for an item whose instance has an earlier event unfinished. */
async function finish(
  { ledger, cipher, timeZone, writes, calls }: DispatchDeps,
  items: OpenedJob[],
): Promise<(Outcome | undefined)[]> {
  const { events, results } = await ledger.db.transaction(async (tx) => {
    const ready = await ledger.ready(tx, items);
    const opened = ready.map(({ event }) => event);
    const events = await applyToTasks(tx, await applyToInstances(tx, cipher, opened), timeZone);
    const failures = await writes.write(tx, events);

    const results = ready.map(({ job, event, startedAt }) => ({
      job,
      outcome: dispatched(failures.get(event.seq)),
      durationMs: Math.round(performance.now() - startedAt),
    }));
    await ledger.finishWithin(tx, results);
    return { events, results };
  }, LOCK_TIMEOUT_MS);

  calls.start(events);
  const outcomes = new Map(results.map(({ job, outcome }) => [job, outcome]));
  return items.map(({ job }) => outcomes.get(job));
}

function dispatched(failedSubscribers: string[] | undefined): Outcome {
  if (!failedSubscribers) return { kind: 'delivered', recorded: true };
  const errorMessage = `${failedSubscribers.join(', ')}: the write failed, and is retried by a job of its own`;
  return { kind: 'delivered', recorded: true, errorCode: 'subscriber_failed', errorMessage };
}

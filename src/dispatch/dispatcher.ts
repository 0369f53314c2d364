import { indexBy } from '../base/collections.ts';
import { BusError, messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { DatabaseUnavailable } from '../db/database.ts';
import { instanceKey } from '../events/dispatched.ts';
import type { HostPort } from '../host/host.ts';
import type { ClaimedJob, JobType, RunJob } from '../jobs/job.ts';
import { failure, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import { checkEvent, openEvent, readNextEvents, type StoredEvent } from './load.ts';
import { lookUpInstances } from './look-up.ts';
import { eventsOf, type StepParts, Steps } from './steps.ts';

export interface DispatchParts extends StepParts {
  log: Log;
  host: HostPort;
}

interface Item {
  job: ClaimedJob;
  stored: StoredEvent;
}

export function dispatchJobType(parts: DispatchParts): JobType {
  const steps = new Steps(parts);
  return { name: 'event_dispatch', pool: 'dispatch', prepare: (jobs) => new Dispatch(parts, steps).run(jobs) };
}

/** The dispatch of one claim's events: together if that works, and otherwise one by one. */
class Dispatch {
  readonly #outcomes = new Map<number, Outcome>();
  /** Instances with an event that will be retried. Their later events must wait for it. */
  readonly #stalled = new Set<string>();

  constructor(
    private readonly parts: DispatchParts,
    private readonly steps: Steps,
  ) {}

  async run(jobs: ClaimedJob[]): Promise<RunJob> {
    const waiting = indexBy(jobs, (job) => job.eventSeq ?? 0);
    while (waiting.size > 0) {
      const events = await readNextEvents(this.parts.ledger.db, [...waiting.keys()]);
      if (events.length === 0) break;
      const items = events.map((stored) => ({ job: waiting.get(stored.seq) as ClaimedJob, stored }));
      for (const { seq } of events) waiting.delete(seq);
      await this.#dispatch(await this.#valid(items));
    }
    return async (job) =>
      this.#outcomes.get(job.id) ?? failure('permanent', 'event_missing', 'The event is not stored');
  }

  async #valid(items: Item[]): Promise<Item[]> {
    const { ledger, cipher, timeZone } = this.parts;
    const valid: Item[] = [];
    for (const { job, stored } of items) {
      try {
        valid.push({ job, stored: await checkEvent(ledger.db, stored, cipher, timeZone) });
      } catch (error) {
        if (error instanceof DatabaseUnavailable) throw error;
        if (error instanceof BusError) this.#outcomes.set(job.id, failure('permanent', 'invalid_event', error.message));
        else this.#fail({ job, stored }, error);
      }
    }
    return valid;
  }

  async #dispatch(items: Item[]): Promise<void> {
    const ready = items.filter(({ job, stored }) => {
      if (!this.#stalled.has(instanceKey(stored))) return true;
      this.#outcomes.set(
        job.id,
        failure('released', 'earlier_event_failed', 'Waits for an earlier event of its instance'),
      );
      return false;
    });
    const [first] = ready;
    if (!first) return;
    try {
      await this.#commit(ready);
    } catch (error) {
      if (error instanceof DatabaseUnavailable) throw error;
      if (ready.length === 1) this.#fail(first, error);
      else for (const item of ready) await this.#dispatch([item]);
    }
  }

  async #commit(items: Item[]): Promise<void> {
    const { ledger, cipher, host, log } = this.parts;
    const all = items.map(({ job, stored }) => ({ job, event: openEvent(stored, cipher) }));
    await lookUpInstances(ledger.db, host, eventsOf(all), log);

    const ours = await this.steps.fanOut(all);
    const { owned, notes } = await this.steps.tellSubscribers(ours);

    for (const { job } of all) this.#outcomes.set(job.id, leaseInDoubt());
    for (const { job, event } of owned) {
      const noted = notes.get(event.seq)?.join('; ');
      this.#outcomes.set(job.id, noted ? failure('delivered', 'subscriber_failed', noted) : { kind: 'delivered' });
    }
  }

  #fail({ job, stored }: Item, error: unknown): void {
    this.parts.log.error({ eventId: stored.eventId, error: messageOf(error) }, 'Could not dispatch an event');
    this.#outcomes.set(job.id, failure('notSent', 'dispatch_failed', messageOf(error)));
    this.#stalled.add(instanceKey(stored));
  }
}

import { indexBy } from '../base/collections.ts';
import { BusError, messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { DatabaseUnavailable, type Queryable } from '../db/database.ts';
import { type DispatchedEvent, instanceKey } from '../events/dispatched.ts';
import { applyToInstances } from '../events/instances.ts';
import { applyToTasks } from '../events/tasks.ts';
import type { HostPort } from '../host/host.ts';
import type { ClaimedJob, JobType, RunJob } from '../jobs/job.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { takeReceipts } from '../jobs/receipts.ts';
import { failure, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { checkEvent, openEvent, readNextEvents, type StoredEvent } from './load.ts';
import { lookUpInstances } from './look-up.ts';
import type { Subscribers } from './subscribers.ts';

/** Makes the jobs that events must cause. If it throws, the events are dispatched again. */
export type FanOut = (tx: Queryable, events: DispatchedEvent[]) => Promise<void>;

export interface DispatchParts {
  ledger: Ledger;
  cipher: Cipher;
  timeZone: string;
  log: Log;
  host: HostPort;
  fanOuts: FanOut[];
  subscribers: Subscribers;
}

interface Item {
  job: ClaimedJob;
  stored: StoredEvent;
}

export function dispatchJobType(parts: DispatchParts): JobType {
  return { name: 'event_dispatch', pool: 'dispatch', prepare: (jobs) => new Dispatch(parts).run(jobs) };
}

/** The dispatch of one claim's events: together if that works, and otherwise one by one. */
class Dispatch {
  readonly #outcomes = new Map<number, Outcome>();
  /** Instances with an event that will be retried. Their later events must wait for it. */
  readonly #stalled = new Set<string>();

  constructor(private readonly parts: DispatchParts) {}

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

  /**
   * Two transactions, each with a receipt, so a crash loses neither and repeats neither.
   * The fan-out commits first, so that no subscriber can delay a delivery.
   */
  async #commit(items: Item[]): Promise<void> {
    const { ledger, cipher, timeZone, host, fanOuts, subscribers, log } = this.parts;
    const events = new Map(items.map(({ job, stored }) => [job, openEvent(stored, cipher)]));
    const eventsOf = (jobs: ClaimedJob[]): DispatchedEvent[] => jobs.flatMap((job) => events.get(job) ?? []);
    await lookUpInstances(ledger.db, host, [...events.values()], log);

    const ours = await ledger.db.transaction(async (tx) => {
      const { owned, fresh } = await takeReceipts(tx, [...events.keys()], 'fan_out');
      await applyToInstances(tx, cipher, eventsOf(owned));
      if (fresh.length > 0) for (const fanOut of fanOuts) await fanOut(tx, eventsOf(fresh));
      return owned;
    });
    ledger.signals.send('sends');

    const { owned, fresh, notes } = await ledger.db.transaction(async (tx) => {
      const receipts = await takeReceipts(tx, ours, 'subscribers');
      await applyToTasks(tx, eventsOf(receipts.fresh), timeZone);
      return { ...receipts, notes: await subscribers.write(tx, eventsOf(receipts.fresh)) };
    });
    for (const topic of ['sends', 'archives', 'pushes'] as const) ledger.signals.send(topic);
    subscribers.startTasks(eventsOf(fresh));

    for (const job of events.keys()) this.#outcomes.set(job.id, leaseInDoubt());
    for (const { id, eventSeq } of owned) {
      const noted = notes.get(eventSeq ?? 0)?.join('; ');
      this.#outcomes.set(id, noted ? failure('delivered', 'subscriber_failed', noted) : { kind: 'delivered' });
    }
  }

  #fail({ job, stored }: Item, error: unknown): void {
    this.parts.log.error({ eventId: stored.eventId, error: messageOf(error) }, 'Could not dispatch an event');
    this.#outcomes.set(job.id, failure('notSent', 'dispatch_failed', messageOf(error)));
    this.#stalled.add(instanceKey(stored));
  }
}

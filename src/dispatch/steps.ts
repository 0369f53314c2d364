// The two transactions of a dispatch. Each has a receipt, so a crash loses neither and repeats neither.
// The fan-out commits first, so that no subscriber can delay a delivery.
import { Batcher } from '../base/batcher.ts';
import { DatabaseUnavailable, type Queryable } from '../db/database.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { applyToInstances } from '../events/instances.ts';
import { applyToTasks } from '../events/tasks.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { takeReceipts } from '../jobs/receipts.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { BATCH_BYTES } from './load.ts';
import type { Notes, Subscribers } from './subscribers.ts';

/** Under load, events gather for this long and share the subscribers' many statements, which spares the processor. */
const SUBSCRIBERS_GAP_MS = 40;

/** Makes the jobs that events must cause. If it throws, the events are dispatched again. */
export type FanOut = (tx: Queryable, events: DispatchedEvent[]) => Promise<void>;

export interface StepParts {
  ledger: Ledger;
  cipher: Cipher;
  timeZone: string;
  fanOuts: FanOut[];
  subscribers: Subscribers;
}

interface Opened {
  job: ClaimedJob;
  event: DispatchedEvent;
}

export function eventsOf(items: Opened[]): DispatchedEvent[] {
  return items.map(({ event }) => event);
}

/** Claims that reach a step together share its transaction. No two of them hold events of one instance. */
export class Steps {
  readonly #fanningOut = shared((items) => this.#fanOut(items));
  readonly #telling = shared((items) => this.#tellSubscribers(items), SUBSCRIBERS_GAP_MS);

  constructor(private readonly parts: StepParts) {}

  /** Gives the items that are still ours. */
  async fanOut(items: Opened[]): Promise<Opened[]> {
    return among(items, await this.#fanningOut.add(items));
  }

  async tellSubscribers(items: Opened[]): Promise<{ owned: Opened[]; notes: Notes }> {
    const { owned, notes } = await this.#telling.add(items);
    return { owned: among(items, owned), notes };
  }

  async #fanOut(items: Opened[]): Promise<Set<ClaimedJob>> {
    const { ledger, cipher, fanOuts } = this.parts;
    const ours = await ledger.db.transaction(async (tx) => {
      const { owned, fresh } = await takeReceipts(tx, jobsOf(items), 'fan_out');
      const events = eventsOf(among(items, fresh));
      await applyToInstances(tx, cipher, eventsOf(among(items, owned)), new Set(events));
      if (fresh.size > 0) for (const fanOut of fanOuts) await fanOut(tx, events);
      return owned;
    });
    ledger.signals.send('sends');
    return ours;
  }

  async #tellSubscribers(items: Opened[]): Promise<{ owned: Set<ClaimedJob>; notes: Notes }> {
    const { ledger, timeZone, subscribers } = this.parts;
    const { events, ...told } = await ledger.db.transaction(async (tx) => {
      const { owned, fresh } = await takeReceipts(tx, jobsOf(items), 'subscribers');
      const events = eventsOf(among(items, fresh));
      await applyToTasks(tx, events, timeZone);
      return { owned, events, notes: await subscribers.write(tx, events) };
    });
    for (const topic of ['sends', 'archives', 'pushes'] as const) ledger.signals.send(topic);
    subscribers.startCalls(events);
    return told;
  }
}

function shared<Result>(step: (items: Opened[]) => Promise<Result>, gapMs?: number): Batcher<Opened[], Result> {
  async function forAll(claims: Opened[][]): Promise<Result[]> {
    const result = await step(claims.flat());
    return claims.map(() => result);
  }
  return new Batcher(forAll, {
    blamesItem: (error) => !(error instanceof DatabaseUnavailable),
    weigh: (items) => items.reduce((size, { event }) => size + event.body.length, 0),
    maxWeight: BATCH_BYTES,
    gapMs,
  });
}

function jobsOf(items: Opened[]): ClaimedJob[] {
  return items.map(({ job }) => job);
}

function among(items: Opened[], jobs: Set<ClaimedJob>): Opened[] {
  return items.filter(({ job }) => jobs.has(job));
}

import { busy } from './errors.ts';
import type { Text } from './text.ts';

/** A holder may hold up to three times what it leaves free. Alone, that is three quarters of the budget. */
const MAX_HELD_PER_FREE_BYTE = 3;

/** Work up to this part of a budget is small. */
const SMALL_PART = 1 / 256;

/** For work that has found that it needs less than it asked for. */
export type ShrinkTo = (bytes: number) => void;
type Work<Result> = (shrinkTo: ShrinkTo) => Promise<Result>;

export class BudgetBusy extends Error {}

interface Waiter {
  bytes: number;
  start(): void;
}

/**
 * A number of bytes that work in flight shares. No holder, which is usually a tenant, can take it all.
 * Each holder's work starts in the order it asked, and the holder that has least goes first.
 */
export class Budget {
  readonly #held = new Map<string, number>();
  readonly #waiting = new Map<string, Waiter[]>();
  #used = 0;

  constructor(readonly maxBytes: number) {}

  /** A holder's name for work whose order does not matter, so that its small work does not queue behind its large. */
  bySize(holder: string, bytes: number): string {
    return `${this.#isSmall(bytes) ? 'small' : 'large'} ${holder}`;
  }

  /** Runs `work` once its bytes are free. If that takes longer than `maxWaitMs`, it throws a `BudgetBusy`. */
  async run<Result>(holder: string, wanted: number, work: Work<Result>, maxWaitMs?: number): Promise<Result> {
    const bytes = this.#clamp(wanted);
    if (this.#waiting.size === 0 && this.#fits(holder, bytes)) this.#change(holder, bytes);
    else await this.#wait(holder, bytes, maxWaitMs);
    return this.#holding(holder, bytes, work);
  }

  /** Runs `work` now if its bytes are free, and else not at all. */
  tryRun<Result>(holder: string, wanted: number, work: Work<Result>): Promise<Result> | undefined {
    const bytes = this.#clamp(wanted);
    if (!this.#fits(holder, bytes)) return undefined;
    this.#change(holder, bytes);
    return this.#holding(holder, bytes, work);
  }

  /** Caps a request, so that any work can start once the budget is empty. */
  #clamp(bytes: number): number {
    return Math.ceil(Math.min(bytes, this.maxBytes / 2));
  }

  #isSmall(bytes: number): boolean {
    return bytes <= this.maxBytes * SMALL_PART;
  }

  /** A holder that holds nothing yet may start work that leaves only a sixteenth free. */
  #fits(holder: string, bytes: number): boolean {
    const [held, left] = [this.#heldBy(holder), this.maxBytes - this.#used - bytes];
    return held + bytes <= MAX_HELD_PER_FREE_BYTE * left || (held === 0 && left >= this.maxBytes / 16);
  }

  #heldBy(holder: string): number {
    return this.#held.get(holder) ?? 0;
  }

  #change(holder: string, bytes: number): void {
    const held = this.#heldBy(holder) + bytes;
    this.#used += bytes;
    if (held > 0) this.#held.set(holder, held);
    else this.#held.delete(holder);
  }

  async #holding<Result>(holder: string, bytes: number, work: Work<Result>): Promise<Result> {
    let held = bytes;
    const shrinkTo = (needed: number): void => {
      const freed = held - Math.min(held, Math.ceil(needed));
      held -= freed;
      this.#change(holder, -freed);
      this.#startWaiting();
    };
    try {
      return await work(shrinkTo);
    } finally {
      shrinkTo(0);
    }
  }

  #wait(holder: string, bytes: number, maxWaitMs: number | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        this.#remove(holder, waiter);
        reject(new BudgetBusy());
        this.#startWaiting();
      };
      const timer = maxWaitMs && setTimeout(giveUp, maxWaitMs);
      const waiter = { bytes, start: () => resolve(clearTimeout(timer)) };
      const queue = this.#waiting.get(holder) ?? [];
      this.#waiting.set(holder, queue);
      if (queue.push(waiter) === 1) this.#startWaiting();
    });
  }

  #remove(holder: string, waiter: Waiter): void {
    const queue = this.#waiting.get(holder) ?? [];
    queue.splice(queue.indexOf(waiter), 1);
    // Set again, which puts it behind the other holders.
    this.#waiting.delete(holder);
    if (queue.length > 0) this.#waiting.set(holder, queue);
  }

  /** Large work starts only for the holders that hold least. Otherwise a busy holder could starve another. */
  #startWaiting(): void {
    while (this.#waiting.size > 0) {
      const heads = [...this.#waiting].map(([holder, [waiter]]) => ({ holder, waiter: waiter as Waiter }));
      const least = heads.reduce((bytes, { holder }) => Math.min(bytes, this.#heldBy(holder)), Infinity);
      const fitting = heads.filter(({ holder, waiter }) => this.#fits(holder, waiter.bytes));
      const next =
        fitting.find(({ holder }) => this.#heldBy(holder) === least) ??
        fitting.find(({ waiter }) => this.#isSmall(waiter.bytes));
      if (!next) return;
      this.#remove(next.holder, next.waiter);
      this.#change(next.holder, next.waiter.bytes);
      next.waiter.start();
    }
  }
}

const REQUEST_WAIT_MS = 10_000;

/** `Budget.run` for a request. One that has waited too long gets a 429 with this message. */
export function runOrRefuse<Result>(
  budget: Budget,
  holder: string,
  bytes: number,
  work: Work<Result>,
  message: Text,
): Promise<Result> {
  return budget.run(holder, bytes, work, REQUEST_WAIT_MS).catch((error) => {
    throw error instanceof BudgetBusy ? busy(429, message) : error;
  });
}

/** A budget of these proportions runs two requests at once, and never two of one tenant. */
const [ALL_HEAVY_REQUESTS, ONE_HEAVY_REQUEST] = [9, 4];

export type HeavyRequestLimit = <Result>(tenantId: string, work: () => Promise<Result>) => Promise<Result>;

/** Limits one kind of heavy request, fairly between tenants. */
export function limitHeavyRequests(message: Text): HeavyRequestLimit {
  const budget = new Budget(ALL_HEAVY_REQUESTS);
  return (tenantId, work) => runOrRefuse(budget, tenantId, ONE_HEAVY_REQUEST, work, message);
}

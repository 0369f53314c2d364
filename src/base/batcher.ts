import { setTimeout as sleep } from 'node:timers/promises';
import { countWithin, groupBy, interleave } from './collections.ts';

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface BatchRules<Item> {
  /** Whether an error may be the fault of one item, or of the batch's size. Batches then shrink until one is alone. */
  blamesItem(error: unknown): boolean;
  /** A batch stops growing at this weight. An item weighs 1 unless `weigh` says otherwise. */
  maxWeight: number;
  weigh?(item: Item): number;
  /** Items with a lower rank go first, whenever they came. */
  rank?(item: Item): number;
  /** Whose item it is. Holders take turns, so that one's backlog does not delay another's item. */
  holderOf?(item: Item): string;
  /** The least time between the starts of two batches, for work that is cheaper in bulk and can wait. */
  gapMs?: number;
}

/**
 * Hands items to `run` in batches of whatever is ready. A single item runs at once, in a batch of one.
 * `run` may find a batch too large, and give results only for its first items. The others wait for the next.
 */
export class Batcher<Item, Result> {
  #waiting: Waiting<Item, Result>[] = [];
  /** For each holder, the number of the last batch that served it. */
  readonly #servedIn = new Map<string, number>();
  #batches = 0;
  /** Lowered by a failure, and raised again by each success. */
  #maxItems = Infinity;
  #linger: NodeJS.Timeout | undefined;
  #due = false;
  #draining = false;

  constructor(
    private readonly run: (items: Item[]) => Promise<Result[]>,
    private readonly rules: BatchRules<Item>,
  ) {}

  /** With `lingerMs`, the item waits that long for a batch that is going anyway, before it starts one. */
  add(item: Item, lingerMs = 0): Promise<Result> {
    if (lingerMs > 0) this.#linger ??= setTimeout(() => this.#makeDue(), lingerMs);
    else this.#makeDue();
    return new Promise((resolve, reject) => this.#waiting.push({ item, resolve, reject }));
  }

  /** Ends the wait of items that linger. */
  flush(): void {
    if (this.#waiting.length > 0) this.#makeDue();
  }

  #makeDue(): void {
    this.#due = true;
    if (this.#draining) return;
    this.#draining = true;
    setImmediate(() => this.#drain());
  }

  async #drain(): Promise<void> {
    while (this.#due) {
      const gap = this.rules.gapMs && sleep(this.rules.gapMs);
      const batch = this.#takeBatch();
      clearTimeout(this.#linger);
      this.#linger = undefined;
      const wasCut = this.#waiting.length > 0;
      this.#due = wasCut;
      const left = batch.slice(await this.#runBatch(batch));
      if (left.length > 0) {
        this.#waiting = [...left, ...this.#waiting];
        this.#due = true;
      } else if (!wasCut) {
        this.#maxItems = Infinity;
        this.#servedIn.clear();
        await gap;
      }
    }
    this.#draining = false;
  }

  #takeBatch(): Waiting<Item, Result>[] {
    const { rank, weigh, maxWeight, holderOf } = this.rules;
    if (rank) this.#waiting.sort((a, b) => rank(a.item) - rank(b.item));
    if (holderOf) {
      const queues = [...groupBy(this.#waiting, ({ item }) => holderOf(item))];
      queues.sort(([a], [b]) => (this.#servedIn.get(a) ?? 0) - (this.#servedIn.get(b) ?? 0));
      this.#waiting = interleave(queues.map(([, queue]) => queue));
    }
    const count = countWithin(this.#waiting, maxWeight, ({ item }) => weigh?.(item) ?? 1);
    return this.#waiting.splice(0, Math.min(count, this.#maxItems));
  }

  /** Gives how many of the batch's first items have been resolved or rejected. */
  async #runBatch(batch: Waiting<Item, Result>[]): Promise<number> {
    const { holderOf, blamesItem } = this.rules;
    let done = batch.length;
    try {
      const results = await this.run(batch.map(({ item }) => item));
      if (results.length === 0) throw new Error('A batch must give a result for its first item');
      for (const [index, result] of results.entries()) batch[index]?.resolve(result);
      done = results.length;
      this.#maxItems = Math.ceil(this.#maxItems * 1.25);
    } catch (error) {
      if (batch.length > 1 && blamesItem(error)) {
        this.#maxItems = Math.ceil(batch.length / 2);
        return 0;
      }
      for (const { reject } of batch) reject(error);
    }
    this.#batches += 1;
    if (holderOf) for (const { item } of batch.slice(0, done)) this.#servedIn.set(holderOf(item), this.#batches);
    return done;
  }
}

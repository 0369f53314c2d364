import { setTimeout as sleep } from 'node:timers/promises';

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface BatchRules<Item> {
  /** Whether an error may be one item's fault. If so, the batch is halved until that item is alone. */
  blamesItem(error: unknown): boolean;
  /** A batch stops growing at this weight. An item weighs 1 unless `weigh` says otherwise. */
  maxWeight: number;
  weigh?(item: Item): number;
  /** Items with a lower rank go first, whenever they came. */
  rank?(item: Item): number;
  /** The least time between the starts of two batches, for work that is cheaper in bulk and can wait. */
  gapMs?: number;
}

/** Hands items to `run` in batches of whatever is ready. A lone item never waits for company. */
export class Batcher<Item, Result> {
  readonly #waiting: Waiting<Item, Result>[] = [];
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
  hurry(): void {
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
      this.#due = this.#waiting.length > 0;
      await this.#runBatch(batch);
      await gap;
    }
    this.#draining = false;
  }

  #takeBatch(): Waiting<Item, Result>[] {
    const { rank } = this.rules;
    if (rank) this.#waiting.sort((a, b) => rank(a.item) - rank(b.item));
    let weight = 0;
    const last = this.#waiting.findIndex(({ item }) => {
      weight += this.rules.weigh?.(item) ?? 1;
      return weight >= this.rules.maxWeight;
    });
    return this.#waiting.splice(0, last < 0 ? this.#waiting.length : last + 1);
  }

  async #runBatch(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.run(batch.map(({ item }) => item));
      for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
    } catch (error) {
      if (batch.length === 1 || !this.rules.blamesItem(error)) {
        for (const { reject } of batch) reject(error);
        return;
      }
      const half = Math.ceil(batch.length / 2);
      await this.#runBatch(batch.slice(0, half));
      await this.#runBatch(batch.slice(half));
    }
  }
}

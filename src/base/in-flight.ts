/** Work that has started, kept so that a stop can wait for it. */
export class InFlight {
  readonly #running = new Set<Promise<unknown>>();

  get size(): number {
    return this.#running.size;
  }

  track<Result>(work: Promise<Result>): Promise<Result> {
    this.#running.add(work);
    return work.finally(() => this.#running.delete(work));
  }

  /** Waits for what is running now. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#running);
  }
}

/** A number of bytes that work in flight shares. Callers get their part in the order they asked. */
export class Budget {
  readonly #waiting: { bytes: number; start(): void }[] = [];
  #used = 0;

  constructor(private readonly maxBytes: number) {}

  /** Runs `work` once its bytes are free. Work that is larger than the whole budget runs alone. */
  async run<Result>(bytes: number, work: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((start) => {
      this.#waiting.push({ bytes, start });
      this.#startNext();
    });
    try {
      return await work();
    } finally {
      this.#used -= bytes;
      this.#startNext();
    }
  }

  #startNext(): void {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      if (this.#used > 0 && this.#used + next.bytes > this.maxBytes) return;
      this.#waiting.shift();
      this.#used += next.bytes;
      next.start();
    }
  }
}

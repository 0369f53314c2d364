import { messageOf } from './errors.ts';
import type { Log } from './log.ts';
import { Loop } from './loop.ts';

/** Polls for small pieces of work, and runs a bounded number side by side, so that a slow one holds up no other. */
export abstract class Poller<Work> {
  readonly #inFlight = new Set<Promise<void>>();
  readonly #loop: Loop;

  constructor(name: string, intervalMs: number, maxInFlight: number, log: Log) {
    this.#loop = new Loop(name, intervalMs, log, async () => {
      for (const work of await this.claim(maxInFlight - this.#inFlight.size)) {
        const running: Promise<void> = this.run(work)
          .catch((error) => log.warn({ error: messageOf(error) }, `${name} could not finish`))
          .finally(() => this.#inFlight.delete(running));
        this.#inFlight.add(running);
      }
    });
  }

  protected abstract claim(limit: number): Promise<Work[]>;

  protected abstract run(work: Work): Promise<void>;

  start(): void {
    this.#loop.start();
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    await Promise.all(this.#inFlight);
  }
}

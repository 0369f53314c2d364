import { messageOf } from './errors.ts';
import { InFlight } from './in-flight.ts';
import type { Log } from './log.ts';
import { Loop } from './loop.ts';

/** Polls for small pieces of work, and runs a bounded number side by side, so that a slow one holds up no other. */
export abstract class Poller<Work> {
  readonly #inFlight = new InFlight();
  readonly #loop: Loop;

  constructor(name: string, intervalMs: number, maxInFlight: number, log: Log) {
    this.#loop = new Loop(name, intervalMs, log, async () => {
      for (const work of await this.claim(maxInFlight - this.#inFlight.size)) {
        const running = this.run(work).catch((error) =>
          log.warn({ error: messageOf(error) }, `${name} could not finish`),
        );
        void this.#inFlight.track(running);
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
    await this.#inFlight.settled();
  }
}

import { InFlight } from './in-flight.ts';
import { errorFields, type Log } from './log.ts';

/** Repeats a step until stopped: after each interval, or sooner when woken. Steps never overlap. */
export class Loop {
  #running: Promise<void> | undefined;
  #stopped = false;
  #woken = false;
  #failing = false;
  #endRest: (() => void) | undefined;

  constructor(
    private readonly name: string,
    private readonly intervalMs: number,
    private readonly log: Log,
    private readonly step: () => Promise<unknown>,
  ) {}

  get healthy(): boolean {
    return this.#running !== undefined && !this.#stopped && !this.#failing;
  }

  start(): void {
    this.#running ??= this.#run();
  }

  wake(): void {
    this.#woken = true;
    if (!this.#failing) this.#endRest?.();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#endRest?.();
    await this.#running;
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      this.#woken = false;
      await this.#attemptStep();
      if (!this.#stopped && (this.#failing || !this.#woken)) await this.#rest();
    }
  }

  /** An outage is logged when it starts and when it ends, not at every step in between. */
  async #attemptStep(): Promise<void> {
    try {
      await this.step();
      if (this.#failing) this.log.info({}, `${this.name} works again`);
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) this.log.error(errorFields(error), `${this.name} failed and will keep trying`);
      this.#failing = true;
    }
  }

  #rest(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, this.intervalMs);
      this.#endRest = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}

/** Polls for small pieces of work, and runs a bounded number side by side, so that a slow one holds up no other. */
export abstract class Poller<Work> {
  readonly #inFlight = new InFlight();
  readonly #loop: Loop;

  constructor(name: string, intervalMs: number, maxInFlight: number, log: Log) {
    this.#loop = new Loop(name, intervalMs, log, async () => {
      for (const work of await this.claim(maxInFlight - this.#inFlight.size)) {
        const running = this.run(work).catch((error) => log.warn(errorFields(error), `${name} could not finish`));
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

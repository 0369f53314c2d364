import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { POLL_MS } from '../db/signals.ts';
import type { AttemptResult, Ledger } from './ledger.ts';
import { Recorder } from './recorder.ts';
import { type PoolRules, Runner } from './runner.ts';

const DISPATCH_SLOTS = 200;
/** Past the longest deadline of a send, only an absent database can keep a stop waiting. */
const STOP_PATIENCE_MS = 90_000;

/** The working half of a process: it runs jobs, keeps their leases, and settles those whose worker was lost. */
export class Worker {
  readonly #recorder: Recorder;
  readonly #sends: Runner;
  readonly #runners: Runner[];
  readonly #upkeep: Loop[];

  constructor(
    private readonly ledger: Ledger,
    slots: number,
    /** Sees each attempt's result, for statistics. */
    observe: (result: AttemptResult) => void,
    log: Log,
  ) {
    this.#recorder = new Recorder(ledger, observe, log);
    const runner = (rules: PoolRules): Runner => new Runner(ledger, this.#recorder, rules, log);
    this.#sends = runner({ pool: 'sends', slots, reserve: Math.floor(slots / 4), pollMs: POLL_MS });
    this.#runners = [
      this.#sends,
      runner({ pool: 'dispatch', slots: DISPATCH_SLOTS, reserve: 0, pollMs: POLL_MS }),
      runner({ pool: 'archives', slots: 1, reserve: 0, pollMs: 4 * POLL_MS }),
    ];
    const quarterLease = ledger.settings.leaseMs / 4;
    this.#upkeep = [
      new Loop('Renewing leases', quarterLease, log, () => this.#renewLeases()),
      new Loop('Finding expired leases', quarterLease, log, () => this.#expireLeases()),
    ];
  }

  get healthy(): boolean {
    return this.#runners.every((runner) => runner.healthy);
  }

  get slotsInUse(): number {
    return this.#sends.slotsInUse;
  }

  start(): void {
    for (const part of [...this.#runners, ...this.#upkeep]) part.start();
  }

  /** Leases are renewed until the last result is in, so a clean stop parks nothing. */
  async stop(): Promise<void> {
    const patience = setTimeout(() => this.#recorder.giveUp(), STOP_PATIENCE_MS);
    await Promise.all(this.#runners.map((runner) => runner.stop()));
    await Promise.all(this.#upkeep.map((loop) => loop.stop()));
    clearTimeout(patience);
  }

  async #renewLeases(): Promise<void> {
    await Promise.all(this.#runners.map((runner) => runner.renewLeases()));
  }

  async #expireLeases(): Promise<void> {
    const expired = await this.ledger.expiredAttempts();
    await Promise.all(expired.map((result) => this.#recorder.record(result)));
  }
}

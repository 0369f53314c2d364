import { setTimeout as sleep } from 'node:timers/promises';
import { Batcher } from '../base/batcher.ts';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { DatabaseUnavailable } from '../db/database.ts';
import type { AttemptResult, Ledger } from './ledger.ts';

const RETRY_MS = 250;
const TRIES_PER_FAULT = 5;

/** Writes results to the ledger in batches, and holds them for as long as the database is away. */
export class Recorder {
  readonly #batcher: Batcher<AttemptResult, void>;
  #givenUp = false;

  constructor(
    ledger: Ledger,
    private readonly observe: (result: AttemptResult) => void,
    private readonly log: Log,
  ) {
    this.#batcher = new Batcher((results) => ledger.settle(results).then(() => []), {
      blamesItem: (error) => !(error instanceof DatabaseUnavailable),
      maxWeight: 500,
    });
  }

  /** Never rejects. A result that cannot be written is logged, and its job's lease is left to expire. */
  async record(result: AttemptResult): Promise<void> {
    this.observe(result);
    for (let faults = 0; ; await sleep(RETRY_MS)) {
      try {
        return await this.#batcher.add(result);
      } catch (error) {
        if (!(error instanceof DatabaseUnavailable)) faults += 1;
        if (faults < TRIES_PER_FAULT && !this.#givenUp) continue;
        const fields = { jobId: result.job.id, outcome: result.outcome.kind, error: messageOf(error) };
        return this.log.error(fields, 'Could not record the result of a job');
      }
    }
  }

  giveUp(): void {
    this.#givenUp = true;
  }
}

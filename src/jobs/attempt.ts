// Runs one attempt of a job, and turns whatever happens into an outcome.
import { messageOf, NeedsNewerRelease } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { DatabaseUnavailable, wasHeldUp } from '../db/database.ts';
import { failure, LeaseLost, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import { mustPark } from './decide.ts';
import type { ClaimedJob, RunJob } from './job.ts';
import type { Ledger } from './ledger.ts';

const HELD_UP_RETRY_MS = 250;
const MAX_HELD_UP_RETRY_MS = 5_000;

/** Whether one of a batch's jobs may have caused an error, so that the others are worth trying without it. */
export function blamesJob(error: unknown): boolean {
  return !(error instanceof DatabaseUnavailable) && !wasHeldUp(error);
}

/** For a job that met a lock or a time limit in our own database. That spends no attempt. */
export function heldUp({ attemptCount }: ClaimedJob, error: unknown): Outcome {
  const delayMs = Math.min(HELD_UP_RETRY_MS * attemptCount, MAX_HELD_UP_RETRY_MS);
  return {
    ...failure('released', 'database_busy', `Waits for the database: ${messageOf(error)}`),
    // Spread, so that two jobs that deadlocked do not meet again.
    retryAfterMs: Math.ceil(delayMs * (0.5 + Math.random())),
  };
}

export class Attempts {
  constructor(
    private readonly ledger: Ledger,
    private readonly log: Log,
  ) {}

  /** Loads what jobs of one type need. Never rejects: a failure becomes the outcome of each. */
  async prepare(jobType: string, jobs: ClaimedJob[]): Promise<RunJob> {
    try {
      const type = this.ledger.types.get(jobType);
      if (!type) throw new NeedsNewerRelease(`the job type ${jobType}`);
      return await type.prepare(jobs);
    } catch (error) {
      return async (job) => this.#outcomeOf(error, job, false);
    }
  }

  async run(job: ClaimedJob, run: RunJob, mayStart: () => boolean): Promise<Outcome> {
    if (mustPark(job)) {
      const why = 'Not sent: an earlier attempt may have arrived, and the receiver is no longer said to deduplicate';
      return failure('permanent', 'earlier_attempt_unknown', why);
    }
    if (job.repeat !== 'harmless' && !mayStart()) return leaseInDoubt();
    try {
      return await run(job, mayStart);
    } catch (error) {
      return this.#outcomeOf(error, job, job.repeat !== 'harmless');
    }
  }

  #outcomeOf(error: unknown, job: ClaimedJob, mayHaveSent: boolean): Outcome {
    if (error instanceof LeaseLost) return leaseInDoubt();
    if (error instanceof NeedsNewerRelease) {
      return { ...failure('released', error.code, error.message), retryAfterMs: this.ledger.settings.retryBaseMs };
    }
    if (!mayHaveSent && error instanceof DatabaseUnavailable) return failure('released', error.code, error.message);
    if (!mayHaveSent && wasHeldUp(error)) return heldUp(job, error);
    this.log.error({ jobType: job.jobType, error: messageOf(error) }, 'A job failed unexpectedly');
    return failure(mayHaveSent ? 'unknown' : 'notSent', 'internal_error', messageOf(error));
  }
}

// Runs one attempt of a job, and turns whatever happens into an outcome.

import pLimit from 'p-limit';
import { type Budget, BudgetBusy, type ShrinkTo } from '../base/budget.ts';
import { BusError, messageOf, NeedsNewerRelease } from '../base/errors.ts';
import { errorFields, type Log } from '../base/log.ts';
import { DatabaseUnavailable, metLock, timedOut } from '../db/errors.ts';
import { failure, LeaseLost, leaseInDoubt, NotStarted, type Outcome } from '../outbound/outcome.ts';
import { mustPark } from './decide.ts';
import type { ClaimedJob, RunJob } from './job.ts';
import type { Ledger } from './ledger.ts';

const LOCK_RETRY_MS = 250;
const MAX_LOCK_RETRY_MS = 5_000;
/** Short, because a job that waits for memory holds its lease: a crash would park it, and it sees no edit of its target. */
const MEMORY_WAIT_MS = 1_000;
const MEMORY_RETRY_MS = 3_000;
/** The most of a budget that one job counts for, so that it fits beside another tenant's sends that hang. */
const MAX_BUDGET_SHARE = 3 / 16;

/** Whether one of a batch's jobs may have caused an error, so that the others are worth trying without it. */
export function blamesJob(error: unknown): boolean {
  return !(error instanceof DatabaseUnavailable) && !metLock(error);
}

/** For a job that met a lock in our own database. That spends no attempt. */
export function waitsForLock({ attemptCount }: ClaimedJob, error: unknown): Outcome {
  const delayMs = Math.min(LOCK_RETRY_MS * attemptCount, MAX_LOCK_RETRY_MS);
  return {
    ...failure('released', 'database_busy', `Waits for the database: ${messageOf(error)}`),
    // With jitter, so that two jobs that deadlocked do not meet again.
    retryAfterMs: Math.ceil(delayMs * (0.5 + Math.random())),
  };
}

/** Runs a job's work once the budget has its bytes free. If that takes long, the job is released unsent. */
export function withMemory(
  budget: Budget,
  { tenantId }: ClaimedJob,
  wanted: number,
  work: (shrinkTo: ShrinkTo) => Promise<Outcome>,
): Promise<Outcome> {
  const bytes = Math.min(wanted, MAX_BUDGET_SHARE * budget.maxBytes);
  return budget.run(budget.bySize(tenantId, bytes), bytes, work, MEMORY_WAIT_MS).catch((error) => {
    if (!(error instanceof BudgetBusy)) throw error;
    const outcome = failure('released', 'waiting_for_memory', 'Not sent yet: other large requests are still in flight');
    return { ...outcome, retryAfterMs: Math.ceil(MEMORY_RETRY_MS * (0.5 + Math.random())) };
  });
}

function parkedOutcome({ doubt, generation }: ClaimedJob): Outcome {
  if (doubt && generation === 1) {
    return failure('permanent', 'restored', 'Not sent: this may have been sent after the backup that was restored');
  }
  const message = 'Not sent: an earlier attempt may have arrived, and the receiver is no longer said to deduplicate';
  return failure('permanent', 'earlier_attempt_unknown', message);
}

export class Attempts {
  readonly #oneAtATime = pLimit(1);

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
    if (mustPark(job)) return parkedOutcome(job);
    if (job.repeat !== 'harmless' && !mayStart()) return leaseInDoubt();
    try {
      if (!job.isSuspect || !this.ledger.types.get(job.jobType)?.isolatesCrashes) return await run(job, mayStart);
      return await this.#oneAtATime(() => this.ledger.markAlone(job).then(() => run(job, mayStart)));
    } catch (error) {
      return this.#outcomeOf(error, job, job.repeat !== 'harmless');
    }
  }

  #outcomeOf(error: unknown, job: ClaimedJob, mayHaveSent: boolean): Outcome {
    if (error instanceof NotStarted) return this.#outcomeOf(error.cause, job, false);
    if (error instanceof LeaseLost) return leaseInDoubt();
    if (error instanceof NeedsNewerRelease) {
      return { ...failure('released', error.code, error.message), retryAfterMs: this.ledger.settings.retryBaseMs };
    }
    if (!mayHaveSent && error instanceof DatabaseUnavailable) return failure('released', error.code, error.message);
    if (!mayHaveSent && error instanceof BusError && error.code === 'too_large')
      return failure('permanent', error.code, error.message);
    if (!mayHaveSent && metLock(error)) return waitsForLock(job, error);
    const fields = { jobId: job.id, jobType: job.jobType, ...errorFields(error) };
    if (!mayHaveSent && timedOut(error)) {
      this.log.error(fields, "A job ran into the database's time limit");
      return failure('notSent', 'statement_timeout', `Too slow for the database's time limit: ${messageOf(error)}`);
    }
    this.log.error(fields, 'A job failed unexpectedly');
    return failure(mayHaveSent ? 'unknown' : 'notSent', 'internal_error', messageOf(error));
  }
}

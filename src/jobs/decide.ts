import type { Outcome } from '../outbound/outcome.ts';
import type { AttemptStatus, ClaimedJob, DeadReason, JobStatus } from './job.ts';

const MAX_RETRY_DELAY_MS = 6 * 60 * 60 * 1000;
const JITTER = 0.1;
export const WORKER_LOST = 'worker_lost';

export interface Decision {
  status: JobStatus;
  attemptStatus: AttemptStatus;
  deadReason?: DeadReason;
  delayMs?: number;
  /** The attempt does not count, and its number is used again. */
  refunded?: boolean;
  mayHaveArrived: boolean;
  unknownThisGeneration: boolean;
}

type Progress = Pick<
  ClaimedJob,
  'generation' | 'attempt' | 'maxAttempts' | 'repeat' | 'mayHaveArrived' | 'unknownThisGeneration' | 'doubt'
>;

/** What becomes of a job after an attempt. */
export function decide(job: Progress, outcome: Outcome, retryBaseMs: number, isInteractive = false): Decision {
  const unknown = outcome.kind === 'unknown' && job.repeat !== 'harmless';
  const doubt = {
    mayHaveArrived: job.mayHaveArrived || unknown,
    unknownThisGeneration: job.unknownThisGeneration || unknown,
  };
  const dead = (deadReason: DeadReason): Decision => ({
    ...doubt,
    status: 'dead',
    attemptStatus: 'failed',
    deadReason,
  });

  if (outcome.kind === 'delivered') {
    return { status: 'success', attemptStatus: 'success', mayHaveArrived: false, unknownThisGeneration: false };
  }
  if (outcome.kind === 'skipped') return { ...doubt, status: 'skipped', attemptStatus: 'skipped' };
  if (mustPark({ ...job, ...doubt }) || outcome.isUnsafeToRepeat) return dead('unconfirmed');
  if (isInteractive && !unknown) {
    const wasRefusedByReceiver = outcome.kind === 'refused' && !outcome.blamesReceiver;
    if (wasRefusedByReceiver || !job.mayHaveArrived) return { ...doubt, status: 'skipped', attemptStatus: 'failed' };
    // A retry by hand that was not sent leaves the earlier attempt's outcome unknown.
    if (job.repeat === 'unsafe') return dead('unconfirmed');
  }
  if (outcome.kind === 'released') {
    const status = job.attempt === 1 ? 'pending' : 'retrying';
    return { ...doubt, status, attemptStatus: 'skipped', refunded: true, delayMs: outcome.retryAfterMs };
  }
  if (outcome.kind === 'permanent') return dead('permanent');
  if (job.attempt >= job.maxAttempts) return dead('exhausted');

  // A back-off protects a target that failed. If only the worker was lost, the job has already waited out its lease.
  const delayMs =
    outcome.errorCode === WORKER_LOST || outcome.retryAtOnce
      ? 0
      : retryDelayMs(job.attempt, retryBaseMs, outcome.retryAfterMs);
  return { ...doubt, status: 'retrying', attemptStatus: 'failed', delayMs };
}

/** An attempt of this generation may have taken effect, and nothing makes a repeat safe. */
export function mustPark(job: Progress): boolean {
  const keyIsNew = job.doubt === 'other_key' && job.generation === 1;
  return job.unknownThisGeneration && (job.repeat === 'unsafe' || (job.repeat === 'deduplicated' && keyIsNew));
}

function retryDelayMs(attempt: number, baseMs: number, atLeastMs = 0): number {
  const scheduled = baseMs * 2 ** (attempt - 1) * (1 + Math.random() * JITTER);
  return Math.ceil(Math.min(Math.max(scheduled, atLeastMs), MAX_RETRY_DELAY_MS));
}

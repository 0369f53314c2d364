import type { ShrinkTo } from '../base/budget.ts';
import { type Budget, BudgetBusy } from '../base/budget.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { failure } from '../outbound/outcome.ts';
import type { ClaimedJob } from './job.ts';

/** A job that waits for memory has its lease, so a crash would park it, and it would miss a change to its target. */
const PATIENCE_MS = 1_000;
const RETRY_MS = 3_000;
/** The most that one job counts for, so that it fits in what another tenant's hanging sends must leave. */
const MAX_PART = 3 / 16;

/** Runs a job's work once the budget has room for it. If that takes long, the job is given back unsent. */
export function withRoom(
  budget: Budget,
  { tenantId }: ClaimedJob,
  wanted: number,
  work: (shrinkTo: ShrinkTo) => Promise<Outcome>,
): Promise<Outcome> {
  const bytes = Math.min(wanted, MAX_PART * budget.maxBytes);
  return budget.run(budget.bySize(tenantId, bytes), bytes, work, PATIENCE_MS).catch((error) => {
    if (!(error instanceof BudgetBusy)) throw error;
    const outcome = failure('released', 'waiting_for_memory', 'Not sent yet: other large requests are still in flight');
    return { ...outcome, retryAfterMs: Math.ceil(RETRY_MS * (0.5 + Math.random())) };
  });
}

// The transitions that people make. Every retry, cancel and resolve in the API comes through here.

import { audit } from '../access/audit.ts';
import { type Caller, visibleTo } from '../api/caller.ts';
import type { BatchResult } from '../api/fields.ts';
import { countBy, unique } from '../base/collections.ts';
import { codeOf } from '../base/errors.ts';
import { DEADLOCK, type Queryable } from '../db/database.ts';
import { milliseconds, type Sql, sql } from '../db/sql.ts';
import { probeNow } from './breaker.ts';
import { IS_IN_FLIGHT } from './conditions.ts';
import type { DeadReason, Job, JobStatus } from './job.ts';
import type { Ledger } from './ledger.ts';
import type { Refusal } from './refusals.ts';

export interface JobState {
  status: JobStatus;
  deadReason: DeadReason | null;
  targetEnabled: boolean;
  inFlight: boolean;
}

export interface LockedJob extends Job, JobState {
  gate: string;
  generation: number;
  executionId: number | null;
  mayHaveArrived: boolean;
}

export interface Repair {
  /** Why a job in this state cannot have it. */
  refusal(job: JobState): Refusal | undefined;
  apply(ledger: Ledger, tx: Queryable, caller: Caller, jobs: LockedJob[]): Promise<void>;
}

/** Makes jobs due one after another and not all at once. */
export interface Pace {
  firstMs: number;
  gapMs: number;
}

/** A new round. */
export function retry(pace: Pace = { firstMs: 0, gapMs: 0 }): Repair {
  return {
    refusal(job) {
      if (!job.targetEnabled) return 'disabled';
      if (job.status !== 'dead' && job.status !== 'cancelled') return job.status;
      return job.inFlight ? 'inFlight' : undefined;
    },
    async apply(_ledger, tx, caller, jobs) {
      await tx.query(sql`
        update zenith_bus.workflow_jobs job
        set status = 'pending', generation = generation + 1, attempt = 0, dead_reason = null, finished_at = null,
            unknown_this_round = false, lease_token = null, lease_until = null,
            run_at = now() + ${milliseconds(pace.firstMs)} + (turn - 1) * ${milliseconds(pace.gapMs)}
        from unnest(${idsOf(jobs)}::bigint[]) with ordinality as chosen (id, turn)
        where job.id = chosen.id`);
      await probeNow(tx, unique(jobs.map((job) => job.gate)));
      await audit(tx, caller, 'job.retry', jobs);
    },
  };
}

export const cancel: Repair = {
  refusal: ({ status }) =>
    status === 'success' || status === 'skipped' || status === 'cancelled' ? status : undefined,
  async apply(ledger, tx, caller, jobs) {
    await tx.query(sql`
      update zenith_bus.workflow_job_executions
      set status = 'cancelled', finished_at = now(), error_code = 'cancelled', error_message = 'Cancelled while running'
      where id = any (${jobs.map((job) => job.executionId)}) and status = 'running'`);
    const change = sql`
      lease_token = case when status = 'running' then lease_token end,
      may_have_arrived = may_have_arrived
        or (status = 'running' and (select repeat <> 'harmless' from zenith_bus.gates where key = gate))`;
    await endJobs(ledger, tx, jobs, 'cancelled', change);
    await audit(tx, caller, 'job.cancel', jobs);
  },
};

/** The receiver has confirmed that it acted, so the job succeeds without a send. */
export function resolve(note: string): Repair {
  return {
    refusal: (job) => (job.deadReason === 'unconfirmed' ? undefined : 'notUnconfirmed'),
    async apply(ledger, tx, caller, jobs) {
      await endJobs(ledger, tx, jobs, 'success', sql`lease_token = null, may_have_arrived = false`);
      await audit(tx, caller, 'job.resolve', jobs, { note });
    },
  };
}

async function endJobs(ledger: Ledger, tx: Queryable, jobs: Job[], status: JobStatus, change: Sql): Promise<void> {
  await tx.query(sql`
    update zenith_bus.workflow_jobs
    set status = ${status}, dead_reason = null, held = false, finished_at = now(), ${change}
    where id = any (${idsOf(jobs)})`);
  await tx.query(sql`select zenith_bus.release_order(${idsOf(jobs)})`);
  await ledger.afterSettling(
    tx,
    jobs.map((job) => ({ job, status })),
  );
}

/**
 * Locks the caller's jobs among `ids`.
 * Of two people who repair one job at once, the second sees what the first did.
 */
export function lockJobs(tx: Queryable, caller: Caller, ids: number[]): Promise<LockedJob[]> {
  return tx.query(sql`
    select job.id, job_type, tenant_id, event_seq, subscription_id, payload, gate, generation, execution_id,
           may_have_arrived, status, dead_reason, ${IS_IN_FLIGHT} as in_flight,
           (select enabled from zenith_bus.gates where key = job.gate) as target_enabled
    from zenith_bus.workflow_jobs job
    where id = any (${ids}) and ${visibleTo(caller, 'tenant_id')}
    order by id for no key update`);
}

export interface RepairResult {
  repaired: LockedJob[];
  refusals: Refusal[];
}

/** Applies a repair to each job that allows it. `objection` can refuse a job for a reason of the caller's own. */
export async function repairJobs(
  ledger: Ledger,
  caller: Caller,
  ids: number[],
  repair: Repair,
  objection?: (job: LockedJob) => Refusal | undefined,
): Promise<RepairResult> {
  const transact = (): Promise<RepairResult> =>
    ledger.db.transaction(async (tx) => {
      const jobs = await lockJobs(tx, caller, ids);
      const refusals: Refusal[] = Array(unique(ids).length - jobs.length).fill('notFound');
      const repaired: LockedJob[] = [];
      for (const job of jobs) {
        const refusal = objection?.(job) ?? repair.refusal(job);
        if (refusal) refusals.push(refusal);
        else repaired.push(job);
      }
      if (repaired.length > 0) await repair.apply(ledger, tx, caller, repaired);
      return { repaired, refusals };
    });
  // A repair can deadlock with a worker that is freeing the same jobs. The loser has changed nothing.
  const result = await transact().catch((error) => (codeOf(error) === DEADLOCK ? transact() : Promise.reject(error)));
  ledger.wake(...result.repaired.map((job) => job.jobType));
  return result;
}

export function summarise({ repaired, refusals }: RepairResult): BatchResult {
  return { count: repaired.length, skipped: countBy(refusals) };
}

function idsOf(jobs: Job[]): number[] {
  return jobs.map((job) => job.id);
}

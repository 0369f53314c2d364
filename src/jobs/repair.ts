// The transitions that people make. Every repair in the API comes through here.

import { audit } from '../access/audit.ts';
import { type Caller, visibleTo } from '../api/caller.ts';
import type { BatchResult } from '../api/fields.ts';
import { countBy, unique } from '../base/collections.ts';
import { codeOf } from '../base/errors.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { DEADLOCK } from '../db/errors.ts';
import { fn } from '../db/functions.ts';
import { milliseconds, type Sql, sql } from '../db/sql.ts';
import { probeNow } from './breaker.ts';
import { HAS_ARRIVED, IS_IN_FLIGHT } from './conditions.ts';
import { changeJob } from './edit.ts';
import type { DeadReason, Job, JobStatus, JobType } from './job.ts';
import type { Ledger } from './ledger.ts';
import { lockJobRows } from './lock.ts';
import { nameOfRefusal, type Refusal } from './refusals.ts';

export interface JobState {
  status: JobStatus;
  deadReason: DeadReason | null;
  targetEnabled: boolean;
  targetDeleted: boolean;
  hasArrived: boolean;
  inFlight: boolean;
  isPausedByHand?: boolean;
  isInteractive?: boolean;
  confirms?: boolean;
}

export interface LockedJob extends Job, JobState {
  gate: string;
  finishedAt: Date | null;
  attemptCount: number;
  generation: number;
  executionId: number | null;
  mayHaveArrived: boolean;
}

export interface Repair {
  /** Why a job in this state cannot be repaired this way, if it cannot. */
  refusal(job: JobState): Refusal | undefined;
  /** It also takes a skipped job, if the job's type can reopen that. */
  reopens?: boolean;
  apply(ledger: Ledger, tx: Writable, caller: Caller, jobs: LockedJob[]): Promise<void>;
}

/** Makes jobs due one after another and not all at once. */
export interface Pace {
  firstMs: number;
  gapMs: number;
}

/** Starts a new generation. A job that arrived after its cancel gets one only with `evenIfArrived`. */
export function retry(pace: Pace = { firstMs: 0, gapMs: 0 }, evenIfArrived = false): Repair {
  return {
    reopens: true,
    refusal(job) {
      if (!job.targetEnabled) return job.targetDeleted ? 'deleted' : 'disabled';
      if (job.hasArrived && !evenIfArrived) return 'arrived';
      if (job.status !== 'dead' && job.status !== 'cancelled') return job.status;
      return job.inFlight ? 'inFlight' : undefined;
    },
    async apply(_ledger, tx, caller, jobs) {
      await tx.query(sql`
        update zenith_bus.job_queue job
        set status = 'pending', generation = generation + 1, attempt = 0, dead_reason = null, finished_at = null,
            unknown_this_generation = false, lease_token = null, lease_until = null, scheduled_at = now(),
          run_at = now() + ${milliseconds(pace.firstMs)} + (turn - 1) * ${milliseconds(pace.gapMs)}
        from unnest(${idsOf(jobs)}::bigint[]) with ordinality as chosen (id, turn)
        where job.id = chosen.id`);
      await probeNow(tx, unique(jobs.map((job) => job.gate)));
      await audit(tx, caller, 'job.retry', jobs);
      for (const job of jobs) tx.signal(job.jobType);
    },
  };
}

/** Cuts short a back-off, and the pause of any breaker in the way. It is the same attempt, only sooner. */
export const sendNow: Repair = {
  refusal({ status, targetEnabled, targetDeleted, isPausedByHand }) {
    if (!targetEnabled) return targetDeleted ? 'deleted' : 'disabled';
    if (status !== 'retrying') return 'notBackingOff';
    return isPausedByHand ? 'paused' : undefined;
  },
  async apply(_ledger, tx, caller, jobs) {
    await tx.query(sql`
      update zenith_bus.job_queue set run_at = least(run_at, now()), scheduled_at = now() where id = any (${idsOf(jobs)})`);
    const gates = await tx.query<{ key: string }>(sql`
      select unnest(array[key, parent]) as key from zenith_bus.gates where key = any (${unique(jobs.map((job) => job.gate))})`);
    await probeNow(
      tx,
      gates.map(({ key }) => key),
    );
    await audit(tx, caller, 'job.sendNow', jobs);
    for (const job of jobs) tx.signal(job.jobType);
  },
};

export const cancel: Repair = {
  refusal({ status, isInteractive }) {
    // Otherwise the user would press the button again, while the first decision may yet take effect.
    if (status === 'running' && isInteractive) return status;
    return status === 'success' || status === 'skipped' || status === 'cancelled' ? status : undefined;
  },
  async apply(ledger, tx, caller, jobs) {
    const ending = { status: 'cancelled', errorCode: 'cancelled', errorMessage: 'Cancelled while running' } as const;
    await endRunningAttempts(tx, sql`id = any (${idsOf(jobs)})`, ending);
    const change = sql`
      lease_token = case when status = 'running' then lease_token end,
      error_code = case when status = 'running' then ${ending.errorCode} else error_code end,
      may_have_arrived = may_have_arrived
        or (status = 'running' and (select repeat <> 'harmless' from zenith_bus.gates where key = gate))`;
    await endJobs(ledger, tx, jobs, 'cancelled', change);
    await audit(tx, caller, 'job.cancel', jobs);
  },
};

function unlessParked({ deadReason }: JobState): Refusal | undefined {
  return deadReason === 'unconfirmed' ? undefined : 'notUnconfirmed';
}

/** The receiver has confirmed that it acted, so the job succeeds without a send. */
export function resolve(note: string): Repair {
  return { ...conclude('success', note), refusal: unlessParked };
}

/** Ends a dead job by what has been learned since. A skipped one may still have arrived. */
export function conclude(status: 'success' | 'skipped', note: string): Repair {
  return {
    refusal: (job) => (job.status === 'dead' ? undefined : 'notUnconfirmed'),
    async apply(ledger, tx, caller, jobs) {
      await endJobs(
        ledger,
        tx,
        jobs,
        status,
        sql`lease_token = null, may_have_arrived = may_have_arrived and ${status === 'skipped'}`,
      );
      await audit(tx, caller, status === 'success' ? 'job.resolve' : 'job.skip', jobs, { note });
    },
  };
}

/** Has the receiver's `confirmUrl` asked about the job again, from the first ask. */
export const askAgain: Repair = {
  refusal: (job) => unlessParked(job) ?? (job.confirms ? undefined : 'noConfirmUrl'),
  async apply(_ledger, tx, _caller, jobs) {
    await tx.query(sql`
      insert into zenith_bus.confirmations (job_id, generation, asked, due_at)
      select id, generation, 0, now() from zenith_bus.job_queue where id = any (${idsOf(jobs)})
      on conflict (job_id, generation) do update set asked = 0, due_at = now()`);
  },
};

async function endJobs(ledger: Ledger, tx: Writable, jobs: Job[], status: JobStatus, change: Sql): Promise<void> {
  const ids = idsOf(jobs);
  await tx.query(sql`
    update zenith_bus.job_queue
    set status = ${status}, dead_reason = null, held = false, finished_at = now(), ${change}
    where id = any (${ids})`);
  await tx.query(sql`
    select ${fn('release_order')}(array(
      select (id, gate, order_key, null)::${fn('ordered_job')} from zenith_bus.job_queue where id = any (${ids}))),
      ${fn('move_to_history')}(${ids})`);
  for (const job of jobs) tx.signal(job.jobType);
  await ledger.afterSettling(
    tx,
    jobs.map((job) => ({ job, status })),
  );
}

interface AttemptEnding {
  status: 'failed' | 'cancelled';
  errorCode: string;
  errorMessage: string;
}

/** Writes the attempts of the running jobs that meet a condition, for a caller that is about to end those jobs. */
export async function endRunningAttempts(tx: Queryable, condition: Sql, ending: AttemptEnding): Promise<void> {
  await tx.query(sql`
    insert into zenith_bus.attempts (
      id, job_id, subscription_id, generation, attempt, started_at, queue_wait_ms, parent_gate,
      status, error_code, error_message)
    select execution_id, id, subscription_id, generation, attempt, started_at, queue_wait_ms, parent_gate,
           ${ending.status}, ${ending.errorCode}, ${ending.errorMessage}
    from zenith_bus.job_queue where status = 'running' and ${condition}`);
}

/**
 * Locks the caller's jobs among `ids`.
 * Of two people who repair one job at once, the second sees what the first did.
 */
export async function lockJobs(tx: Queryable, caller: Caller, ids: number[]): Promise<LockedJob[]> {
  const isChosen = sql`id = any (${ids}) and ${visibleTo(caller, 'tenant_id')}`;
  await lockJobRows(tx, isChosen);
  return tx.query(sql`
    select job.id, job_type, tenant_id, event_seq, subscription_id, payload, gate, generation, execution_id, attempt_count,
           finished_at, may_have_arrived, status, dead_reason, ${IS_IN_FLIGHT} as in_flight, ${HAS_ARRIVED} as has_arrived,
           exists (select from zenith_bus.subscriptions where id = subscription_id and deleted_at is not null) as target_deleted,
           (select paused_by_hand or exists (select from zenith_bus.gates where key = own.parent and paused_by_hand)
             from zenith_bus.gates own where key = job.gate) as is_paused_by_hand,
           (select enabled from zenith_bus.gates where key = job.gate) as target_enabled,
           (select confirms from zenith_bus.gates where key = job.gate)
    from zenith_bus.workflow_jobs job where ${isChosen} order by id`);
}

/** Brings a skipped job back from the history, if its type allows that. The caller must then give it another status. */
async function reopen(tx: Writable, type: JobType, job: Job): Promise<Refusal | undefined> {
  const way = await type.reopen?.(tx, job);
  if (typeof way !== 'object') return way;
  const moved = await tx.query(sql`
    with taken as (delete from zenith_bus.job_history where id = ${job.id} returning id)
    insert into zenith_bus.job_queue select job.* from zenith_bus.workflow_jobs job, taken where job.id = ${job.id} returning id`);
  if (moved.length === 0) return 'pending';
  await changeJob(tx, job.id, way);
  return undefined;
}

export interface RepairResult {
  repaired: LockedJob[];
  refusals: Refusal[];
}

/** Applies a repair to each job that allows it. `extraCheck` can refuse a job for a reason of the caller's own. */
export function repairJobs(
  ledger: Ledger,
  caller: Caller,
  ids: number[],
  repair: Repair,
  extraCheck?: (job: LockedJob) => Refusal | undefined,
): Promise<RepairResult> {
  const transact = (): Promise<RepairResult> =>
    ledger.db.transaction(async (tx) => {
      const jobs = await lockJobs(tx, caller, ids);
      const refusals: Refusal[] = Array(unique(ids).length - jobs.length).fill('notFound');
      const repaired: LockedJob[] = [];
      for (const job of jobs) {
        const type = ledger.types.get(job.jobType);
        const reopens = repair.reopens && job.status === 'skipped' && type?.reopen;
        const refusal =
          extraCheck?.(job) ??
          (reopens ? await reopen(tx, type, job) : repair.refusal({ ...job, isInteractive: type?.isInteractive }));
        if (refusal) refusals.push(refusal);
        else repaired.push(job);
      }
      if (repaired.length > 0) await repair.apply(ledger, tx, caller, repaired);
      return { repaired, refusals };
    });
  // A repair can deadlock with a worker that is freeing the same jobs. The loser has changed nothing.
  return transact().catch((error) => (codeOf(error) === DEADLOCK ? transact() : Promise.reject(error)));
}

export function summarise({ repaired, refusals }: RepairResult): BatchResult {
  return { count: repaired.length, skipped: countBy(refusals.map(nameOfRefusal)) };
}

function idsOf(jobs: Job[]): number[] {
  return jobs.map((job) => job.id);
}

import { groupBy } from '../base/collections.ts';
import { type Database, one, type Queryable, type Writable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { joinJson, milliseconds, type Sql, sql, toJson } from '../db/sql.ts';
import { failure, LeaseLost, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import type { Claim, DueBacklogs, Offer } from './claim.ts';
import { IS_DEAD, IS_RUNNING } from './conditions.ts';
import { type Decision, decide, WORKER_LOST } from './decide.ts';
import type { ClaimedJob, JobStatus, JobType, SettledJob } from './job.ts';

export interface LedgerSettings {
  leaseMs: number;
  retryBaseMs: number;
  /** The queues of parent gates that this process serves, beside its job types' own. */
  parentQueues: string[];
}

export interface AttemptResult {
  job: ClaimedJob;
  outcome: Outcome;
  durationMs?: number;
  leaseExpired?: boolean;
}

export interface Settlement {
  /** The results that changed their jobs. One whose lease was lost is left out. */
  settled: SettledJob[];
  claim: Claim | null;
}

const EXPIRY_BATCH = 1_000;
/** A code may quote a vendor, and must fit in an index. */
export const MAX_ERROR_CODE_LENGTH = 64;

const LEASED_JOB = sql`job.*, rules.max_attempts, rules.repeat, null as ordered_at, '[]'::json as limits`;
const WITH_RULES = sql`
  cross join lateral (select max_attempts, repeat from zenith_bus.gates where key = job.gate limit 1) rules`;

/** The two arguments by which a statement knows these claims: their jobs' ids, and their lease tokens. */
export function claimArguments(jobs: ClaimedJob[]): Sql {
  const array = (items: unknown[]): string => `{${items.join()}}`;
  return sql`${array(jobs.map((job) => job.id))}::bigint[], ${array(jobs.map((job) => job.leaseToken))}::uuid[]`;
}

/** The items at these positions, which SQL counts from 1. */
export function atPositions<Item>(items: Item[], positions: number[]): Item[] {
  return positions.toSorted((a, b) => a - b).map((position) => items[position - 1] as Item);
}

/** The transitions that workers make. Those that people make are in repair.ts. */
export class Ledger {
  constructor(
    readonly db: Database,
    readonly settings: LedgerSettings,
    readonly types = new Map<string, JobType>(),
  ) {}

  /** The same ledger, through other connections. */
  on(db: Database): Ledger {
    return new Ledger(db, this.settings, this.types);
  }

  register(type: JobType): void {
    this.types.set(type.name, type);
  }

  /** `tookMs` is the database's own time. */
  async poll(types: JobType[], queues: string[]): Promise<DueBacklogs & { tookMs: number }> {
    const polling = sql`select ${fn('due_backlogs')}(${types.map(({ name }) => name)}, ${queues}) as due`;
    return (await one<{ due: DueBacklogs & { tookMs: number } }>(this.db, polling)).due;
  }

  /** Records results and, with an offer, claims the next jobs in the same commit. */
  settle(results: AttemptResult[], offer?: Offer): Promise<Settlement> {
    if (!results.some(({ job }) => this.types.get(job.jobType)?.onSettled)) {
      return this.settleWithin(this.db, results, offer);
    }
    return this.db.transaction(async (tx) => {
      const { settled } = await this.settleWithin(tx, results);
      // Afterwards, so that the gates are not locked while `onSettled` runs.
      return { settled, claim: offer ? (await this.settleWithin(tx, [], offer)).claim : null };
    });
  }

  async settleWithin(tx: Writable, given: AttemptResult[], offer?: Offer): Promise<Settlement> {
    // In the order in which a repair locks jobs, so that the two do not deadlock.
    const results = withoutSuperseded(given).toSorted((a, b) => a.job.id - b.job.id);
    const decisions = results.map(({ job, outcome }) =>
      decide(job, outcome, this.settings.retryBaseMs, this.types.get(job.jobType)?.isInteractive),
    );
    const batch = results.map((result, index) => toResultRow(result, decisions[index] as Decision));
    const headers = joinJson(
      results.map(({ outcome }) => (outcome.requestHeaders ? JSON.stringify(outcome.requestHeaders) : '')),
    );
    const claims = claimArguments(results.map(({ job }) => job));
    const settling = batch.length > 0 ? sql`${fn('settle_jobs')}(${claims}, ${toJson(batch)}, ${headers})` : sql`null`;
    const claiming = offer ? sql`${fn('claim_jobs')}(${toJson(offer)})` : sql`null`;
    const { recorded, claim } = await one<{
      recorded: { counted: number[]; freed: boolean } | null;
      claim: Claim | null;
    }>(tx, sql`select ${settling} as recorded, ${claiming} as claim`);

    const settled = (recorded?.counted ?? []).map((position) => {
      const { job, outcome } = results[position - 1] as AttemptResult;
      return { job, outcome, status: (decisions[position - 1] as Decision).status };
    });
    for (const { job, status } of settled) {
      if (recorded?.freed || status === 'pending' || status === 'retrying') tx.signal(job.jobType);
    }
    await this.afterSettling(tx, settled);
    return { settled, claim };
  }

  /**
   * For jobs whose work is writes to this database: records their results in the transaction of those writes, so
   * the work is done exactly once. If any claim has been lost, it throws, which undoes the transaction.
   */
  async finishWithin(tx: Writable, results: AttemptResult[]): Promise<void> {
    const { settled } = await this.settleWithin(tx, results);
    if (settled.length < results.length) throw new LeaseLost();
  }

  async afterSettling(tx: Writable, settled: SettledJob[]): Promise<void> {
    for (const [name, group] of groupBy(settled, ({ job }) => job.jobType)) {
      await this.types.get(name)?.onSettled?.(tx, group);
    }
  }

  /** Those of these claims that still hold their jobs, and that wait for no earlier job but each other. */
  async ready<Item extends { job: ClaimedJob }>(tx: Queryable, items: Item[]): Promise<Item[]> {
    const { positions } = await one<{ positions: number[] }>(
      tx,
      sql`select to_json(${fn('ready_jobs')}(${claimArguments(items.map(({ job }) => job))})) as positions`,
    );
    return atPositions(items, positions);
  }

  /** Starts a job that this transaction has made, whatever its gate says. The caller holds the gate's lock. */
  async start(tx: Queryable, id: number, token: string): Promise<Claim> {
    const starting = sql`select ${fn('start_now')}(${id}, ${token}, ${this.settings.leaseMs}) as claim`;
    return (await one<{ claim: Claim }>(tx, starting)).claim;
  }

  /** Extends the leases that are still ours, and gives those claims with their jobs' status. */
  async renew(jobs: ClaimedJob[]): Promise<Map<ClaimedJob, JobStatus>> {
    // A cancelled job's lease is kept too: it is what says that its request may still be in flight.
    const rows = await this.db.query<{ position: number; status: JobStatus }>(sql`
      with ours as materialized (
        select claim.id, position from unnest(${claimArguments(jobs)}) with ordinality as claim (id, token, position),
        lateral (
          select lease_token, status from zenith_bus.job_queue where id = claim.id
          limit 1 for no key update skip locked) job
        where lease_token = token and status in ('running', 'cancelled')
      ), renewed as (
        update zenith_bus.job_queue set lease_until = now() + ${milliseconds(this.settings.leaseMs)}
        where id = any (array(select id from ours)) returning id, status
      )
      select position, status from renewed join ours using (id)`);
    return new Map(rows.map(({ position, status }) => [jobs[position - 1] as ClaimedJob, status]));
  }

  /** Records that a job is about to run alone, so that a crash during that run spends one of its attempts. */
  async markAlone({ id, leaseToken }: ClaimedJob): Promise<void> {
    await this.db.query(
      sql`update zenith_bus.job_queue set crash = 'alone' where id = ${id} and lease_token = ${leaseToken}`,
    );
  }

  /** Deletes the lists of started jobs that have none left in flight. */
  async forgetEndedStarts(): Promise<void> {
    await this.db.query(sql`select ${fn('forget_ended_starts')}()`);
  }

  /** The attempts whose worker has stopped renewing, each with the outcome that this leaves. */
  async expiredAttempts(): Promise<AttemptResult[]> {
    const jobs = await this.db.query<ClaimedJob & { crash: string | null }>(sql`
      select ${LEASED_JOB} from zenith_bus.job_queue job ${WITH_RULES}
      where ${IS_RUNNING} and job.lease_until < now() and job.job_type = any (${[...this.types.keys()]})
      limit ${EXPIRY_BATCH}`);
    return jobs.map((job) => {
      const keepsAttempt = this.types.get(job.jobType)?.isolatesCrashes && job.crash !== 'alone';
      const message = 'The worker was lost before it recorded a result';
      return { job, outcome: failure(keepsAttempt ? 'released' : 'unknown', WORKER_LOST, message), leaseExpired: true };
    });
  }

  /** The attempts of claims that committed although their reply never reached us. Nothing was sent for them. */
  async unstartedAttempts(tokens: string[]): Promise<AttemptResult[]> {
    const jobs = await this.db.query<ClaimedJob & { status: JobStatus }>(sql`
      select ${LEASED_JOB} from (
        select * from zenith_bus.job_queue job where ${IS_RUNNING} union all
        select * from zenith_bus.job_queue job where ${IS_DEAD}) job ${WITH_RULES}
      where job.lease_token = any (${tokens})`);
    return jobs.map((job) => {
      // If its lease expired meanwhile, the job was marked as maybe sent. We know that it was not, so undo that.
      const isFromRestore = job.doubt !== null && job.generation === 1;
      const beforeExpiry = {
        mayHaveArrived: isFromRestore || job.generation > 1 || job.attempt > 1,
        unknownThisGeneration: isFromRestore,
      };
      return { job: job.status === 'running' ? job : { ...job, ...beforeExpiry }, outcome: leaseInDoubt() };
    });
  }
}

/** After an outage a process may find its own leases expired. If a job has a real result too, keep that one. */
function withoutSuperseded(results: AttemptResult[]): AttemptResult[] {
  if (!results.some((result) => result.leaseExpired)) return results;
  const real = new Set(results.filter((result) => !result.leaseExpired).map(({ job }) => job.leaseToken + job.id));
  return results.filter(({ job, leaseExpired }) => !(leaseExpired && real.has(job.leaseToken + job.id)));
}

/** A `job_result` of settle.sql. False fields are left out, because parsing each one costs the database time. */
function toResultRow({ outcome, durationMs, leaseExpired }: AttemptResult, decision: Decision): object {
  const hasFailed = decision.status !== 'success' || undefined;
  return {
    leaseExpired,
    status: hasFailed && decision.status,
    deadReason: decision.deadReason,
    refunded: decision.refunded,
    delayMs: decision.delayMs,
    mayHaveArrived: decision.mayHaveArrived || undefined,
    unknownThisGeneration: decision.unknownThisGeneration || undefined,
    attemptStatus: hasFailed && decision.attemptStatus,
    blamesReceiver: outcome.blamesReceiver,
    sparesParent: outcome.sparesParent || undefined,
    concernsAddressee: outcome.concernsAddressee || undefined,
    isUnknown: outcome.kind === 'unknown' || undefined,
    durationMs,
    errorCode: outcome.errorCode?.slice(0, MAX_ERROR_CODE_LENGTH),
    errorMessage: outcome.errorMessage,
    requestUrl: outcome.requestUrl,
    responseStatus: outcome.responseStatus,
    responseBody: outcome.responseBody,
  };
}

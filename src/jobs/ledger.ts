import { groupBy } from '../base/collections.ts';
import type { Database, Queryable } from '../db/database.ts';
import type { Signals } from '../db/signals.ts';
import { milliseconds, sql, toJson } from '../db/sql.ts';
import { failure, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import { decide, WORKER_LOST } from './decide.ts';
import type { ClaimedJob, JobStatus, JobType, SettledJob } from './job.ts';

export interface LedgerSettings {
  leaseMs: number;
  retryBaseMs: number;
}

export interface Claim {
  queues: string[];
  token: string;
  free: number;
  reserve: number;
}

export interface AttemptResult {
  job: ClaimedJob;
  outcome: Outcome;
  durationMs?: number;
  leaseExpired?: boolean;
}

const EXPIRY_BATCH = 1_000;

const CLAIMED_JOB = sql`
  job.id, job.job_type, job.tenant_id, job.event_seq, job.subscription_id, job.payload, job.lease_token,
  job.operation_key, job.generation, job.attempt, job.may_have_arrived, job.unknown_this_round,
  rules.max_attempts, rules.repeat`;
const WITH_RULES = sql`
  cross join lateral (select max_attempts, repeat from zenith_bus.gates where key = job.gate limit 1) rules`;

/** The transitions that workers make. Those that people make are in repair.ts. */
export class Ledger {
  readonly types = new Map<string, JobType>();

  constructor(
    readonly db: Database,
    readonly signals: Signals,
    readonly settings: LedgerSettings,
  ) {}

  register(type: JobType): void {
    this.types.set(type.name, type);
  }

  /** When this resolves, each job's running attempt is committed. */
  claim({ queues, token, free, reserve }: Claim): Promise<ClaimedJob[]> {
    return this.db.query(sql`
      select ${CLAIMED_JOB}
      from zenith_bus.claim_jobs(${queues}, ${token}, ${this.settings.leaseMs}, ${free}, ${reserve}) job
      ${WITH_RULES}`);
  }

  /** Extends the leases that are still ours, and gives those jobs. */
  renew(jobs: ClaimedJob[]): Promise<{ id: number; status: JobStatus }[]> {
    // A cancelled job's lease is kept too: it is what says that its request may still be in flight.
    return this.db.query(sql`
      update zenith_bus.workflow_jobs
      set lease_until = now() + ${milliseconds(this.settings.leaseMs)}
      where id = any (array(
        select id from zenith_bus.workflow_jobs
        where id = any (${jobs.map((job) => job.id)}) and lease_token = any (${jobs.map((job) => job.leaseToken)})
          and status in ('running', 'cancelled')
        for no key update skip locked))
      returning id, status`);
  }

  /** Records results, and gives those that counted. */
  async settle(results: AttemptResult[]): Promise<SettledJob[]> {
    // After an outage a process may find its own leases expired. What it knows beats what it would presume.
    const known = new Set(results.filter((result) => !result.leaseExpired).map(({ job }) => job.id));
    const decided = results
      .filter((result) => !(result.leaseExpired && known.has(result.job.id)))
      .map((result) => ({ ...result, decision: decide(result.job, result.outcome, this.settings.retryBaseMs) }));
    const batch = decided.map(({ job: { id, leaseToken, generation }, outcome, decision, ...rest }) => ({
      id,
      leaseToken,
      generation,
      leaseExpired: false,
      ...rest,
      ...outcome,
      ...decision,
    }));

    const record = async (db: Queryable): Promise<SettledJob[]> => {
      const rows = await db.query<{ nth: number }>(sql`select nth from zenith_bus.settle_jobs(${toJson(batch)}) nth`);
      const counted = new Set(rows.map((row) => row.nth - 1));
      const settled = decided
        .filter((_result, index) => counted.has(index))
        .map(({ job, outcome, decision }) => ({ job, outcome, status: decision.status }));
      await this.afterSettling(db, settled);
      return settled;
    };
    const hasFollowUp = results.some(({ job }) => this.types.get(job.jobType)?.onSettled);
    return hasFollowUp ? this.db.transaction(record) : record(this.db);
  }

  async afterSettling(tx: Queryable, settled: SettledJob[]): Promise<void> {
    for (const [name, group] of groupBy(settled, ({ job }) => job.jobType)) {
      await this.types.get(name)?.onSettled?.(tx, group);
    }
  }

  /** The attempts whose worker has stopped renewing, each with the outcome that this leaves: unknown. */
  async expiredAttempts(): Promise<AttemptResult[]> {
    const jobs = await this.db.query<ClaimedJob>(sql`
      select ${CLAIMED_JOB} from zenith_bus.workflow_jobs job ${WITH_RULES}
      where job.status = 'running' and job.lease_until < now() limit ${EXPIRY_BATCH}`);
    const outcome = failure('unknown', WORKER_LOST, 'The worker was lost before it recorded a result');
    return jobs.map((job) => ({ job, outcome, leaseExpired: true }));
  }

  /** The attempts of claims that committed although their reply never reached us. Nothing was sent for them. */
  async unstartedAttempts(tokens: string[]): Promise<AttemptResult[]> {
    const jobs = await this.db.query<ClaimedJob & { expired: boolean; doubtBefore: boolean }>(sql`
      select ${CLAIMED_JOB}, job.status <> 'running' as expired, (job.generation, job.attempt) <> (1, 1) as doubt_before
      from zenith_bus.workflow_jobs job ${WITH_RULES}
      where (job.status = 'running' or job.status = 'dead') and job.lease_token = any (${tokens})`);
    return jobs.map(({ expired, doubtBefore, ...job }) => ({
      // If the lease has expired meanwhile, the doubt that this raised is now lifted.
      job: expired ? { ...job, mayHaveArrived: doubtBefore, unknownThisRound: false } : job,
      outcome: leaseInDoubt(),
    }));
  }

  /** Tells workers, here and elsewhere, that jobs of these types may be due. */
  wake(...names: string[]): void {
    const pools = new Set(names.flatMap((name) => this.types.get(name)?.pool ?? []));
    for (const pool of pools) this.signals.send(pool);
  }
}

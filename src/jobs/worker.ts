import { groupBy, mapValues } from '../base/collections.ts';
import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import type { Database, Writable } from '../db/database.ts';
import { POLL_MS, type Signals } from '../db/signals.ts';
import { clockWatch } from './clock-watch.ts';
import type { JobType, Pool } from './job.ts';
import type { Ledger } from './ledger.ts';
import { type AroundJob, type PoolRules, Runner, type StartedJob, type StartingStatement } from './runner.ts';
import { type BacklogName, countMade } from './schedule.ts';

/** Dispatch jobs run in batches, so they need many slots. A budget of bytes bounds their memory. */
const DISPATCH_SLOTS = 1_000;
/** Longer than a send's usual deadline. After it, a stop no longer waits for a database that is down. */
const STOP_TIMEOUT_MS = 90_000;
const FORGET_MS = 2_000;

/** The working half of a process: it runs jobs, keeps their leases, and settles those whose worker was lost. */
export class Worker {
  readonly #runners: Record<Pool, Runner>;
  readonly #renewing: Loop;
  readonly #checks: Loop[];

  constructor(
    private readonly ledger: Ledger,
    private readonly signals: Signals,
    slots: number,
    around: AroundJob,
    log: Log,
  ) {
    const pools: Record<Pool, Omit<PoolRules, 'pool'>> = {
      sends: {
        slots,
        reserve: Math.floor(slots / 4),
        tenantReserve: slots < 4 ? 0 : Math.ceil(slots / 16),
        pollMs: POLL_MS,
      },
      dispatch: { slots: DISPATCH_SLOTS, reserve: 0, tenantReserve: DISPATCH_SLOTS / 8, pollMs: POLL_MS },
      // One sheet at a time for each tenant.
      archives: { slots: 2, reserve: 0, tenantReserve: 2, pollMs: 4 * POLL_MS },
      // Only retries are claimed. A pool of their own, so that decisions which hang take no slot from sends.
      decisions: { slots: 64, reserve: 0, tenantReserve: 16, pollMs: 4 * POLL_MS },
    };
    this.#runners = mapValues(pools, (rules, pool) => new Runner(ledger, { ...rules, pool }, around, log));
    const quarterLease = ledger.settings.leaseMs / 4;
    this.#renewing = new Loop('Renewing leases', quarterLease, log, () =>
      this.#forEachRunner((runner) => runner.renewLeases()),
    );
    this.#checks = [
      new Loop('Finding expired leases', quarterLease, log, () => this.#expireLeases()),
      new Loop('Forgetting ended jobs', FORGET_MS, log, () => ledger.forgetEndedStarts()),
      clockWatch(ledger, log),
    ];
  }

  get healthy(): boolean {
    return Object.values(this.#runners).every((runner) => runner.healthy);
  }

  get slotsInUse(): number {
    return this.#runners.sends.slotsInUse;
  }

  /** For a process that claims nothing, and has only the jobs of `runNow`. */
  startWithoutClaims(): void {
    this.#renewing.start();
  }

  start(): void {
    for (const { name } of this.ledger.types.values()) this.signals.on(name, () => this.#runnerOf(name).wake());
    for (const part of [...Object.values(this.#runners), this.#renewing, ...this.#checks]) part.start();
  }

  /** Leases are renewed until the last result is in, so a clean stop parks nothing. */
  async stop(): Promise<void> {
    const timeout = setTimeout(() => this.#forEachRunner(async (runner) => runner.giveUp()), STOP_TIMEOUT_MS);
    await this.#forEachRunner((runner) => runner.stop());
    await Promise.all([this.#renewing, ...this.#checks].map((loop) => loop.stop()));
    clearTimeout(timeout);
  }

  /**
   * Runs a statement that makes jobs and commits. If this process works, the statement gets an offer to pass to
   * `claim_jobs`, for those of the type `toStart`, and the jobs that it claims start here at once.
   */
  async makeJobs<Reply>(toStart: string, jobs: BacklogName[], statement: StartingStatement<Reply>): Promise<Reply> {
    const made = groupBy(countMade(jobs), ({ jobType }) => jobType);
    const reply = await this.#runnerOf(toStart).makeJobs(made.get(toStart) ?? [], statement);
    for (const [jobType, backlogs] of made) {
      const runner = this.#runnerOf(jobType);
      if (!reply.claim || runner.hasBacklog) this.signals.tellOthers(jobType);
      if (reply.claim && jobType !== toStart) runner.claimShortly(backlogs, reply.claim.now);
    }
    return reply;
  }

  /** Commits a job and runs its first attempt in this process, for a person who is waiting. */
  runNow(db: Database, jobType: string, make: (tx: Writable) => Promise<number>): Promise<StartedJob> {
    return this.#runnerOf(jobType).runNow((token) =>
      db.transaction(async (tx) => this.ledger.start(tx, await make(tx), token)),
    );
  }

  #runnerOf(jobType: string): Runner {
    return this.#runners[(this.ledger.types.get(jobType) as JobType).pool];
  }

  #forEachRunner(step: (runner: Runner) => Promise<void>): Promise<unknown> {
    return Promise.all(Object.values(this.#runners).map(step));
  }

  async #expireLeases(): Promise<void> {
    const expired = await this.ledger.expiredAttempts();
    await Promise.all(expired.map((result) => this.#runnerOf(result.job.jobType).expire(result)));
  }
}

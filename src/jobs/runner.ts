import { setImmediate as nextLoopPass, setTimeout as sleep } from 'node:timers/promises';
import { Batcher } from '../base/batcher.ts';
import { groupBy, sumOf } from '../base/collections.ts';
import { errorFields, type Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { steadyNow } from '../base/time.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { Attempts, blamesJob } from './attempt.ts';
import { type Claim, type Offer, readClaimedJobs } from './claim.ts';
import type { ClaimedJob, JobType, Pool, RunJob } from './job.ts';
import type { AttemptResult, Ledger } from './ledger.ts';
import { LostOffers } from './lost-offers.ts';
import { keyOf, type MadeJobs, Schedule } from './schedule.ts';

export interface PoolRules {
  pool: Pool;
  slots: number;
  /** Slots kept for gates that have little in flight. */
  reserve: number;
  /** The last of those, which are kept for tenants that have little in flight. */
  tenantReserve: number;
  pollMs: number;
}

/** A statement that may start jobs in the slots that it is offered. */
export type StartingStatement<Reply> = (offer: Offer | undefined) => Promise<Reply & { claim: Claim | null }>;

/** The one hook around each attempt, for statistics and traces. It calls `attempt` once, and neither rejects. */
export type AroundJob = (job: ClaimedJob, attempt: () => Promise<AttemptResult>) => Promise<AttemptResult>;

export interface StartedJob {
  /** The outcome of its first attempt, once that is recorded. It never rejects. */
  outcome: Promise<Outcome>;
}

interface Lease {
  job: ClaimedJob;
  /** When we last asked for this lease and got it. The database started its clock no earlier. */
  confirmedAt: number;
}

/** A send starts only in the first half of a lease, which leaves room for clocks that disagree on its length. */
const TRUSTED_PART_OF_LEASE = 0.5;
const CONTENDED_RETRY_MS = 5;
/** A poll walks every backlog, and the dead rows that an old transaction keeps. A slow one is followed by a rest. */
const SLOW_POLL_MS = 2;
const REST_PER_POLL_TIME = 4;
const MAX_POLL_REST_MS = 2_000;
const EAGER_POLL_MS = 25;
const GIVE_WAY_MS = 15;
const RECORD_RETRY_MS = 250;
const MAX_RECORD_FAILURES = 5;
/**
 * If nothing waits for a success, it is recorded up to this much later, together with others.
 * A crash in that time parks its job, as a crash in mid-send does.
 */
const LINGER_MS = 25;
const MAX_RESULTS = 500;

/** Runs the jobs of one pool. It takes only what it can start at once. */
export class Runner {
  /** A job keeps its slot until its result is recorded, so a crash never leaves more unrecorded than there are slots. */
  readonly #leases = new Map<ClaimedJob, Lease>();
  readonly #lostOffers: LostOffers;
  /** Each batch records the results that are ready and claims the next jobs. An `undefined` item only asks for a claim. */
  readonly #results: Batcher<AttemptResult | undefined, void>;
  readonly #polling: Loop;
  readonly #attempts: Attempts;
  readonly #schedule = new Schedule();
  #state: 'idle' | 'working' | 'stopping' | 'abandoned' = 'idle';
  /** The slots that are set aside for statements in flight. */
  #offered = 0;
  #nextPollMs = Infinity;
  #eagerPoll: NodeJS.Timeout | undefined;

  constructor(
    private readonly ledger: Ledger,
    private readonly rules: PoolRules,
    private readonly around: AroundJob,
    private readonly log: Log,
  ) {
    this.#lostOffers = new LostOffers(ledger);
    this.#attempts = new Attempts(ledger, log);
    this.#polling = new Loop(`Claiming (${rules.pool})`, rules.pollMs, log, () => this.#poll());
    const settleBatch = async (results: (AttemptResult | undefined)[]): Promise<undefined[]> => {
      await this.#settleAndClaim(results.filter((result) => result !== undefined));
      return results.map(() => undefined);
    };
    this.#results = new Batcher(settleBatch, { blamesItem: blamesJob, maxWeight: MAX_RESULTS });
  }

  get types(): JobType[] {
    return [...this.ledger.types.values()].filter((type) => type.pool === this.rules.pool);
  }

  get #queues(): string[] {
    return [...this.types.flatMap((type) => type.queues?.() ?? [type.name]), ...this.ledger.settings.parentQueues];
  }

  get healthy(): boolean {
    return this.#polling.healthy;
  }

  get hasBacklog(): boolean {
    return !this.#schedule.isEmpty;
  }

  get slotsInUse(): number {
    return this.#leases.size;
  }

  start(): void {
    if (this.#state === 'idle') this.#state = 'working';
    this.#polling.start();
  }

  wake(): void {
    this.#polling.wake();
  }

  /** Takes no more work, and resolves when what is in flight has been recorded. */
  async stop(): Promise<void> {
    if (this.#state !== 'abandoned') this.#state = 'stopping';
    await this.#polling.stop();
    while (this.#leases.size + this.#offered > 0) await sleep(CONTENDED_RETRY_MS);
    await this.#lostOffers.releaseJobs().catch(() => {});
  }

  /** Stops waiting for a database that does not come back. */
  giveUp(): void {
    this.#state = 'abandoned';
  }

  async renewLeases(): Promise<void> {
    // A process that does not poll may still lose the reply to `runNow`.
    if (this.#state === 'idle') await this.#lostOffers.releaseJobs();
    if (this.#leases.size === 0) return;
    const askedAt = steadyNow();
    for (const [job, status] of await this.ledger.renew([...this.#leases.keys()])) {
      const lease = this.#leases.get(job);
      // A cancelled job that has not started yet now never will.
      if (lease) lease.confirmedAt = status === 'running' ? askedAt : 0;
    }
  }

  /** Runs a statement that makes jobs, and offers it free slots for them. */
  makeJobs<Reply>(made: MadeJobs[], statement: StartingStatement<Reply>): ReturnType<StartingStatement<Reply>> {
    return this.#offer(statement, [], made);
  }

  /** For jobs that were made at `madeAt`, beside more urgent ones of another pool. */
  claimShortly(made: MadeJobs[], madeAt: number): void {
    for (const backlog of made) this.#schedule.add(backlog, madeAt);
    this.#claimSoon(GIVE_WAY_MS);
  }

  /**
   * Runs the first attempt of a job here and now, without a slot. It resolves once the job is stored.
   * `start` commits the job as running under the lease token that it is given.
   */
  async runNow(start: (token: string) => Promise<Claim>): Promise<StartedJob> {
    const [token, askedAt] = [crypto.randomUUID(), steadyNow()];
    this.#offered += 1;
    const claim = await start(token)
      .catch((error) => {
        this.#lostOffers.add(token, error);
        throw error;
      })
      .finally(() => {
        this.#offered -= 1;
      });
    const job = readClaimedJobs(claim, token)[0] as ClaimedJob;
    return { outcome: this.#runJob({ job, confirmedAt: askedAt }, this.#attempts.prepare(job.jobType, [job])) };
  }

  /**
   * Sets slots aside for a statement, and runs the jobs that it starts. `ending` are the jobs whose slots that same
   * statement empties, and `made` the jobs that it makes.
   */
  async #offer<Reply>(
    statement: StartingStatement<Reply>,
    ending: ClaimedJob[],
    made?: MadeJobs[],
  ): ReturnType<StartingStatement<Reply>> {
    if (this.#state !== 'working' || this.#lostOffers.hasNew) return statement(undefined);
    const { slots, reserve, tenantReserve } = this.rules;
    const ended = new Set(ending);
    const inFlight = [...this.#leases.keys()].filter((job) => !ended.has(job));
    const free = slots - inFlight.length - this.#offered;
    const backlogs = this.#schedule.beginClaim({ free, reserve, tenantReserve, inFlight }, made);
    if (backlogs.length === 0 && !made) return statement(undefined);

    // The slots of `ending` are ours until the reply, so only the others must be kept from other offers.
    const setAside = Math.max(sumOf(backlogs, ({ jobs }) => jobs) - (this.#leases.size - inFlight.length), 0);
    const [token, askedAt] = [crypto.randomUUID(), steadyNow()];
    let [claim, started]: [Claim | null, ClaimedJob[]] = [null, []];
    this.#offered += setAside;
    try {
      const reply = await statement({ backlogs, queues: this.#queues, token, leaseMs: this.ledger.settings.leaseMs });
      for (const job of ending) this.#leases.delete(job);
      claim = reply.claim;
      started = claim ? readClaimedJobs(claim, token) : [];
      this.#startJobs(started, askedAt);
      return reply;
    } catch (error) {
      this.#lostOffers.add(token, error);
      throw error;
    } finally {
      this.#offered -= setAside;
      this.#schedule.endClaim(backlogs, claim, started);
      if (claim) this.#followUp(claim, backlogs, made);
    }
  }

  /** Has what a claim left behind claimed next. */
  #followUp(claim: Claim, asked: Offer['backlogs'], made: MadeJobs[] = []): void {
    const answered = new Set(claim.backlogs.map(keyOf));
    for (const backlog of made) if (!answered.has(keyOf(backlog))) this.#schedule.add(backlog, claim.now);
    // Another transaction had a gate or a job.
    const wasContended =
      answered.size < asked.length || (asked.length > 0 && claim.jobs.length === 0 && !claim.hasHeld);
    if (answered.size < asked.length) setTimeout(() => this.wake(), CONTENDED_RETRY_MS).unref();
    if (wasContended) setTimeout(() => this.#claimSoon(), CONTENDED_RETRY_MS).unref();
    else this.#claimSoon();
  }

  /** This also ends the linger of results, since other jobs now wait for their slots. A failure shows at the next poll. */
  #claimSoon(lingerMs = 0): void {
    if (this.hasBacklog) this.#results.add(undefined, lingerMs).catch(() => {});
  }

  /** Ends an attempt whose worker was lost. */
  async expire(result: AttemptResult): Promise<void> {
    await this.#record(await this.around(result.job, async () => result));
  }

  /** Never rejects. A result that cannot be written is logged, and its job's lease is left to expire. */
  async #record(result: AttemptResult): Promise<void> {
    if (result.outcome.recorded) {
      this.#schedule.release(result.job);
      return this.#claimSoon();
    }
    for (let failures = 0; ; await sleep(RECORD_RETRY_MS)) {
      try {
        return await this.#results.add(result, this.#mustRecordAtOnce(result) ? 0 : LINGER_MS);
      } catch (error) {
        if (blamesJob(error)) failures += 1;
        if (failures < MAX_RECORD_FAILURES && this.#state !== 'abandoned') continue;
        const fields = { jobId: result.job.id, outcome: result.outcome.kind, ...errorFields(error) };
        return this.log.error(fields, 'Could not record the result of a job');
      }
    }
  }

  #mustRecordAtOnce({ job, outcome }: AttemptResult): boolean {
    const hasFollowUp = this.ledger.types.get(job.jobType)?.onSettled !== undefined;
    return this.hasBacklog || outcome.kind !== 'delivered' || job.orderedAt !== null || hasFollowUp;
  }

  async #poll(): Promise<void> {
    await this.#lostOffers.releaseJobs();
    const due = await this.ledger.poll(this.types, this.#queues);
    // Jobs that nobody told us of, such as those of a host's transaction, seldom come alone.
    this.#nextPollMs = this.#schedule.addPoll(due) ? EAGER_POLL_MS : 2 * this.#nextPollMs;
    clearTimeout(this.#eagerPoll);
    if (this.#nextPollMs < this.rules.pollMs) this.#eagerPoll = setTimeout(() => this.wake(), this.#nextPollMs).unref();
    if (this.hasBacklog) await this.#results.add(undefined);
    if (due.tookMs > SLOW_POLL_MS) await sleep(Math.min(REST_PER_POLL_TIME * due.tookMs, MAX_POLL_REST_MS));
  }

  async #settleAndClaim(results: AttemptResult[]): Promise<void> {
    const settle: StartingStatement<object> = async (offer) =>
      offer || results.length > 0 ? this.ledger.settle(results, offer) : { claim: null };
    const ending = results.map(({ job }) => job);
    for (const job of ending) {
      this.#schedule.release(job);
      // The next job of its order key is freed in time for the same statement's claim.
      if (job.orderedAt !== null) this.#schedule.add(job, job.orderedAt);
    }
    const { claim } = await this.#offer(settle, ending);
    this.#schedule.recheck(ending, claim);
    if (!claim && ending.length > 0) this.#claimSoon();
  }

  #startJobs(jobs: ClaimedJob[], confirmedAt: number): void {
    for (const [jobType, batch] of groupBy(jobs, (job) => job.jobType)) {
      // Let the next statement go out first, so that the database works while these jobs are prepared.
      const prepared = nextLoopPass().then(() => this.#attempts.prepare(jobType, batch));
      for (const job of batch) void this.#runJob({ job, confirmedAt }, prepared);
    }
  }

  async #runJob(lease: Lease, prepared: Promise<RunJob>): Promise<Outcome> {
    const { job } = lease;
    this.#leases.set(job, lease);
    const result = await this.around(job, () => this.#attempt(lease, prepared));
    await this.#record(result);
    this.#leases.delete(job);
    return result.outcome;
  }

  async #attempt(lease: Lease, prepared: Promise<RunJob>): Promise<AttemptResult> {
    const { job } = lease;
    const run = await prepared;
    const mayStart = (): boolean =>
      steadyNow() - lease.confirmedAt < this.ledger.settings.leaseMs * TRUSTED_PART_OF_LEASE;
    const startedAt = performance.now();
    const outcome = await this.#attempts.run(job, run, mayStart);
    return { job, outcome, durationMs: Math.round(performance.now() - startedAt) };
  }
}

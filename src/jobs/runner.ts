import { groupBy, indexBy } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { DatabaseUnavailable } from '../db/database.ts';
import { failure, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import { mustPark } from './decide.ts';
import type { ClaimedJob, JobType, Pool, RunJob } from './job.ts';
import type { Ledger } from './ledger.ts';
import type { Recorder } from './recorder.ts';

export interface PoolRules {
  pool: Pool;
  slots: number;
  /** Slots kept for gates that have little in flight. */
  reserve: number;
  pollMs: number;
}

interface Lease {
  job: ClaimedJob;
  /** When we last asked for this lease and got it. The database started its clock no earlier. */
  confirmedAt: number;
}

/** A send starts only in the first half of a lease, which leaves room for clocks that disagree on its length. */
const TRUSTED_PART_OF_LEASE = 0.5;

/** Claims and runs the jobs of one pool. It claims only what it can start at once. */
export class Runner {
  readonly #leases = new Map<Lease, Promise<void>>();
  readonly #claiming: Loop;
  /** Tokens of claims whose reply was lost. */
  #doubtfulTokens: string[] = [];

  constructor(
    private readonly ledger: Ledger,
    private readonly recorder: Recorder,
    private readonly rules: PoolRules,
    private readonly log: Log,
  ) {
    this.#claiming = new Loop(`Claiming (${rules.pool})`, rules.pollMs, log, () => this.#claim());
    ledger.signals.on(rules.pool, () => this.#claiming.wake());
  }

  get healthy(): boolean {
    return this.#claiming.healthy;
  }

  get slotsInUse(): number {
    return this.#leases.size;
  }

  start(): void {
    this.#claiming.start();
  }

  /** Takes no more work, and resolves when what is in flight has been recorded. */
  async stop(): Promise<void> {
    await this.#claiming.stop();
    await Promise.all(this.#leases.values());
  }

  async renewLeases(): Promise<void> {
    const leases = [...this.#leases.keys()];
    if (leases.length === 0) return;
    const askedAt = Date.now();
    const renewed = indexBy(await this.ledger.renew(leases.map((lease) => lease.job)), (job) => job.id);
    for (const lease of leases) {
      const status = renewed.get(lease.job.id)?.status;
      // A cancelled job that has not started yet now never will.
      if (status) lease.confirmedAt = status === 'running' ? askedAt : 0;
    }
  }

  async #claim(): Promise<void> {
    await this.#releaseDoubtfulClaims();
    const types = [...this.ledger.types.values()].filter((type) => type.pool === this.rules.pool);
    const queues = types.flatMap((type) => type.queues?.() ?? [type.name]);
    const free = this.rules.slots - this.#leases.size;
    if (free === 0 || queues.length === 0) return;

    const token = crypto.randomUUID();
    const askedAt = Date.now();
    this.#doubtfulTokens.push(token);
    const jobs = await this.ledger.claim({ queues, token, free, reserve: this.rules.reserve });
    this.#doubtfulTokens = [];

    const byType = groupBy(jobs, (job) => job.jobType);
    for (const type of types) {
      const batch = byType.get(type.name) ?? [];
      if (batch.length === 0) continue;
      const prepared = this.#prepare(type, batch);
      for (const job of batch) {
        const lease = { job, confirmedAt: askedAt };
        this.#leases.set(lease, this.#work(lease, prepared));
      }
    }
  }

  async #releaseDoubtfulClaims(): Promise<void> {
    if (this.#doubtfulTokens.length === 0) return;
    await this.ledger.settle(await this.ledger.unstartedAttempts(this.#doubtfulTokens));
  }

  async #prepare(type: JobType, jobs: ClaimedJob[]): Promise<RunJob> {
    try {
      return await type.prepare(jobs);
    } catch (error) {
      const outcome =
        error instanceof DatabaseUnavailable
          ? failure('released', error.code, `Not started: ${error.message}`)
          : this.#fault('notSent', type.name, error);
      return async () => outcome;
    }
  }

  async #work(lease: Lease, prepared: Promise<RunJob>): Promise<void> {
    const run = await prepared;
    const startedAt = performance.now();
    const outcome = await this.#attempt(lease, run);
    await this.recorder.record({ job: lease.job, outcome, durationMs: Math.round(performance.now() - startedAt) });
    // The slot is free only now, so that a crash can never leave more unrecorded than there are slots.
    this.#leases.delete(lease);
    this.#claiming.wake();
  }

  async #attempt(lease: Lease, run: RunJob): Promise<Outcome> {
    const { job } = lease;
    if (mustPark(job)) {
      const why = 'Not sent: an earlier attempt may have arrived, and the receiver is no longer said to deduplicate';
      return failure('permanent', 'earlier_attempt_unknown', why);
    }
    const mayStart = (): boolean =>
      Date.now() - lease.confirmedAt < this.ledger.settings.leaseMs * TRUSTED_PART_OF_LEASE;
    if (job.repeat !== 'harmless' && !mayStart()) return leaseInDoubt();
    try {
      return await run(job, mayStart);
    } catch (error) {
      return this.#fault('unknown', job.jobType, error);
    }
  }

  #fault(kind: 'notSent' | 'unknown', jobType: string, error: unknown): Outcome {
    this.log.error({ jobType, error: messageOf(error) }, 'A job failed unexpectedly');
    return failure(kind, 'internal_error', messageOf(error));
  }
}

// Runs random sequences of transitions on the real ledger and on a model of its rules, and compares them.
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { platformCaller } from '../../src/api/caller.ts';
import { sql } from '../../src/db/sql.ts';
import { openStore } from '../../src/db/store.ts';
import { enqueueJobs } from '../../src/jobs/enqueue.ts';
import { saveGate } from '../../src/jobs/gates.ts';
import { Ledger } from '../../src/jobs/ledger.ts';
import { cancel, repairJobs, resolve, retry } from '../../src/jobs/repair.ts';
import { newDatabase } from '../support/databases.js';
import { describeStore } from '../support/needs.js';

const MAX_ATTEMPTS = 2;
const CAP = 2;
const UNFINISHED = ['pending', 'running', 'retrying', 'dead'];

class Model {
  jobs = [];
  /** Every claim ever made, so that stale results can be tried too. */
  claims = [];

  constructor(rules) {
    this.rules = rules;
  }

  claimable() {
    const room = CAP - this.jobs.filter((job) => job.status === 'running').length;
    const holds = (job) => UNFINISHED.includes(job.status) && (job.status !== 'dead' || this.rules.deadHoldsOrder);
    const free = this.jobs.filter(
      (job, index) =>
        ['pending', 'retrying'].includes(job.status) &&
        !this.jobs
          .slice(0, index)
          .some((earlier) => job.orderKey && earlier.orderKey === job.orderKey && holds(earlier)),
    );
    return { ids: free.map((job) => job.id), count: Math.min(room, free.length) };
  }

  settle(job, kind) {
    const doubt = kind === 'unknown' && this.rules.repeat !== 'harmless';
    job.mayHaveArrived = kind !== 'delivered' && (job.arrivedBeforeClaim || doubt);
    const end = (status, deadReason = null) => Object.assign(job, { status, deadReason });
    if (kind === 'delivered') end('success');
    else if (kind === 'skipped') end('skipped');
    else if (doubt && this.rules.repeat === 'unsafe') end('dead', 'unconfirmed');
    else if (kind === 'permanent') end('dead', 'permanent');
    else if (kind === 'released') end(--job.attempt === 0 ? 'pending' : 'retrying');
    else if (job.attempt >= MAX_ATTEMPTS) end('dead', 'exhausted');
    else end('retrying');
  }
}

const STEPS = {
  async enqueue({ ledger, model, gate }, n) {
    const orderKey = [undefined, `${gate} a`, `${gate} a`, `${gate} b`][n % 4];
    const job = {
      jobType: 'webhook_delivery',
      gate,
      tenantId: '',
      eventSeq: null,
      orderKey,
      idempotencyKey: crypto.randomUUID(),
    };
    const [{ id }] = await enqueueJobs(ledger.db, [job]);
    model.jobs.push({
      id,
      orderKey,
      status: 'pending',
      deadReason: null,
      generation: 1,
      attempt: 0,
      mayHaveArrived: false,
    });
  },

  async claim({ ledger, model, gate }) {
    const allowed = model.claimable();
    const claimed = await ledger.claim({ queues: [gate], token: crypto.randomUUID(), free: 10, reserve: 0 });
    expect(claimed).toHaveLength(allowed.count);
    for (const claim of claimed) {
      expect(allowed.ids).toContain(claim.id);
      const job = model.jobs.find(({ id }) => id === claim.id);
      Object.assign(job, {
        status: 'running',
        attempt: job.attempt + 1,
        claim,
        inFlight: true,
        arrivedBeforeClaim: job.mayHaveArrived,
      });
      model.claims.unshift(claim);
    }
  },

  async settle({ ledger, model }, n, kind) {
    const claim = model.claims[n % Math.min(model.claims.length, 4)];
    if (!claim) return;
    await ledger.settle([{ job: claim, outcome: { kind } }]);
    const job = model.jobs.find((candidate) => candidate.claim === claim);
    if (!job) return;
    if (job.status !== 'cancelled') model.settle(job, kind);
    Object.assign(job, { claim: undefined, inFlight: false });
  },

  async expire({ ledger, model }, n) {
    const job = model.jobs.filter(({ inFlight }) => inFlight)[n % CAP];
    if (!job) return;
    await ledger.db.query(
      sql`update zenith_bus.workflow_jobs set lease_until = now() - interval '1s' where id = ${job.id}`,
    );
    await ledger.settle(await ledger.expiredAttempts());
    job.inFlight = false;
    if (job.status === 'running') model.settle(job, 'unknown');
  },

  cancel: (run, n) =>
    repairStep(
      run,
      n,
      cancel,
      (job) => UNFINISHED.includes(job.status),
      (job) => ({
        status: 'cancelled',
        claim: job.status === 'running' ? job.claim : undefined,
        mayHaveArrived: job.mayHaveArrived || (job.status === 'running' && run.model.rules.repeat !== 'harmless'),
      }),
    ),

  retry: (run, n) =>
    repairStep(
      run,
      n,
      retry(),
      (job) => ['dead', 'cancelled'].includes(job.status) && !job.inFlight,
      (job) => ({
        status: 'pending',
        generation: job.generation + 1,
        attempt: 0,
        claim: undefined,
      }),
    ),

  resolve: (run, n) =>
    repairStep(
      run,
      n,
      resolve('confirmed'),
      (job) => job.deadReason === 'unconfirmed',
      () => ({
        status: 'success',
        mayHaveArrived: false,
        claim: undefined,
      }),
    ),
};

async function repairStep({ ledger, model }, n, repair, isAllowed, change) {
  const job = model.jobs[n % model.jobs.length];
  if (!job) return;
  const { repaired } = await repairJobs(ledger, platformCaller('test'), [job.id], repair);
  expect(repaired.length === 1).toBe(isAllowed(job));
  if (isAllowed(job)) Object.assign(job, change(job), { deadReason: null });
}

async function compare({ ledger, model, gate }, finishedAttempts) {
  const ids = model.jobs.map((job) => job.id);
  const fields = ({ id, status, deadReason, generation, attempt, mayHaveArrived }) => ({
    id,
    status,
    deadReason,
    generation,
    attempt,
    mayHaveArrived,
  });
  const jobs = await ledger.db.query(sql`select * from zenith_bus.workflow_jobs where gate = ${gate} order by id`);
  expect(jobs.map(fields)).toEqual(model.jobs.map(fields));

  const attempts = await ledger.db.query(
    sql`select * from zenith_bus.workflow_job_executions where job_id = any (${ids})`,
  );
  const running = (rows) => rows.filter(({ status }) => status === 'running');
  expect(
    running(attempts)
      .map(({ id }) => id)
      .sort(),
  ).toEqual(
    running(jobs)
      .map((job) => job.executionId)
      .sort(),
  );
  for (const [id, before] of finishedAttempts) expect(attempts.find((attempt) => attempt.id === id)).toEqual(before);
  for (const attempt of attempts) if (attempt.status !== 'running') finishedAttempts.set(attempt.id, attempt);
}

describeStore('the ledger', () => {
  it('follows its model through any order of transitions, and never changes a finished attempt', {
    timeout: 120_000,
  }, async () => {
    const { db, signals, close } = await openStore(await newDatabase(), 60_000, { info() {} });
    onTestFinished(close);
    const ledger = new Ledger(db, signals, { leaseMs: 600_000, retryBaseMs: 0 });

    const rules = fc.record({
      repeat: fc.constantFrom('unsafe', 'unsafe', 'deduplicated', 'harmless'),
      deadHoldsOrder: fc.boolean(),
    });
    const step = fc.tuple(
      fc.constantFrom(...Object.keys(STEPS), 'enqueue', 'claim', 'claim', 'settle', 'settle', 'retry'),
      fc.nat(100),
      fc.constantFrom('delivered', 'notSent', 'refused', 'unknown', 'permanent', 'skipped', 'released'),
    );
    const seen = new Set();
    const property = fc.asyncProperty(
      rules,
      fc.array(step, { maxLength: 80, size: 'max' }),
      async (gateRules, steps) => {
        const run = { ledger, model: new Model(gateRules), gate: crypto.randomUUID() };
        await saveGate(db, {
          key: run.gate,
          queue: run.gate,
          maxAttempts: MAX_ATTEMPTS,
          maxConcurrency: CAP,
          ...gateRules,
        });
        const finishedAttempts = new Map();
        for (const [name, n, kind] of steps) {
          await STEPS[name](run, n, kind);
          await compare(run, finishedAttempts);
          for (const job of run.model.jobs) seen.add(job.deadReason ?? job.status);
        }
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 60 });
    expect(seen.size).toBe(9);
  });
});

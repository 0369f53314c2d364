// Runs random sequences of transitions on the real ledger and on a model of its rules, and compares them.
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { platformCaller } from '../../src/api/caller.ts';
import { raw, sql } from '../../src/db/sql.ts';
import { openStore } from '../../src/db/store.ts';
import { readClaimedJobs } from '../../src/jobs/claim.ts';
import { enqueueJobs } from '../../src/jobs/enqueue.ts';
import { saveGate } from '../../src/jobs/gates.ts';
import { Ledger } from '../../src/jobs/ledger.ts';
import { cancel, repairJobs, resolve, retry } from '../../src/jobs/repair.ts';
import { Schedule } from '../../src/jobs/schedule.ts';
import { newDatabase } from '../support/databases.js';
import { JOBS_AT_ODDS } from '../support/ledger-check.js';
import { CAP, LedgerModel, MAX_ATTEMPTS, UNFINISHED } from '../support/ledger-model.js';
import { describeStore } from '../support/needs.js';
import { offerOf } from '../support/offer.js';

const HOUR = 3_600_000;
const JOB_TYPE = 'modelled';
const BLAMES = { delivered: false, permanent: false, notSent: true, refused: true, unknown: true };

const SLOTS = { free: 10, reserve: 0, tenantReserve: 0, inFlight: [] };

/** One claim, as a worker makes it. */
async function claimOnce({ ledger, model, schedule }, made, db = ledger.db) {
  const offer = offerOf(schedule.beginClaim(SLOTS, made), 0, model.parent);
  const { claim } = await ledger.settleWithin(db, [], offer);
  const jobs = readClaimedJobs(claim, offer.token);
  schedule.endClaim(offer.backlogs, claim, jobs);
  return { jobs, wasAsked: offer.backlogs.length > 0 };
}

function newJob({ gates }, n) {
  const gate = gates[n % 3 === 0 ? 1 : 0];
  const orderKey = [undefined, `${gate} a`, `${gate} a`, `${gate} b`][n % 4];
  return { jobType: JOB_TYPE, gate, tenantId: '', eventSeq: null, orderKey, idempotencyKey: crypto.randomUUID() };
}

async function lapse({ db }, jobs) {
  const ids = jobs.map((job) => job.id);
  await db.query(sql`update zenith_bus.job_queue set lease_until = now() - interval '1s' where id = any (${ids})`);
}

async function expireLapsed({ ledger, model }, jobs) {
  await ledger.settle(await ledger.expiredAttempts());
  for (const job of jobs) model.expire(job);
}

const STEPS = {
  async enqueue({ ledger, model }, n) {
    const job = newJob(model, n);
    const [id] = await enqueueJobs(ledger.db, [job]);
    model.add(id, job.gate, job.orderKey);
  },

  /** By a worker that knows nothing of the backlog. */
  async enqueueAndClaim(run, n) {
    const { ledger, model, seen } = run;
    const given = newJob(model, n);
    const { gate } = given;
    const [[id], { jobs }] = await ledger.db.transaction(async (tx) => [
      await enqueueJobs(tx, [given]),
      await claimOnce({ ...run, schedule: new Schedule() }, [{ ...given, jobs: 1 }], tx),
    ]);
    const job = model.add(id, gate, given.orderKey);
    const [free, hasRoom] = [model.free(gate), model.room(gate) > 0 && model.parentRoom() > 0];

    expect(jobs.length).toBeLessThanOrEqual(Number(hasRoom));
    expect(free.map(({ id }) => id)).toEqual(expect.arrayContaining(jobs.map(({ id }) => id)));
    // A job that fell due just before may be taken in its place.
    if (model.waiting(gate).length === 1)
      expect(jobs.length === 1).toBe(hasRoom && free[0] === job && !model.rules.rateMax);
    for (const started of jobs) model.start(started);
    seen.add(jobs.length > 0 ? 'claimed at once' : 'left waiting');
  },

  /** A poll, and claims until the worker has nothing more to ask for. Its schedule is told of no other step. */
  async claim(run) {
    const { ledger, model, seen, schedule } = run;
    schedule.addPoll(await ledger.poll([{ name: JOB_TYPE }], [model.parent]));
    const claimed = [];
    for (let last = { wasAsked: true }; last.wasAsked; claimed.push(...last.jobs)) last = await claimOnce(run);
    let wanted = 0;
    for (const gate of model.gates) {
      const free = model.free(gate).map((job) => job.id);
      const own = claimed.filter(({ id }) => model.jobs.some((job) => job.id === id && job.gate === gate));
      expect(free).toEqual(expect.arrayContaining(own.map((job) => job.id)));
      expect(own.length).toBeLessThanOrEqual(model.room(gate));
      wanted += Math.min(model.room(gate), free.length);
      if (own.length < free.length && model.breakers.get(gate).ramp === 1) seen.add('held by the ramp');
      if (own.length > 0 && model.breakers.get(gate).state === 'trial') seen.add('trial');
    }
    expect(claimed).toHaveLength(Math.min(wanted, model.parentRoom()));
    if (claimed.length < wanted)
      seen.add(model.breakers.get(model.parent).state === 'closed' ? 'rate limited' : 'parent paused');
    for (const job of claimed) model.start(job);
  },

  async settle({ ledger, model, seen }, n, kind) {
    const claim = model.claims[n % Math.min(model.claims.length, 4)];
    if (!claim) return;
    const outcome = { kind, blamesReceiver: BLAMES[kind] };
    await ledger.settle([{ job: claim, outcome }]);
    const job = model.jobs.find((candidate) => candidate.claim === claim);
    if (!job) return;
    model.settle(job, outcome);
    if (kind === 'delivered' && model.breakers.get(job.gate).state === 'cooling') seen.add('paused despite a success');
    job.claim = undefined;
  },

  async expire(run, n) {
    const job = run.model.jobs.filter(({ inFlight }) => inFlight)[n % CAP];
    if (!job) return;
    await lapse(run.ledger, [job]);
    await expireLapsed(run, [job]);
  },

  /** Every lease runs out, and some claims, stale ones among them, are renewed just before expiry looks. */
  async renew(run, n) {
    const { ledger, model, seen } = run;
    const inFlight = model.jobs.filter((job) => job.inFlight);
    const asked = model.claims.slice(n % 2, 8);
    await lapse(ledger, inFlight);
    const renewed = await ledger.renew(asked);

    const kept = model.jobs.filter((job) => asked.includes(job.claim) && ['running', 'cancelled'].includes(job.status));
    expect(renewed).toEqual(new Map(kept.map((job) => [job.claim, job.status])));
    if (asked.some((claim) => kept.some((job) => job.id === claim.id && job.claim !== claim)))
      seen.add('stale renewal');
    await expireLapsed(
      run,
      inFlight.filter((job) => !kept.includes(job)),
    );
    for (const job of kept) job.inFlight = true;
  },

  async forgetEndedStarts({ ledger }) {
    await ledger.forgetEndedStarts();
  },

  async coolDown({ ledger, model }) {
    await ledger.db.query(sql`
      update zenith_bus.gates set paused_until = now() - interval '1s'
      where key = any (${[...model.breakers.keys()]}) and paused_until is not null`);
    for (const breaker of model.breakers.values()) if (breaker.state === 'cooling') breaker.state = 'trial';
  },

  async cancel(run, n) {
    await repairStep(
      run,
      n,
      cancel,
      (job) => UNFINISHED.includes(job.status),
      (job) => {
        const wasRunning = job.status === 'running';
        if (wasRunning) run.model.spent += 1;
        const mayHaveArrived = job.mayHaveArrived || (wasRunning && run.model.rules.repeat !== 'harmless');
        return { status: 'cancelled', claim: wasRunning ? job.claim : undefined, mayHaveArrived };
      },
    );
  },

  async retry(run, n) {
    await repairStep(
      run,
      n,
      retry(undefined, true),
      (job) => ['dead', 'cancelled'].includes(job.status) && !job.inFlight,
      (job) => {
        // A person's retry ends its gate's cooldown.
        const breaker = run.model.breakers.get(job.gate);
        if (breaker.state === 'cooling') breaker.state = 'trial';
        return { status: 'pending', generation: job.generation + 1, attempt: 0, claim: undefined };
      },
    );
  },

  async resolve(run, n) {
    const change = () => ({ status: 'success', mayHaveArrived: false, claim: undefined });
    await repairStep(run, n, resolve('confirmed'), (job) => job.deadReason === 'unconfirmed', change);
  },
};

async function repairStep({ ledger, model }, n, repair, isAllowed, change) {
  const job = model.jobs[n % model.jobs.length];
  if (!job) return;
  const { repaired } = await repairJobs(ledger, platformCaller('test'), [job.id], repair);
  expect(repaired.length === 1).toBe(isAllowed(job));
  if (isAllowed(job)) Object.assign(job, change(job), { deadReason: null });
}

async function compare({ ledger: { db }, model }, finishedAttempts) {
  const ids = model.jobs.map((job) => job.id);
  const fields = (job) => [job.id, job.status, job.deadReason, job.generation, job.attempt, job.mayHaveArrived];
  const jobs = await db.query(sql`select * from zenith_bus.workflow_jobs where id = any (${ids}) order by id`);
  expect(jobs.map(fields)).toEqual(model.jobs.map(fields));

  const gates = await db.query(sql`
    select key, failures, ramp, case when paused_until is null then 'closed' when paused_until > now() then 'cooling' else 'trial' end as state
    from zenith_bus.gates where key = any (${[...model.breakers.keys()]})`);
  // However slow this machine is, the ramp sees no lull.
  await db.query(
    sql`update zenith_bus.gates set last_success_at = now() + interval '1 hour' where key = any (${model.gates})`,
  );
  for (const { key, ...breaker } of gates) expect(model.breakers.get(key)).toMatchObject(breaker);

  const attempts = await db.query(sql`select * from zenith_bus.workflow_job_executions where job_id = any (${ids})`);
  const running = (rows, field) => rows.flatMap((row) => (row.status === 'running' ? [row[field]] : [])).sort();
  expect(running(attempts, 'id')).toEqual(running(jobs, 'executionId'));
  expect(await db.query(sql`select id from (${raw(JOBS_AT_ODDS)}) job where id = any (${ids})`)).toEqual([]);
  for (const [id, before] of finishedAttempts) expect(attempts.find((attempt) => attempt.id === id)).toEqual(before);
  for (const attempt of attempts) if (attempt.status !== 'running') finishedAttempts.set(attempt.id, attempt);
}

async function createGates(db, rules) {
  const { repeat, deadHoldsOrder, threshold, parentThreshold, rateMax, ramp } = rules;
  const parent = crypto.randomUUID();
  const gates = [`${parent} 1`, `${parent} 2`];
  const cooldown = { cooldownMs: HOUR, maxCooldownMs: HOUR };
  await saveGate(db, { key: parent, rateMax, rateWindowMs: HOUR, failureThreshold: parentThreshold, ...cooldown });
  for (const key of gates) {
    const limits = { maxAttempts: MAX_ATTEMPTS, maxConcurrency: CAP, failureThreshold: threshold, ramp };
    await saveGate(db, { key, parent, queue: parent, repeat, deadHoldsOrder, ...limits, ...cooldown });
  }
  return new LedgerModel(rules, parent, gates);
}

describeStore('the ledger', () => {
  it('follows its model through any order of transitions, and never changes a finished attempt', {
    timeout: 120_000,
  }, async () => {
    const { db, close } = await openStore(await newDatabase(), 60_000, { info() {} });
    onTestFinished(close);
    const ledger = new Ledger(db, { leaseMs: HOUR, retryBaseMs: 0, parentQueues: [] });
    ledger.register({ name: JOB_TYPE });

    const rules = fc.record({
      repeat: fc.constantFrom('unsafe', 'unsafe', 'deduplicated', 'harmless'),
      deadHoldsOrder: fc.boolean(),
      threshold: fc.constantFrom(null, 1, 2),
      parentThreshold: fc.constantFrom(null, null, 2),
      ramp: fc.constantFrom(null, 2),
      rateMax: fc.constantFrom(null, null, 6),
    });
    const step = fc.tuple(
      fc.constantFrom(...Object.keys(STEPS), 'enqueueAndClaim', 'claim', 'claim', 'settle', 'settle', 'retry'),
      fc.nat(100),
      fc.constantFrom('delivered', 'notSent', 'refused', 'unknown', 'permanent', 'skipped', 'released'),
    );
    const seen = new Set();
    const property = fc.asyncProperty(rules, fc.array(step, { maxLength: 100, size: 'max' }), async (chosen, steps) => {
      const run = { ledger, model: await createGates(db, chosen), seen, schedule: new Schedule() };
      const finishedAttempts = new Map();
      for (const [name, n, kind] of steps) {
        await STEPS[name](run, n, kind);
        await compare(run, finishedAttempts);
        for (const job of run.model.jobs) seen.add(job.deadReason ?? job.status);
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 80 });
    const states = ['pending', 'running', 'retrying', 'success', 'skipped', 'cancelled'];
    const deaths = ['exhausted', 'permanent', 'unconfirmed'];
    const cases = ['claimed at once', 'left waiting', 'trial', 'rate limited', 'parent paused', 'stale renewal'];
    const slowStart = ['held by the ramp', 'paused despite a success'];
    expect(seen).toEqual(new Set([...states, ...deaths, ...cases, ...slowStart]));
  });
});

import { expect, it, onTestFinished } from 'vitest';
import { one } from '../../src/db/database.ts';
import { sql } from '../../src/db/sql.ts';
import { openStore } from '../../src/db/store.ts';
import { readClaimedJobs } from '../../src/jobs/claim.ts';
import { enqueueJobs } from '../../src/jobs/enqueue.ts';
import { saveGate } from '../../src/jobs/gates.ts';
import { Ledger } from '../../src/jobs/ledger.ts';
import { Runner } from '../../src/jobs/runner.ts';
import { newDatabase } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { offerOf } from '../support/offer.js';

const QUEUE = 'backlog';
const log = { info() {}, warn() {}, error() {} };

async function openLedger() {
  const { db, close } = await openStore(await newDatabase(), 60_000, log);
  onTestFinished(close);
  await saveGate(db, { key: QUEUE, queue: QUEUE, repeat: 'harmless', maxConcurrency: 100 });
  return new Ledger(db, { leaseMs: 60_000, retryBaseMs: 0, parentQueues: [] });
}

function enqueue(db, count, { orderKey, ...fields } = {}) {
  const job = { jobType: QUEUE, gate: QUEUE, tenantId: '', eventSeq: null, ...fields };
  return enqueueJobs(
    db,
    Array.from({ length: count }, () => ({ ...job, orderKey: orderKey?.(), idempotencyKey: crypto.randomUUID() })),
  );
}

/** Gives the result of `work`, and how many pages of the queue and its lists of starts that read. */
function countingPages(ledger, work) {
  const pagesRead = sql`
    select sum(pg_stat_get_xact_blocks_fetched(oid))::integer as pages from pg_class
    where relnamespace = 'zenith_bus'::regnamespace and relname ~ '^job_(queue|starts)'`;
  return ledger.db.transaction(async (tx) => {
    const before = await one(tx, pagesRead);
    const result = await work(tx);
    return { ...result, pages: (await one(tx, pagesRead)).pages - before.pages };
  });
}

/** Claims five jobs from `head` on, and ends them. */
function runFive(ledger, head) {
  return countingPages(ledger, async (tx) => {
    const offer = offerOf([{ jobType: QUEUE, gate: QUEUE, head }], 5);
    const { claim } = await ledger.settleWithin(tx, [], offer);
    const results = readClaimedJobs(claim, offer.token).map((job) => ({ job, outcome: { kind: 'delivered' } }));
    await ledger.finishWithin(tx, results);
    return { count: results.length, head: claim.backlogs[0].head };
  });
}

describeStore('a backlog', () => {
  it('is claimed without reading the index entries of the jobs that have left it', async () => {
    const ledger = await openLedger();
    const { db } = ledger;
    await db.query(sql`alter table zenith_bus.job_queue set (autovacuum_enabled = off)`);
    await enqueue(db, 10_000, { delayMs: -60_000 });
    await db.query(sql`delete from zenith_bus.job_queue`);
    await enqueue(db, 100);

    const first = await runFive(ledger, 0);
    const second = await runFive(ledger, first.head);

    expect(second.count).toBe(5);
    expect(second.pages).toBeLessThan(first.pages / 3);
  });

  it('is claimed by plans that stay right when they were made for an empty queue', async () => {
    const ledger = await openLedger();
    const { db } = ledger;
    await db.query(sql`alter table zenith_bus.job_queue set (autovacuum_enabled = off)`);
    await db.query(sql`analyze zenith_bus.job_queue, zenith_bus.job_starts, zenith_bus.job_history`);
    await enqueue(db, 5, { orderKey: () => crypto.randomUUID() });
    const small = await runFive(ledger, 0);
    await enqueue(db, 20_000, { orderKey: () => crypto.randomUUID() });
    const large = await runFive(ledger, 0);

    expect([small.count, large.count]).toEqual([5, 5]);
    expect(large.pages).toBeLessThan(small.pages + 200);
  });

  it('is claimed without a write to any index', async () => {
    const ledger = await openLedger();
    await enqueue(ledger.db, 500);
    const updates = sql`
      select pg_stat_get_xact_tuples_updated(oid) as every, pg_stat_get_xact_tuples_hot_updated(oid) as hot
      from pg_class where oid = 'zenith_bus.job_queue'::regclass`;
    const counted = await ledger.db.transaction(async (tx) => {
      await ledger.settleWithin(tx, [], offerOf([{ jobType: QUEUE, gate: QUEUE }], 100));
      return one(tx, updates);
    });
    expect(counted).toEqual({ every: 100, hot: 100 });
  });

  it('that never ends does not pass over a job that turns up with an earlier due time', async () => {
    const ledger = await openLedger();
    const ran = [];
    const run = async (job) => {
      ran.push(job.payload);
      await enqueue(ledger.db, 1);
      return { kind: 'delivered' };
    };
    ledger.register({ name: QUEUE, pool: 'sends', prepare: async () => run });
    await enqueue(ledger.db, 20);
    const runner = new Runner(
      ledger,
      { pool: 'sends', slots: 2, reserve: 0, tenantReserve: 0, pollMs: 250 },
      (_job, attempt) => attempt(),
      log,
    );
    runner.start();
    onTestFinished(() => runner.stop());
    await expect.poll(() => ran.length).toBeGreaterThan(4);

    await enqueue(ledger.db, 1, { delayMs: -60_000, payload: 'late' });
    await expect.poll(() => ran).toContain('late');
  });
});

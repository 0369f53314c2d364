import { expect, it, onTestFinished } from 'vitest';
import { one } from '../../src/db/database.ts';
import { sql } from '../../src/db/sql.ts';
import { openStore } from '../../src/db/store.ts';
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
  return new Ledger(db, { leaseMs: 60_000, retryBaseMs: 0 });
}

function enqueue(db, count, fields = {}) {
  const job = { jobType: QUEUE, gate: QUEUE, tenantId: '', eventSeq: null, ...fields };
  return enqueueJobs(
    db,
    Array.from({ length: count }, () => ({ ...job, idempotencyKey: crypto.randomUUID() })),
  );
}

function claimCountingPages(ledger, bookmarks) {
  const pagesRead = sql`select pg_stat_get_xact_blocks_fetched('zenith_bus.workflow_jobs_due'::regclass) as pages`;
  return ledger.db.transaction(async (tx) => {
    const before = await one(tx, pagesRead);
    const { claim } = await ledger.settleWithin(tx, [], offerOf(QUEUE, 5, { bookmarks }));
    return { ...claim, pages: (await one(tx, pagesRead)).pages - before.pages };
  });
}

describeStore('a backlog', () => {
  it('is claimed without reading the index entries of the jobs that have left it', async () => {
    const ledger = await openLedger();
    const { db } = ledger;
    await db.query(sql`alter table zenith_bus.workflow_jobs set (autovacuum_enabled = off)`);
    await enqueue(db, 10_000);
    await db.query(sql`update zenith_bus.workflow_jobs set status = 'success', finished_at = now()`);
    await enqueue(db, 100);

    const first = await claimCountingPages(ledger, null);
    const second = await claimCountingPages(ledger, first.bookmarks);

    expect(second.jobs).toHaveLength(5);
    expect(second.pages).toBeLessThan(first.pages / 3);
  });

  it('of thousands of backlogs that are not yet due is walked once, and not by each claim', async () => {
    const ledger = await openLedger();
    const { db } = ledger;
    await db.query(
      sql`insert into zenith_bus.gates (key, queue) select 'later ' || n, ${QUEUE} from generate_series(1, 5000) n`,
    );
    const later = (n) => ({
      jobType: QUEUE,
      gate: `later ${n + 1}`,
      tenantId: '',
      eventSeq: null,
      idempotencyKey: `${n}`,
      delayMs: 3e6,
    });
    await enqueueJobs(
      db,
      Array.from({ length: 5000 }, (_item, n) => later(n)),
    );
    await enqueue(db, 10);

    const first = await claimCountingPages(ledger, null);
    const second = await claimCountingPages(ledger, first.bookmarks);
    expect([first.jobs.length, second.jobs.length]).toEqual([5, 5]);
    expect(second.pages).toBeLessThan(first.pages / 100);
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

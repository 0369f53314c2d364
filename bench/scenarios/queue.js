// Whether the queue stays fast where such tables are known to rot, and what a finished delivery leaves behind.
import pg from 'pg';
import { JOBS } from '../../test/support/client.js';
import { queryOnce } from '../../test/support/postgres.js';
import { until } from '../../test/support/wait.js';
import { plainEvents } from '../events.js';
import { percentile, printTable } from '../measure.js';
import { PRODUCT } from '../rig.js';
import { addPaused, seed } from '../seed.js';

const EVENTS_PER_SECOND = 200;
const MINUTES = 10;
/** Another session's transaction is open from the start of the first to the end of the last. */
const OPEN_MINUTES = [4, 8];

const megabytes = async (database, tables) =>
  (
    await queryOnce(
      database,
      `select sum(pg_total_relation_size(oid)) / 1e6 as size from pg_class
       where relnamespace = 'zenith_bus'::regnamespace and relkind = 'r' and relname ~ $1`,
      [tables],
    )
  )[0].size;

export async function rot(rig, { scaled }) {
  const database = await rig.newDatabase();
  const system = await rig.startProduct(database, 5);
  const subscriptionIds = [await addPaused(system.api, rig.receiverUrl)];
  await seed(database, { events: scaled(1_000_000), subscriptionIds, finished: false });
  await queryOnce(database, 'checkpoint');
  const [other, host] = [new pg.Client(database), new pg.Client(database)];
  await Promise.all([other.connect(), host.connect()]);
  const bySql = (body) => host.query('select zenith_bus.publish($1)', [body]);
  const show = (latencies) => [0.5, 0.99].map((share) => percentile(latencies, share).toFixed(1)).join(' / ');

  const rows = [];
  for (let minute = 1; minute <= MINUTES; minute += 1) {
    if (minute === OPEN_MINUTES[0])
      await other.query('begin isolation level repeatable read; select pg_current_xact_id()');
    const steady = await rig.trickle(system, plainEvents(scaled(53 * EVENTS_PER_SECOND)), 5, EVENTS_PER_SECOND);
    const sql = await rig.trickle(system, plainEvents(scaled(50)), 5, 10, bySql);
    const { perSecond } = await rig.flood(system, plainEvents(scaled(4_000)), 5);
    const isOpen = minute >= OPEN_MINUTES[0] && minute <= OPEN_MINUTES[1];
    const size = Math.round(await megabytes(database, '^job_(queue|starts)$'));
    rows.push([
      minute,
      isOpen ? 'open' : '',
      show(steady),
      show(sql),
      Math.round(perSecond).toLocaleString('en'),
      size,
    ]);
    if (minute === OPEN_MINUTES[1]) await other.query('commit');
  }
  printTable(
    `${EVENTS_PER_SECOND} events a second to 5 subscriptions, beside a million jobs on a paused one`,
    ['Minute', 'Transaction', 'p50 / p99, ms', 'Published by SQL', 'Then a flood, a second', 'Queue, MB'],
    rows,
  );
  await Promise.all([other.end(), host.end(), system.kill()]);
  await rig.dropDatabase(database);
}

/** The growth from one flood to the next, which leaves out the room that the queue keeps and uses again. */
export async function bytes(rig, { scaled, choose }) {
  const [events, rows] = [scaled(20_000), []];
  async function sizesAfterFlood(system, database) {
    await rig.flood(system, plainEvents(events), 5);
    await until(async () => {
      const { backlog, slotsInUse } = await system.api.get(`${JOBS}/runtime-status`);
      return backlog + slotsInUse === 0;
    });
    // An index's emptied pages are free after a second vacuum, once a transaction has ended since the first.
    for (const statement of ['vacuum', 'select pg_current_xact_id()', 'vacuum']) await queryOnce(database, statement);
    return [await megabytes(database, '^(job_|workflow_jobs|attempts)'), await megabytes(database, '')];
  }
  for (const name of choose([PRODUCT])) {
    await rig.withSystem(name, 5, async (system, database) => {
      const [first, second] = [await sizesAfterFlood(system, database), await sizesAfterFlood(system, database)];
      rows.push([name, ...second.map((size, index) => Math.round((1e6 * (size - first[index])) / (5 * events)))]);
    });
  }
  printTable('Bytes for each finished delivery', ['System', 'Jobs and attempts', 'All tables'], rows);
}

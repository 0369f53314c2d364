// Whether anything gets slower or bigger as the database does.
import { setTimeout as sleep } from 'node:timers/promises';
import { DELIVERIES, EVENTS, JOBS, SUBSCRIPTIONS } from '../../test/support/client.js';
import { queryOnce } from '../../test/support/postgres.js';
import { plainEvents } from '../events.js';
import { cpuMs, interleave, median, now, peakMegabytes, printTable, spread } from '../measure.js';
import { addPaused, seed } from '../seed.js';

const RECORDS = `${DELIVERIES}/list`;
const YESTERDAY = new Date(Date.now() - 86_400_000).toISOString();

const PAGES = [
  RECORDS,
  ...[
    'subscriptionId=1',
    'subscriptionId=99',
    'instanceId=seed77',
    'eventId=seed777',
    'eventType=task.approved',
    'eventType=task.urged',
    'status=success',
    'status=failed',
    'status=running',
    'jobStatus=success',
    'jobStatus=dead',
    'jobStatus=pending',
    'deadReason=unconfirmed',
    `endAt=${YESTERDAY}`,
    'tenantId=none',
  ].map((filter) => `${RECORDS}?${filter}`),
  JOBS,
  ...[
    'jobType=webhook_delivery',
    'jobType=print_archive',
    'status=dead',
    'status=pending',
    'subscriptionId=1',
    'subscriptionId=99',
    'instanceId=seed77',
    'tenantId=none',
  ].map((filter) => `${JOBS}?${filter}`),
  EVENTS,
  ...[
    'type=task.approved',
    'type=task.urged',
    'serialNo=CG-1',
    'instanceId=seed77',
    'definitionId=none',
    'endAt=2020-01-01',
    'tenantId=none',
  ].map((filter) => `${EVENTS}?${filter}`),
  SUBSCRIPTIONS,
  '/api/workflows/overview',
  `${JOBS}/runtime-status`,
  `${JOBS}/failure-clusters`,
];

async function timed(api, path) {
  const startedAt = now();
  await api.get(path);
  return now() - startedAt;
}

export async function history(rig, { rounds, scaled }) {
  const systems = {};
  for (const [name, records] of Object.entries({ empty: 0, small: 100_000, large: 1_000_000 })) {
    const database = await rig.newDatabase();
    systems[name] = Object.assign(await rig.startProduct(database, 5), { database });
    if (records)
      await seed(database, { events: scaled(records / 5), subscriptionIds: [1, 2, 3, 4, 5], finished: true });
  }

  const rows = [];
  for (const path of PAGES) {
    const { small, large } = await interleave(2 * rounds + 1, ['small', 'large'], (name) =>
      timed(systems[name].api, path),
    );
    rows.push([
      path.replace(/^\/api\/workflows\/(event-subscriptions\/|engine\/)?/, '').replace(YESTERDAY, 'yesterday'),
      median(small).toFixed(1),
      median(large).toFixed(1),
      (median(large) / median(small)).toFixed(1),
    ]);
  }
  printTable('The first page, from 100,000 to 1,000,000 records', ['Request', 'Small, ms', 'Large, ms', '×'], rows);

  const { api, database } = systems.large;
  await seed(database, {
    events: scaled(100_000),
    subscriptionIds: [await addPaused(api, rig.receiverUrl)],
    finished: false,
  });
  for (let number = 0; number < scaled(1000); number += 1)
    await api.subscribe(rig.receiverUrl, { definitionId: `idle ${number}` });
  await queryOnce(database, 'checkpoint');
  const flood = async (name) => (await rig.flood(systems[name], plainEvents(scaled(4000)), 5)).perSecond;
  await interleave(1, ['empty', 'large'], flood);
  const { empty, large } = await interleave(rounds, ['empty', 'large'], flood);
  printTable(
    'Throughput on a full database',
    ['Database', 'Deliveries a second', '×'],
    [
      ['New', spread(empty), '1.00'],
      [
        '1,000,000 finished, 100,000 waiting, 1,000 idle subscriptions',
        spread(large),
        (median(large) / median(empty)).toFixed(2),
      ],
    ],
  );

  for (const system of Object.values(systems)) await system.kill().then(() => rig.dropDatabase(system.database));
}

export async function memory(rig, { scaled }) {
  const rows = [];
  async function measure(name, work) {
    const database = await rig.newDatabase();
    const system = await rig.startProduct(database, 0, { ZENITH_CONCURRENCY: '' });
    rows.push([name, await work(system, database)]);
    await system.kill();
    await rig.dropDatabase(database);
  }
  const subscribe = (system, count) =>
    Promise.all(Array.from({ length: count }, () => addPaused(system.api, rig.receiverUrl)));
  const peak = (system) => `${Math.round(peakMegabytes(system.pid))} MB at its peak`;

  for (const backlog of [10_000, 1_000_000]) {
    await measure(`Draining a backlog of ${backlog.toLocaleString('en')}, for up to 10 s`, async (system, database) => {
      const subscriptionIds = await subscribe(system, 10);
      await seed(database, { events: scaled(backlog / 10), subscriptionIds, finished: false });
      for (const id of subscriptionIds) await system.api.post(`${SUBSCRIPTIONS}/${id}/resume`);
      await sleep(scaled(backlog === 10_000 ? 3_000 : 10_000));
      return peak(system);
    });
  }
  await measure('400 events of 1 MiB, to 5 subscriptions', async (system) => {
    for (let number = 0; number < 5; number += 1) await system.api.subscribe(rig.receiverUrl);
    await rig.flood(system, plainEvents(scaled(400), 2 ** 20 - 200), 5, { perRequest: 10 });
    return peak(system);
  });
  await measure('Idle', async (system) => {
    async function shareOfCore() {
      const [before, startedAt] = [cpuMs(system.pid), now()];
      await sleep(scaled(15_000));
      return `${((100 * (cpuMs(system.pid) - before)) / (now() - startedAt)).toFixed(1)}%`;
    }
    await sleep(scaled(5_000));
    return `${await shareOfCore()} of a core just after its start, then ${await shareOfCore()}`;
  });
  printTable('One process on PostgreSQL', ['Doing', 'Uses'], rows);
}

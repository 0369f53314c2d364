// Whether ten times as much of something costs more than ten times as much.
import { approval } from '../../test/support/approval.js';
import { JOBS, taskEvents } from '../../test/support/client.js';
import { copiesOfSubscription } from '../../test/support/heavy.js';
import { queryOnce } from '../../test/support/postgres.js';
import { until } from '../../test/support/wait.js';
import { cpuMs, now, peakMegabytes, printTable } from '../measure.js';

const UNFINISHED = `
  select from zenith_bus.workflow_jobs where status = 'running'
  union all select from zenith_bus.workflow_jobs where status in ('pending', 'retrying') and not held
  union all select from zenith_bus.workflow_jobs where held limit 1`;

async function inThousands(count, make, send) {
  for (let start = 0; start < count; start += 1000) {
    await send(Array.from({ length: Math.min(1000, count - start) }, (_item, index) => make(start + index)));
  }
}

/** By name: the smaller size, and the work at a size. `untilIdle` waits for the jobs. */
const WORK = {
  'Task events on one instance': [
    2_000,
    async ({ api }, size) => {
      const [flow, tasks] = [approval(), size / 2];
      await inThousands(size, (n) => flow.task(n < tasks ? 'created' : 'approved', n % tasks, n % tasks), api.publish);
    },
  ],
  'Subscriptions, 10 events each': [
    500,
    async ({ api, database, receiverUrl }, size) => {
      const { id } = await api.subscribe(receiverUrl, { signMode: 'none' });
      await queryOnce(database, copiesOfSubscription(id, size - 1));
      await api.publish(taskEvents(10));
    },
  ],
  'Recipients, saved and each notified': [
    5_000,
    async ({ api }, size) => {
      const save = (recipients) => api.put('/api/workflows/recipients', recipients);
      await inThousands(size, (userId) => ({ userId, email: `${userId}@example.com` }), save);
      await inThousands(size, (userId) => approval().task('created', 1, userId), api.publish);
    },
  ],
  'Dead jobs, made, listed and cancelled': [
    5_000,
    async ({ api, receiverUrl, untilIdle }, size) => {
      await api.subscribe(`${receiverUrl}/refuse`, { maxAttempts: 1, maxConcurrency: 128 });
      await inThousands(size, () => taskEvents(1)[0], api.publish);
      await untilIdle();
      await api.get(`${JOBS}/failure-clusters`);
      for (let page = await api.jobs({ status: 'dead' }); page.length > 0; page = await api.jobs({ status: 'dead' })) {
        await api.post(`${JOBS}/batch-cancel`, { ids: page.map(({ id }) => id) });
      }
    },
  ],
};

async function measure(rig, work, size) {
  const database = await rig.newDatabase();
  const system = await rig.startProduct(database, 0, { ZENITH_CONCURRENCY: '' });
  const untilIdle = () => until(async () => (await queryOnce(database, UNFINISHED)).length === 0, 600_000, 200);
  const [startedAt, databaseBefore] = [now(), cpuMs(rig.postgresPid)];
  await work({ api: system.api, database, receiverUrl: rig.receiverUrl, untilIdle }, size);
  await untilIdle();
  const figures = [
    (now() - startedAt) / 1000,
    (cpuMs(rig.postgresPid) - databaseBefore) / 1000,
    peakMegabytes(system.pid),
  ];
  await system.kill();
  await rig.dropDatabase(database);
  return figures;
}

export async function growth(rig, { scaled, only }) {
  const rows = [];
  for (const [name, [size, work]] of Object.entries(WORK)) {
    if (only && !only.some((part) => name.includes(part))) continue;
    const [small, large] = [await measure(rig, work, scaled(size)), await measure(rig, work, 10 * scaled(size))];
    const cells = small.map(
      (figure, at) => `${figure.toFixed(1)} → ${large[at].toFixed(1)} (${(large[at] / figure).toFixed(1)}×)`,
    );
    rows.push([name, `${scaled(size)} → ${10 * scaled(size)}`, ...cells]);
  }
  printTable('Ten times as much', ['Of', 'Size', 'Time, s', 'PostgreSQL, s', 'Peak, MB'], rows);
}

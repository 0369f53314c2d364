// What one tenant's heavy input does to another's events, under a small heap.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { countBy } from '../../dist/base/collections.js';
import { approval } from '../../test/support/approval.js';
import { apiClient, EVENTS, JOBS, taskEvent, taskEvents } from '../../test/support/client.js';
import {
  copiesOfSubscription,
  emptyRows,
  largeApproval,
  listenersTo,
  oversizedEvent,
  repeatingRule,
  times,
} from '../../test/support/heavy.js';
import { queryOnce } from '../../test/support/postgres.js';
import { median, peakMegabytes, printTable } from '../measure.js';

const HEAP = { NODE_OPTIONS: '--max-old-space-size=512', ZENITH_CONCURRENCY: '' };
/** Some of these inputs make minutes of work. */
const WATCH_MS = 15_000;
const NEARLY_A_MIB = 1_000_000;

async function publishAll(api, events, perRequest = 1000) {
  for (let start = 0; start < events.length; start += perRequest)
    await api.publish(events.slice(start, start + perRequest));
}

async function subscribeMany({ api, database }, url, count, fields) {
  const { id } = await api.subscribe(url, { signMode: 'none', ...fields });
  await queryOnce(database, copiesOfSubscription(id, count - 1));
}

async function statusesOf(replies) {
  const counts = countBy((await Promise.all(replies)).map(({ status }) => status));
  return Object.entries(counts)
    .map(([status, count]) => `${count} × ${status}`)
    .join(', ');
}

const archived = (formData) => {
  const flow = approval({ formData, settings: { print: { autoArchive: true } } });
  return [flow.created(), flow.ended('approved')];
};

/** Each may give words for what its own requests got. */
const INPUTS = {
  async 'A 950 KB instance, 10 filters, 70 small events'(tenant) {
    await subscribeMany(tenant, tenant.ok, 10, { filter: 'instance.formData.amount > 10000' });
    const flow = largeApproval(950_000);
    await tenant.api.publish([flow.created(), ...times(70, (n) => flow.task('approved', n, 2))]);
  },
  async '5,000 subscriptions, 200 events'(tenant) {
    await subscribeMany(tenant, tenant.ok, 5000);
    await tenant.api.publish(taskEvents(200));
  },
  async '100 instances of 1 MB, then a small event for each'({ api }) {
    const flows = times(100, () => largeApproval(NEARLY_A_MIB));
    await publishAll(
      api,
      flows.map((flow) => flow.created()),
      10,
    );
    await api.untilIdle();
    await api.publish(flows.map((flow) => flow.task('urged', 1, 2)));
  },
  async 'A template that names a 1 MB field 5,000 times'({ api, ok }) {
    await api.post('/api/workflows/automations', repeatingRule(ok, 'note', 5000));
    await api.publish(times(10, () => approval({ formData: { note: 'x'.repeat(NEARLY_A_MIB) } }).ended('approved')));
  },
  async 'A 20 MB event by SQL, and one that 0.1.0 stored'({ database, tenantId }) {
    await queryOnce(database, oversizedEvent(tenantId, 'stored', 20e6));
    const event = JSON.stringify(taskEvent({ tenantId, note: 'x'.repeat(20e6) }));
    return queryOnce(database, 'select zenith_bus.publish($1)', [event]).then(
      () => 'accepted',
      () => 'refused',
    );
  },
  'Sheets of 340,000 empty rows, and of 10,000 rows': ({ api }) =>
    api
      .publish([
        ...archived({ rows: emptyRows(1_020_000) }),
        ...archived({
          rows: times(10_000, (n) => ({ 物品: `笔记本电脑 ${n}`, 数量: n % 7, 单价: 1000 + n, 备注: `研发部 R${n}` })),
        }),
      ])
      .then(() => undefined),
  '40 publishes of 15 MB at once'({ api }) {
    const body = Buffer.from(
      JSON.stringify(times(15, () => approval({ formData: { note: 'x'.repeat(NEARLY_A_MIB) } }).created())),
    );
    return statusesOf(times(40, () => api.request('POST', EVENTS, body)));
  },
  async 'A backlog of 20,000 events'({ api, ok, database, tenantId }) {
    await api.subscribe(ok);
    await queryOnce(database, 'select zenith_bus.publish($1)', [JSON.stringify(taskEvents(20_000, { tenantId }))]);
  },
  async '400 subscriptions to a receiver that hangs'(tenant) {
    await subscribeMany(tenant, tenant.hanging, 400);
    await tenant.api.publish(taskEvents(4));
  },
  async '10,200 listener calls that hang'({ api, hanging }) {
    const [crowded, flow] = [10_200, 100].map((count) => approval({ nodes: listenersTo(hanging, count) }));
    const refusal = await statusesOf([api.request('POST', EVENTS, crowded.created())]);
    await api.publish([flow.created(), ...times(102, (n) => flow.task('created', n, 2))]);
    await sleep(3000);
    return refusal;
  },
  '20,000 task events on one instance': ({ api }) => {
    const flow = approval();
    return publishAll(
      api,
      times(20_000, (n) => flow.task(n < 10_000 ? 'created' : 'approved', n % 10_000, n % 10_000)),
    );
  },
  async 'An open transaction holds an id that is published 100 times'({ api, database, tenantId }) {
    const [client, event] = [new pg.Client(database), taskEvent({ eventId: 'held', tenantId })];
    await client.connect();
    await client.query('begin');
    await client.query('select zenith_bus.publish($1)', [JSON.stringify(event)]);
    const replies = times(100, () => api.request('POST', EVENTS, event));
    await sleep(5000);
    await client.query('commit').finally(() => client.end());
    return statusesOf(replies);
  },
  async 'A slow successWhen, on 128 answers at once'({ api, ok }) {
    await api.subscribe(`${ok}/list`, { successWhen: 'response.body.all(x, x in response.body)', maxConcurrency: 128 });
    await api.publish(taskEvents(128));
  },
  async '64 automations of 1 MB events wait on their receiver'({ api, hanging }) {
    for (let number = 0; number < 16; number += 1) {
      await api.post('/api/workflows/automations', { ...repeatingRule(hanging, 'rows', 4), definitionId: number });
    }
    const event = largeApproval(NEARLY_A_MIB).ended('approved');
    for (let n = 0; n < 64; n += 1) await api.publish({ ...event, instanceId: n, definitionId: n % 16 });
  },
};

async function newTenant(system, tenantId) {
  const { key } = await system.api.post('/api/access/keys', { name: tenantId, permissions: ['*'], tenantId });
  return { key, api: apiClient(system.url, key), tenantId };
}

/** What has become of its jobs, when they are over or the time is up. */
async function watch(api) {
  for (const deadline = Date.now() + WATCH_MS; ; await sleep(500)) {
    const counts = {};
    for (const { status, count } of await api.get(`${JOBS}/summary`)) counts[status] = (counts[status] ?? 0) + count;
    if ((counts.pending || counts.running) && Date.now() < deadline) continue;
    return Object.entries(counts)
      .map(([status, count]) => `${count.toLocaleString('en')} ${status}`)
      .join(', ');
  }
}

export async function neighbours(rig, { only }) {
  const rows = [];
  for (const [name, input] of Object.entries(INPUTS)) {
    if (only && !only.some((part) => name.includes(part))) continue;
    const database = await rig.newDatabase();
    const system = await rig.startProduct(database, 0, HEAP);
    const [loud, { key }] = [await newTenant(system, 'loud'), await newTenant(system, 'quiet')];
    const quiet = fork(new URL('../quiet-tenant.js', import.meta.url));
    quiet.send({ url: system.url, key });
    await once(quiet, 'message');

    const replies = await input({ ...loud, database, ok: rig.receiverUrl, hanging: `${rig.receiverUrl}/hang` });
    const jobs = await watch(loud.api);
    quiet.send('stop');
    const [latencies] = await once(quiet, 'message');
    const figures = [median(latencies), Math.max(...latencies), peakMegabytes(system.pid)].map(Math.round);
    rows.push([name, ...figures, [replies, jobs].filter(Boolean).join('; ')]);
    await system.kill();
    await rig.dropDatabase(database);
  }
  printTable(
    "A quiet tenant's events, beside a heavy input",
    ['Input', 'p50, ms', 'Slowest, ms', 'Peak, MB', 'Its own replies and jobs'],
    rows,
  );
}

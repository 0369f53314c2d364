import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { CONNECTORS, JOBS, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { deferred } from '../support/wait.js';

/** Gives the gauges without labels, and `targets`, which has those of each under "tenant kind code". */
async function scrape({ admin }) {
  const { text } = await admin.request('GET', '/metrics');
  const targets = {};
  for (const [, name, ...rest] of text.matchAll(
    /^zenith_target_(\w+)\{tenant="(.*)",kind="(.*)",code="(.*)"\} (.*)/gm,
  )) {
    const key = rest.slice(0, 3).join(' ');
    targets[key] = { ...targets[key], [name]: Number(rest[3]) };
  }
  const totals = [...text.matchAll(/^zenith_(\w+) (.*)/gm)].map(([, name, value]) => [name, Number(value)]);
  return { ...Object.fromEntries(totals), targets };
}

const QUIET = { dead: 0, waiting: 0, oldest_seconds: 0, paused: 0, paused_by_hand: 0 };
const BY_HAND = { paused: 1, paused_by_hand: 1 };
const SOME_TIME = { oldest_seconds: expect.toSatisfy((seconds) => seconds > 0) };
const untilTargets = (bus, expected) => expect.poll(async () => (await scrape(bus)).targets).toEqual(expected);

describeStore('metrics by target', () => {
  it('tell each kind of target with dead jobs, and leave out the healthy and the repaired', async () => {
    const bus = await ownBus();
    const [api, failing, healthy] = [await bus.tenant(['*'], 'acme'), await receiver(() => 500), await receiver()];
    await api.subscribe(failing.url, { code: 'pay' });
    await api.subscribe(healthy.url, { code: 'audit' });
    const actions = ['/a', '/b'].map((path) => ({ type: 'webhook', url: failing.url + path, onFailure: 'continue' }));
    const rule = { name: 'n', definitionId: 'purchase', trigger: 'approved' };
    const { id } = await api.post('/api/workflows/automations', { ...rule, code: 'order', actions });
    await api.publish([...taskEvents(2), approval().ended('approved')]);
    await untilTargets(bus, {
      'acme subscription pay': { ...QUIET, dead: 2 },
      'acme automation order': { ...QUIET, dead: 2 },
    });

    await api.delete(`/api/workflows/automations/${id}`);
    for (const job of await api.jobs({ jobType: 'webhook_delivery', status: 'dead' }))
      await api.post(`${JOBS}/${job.id}/cancel`);
    await untilTargets(bus, { [`acme automation #${id}`]: { ...QUIET, dead: 2 } });
  });

  it('count jobs that wait for their order, but not the one in flight, as the overview does', async () => {
    const [bus, answer] = [await ownBus(), deferred()];
    const [api, server] = [await bus.tenant(['*'], 'acme'), await receiver(() => answer.promise)];
    await api.subscribe(server.url, { code: 'erp', ordering: 'instance' });
    await api.publish(taskEvents(4, { instanceId: 1 }));
    await server.untilRequests(1);
    await expect
      .poll(() => scrape(bus))
      .toMatchObject({ jobs_waiting: 3, jobs_running: 1, targets: { 'acme subscription erp': { waiting: 3 } } });
    expect((await api.get(`${JOBS}/runtime-status`)).backlog).toBe(3);
    answer.resolve(200);
    await untilTargets(bus, {});
  });

  it('tell a pause by hand from one by failures, and see an unread feed', async () => {
    const bus = await ownBus({ retryBaseMs: 600_000 });
    const [api, server] = [await bus.tenant(['*'], 'acme'), await receiver(() => 503)];
    const held = await api.subscribe(server.url, { code: 'held' });
    await api.post(`${SUBSCRIPTIONS}/${held.id}/pause`);
    await untilTargets(bus, { 'acme subscription held': { ...QUIET, ...BY_HAND } });

    const connector = { name: 'n', code: 'n', type: 'http', config: { baseUrl: server.url }, failureThreshold: 1 };
    const { id: connectorId } = await api.post(CONNECTORS, { ...connector, cooldownSec: 600 });
    await api.subscribe('/', { code: 'broken', connectorId, receiverDeduplicates: true });
    await api.subscribe(undefined, { code: 'feed', mode: 'pull' });
    await api.publish();
    await untilTargets(bus, {
      'acme subscription held': { ...QUIET, ...BY_HAND, ...SOME_TIME, waiting: 1 },
      'acme subscription broken': { ...QUIET, paused: 1, waiting: 1 },
      'acme subscription feed': { ...QUIET, ...SOME_TIME, waiting: 1 },
    });

    await api.delete(`${SUBSCRIPTIONS}/${held.id}`);
    await expect.poll(async () => (await scrape(bus)).targets['acme subscription held']).toBeUndefined();
  });

  it("keep tenants apart at the gates that they share, and name a connector's messages by its code", async () => {
    const bus = await ownBus({ role: 'api' });
    const config = { baseUrl: (await receiver()).url };
    const { id } = await bus.admin.post(CONNECTORS, { name: 'n', code: 'mail', type: 'http', config });
    await bus.sql(
      `insert into zenith_bus.job_queue (job_type, tenant_id, gate, idempotency_key, held)
       select 'any', tenant, gate, gen_random_uuid(), held from unnest($1::text[]) gate,
         (values ('a', false), ('a', true), ('b', true)) job (tenant, held)`,
      [
        `messages:${id}`,
        `chat-updates:${id}`,
        'source:9:actOnTask',
        'host:updateField',
        'bridge:po:x',
        'subscriber:inbox',
      ],
    );
    const waiting = Object.entries((await scrape(bus)).targets).map(([key, target]) => `${key} ${target.waiting}`);
    expect(waiting.sort()).toEqual([
      ...[
        'a bridge po:x 2',
        'a connector mail 4',
        'a host updateField 2',
        'a internal subscriber:inbox 2',
        'a source #9 2',
      ],
      ...[
        'b bridge po:x 1',
        'b connector mail 2',
        'b host updateField 1',
        'b internal subscriber:inbox 1',
        'b source #9 1',
      ],
    ]);
  });

  it('give each tenant its turn within the limit, dead jobs first, and still count every job', async () => {
    const bus = await ownBus({ role: 'api' });
    const addJobs = (tenant, status, first, last) =>
      bus.sql(
        `insert into zenith_bus.job_queue (job_type, tenant_id, gate, idempotency_key, status, dead_reason, finished_at)
         select 'any', $1, 'bridge:' || number, gen_random_uuid(), $2, case when $2 = 'dead' then 'permanent' end,
           case when $2 = 'dead' then now() end from generate_series($3::int, $4::int) number`,
        ...[tenant, status, first, last],
      );
    await addJobs('loud', 'pending', 1, 300);
    await addJobs('loud', 'dead', 301, 1500);
    await addJobs('quiet', 'pending', 1, 2);
    const { targets, ...totals } = await scrape(bus);
    expect(totals).toMatchObject({ targets_omitted: 502, jobs_dead: 1200, jobs_waiting: 302 });
    expect(Object.keys(targets)).toHaveLength(1000);
    expect(Object.keys(targets).filter((key) => targets[key].dead === 0)).toEqual(['quiet bridge 1', 'quiet bridge 2']);
  });
});

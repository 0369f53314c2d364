// One tenant's heavy input, beside a quiet tenant. These count; `npm run bench -- neighbours` times the full sizes.
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed } from '../support/bus.js';
import { CONNECTORS, EVENTS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import {
  copiesOfSubscription,
  emptyRows,
  largeApproval,
  listenersTo,
  oversizedEvent,
  repeatingRule,
  times,
} from '../support/heavy.js';
import { describeStore } from '../support/needs.js';
import { hang } from '../support/server.js';
import { deferred, until } from '../support/wait.js';

const ARCHIVED = { settings: { print: { autoArchive: true } } };

async function expectArrival({ api, server }) {
  const [eventId] = await api.publish();
  await until(() => server.eventIds().includes(eventId));
}

/** Lets `queue` publish to a bus that does no work, and gives one that then finds all of it waiting. */
async function withBacklog(queue) {
  const idle = await ownBus({ role: 'api' });
  await queue(await idle.tenant(['*'], 'loud'), await idle.tenant(['*'], 'quiet'));
  await idle.stop();
  return ownBus({ database: idle.database });
}

describeStore('tenants share', () => {
  it('dispatch: an event does not wait for the backlog of another', async () => {
    const server = await receiver();
    const { sql } = await withBacklog(async (loud, quiet) => {
      for (const api of [loud, quiet]) await api.subscribe(server.url);
      for (let count = 0; count < 3; count += 1) await loud.publish(taskEvents(1000));
      await quiet.publish(taskEvent({ eventId: 'quiet' }));
    });
    await until(() => server.eventIds().includes('quiet'));
    const [{ ahead }] = await sql(`
      select count(*) as ahead from zenith_bus.workflow_jobs where subscription_id = 1
        and id < (select id from zenith_bus.workflow_jobs where subscription_id = 2)`);
    expect(ahead).toBeLessThan(1000);
  });

  it('send slots: 400 subscriptions that hang leave some', async () => {
    const bus = await ownBus({ deliveryTimeoutMs: 600_000 });
    const [loud, quiet] = [await subscribed(bus, hang, { signMode: 'none' }), await subscribed(bus)];
    await bus.sql(copiesOfSubscription(loud.subscription.id, 399));
    await loud.api.publish(taskEvents(2));
    await loud.server.untilRequests(240);
    await expectArrival(quiet);
    expect(loud.server.requests).toHaveLength(240);
  });

  it('sheet rendering: a sheet does not wait for the backlog of another', async () => {
    const { admin } = await withBacklog(async (loud, quiet) => {
      const archive = (api, flow = approval(ARCHIVED)) => api.publish([flow.created(), flow.ended('approved')]);
      for (let count = 0; count < 8; count += 1) await archive(loud);
      await archive(quiet);
    });
    const [own] = await admin.untilJobs({ jobType: 'print_archive', tenantId: 'quiet', status: 'success' });
    const others = await admin.jobs({ jobType: 'print_archive', tenantId: 'loud', status: 'success' });
    expect(others.filter(({ finishedAt }) => finishedAt < own.finishedAt).length).toBeLessThan(5);
  });

  it('listener calls: thousands that hang cost another tenant none', async () => {
    const bus = await ownBus();
    const [hanging, healthy] = [await receiver(hang), await receiver()];
    const [loud, quiet] = [await bus.tenant(), await bus.tenant()];
    const [crowded, plain] = [
      approval({ nodes: listenersTo(hanging.url, 100) }),
      approval({ nodes: listenersTo(healthy.url, 1) }),
    ];
    await loud.publish([crowded.created(), ...times(120, (id) => crowded.task('created', id, 2))]);
    await until(() => bus.logs.some(({ error }) => error?.includes('dropped')));

    await quiet.publish([plain.created(), plain.task('created', 1, 2)]);
    await healthy.untilRequests(1);
    expect(hanging.mostOpen).toBeLessThanOrEqual(128);
  });

  it("the host: one's slow calls and look-ups leave room for another's", async () => {
    const [stuck, updated] = [deferred(), []];
    const host = {
      updateField: (_input, { tenantId }) => updated.push(tenantId) && (tenantId === 'loud' ? stuck.promise : {}),
      getInstance: (_input, { tenantId }) => (tenantId === 'loud' ? stuck.promise : { instance: null }),
    };
    const bus = await ownBus({ host, deliveryTimeoutMs: 600_000 });
    const [loud, quiet] = [await bus.tenant(['*'], 'loud'), await subscribed(bus)];
    const actions = [{ type: 'updateField', fields: { a: 1 } }];
    for (const api of [loud, quiet.api])
      await api.post('/api/workflows/automations', {
        name: 'n',
        definitionId: 'purchase',
        trigger: 'approved',
        actions,
      });
    await bus.endSlowStart();
    await loud.publish(times(60, () => approval({ formData: {} }).ended('approved')));
    await until(() => updated.length >= 16);
    await quiet.api.publish(approval({ formData: {} }).ended('approved'));
    await until(() => updated.includes(quiet.api.tenantId));
    expect(updated).toHaveLength(17);

    const arrival = deferred();
    quiet.server.answer = () =>
      arrival.resolve(bus.logs.filter(({ message }) => message === 'The host gave no instance')) ?? 200;
    await bus.admin.publish([taskEvent({ tenantId: 'loud' }), taskEvent({ tenantId: quiet.api.tenantId })]);
    expect(await arrival.promise).toEqual([]);
    stuck.resolve({});
  });

  it("a connector: one's failing path pauses only its own subscription", async () => {
    const bus = await ownBus({ retryBaseMs: 60_000 });
    const server = await receiver(({ url }) => (url === '/broken' ? 500 : 200));
    const fields = { name: 'n', code: 'n', type: 'http', shared: true, config: { baseUrl: server.url } };
    const { id: connectorId } = await bus.admin.post(CONNECTORS, fields);
    const [loud, quiet] = [await bus.tenant(), await bus.tenant()];
    const broken = await loud.subscribe('/broken', { connectorId });
    await quiet.subscribe('/fine', { connectorId });
    await loud.publish(taskEvents(8));
    await until(async () => (await loud.subscription(broken)).health.state === 'paused');

    expect((await bus.admin.get(`${CONNECTORS}/${connectorId}`)).breakerState).toBe('closed');
    await expectArrival({ api: quiet, server });
  });
});

describeStore('a batch', () => {
  it('is cut by the deliveries that it makes, and every subscription still gets its turn', async () => {
    const bus = await ownBus();
    const { api, server, subscription } = await subscribed(bus, undefined, { signMode: 'none' });
    await bus.sql(copiesOfSubscription(subscription.id, 699));
    await api.publish(taskEvents(6));
    await server.untilRequests(4200);
    const commits = await bus.sql(
      'select count(*) from zenith_bus.workflow_jobs where subscription_id is not null group by created_at',
    );
    expect(Math.max(...commits.map(({ count }) => count))).toBeLessThanOrEqual(2100);
  });

  it('is cut by the instances that it loads', async () => {
    const bus = await ownBus();
    const { api, server } = await subscribed(bus, undefined, {
      events: ['task.urged'],
      filter: 'instance.formData.amount > 1',
    });
    const flows = times(6, () => largeApproval(600_000));
    await api.publish(flows.map((flow) => flow.created()));
    await api.untilIdle();
    await api.publish(flows.map((flow) => flow.task('urged', 1, 2)));
    await api.untilIdle();

    expect(server.requests).toHaveLength(6);
    const commits = await bus.sql(`
      select count(*) from zenith_bus.workflow_jobs where event_seq > 6
      group by job_type, case job_type when 'event_dispatch' then finished_at else created_at end`);
    expect(Math.max(...commits.map(({ count }) => count))).toBeLessThanOrEqual(2);
  });
});

describeStore('large events', () => {
  it('that find no room to be sent are given back, and a small one passes them', async () => {
    const bus = await ownBus({ deliveryTimeoutMs: 600_000 });
    const { api, server, subscription } = await subscribed(bus, hang, { maxConcurrency: 100, definitionId: 'large' });
    const healthy = await receiver();
    await api.subscribe(healthy.url, { definitionId: 1 });
    await bus.endSlowStart();
    for (let count = 0; count < 8; count += 1)
      await api.publish(taskEvents(10, { definitionId: 'large', note: 'x'.repeat(1e6) }));
    await until(async () =>
      (await api.records({ status: 'skipped' })).some(({ errorCode }) => errorCode === 'waiting_for_memory'),
    );
    await api.publish(taskEvent({ note: 'x'.repeat(80_000) }));
    await healthy.untilRequests(1);
    expect(server.requests.length).toBeLessThan(80);
    await api.delete(`${SUBSCRIPTIONS}/${subscription.id}`);
  });

  it('wait for a slow handler outside memory, and all reach it', async () => {
    const { admin, bus } = await ownBus();
    const [free, heard] = [deferred(), []];
    bus.on('instance.created', ({ instance }) => heard.push(instance.formData.rows.length) && free.promise);
    await admin.publish(times(8, () => largeApproval(600_000).created()));
    await admin.untilIdle();
    await until(() => heard.length > 0);
    expect(heard.length).toBeLessThan(4);

    free.resolve();
    await expect.poll(() => heard).toEqual(Array(8).fill(200_000));
  });
});

describeStore('past a limit, the refusal names it', () => {
  it('for a rendered body', async () => {
    const [{ admin }, server] = [await ownBus(), await receiver()];
    await admin.post('/api/workflows/automations', repeatingRule(server.url, 'note', 5000));
    await admin.publish(
      [800, 1_000_000].map((length) => approval({ formData: { note: 'x'.repeat(length) } }).ended('approved')),
    );
    await admin.untilIdle();
    expect(await admin.jobs({ status: 'dead' })).toMatchObject([
      { errorCode: 'template_failed', deadReason: 'permanent', errorMessage: expect.stringContaining('4 MiB') },
    ]);
    expect(server.requests.map(({ json }) => json.text.length)).toEqual([4_000_000]);
  });

  it('for the listeners on a node', async () => {
    const { admin } = await ownBus();
    const reply = await admin.request(
      'POST',
      EVENTS,
      approval({ nodes: listenersTo('http://127.0.0.1:1', 101) }).created(),
    );
    expect(reply).toMatchObject({ status: 400, message: expect.stringMatching(/nodes\[0\].*at most 100 listeners/) });
  });

  it("for a tenant's subscriptions, which can still be edited", async () => {
    const bus = await ownBus();
    const { api, server, subscription } = await subscribed(bus, undefined, { signMode: 'none' });
    await bus.sql(copiesOfSubscription(subscription.id, 9_999));
    const reply = await api.request('POST', SUBSCRIPTIONS, { name: 'n', events: ['task.approved'], url: server.url });
    expect(reply).toMatchObject({ status: 409, error: 'limit_reached', message: expect.stringContaining('10,000') });
    await api.put(`${SUBSCRIPTIONS}/${subscription.id}`, { name: 'edited' });
    await subscribed(bus);
  });

  it.each([
    ['200,000 cells', { rows: emptyRows(1_000_000) }],
    ['2,000 pages', { note: '\n'.repeat(200_000) }],
  ])('for a sheet of over %s', async (limit, formData) => {
    const [{ admin }, flow] = [await ownBus(), approval({ formData, ...ARCHIVED })];
    await admin.publish([flow.created(), flow.ended('approved')]);
    const [dead] = await admin.untilJobs({ status: 'dead' });
    expect(dead).toMatchObject({ attempt: 1, errorCode: 'too_large', errorMessage: expect.stringContaining(limit) });
  });

  it('for a sheet with too long a history', async () => {
    const [{ admin }, flow] = [await ownBus(), approval(ARCHIVED)];
    await admin.publish(flow.created());
    for (let id = 0; id < 34; id += 1) await admin.publish(flow.task('approved', id, 2, { comment: 'x'.repeat(1e6) }));
    await admin.publish(flow.ended('approved'));
    const [dead] = await admin.untilJobs({ status: 'dead' });
    expect(dead).toMatchObject({ errorCode: 'too_large', errorMessage: expect.stringContaining('32 MiB') });
  });

  it('for an event published by SQL, and for one that was stored before there was a limit', async () => {
    const { admin, sql } = await ownBus();
    const large = JSON.stringify([taskEvent(), taskEvent({ note: 'x'.repeat(2 ** 20) })]);
    await expect(sql('select zenith_bus.publish($1)', large)).rejects.toThrow('at most 1 MiB');

    await sql(oversizedEvent('', 'stored', 3e6, ',"nodeListeners":[{"url":"hidden"}]'));
    const [dead] = await admin.untilJobs({ status: 'dead' });
    expect(dead).toMatchObject({ attempt: 1, errorMessage: expect.stringContaining('at most 1 MiB') });
    expect(await sql(`select strpos(unchecked, 'hidden') as at from zenith_bus.events`)).toEqual([{ at: 0 }]);
  });
});

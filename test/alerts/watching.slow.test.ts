import { expect, it, onTestFinished } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { CONNECTORS, EVENTS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { startSmtp } from '../support/smtp.js';
import { until } from '../support/wait.js';

const ALERTS = '/api/workflows/alerts';
const RULES = '/api/workflows/automations';

describeStore('alerts and metrics', () => {
  const bus = useBus({
    // The watch sees a dead job for ten times this long, which must outlast a stall.
    retryBaseMs: 400,
    host: {
      updateField() {},
      startWorkflow: () => ({ instanceId: 1 }),
      workflowResult: (input) =>
        JSON.stringify(input).includes('refused') ? Promise.reject(new Error('down')) : undefined,
    },
  });

  async function alertsTo(api, fields) {
    const pager = await receiver();
    const { id: connectorId } = await api.post(CONNECTORS, {
      name: 'pager',
      code: 'pager',
      type: 'http',
      config: { baseUrl: pager.url },
    });
    const { id } = await api.post(ALERTS, { name: 'on call', connectorId, locale: 'en', ...fields });
    // Each rule that is left makes every later round of the watch longer.
    onTestFinished(() => api.delete(`${ALERTS}/${id}`));
    return pager;
  }

  it('a thousand failures in one outage make one alert, and its recovery one more', async () => {
    const { api, server, subscription } = await subscribed(
      bus,
      ({ json }) => (json.instanceId === 'last' ? 502 : 400),
      { name: 'ERP', maxAttempts: 1 },
    );
    await api.put(`${SUBSCRIPTIONS}/${subscription.id}`, {
      url: `${server.url}/?token=MARKER-url`,
      secret: 'MARKER-secret',
      headers: { A: 'MARKER-header' },
    });
    server.answerProbe = () => 502;
    const [pager, otherTenants] = [await alertsTo(api), await alertsTo(await bus.tenant())];
    await api.publish(taskEvents(1000));
    await api.untilJobs({ status: 'dead' }, 1000);
    await api.publish(taskEvents(100, { instanceId: 'last' }));
    await until(() => server.probes.length >= 4);
    expect(await api.total('/api/workflows/engine/jobs', { status: 'dead' })).toBeGreaterThan(1000);
    expect(pager.requests.map(({ json }) => json)).toMatchObject([{ status: 'firing', title: 'Alert: ERP' }]);

    server.answer = () => 200;
    server.answerProbe = () => 200;
    const [, recovery] = await pager.untilRequests(2);
    expect(recovery.json).toMatchObject({
      status: 'recovered',
      title: 'Recovered, but jobs need a person: ERP',
      incidentId: pager.requests[0].json.incidentId,
      paused: false,
    });
    await api.untilIdle();
    expect([pager.requests.length, otherTenants.requests.length]).toEqual([2, 0]);
    expect(JSON.stringify([pager.requests, (await bus.admin.request('GET', '/metrics')).text])).not.toContain('MARKER');
  });

  async function ruleThrough(api, answer, limits) {
    const server = await receiver(answer);
    const connector = await api.post(CONNECTORS, {
      name: 'ERP',
      code: 'erp',
      type: 'http',
      config: { baseUrl: server.url },
      ...limits,
    });
    const actions = [{ type: 'webhook', connectorId: connector.id, url: '/pay' }];
    const rule = await api.post(RULES, { name: 'Pay', definitionId: 'purchase', trigger: 'approved', actions });
    return { server, connector, rule, approve: () => api.publish(approval().ended('approved')) };
  }
  const statusesAt = (pager) => pager.requests.map(({ json }) => json.status);

  it("a rule's receiver that fails on and off makes one alert, which only a success ends", async () => {
    const api = await bus.tenant();
    const [pager, { server, approve }] = [
      await alertsTo(api),
      await ruleThrough(api, () => 500, { circuitBreakerEnabled: false }),
    ];
    for (let round = 0; round < 2; round++) {
      await approve();
      await api.untilIdle();
      await pager.untilRequests(1);
      await untilWatched();
    }
    expect(statusesAt(pager)).toEqual(['firing']);
    server.answer = () => 200;
    await approve();
    await pager.untilRequests(2);
    expect(statusesAt(pager)).toEqual(['firing', 'recovered']);
  });

  /** A last target's alert shows that the watch has been round since the dead jobs became too old to count. */
  async function untilWatched() {
    await bus.sql(
      `update zenith_bus.job_queue set finished_at = finished_at - interval '1 hour' where status = 'dead'`,
    );
    const other = await subscribed(bus, () => 400, { maxAttempts: 1 });
    const pager = await alertsTo(other.api);
    await other.api.publish();
    await pager.untilRequests(1);
  }
  const approve = (api, formData) => api.publish(approval({ formData }).ended('approved'));
  const ruleOf = (api, name, actions) =>
    api.post(RULES, { name, definitionId: 'purchase', trigger: 'approved', actions });
  const needsAmount = '{{formData.amount}}';
  const twoActions = (action) => (api) =>
    ruleOf(api, 'Broken', [{ ...action(needsAmount), onFailure: 'continue' }, action('fixed')]);

  /** Each sets up a target that fails until the form has an amount, beside a like one that never does. */
  const TARGETS = {
    subscriptions: async (api, url) => {
      await api.subscribe(url, { name: 'Broken', events: ['instance.approved'], bodyTemplate: { a: needsAmount } });
      await api.subscribe(url, { events: ['instance.approved'] });
    },
    'webhooks to one server': (api, url) => twoActions((a) => ({ type: 'webhook', url, bodyTemplate: { a } }))(api),
    'webhooks through one connector': async (api, baseUrl) => {
      const { id } = await api.post(CONNECTORS, { name: 'ERP', code: 'erp', type: 'http', config: { baseUrl } });
      await twoActions((a) => ({ type: 'webhook', connectorId: id, url: `/${a}` }))(api);
    },
    "rules' messages": async (api) => {
      await ruleOf(api, 'Broken', [{ type: 'sendMessage', title: needsAmount }]);
      await ruleOf(api, 'Other', [{ type: 'sendMessage', title: 'fixed' }]);
    },
    'updates of fields': twoActions((a) => ({ type: 'updateField', fields: { a } })),
    'starts of workflows': twoActions((a) => ({ type: 'startWorkflow', definitionId: 2, formMapping: { a } })),
  };
  it.each(Object.keys(TARGETS))(
    'of two %s, an incident is of the one that fails, and only its success ends it',
    async (kind) => {
      const [api, server] = [await bus.tenant(), await receiver()];
      const pager = await alertsTo(api);
      await TARGETS[kind](api, server.url);
      await approve(api, {});
      expect((await pager.untilRequests(1))[0].json.title).toMatch(/^Alert: Broken/);
      await approve(api, {});
      await api.untilIdle();
      await untilWatched();
      expect(statusesAt(pager)).toEqual(['firing']);
      await approve(api, { amount: 1 });
      await expect.poll(() => statusesAt(pager)).toEqual(['firing', 'recovered']);
    },
  );

  it("an action's incident follows it when it moves, and ends without a recovery when it is removed", async () => {
    const [api, { url }] = [await bus.tenant(), await receiver()];
    const [broken, working] = [needsAmount, 'fixed'].map((a) => ({ type: 'webhook', url, bodyTemplate: { a } }));
    const [pager, { id }] = [await alertsTo(api), await ruleOf(api, 'Pay', [broken])];
    await approve(api, {});
    await pager.untilRequests(1);
    await api.put(`${RULES}/${id}`, { actions: [working, broken] });
    await approve(api, {});
    await api.untilIdle();
    await untilWatched();
    expect(statusesAt(pager)).toEqual(['firing']);
    await api.put(`${RULES}/${id}`, { actions: [working] });
    expect((await pager.untilRequests(2))[1].json.title).toBe('Changed or removed, and not recovered: Pay #2');
  });

  it("a tenant's incident at a gate that tenants share is not ended by another tenant's success", async () => {
    const [api, other] = [await bus.tenant(), await bus.tenant()];
    const pager = await alertsTo(api);
    const finish = (caller, title) => caller.publish(approval({ bizType: 'order', title }).ended('approved'));
    await finish(api, 'refused');
    await pager.untilRequests(1);
    await finish(other, 'taken');
    await other.untilIdle();
    await untilWatched();
    expect(statusesAt(pager)).toEqual(['firing']);
    await finish(api, 'taken');
    await expect.poll(() => statusesAt(pager)).toEqual(['firing', 'recovered']);
  });

  it("a connector's open breaker is an alert, and deleting the rule is said as that", async () => {
    const api = await bus.tenant();
    const pager = await alertsTo(api, { triggers: ['paused'] });
    const { connector, rule, approve } = await ruleThrough(api, () => 503, { failureThreshold: 2, cooldownSec: 600 });
    for (let count = 0; count < 3; count++) await approve();
    expect((await pager.untilRequests(1))[0].json).toMatchObject({ status: 'firing', connector: 'ERP', paused: true });
    expect((await api.get(`${CONNECTORS}/${connector.id}`)).failing).toBe(true);
    await api.delete(`${RULES}/${rule.id}`);
    expect((await pager.untilRequests(2))[1].json.title).toMatch(/^Deleted, and not recovered/);
  });

  it('a receiver that answers 401 to everything is failing, and disabling it is said as that', async () => {
    const { api, subscription } = await subscribed(bus, () => 401, { name: 'ERP', maxAttempts: 50 });
    const pager = await alertsTo(api);
    await api.publish();
    expect((await pager.untilRequests(1))[0].json).toMatchObject({ status: 'firing', failing: true, dead: 0 });
    expect((await api.subscription(subscription)).health.state).toBe('failing');
    await api.patch(`${SUBSCRIPTIONS}/${subscription.id}/toggle`, { enabled: false });
    expect((await pager.untilRequests(2))[1].json).toMatchObject({
      status: 'disabled',
      title: 'Disabled, and not recovered: ERP',
    });
  });

  it('an old backlog is reported by mail, but not one behind a pause by hand', async () => {
    const [{ api, server, subscription }, smtp] = [await subscribed(bus), await startSmtp()];
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    const held = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: server.url },
      status: 'disabled',
    });
    await api.subscribe('/', { name: '对账', connectorId: held.id });
    const rule = {
      name: 'n',
      connectorId: (await api.post(CONNECTORS, smtp.connector)).id,
      triggers: ['backlog'],
      backlogAgeSec: 1,
    };
    expect((await api.request('POST', ALERTS, rule)).issues).toMatchObject([{ path: 'to' }]);
    await api.post(ALERTS, { ...rule, to: 'ops@example.com' });

    await api.publish();
    await until(() => smtp.mails.length > 0);
    await api.put(`${CONNECTORS}/${held.id}`, { status: 'enabled' });
    await until(() => smtp.mails.length > 1);
    expect(smtp.mails.map(({ subject }) => subject)).toEqual(['【告警】对账', '【已恢复】对账']);
  });

  it('/metrics counts, for the platform only', async () => {
    const own = await ownBus();
    const { api } = await subscribed(own, () => 500);
    await api.publish(taskEvents(2));
    await api.untilIdle();
    expect((await api.request('GET', '/metrics')).status).toBe(403);
    const lines = (await own.admin.request('GET', '/metrics')).text.split('\n');
    expect(lines).toEqual(
      expect.arrayContaining([
        'zenith_events_published_total 2',
        'zenith_attempts_total{job_type="webhook_delivery",outcome="unknown"} 2',
        'zenith_attempt_duration_seconds_count{job_type="webhook_delivery"} 2',
        'zenith_jobs_unconfirmed 2',
        'zenith_workers 1',
      ]),
    );
  });
});

describeStore('retention', () => {
  it('deletes finished history whole, and nothing that is unfinished, dead, running or archived', async () => {
    const bus = await ownBus({ retentionDays: 2 / 86_400 });
    const { admin } = bus;
    const server = await receiver(({ json }) => (json.eventId === 'dead' ? 500 : 200));
    await admin.subscribe(server.url, { definitionId: 1 });
    await admin.post(`${SUBSCRIPTIONS}/${(await admin.subscribe(server.url, { definitionId: 2 })).id}/pause`);
    await admin.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 'purchase',
      trigger: 'approved',
      actions: [{ type: 'sendMessage', title: 't' }],
    });
    const [ended, running] = [
      approval({ instanceId: 'ended', settings: { print: { autoArchive: true } } }),
      approval({ instanceId: 'running' }),
    ];
    const done = taskEvent({ eventId: 'done' });
    await admin.publish([
      taskEvent({ eventId: 'dead', instanceId: 'dead' }),
      taskEvent({ eventId: 'waiting', instanceId: 'waiting', definitionId: 2 }),
      done,
      ...taskEvents(300),
      ended.created(),
      ended.task('created', 1, 2),
      ended.ended('approved'),
      running.created(),
      running.task('created', 1, 2),
    ]);

    await until(async () => (await admin.total(EVENTS)) === 2);
    expect((await admin.list(EVENTS)).map(({ eventId }) => eventId)).toEqual(['waiting', 'dead']);
    const left = async (table, what = 'count(*)') =>
      (await bus.sql(`select ${what} as value from zenith_bus.${table}`)).map(({ value }) => value);
    expect((await left('instances', 'instance_id')).sort()).toEqual(['dead', 'running', 'waiting']);
    expect(await left('cards', 'instance_id')).toEqual(['running']);
    expect((await left('tasks', 'instance_id')).sort()).toEqual(['dead', 'running', 'waiting']);
    const counts = await Promise.all(
      ['workflow_jobs', 'workflow_job_executions', 'notifications', 'automation_runs', 'automation_chains'].map(
        (table) => left(table),
      ),
    );
    expect(counts.flat()).toEqual([4, 3, 0, 0, 0]);
    expect((await admin.request('GET', '/api/workflows/instances/ended/archive')).status).toBe(200);

    const fresh = taskEvent({ eventId: 'fresh' });
    expect((await admin.post(EVENTS, [done, fresh])).events.map(({ duplicate }) => duplicate)).toEqual([true, false]);
    expect((await admin.request('GET', `${EVENTS}/done`)).status).toBe(404);
    expect((await admin.request('POST', EVENTS, { ...done, instanceId: 'another' })).error).toBe('event_id_reused');
    expect((await admin.post(EVENTS, { ...done, tenantId: 'another' })).events[0].duplicate).toBe(false);
  });
});

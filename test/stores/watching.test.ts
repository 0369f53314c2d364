import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { CONNECTORS, EVENTS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { startSmtp } from '../support/smtp.js';
import { until } from '../support/wait.js';

const ALERTS = '/api/workflows/alerts';

describeStore('alerts and metrics', () => {
  const bus = useBus({ retryBaseMs: 100 });

  async function alertsTo(api) {
    const pager = await receiver();
    const { id: connectorId } = await api.post(CONNECTORS, {
      name: 'pager',
      code: 'pager',
      type: 'http',
      config: { baseUrl: pager.url },
    });
    await api.post(ALERTS, { name: 'on call', connectorId, locale: 'en' });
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
    expect(await left('instances', 'instance_id')).toEqual(['running']);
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

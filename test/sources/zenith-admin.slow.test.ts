import { readFileSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { ownBus, receiver, useBus } from '../support/bus.js';
import { cli, launch, ROOT } from '../support/cli.js';
import { CONNECTORS, DELIVERIES, EVENTS, SOURCES, SUBSCRIPTIONS } from '../support/client.js';
import { scratchFolder } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { cardsOf, itIsASource, press, untilCard } from '../support/source-contract.js';
import { until } from '../support/wait.js';
import { API_TOKEN, CONNECTOR_DEFAULTS, startZenithAdmin, WEBHOOK_SECRET } from '../support/zenith-admin.js';

describeStore('Zenith Admin as a source', () => {
  itIsASource(async () => {
    const engine = await startZenithAdmin(receiver);
    const taskOf = (id) => engine.instances.find((each) => each.id === id).tasks[0];
    const inThePast = async (isPast, act) => {
      engine.agoMs = isPast ? 5000 : 0;
      return act().finally(() => Object.assign(engine, { agoMs: 0 }));
    };
    return {
      approver: 4,
      pastMs: 60_000,
      connect: engine.connect,
      submit: (amount, isPast) => inThePast(isPast, async () => (await engine.submit({ amount }, [4])).id),
      finish: (id, isPast) => inThePast(isPast, () => engine.decide(4, taskOf(id).id, 'approve')),
      decisionOn: (id) => taskOf(id).status,
      breakDown: () => Object.assign(engine, { answer: () => 502 }),
    };
  });
});

describeStore('Zenith Admin', () => {
  const bus = useBus({ timeZone: 'UTC' });
  async function setUp(fields, options) {
    const [api, engine] = [await bus.tenant(), await startZenithAdmin(receiver, options)];
    return { api, engine, source: await engine.connect(api, fields) };
  }

  it('has its bodies delivered byte for byte, its times read in its zone, and its silent changes found', async () => {
    const { api, engine } = await setUp({ config: { appUrl: 'https://oa.example.com/' } });
    const server = await receiver();
    await api.subscribe(server.url, { events: ['instance.created', 'task.created'] });
    const { id, tasks } = await engine.submit({ amount: 88_000 }, [4, 5]);
    await server.untilRequests(3);
    expect(server.requests.map(({ body }) => body).sort()).toEqual(engine.sent.map(({ body }) => body).sort());
    expect(Math.abs(Date.parse((await api.list(EVENTS))[0].occurredAt) - Date.now())).toBeLessThan(600_000);

    await engine.decide(4, tasks[0].id, 'approve');
    expect(await untilCard(bus, api, 5, id)).toMatchObject({
      link: `https://oa.example.com/workflow/pending?instanceId=${id}&taskId=${tasks[1].id}`,
      fields: [{ value: expect.stringMatching(/88,?000/) }],
    });
  });

  it('is refused with a wrong or old signature, too large a body or the wrong zone, and its test is not stored', async () => {
    const { api, engine, source } = await setUp();
    const test = engine.eventOf({ id: 0, definitionId: 0 }, 'task.created', { test: true });
    const statusOf = async (...request) => (await engine.post(engine.eventsUrl, ...request)).status;
    expect(await statusOf(test, WEBHOOK_SECRET, Math.floor(Date.now() / 1000) - 400)).toBe(401);
    expect([await statusOf('x'.repeat(2 ** 20 + 1)), await statusOf('{'), await statusOf(test)]).toEqual([
      413, 400, 200,
    ]);
    expect([await statusOf(test, 'another-secret'), await api.total(EVENTS)]).toEqual([401, 0]);
    expect((await api.get(`${SOURCES}/${source.id}`)).health.lastError).toContain('The signature is wrong');

    await api.put(`${SOURCES}/${source.id}`, { config: { timeZone: 'UTC' } });
    expect(await (await engine.post(engine.eventsUrl, test)).text()).toContain('APP_TIME_ZONE');
  });

  it('only links without jwtSecret, or for a task that needs a signature', async () => {
    const { api, engine, source } = await setUp({ credentials: { webhookSecret: WEBHOOK_SECRET } });
    await engine.submit({}, [4]);
    await engine.submit({}, [4], { signatureRequired: true });
    await api.untilIdle();
    const buttons = async () => (await cardsOf(bus, api, 4)).map(({ actionable }) => actionable);
    expect(await buttons()).toEqual([false, false]);
    await api.put(`${SOURCES}/${source.id}`, { credentials: { jwtSecret: engine.jwtSecret } });
    await expect.poll(buttons).toEqual([false, true]);
  });

  it("decides with a token that lasts a minute, shows the engine's refusal, and keeps every secret out of its records", async () => {
    const { api, engine } = await setUp();
    const card = await untilCard(bus, api, 4, (await engine.submit({}, [4])).id);
    expect(await press(bus, api, 4, card, 'reject', '长'.repeat(501))).toMatchObject({
      status: 409,
      message: expect.stringContaining('comment'),
    });
    engine.disabled.push(4);
    expect((await press(bus, api, 4, card)).status).toBe(409);
    engine.disabled.pop();

    const { answer } = engine;
    engine.answer = (request) =>
      request.method === 'POST'
        ? { status: 400, body: { message: `bad ${request.headers.authorization}` } }
        : answer(request);
    const { text } = await press(bus, api, 4, card);
    const token = engine.server.requests.findLast(({ method }) => method === 'POST').headers.authorization.slice(7);
    expect(JSON.parse(Buffer.from(token.split('.')[1], 'base64url')).exp - Date.now() / 1000).toBeLessThanOrEqual(60);
    const tables = await bus.sql(
      `select query_to_xml('table zenith_bus.' || tablename, true, false, '')::text as rows from pg_tables where schemaname = 'zenith_bus'`,
    );
    const everything = text + JSON.stringify([tables, bus.logs]);
    expect(everything).toContain('bad ');
    for (const secret of [token, engine.jwtSecret, WEBHOOK_SECRET, API_TOKEN]) expect(everything).not.toContain(secret);
  });

  it("lets its users in by their own tokens until they sign out, and shows a token to no other tenant's engine", async () => {
    const [{ api, engine }, other] = [await setUp(), await setUp({ credentials: { webhookSecret: WEBHOOK_SECRET } })];
    await untilCard(bus, api, 4, (await engine.submit({}, [4])).id);
    const user = bus.as(await engine.signIn(4));
    expect(await user.list('/api/me/cards')).toHaveLength(1);
    for (const token of [await engine.signIn(4, { type: 'refresh' }), await other.engine.signIn(4)])
      expect((await bus.as(token).request('GET', '/api/me/cards')).status).toBeOneOf([401, 403]);
    expect(other.engine.server.requests).toEqual([]);
    engine.signOut(4);
    expect((await user.request('GET', '/api/me/cards')).status).toBe(401);
  });

  it('serves its own subscription page only when that is turned on', async () => {
    const [{ api, engine, source }, server] = [await setUp(), await receiver()];
    const admin = bus.as(await engine.signIn(1));
    expect((await admin.request('GET', SUBSCRIPTIONS)).status).toBe(403);
    const change = { config: { servesSubscriptionPage: true } };
    const editor = await bus.tenant(['workflow:source:edit'], api.tenantId);
    expect((await editor.request('PUT', `${SOURCES}/${source.id}`, change)).status).toBe(403);
    await api.put(`${SOURCES}/${source.id}`, change);

    await api.put('/api/workflows/definitions/4', { name: '采购' });
    expect(await admin.subscribe(server.url, { definitionId: 4, events: ['instance.created'] })).toMatchObject({
      definitionName: '采购',
    });
    await engine.submit({}, [4]);
    await api.untilRecords({ status: 'success' });
    expect(await admin.list(`${DELIVERIES}/list`)).toMatchObject([
      { createdAt: expect.any(String), payload: { type: 'instance.created' } },
    ]);
    expect((await bus.as(await engine.signIn(4)).request('GET', SUBSCRIPTIONS)).status).toBe(403);
  });

  it('keeps its instances from another source, and has them back when it is made again', async () => {
    const { api, engine, source } = await setUp();
    const [{ id, tasks }, second] = [await engine.submit({}, [4]), await startZenithAdmin(receiver)];
    await second.connect(api);
    await second.submit({}, [5]);
    const refusal = await second.post(
      second.eventsUrl,
      second.eventOf({ id, definitionId: 4 }, 'node.left', { nodeKey: 'n1' }),
    );
    expect([refusal.status, (await refusal.json()).message]).toEqual([409, expect.stringContaining(source.name)]);
    expect((await api.request('DELETE', `${CONNECTORS}/${source.connectorId}`)).status).toBe(409);

    // Otherwise the card may be made without its instance, and be replaced just as it is pressed.
    await api.untilIdle();
    await api.delete(`${SOURCES}/${source.id}`);
    expect(await untilCard(bus, api, 4, id)).toMatchObject({ actionable: false });
    const { name, code, type, connectorId } = source;
    await api.post(SOURCES, {
      name,
      code,
      type,
      connectorId,
      credentials: { webhookSecret: WEBHOOK_SECRET, jwtSecret: engine.jwtSecret },
    });
    await press(bus, api, 4, await untilCard(bus, api, 4, id));
    expect(tasks[0].status).toBe('approved');
  });

  it('needs its secrets again for another connector, and names what its test misses', async () => {
    const [{ api, engine, source }, elsewhere] = [await setUp(), await receiver()];
    const { id: connectorId } = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: elsewhere.url },
    });
    expect((await api.request('PUT', `${SOURCES}/${source.id}`, { connectorId })).status).toBe(400);
    const moved = { config: { baseUrl: elsewhere.url }, credentials: { token: 'mine' } };
    expect((await api.request('PUT', `${CONNECTORS}/${source.connectorId}`, moved)).status).toBe(409);

    await api.put(`${SOURCES}/${source.id}`, { credentials: { jwtSecret: 'wrong' } });
    engine.lists['event-subscriptions'][0].events.splice(4, 1);
    const problems = (await api.post(`${SOURCES}/${source.id}/test`)).checks.flatMap(({ problem }) => problem ?? []);
    expect(problems).toEqual([expect.stringContaining('instance.returned'), expect.stringContaining('JWT_SECRET')]);
  });

  it('fails its test if its events would not arrive', async () => {
    const { api, engine, source } = await setUp();
    const findProblems = async () =>
      (await api.post(`${SOURCES}/${source.id}/test`)).checks.flatMap(({ problem }) => problem ?? []);
    await api.put(`${SOURCES}/${source.id}`, { config: { timeZone: 'UTC' } });
    expect(await findProblems()).toEqual([expect.stringContaining('APP_TIME_ZONE')]);
    engine.lists['event-subscriptions'][0].ownSecret = 'another-secret';
    expect(await findProblems()).toEqual([expect.stringContaining('The signature is wrong')]);

    const { answer } = engine;
    engine.answer = (request) => (request.method === 'POST' ? 403 : answer(request));
    expect(await findProblems()).toEqual([]);
  });

  it('parks no decision for a strange answer that came before it was sent', async () => {
    const { api, engine } = await setUp();
    const card = await untilCard(bus, api, 4, (await engine.submit({}, [4])).id);
    const { answer } = engine;
    engine.answer = (request) => (request.url.endsWith('/auth/me') ? { body: { login: true } } : answer(request));
    expect((await press(bus, api, 4, card)).text).toContain('host_unavailable');
    expect(await cardsOf(bus, api, 4)).toMatchObject([{ state: 'open' }]);
  });

  it("gives the administrator of one of the engine's tenants no say over the events of them all", async () => {
    const { engine } = await setUp({ config: { servesSubscriptionPage: true } });
    const admin = bus.as(await engine.signIn(1));
    expect((await admin.request('GET', SUBSCRIPTIONS)).status).toBe(200);
    engine.tenantId = 7;
    expect((await admin.request('GET', SUBSCRIPTIONS)).status).toBe(403);
    expect((await admin.request('GET', '/api/me/cards')).status).toBe(200);
  });
});

describeStore('a source in trouble', () => {
  it('raises an alert and a metric, until it works again', async () => {
    const [bus, engine, pager] = [await ownBus(), await startZenithAdmin(receiver), await receiver()];
    const { code } = await engine.connect(bus.admin);
    const { id: connectorId } = await bus.admin.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: pager.url },
    });
    await bus.admin.post('/api/workflows/alerts', { name: 'n', connectorId });
    await engine.post(engine.eventsUrl, '{}', 'another-secret');
    await pager.untilRequests(1);
    expect((await bus.admin.request('GET', '/metrics')).text).toContain(
      `zenith_source_failing{tenant="",code="${code}"} 1`,
    );
    await engine.submit({}, [4]);
    expect((await pager.untilRequests(2)).map(({ json }) => json.status)).toEqual(['firing', 'recovered']);
  });
});

describeStore("Zenith Admin's configuration", () => {
  it('is imported disabled, with its secrets apart, and what cannot be carried over is named', async () => {
    const [bus, engine, erp, cwd] = [
      await ownBus(),
      await startZenithAdmin(receiver),
      await receiver(),
      scratchFolder(),
    ];
    await engine.connect(bus.admin);
    const [row, rule] = [{ tenantId: null }, { tenantId: null, definitionId: 4, trigger: 'approved', sort: 0 }];
    engine.lists.connectors.push(
      {
        ...row,
        ...CONNECTOR_DEFAULTS,
        id: 1,
        name: 'ERP',
        timeoutMs: 120_000,
        code: 'erp',
        type: 'http',
        retryMax: 2,
        config: { baseUrl: erp.url, authType: 'bearer', contentType: 'json' },
      },
      { ...row, id: 2, name: '邮件', code: 'mail', type: 'email', config: { to: 'a@example.com' } },
    );
    engine.lists['event-subscriptions'].push({
      ...row,
      id: 2,
      name: '付款',
      url: `${erp.url}/pay?key=a%26b`,
      events: ['instance.approved'],
      connectorId: 1,
      signMode: 'hmacSha256',
      ownSecret: "it's-secret",
      enabled: true,
    });
    engine.lists.automations.push(
      {
        ...rule,
        id: 1,
        name: '记账',
        actions: [
          {
            type: 'webhook',
            url: `${erp.url}/book`,
            bodyTemplate: '{"sum":{{amount}},"text":"{{amount}}","note":"\\"{{note}}"}',
          },
          { type: 'sendMessage', title: '已记账', content: '{{amount}}', buttons: [{ text: '查看', url: '/books' }] },
          { type: 'webhook', url: `${erp.url}/all` },
          { type: 'startWorkflow', definitionId: 5, formMapping: { amount: '{{amount}}' } },
        ],
      },
      { ...rule, id: 2, name: '改字段', actions: [{ type: 'updateField', fields: { a: 1 } }] },
    );
    const { code, stdout, stderr } = await cli(
      ['import', 'zenith-admin', '--url', engine.server.url, '--token', API_TOKEN],
      { cwd },
    ).exited;
    expect([code, stderr.match(/Not carried over: .*?"/g)?.length, stdout.includes('-secret')], stderr).toEqual([
      0,
      3,
      false,
    ]);

    const again = await cli(['import', 'zenith-admin', '--url', engine.server.url, '--token', API_TOKEN], { cwd })
      .exited;
    expect(again.stderr).toContain('name another file with --secrets');

    writeFileSync(`${cwd}/bus.yaml`, stdout);
    const secrets = readFileSync(`${cwd}/zenith-admin.env`, 'utf8').replace("TOKEN=''", "TOKEN='erp-token'");
    const env = { ZENITH_URL: bus.url, ZENITH_API_KEY: bus.admin.key };
    const apply = launch(
      'sh',
      ['-c', `${secrets}"$0" "$1" config apply bus.yaml`, process.execPath, `${ROOT}dist/cli/main.js`],
      { cwd, env },
    );
    expect(await apply.exited).toMatchObject({ code: 0 });
    const [[subscription], [automation]] = [
      await bus.admin.list(SUBSCRIPTIONS),
      await bus.admin.list('/api/workflows/automations'),
    ];
    expect([
      subscription.enabled,
      automation.status,
      (await bus.admin.get(`${SUBSCRIPTIONS}/${subscription.id}/secret`)).secret,
    ]).toEqual([false, 'disabled', "it's-secret"]);

    await bus.admin.patch(`${SUBSCRIPTIONS}/${subscription.id}/toggle`, { enabled: true });
    await bus.admin.put(`/api/workflows/automations/${automation.id}`, { status: 'enabled' });
    await engine.decide(4, (await engine.submit({ amount: 12.5 }, [4])).tasks[0].id, 'approve');
    await until(() => engine.instances.length === 2 && erp.requests.length === 3);
    await bus.admin.untilIdle();
    expect(Object.fromEntries(erp.requests.map(({ url, json }) => [url, json]))).toMatchObject({
      '/pay?key=a%26b': { type: 'instance.approved' },
      '/book': { sum: 12.5, text: '12.5', note: '"' },
      '/all': { status: 'approved', formData: { amount: 12.5 } },
    });
    expect(engine.instances[0].formData).toEqual({ amount: 12.5 });
    expect(engine.server.requests.findLast(({ method }) => method === 'POST').json.title).toBe('由「采购」触发');
    expect(automation.actions[1].buttons).toEqual([{ text: '查看', url: `${engine.server.url}/books` }]);
  });
});

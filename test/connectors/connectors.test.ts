import { expect, it } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { receiver, useBus } from '../support/bus.js';
import { CONNECTORS, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';

describeStore('HTTP connectors', () => {
  const bus = useBus();

  async function connected({ config, ...fields } = {}, owner = undefined) {
    const [api, server] = [await bus.tenant(), await receiver(() => ({ body: 'inside' }))];
    const body = {
      name: 'ERP',
      code: crypto.randomUUID(),
      type: 'http',
      config: { baseUrl: `${server.url}/api`, ...config },
      ...fields,
    };
    const connector = await (owner ?? api).post(CONNECTORS, body);
    const subscribe = (url, more) => api.subscribe(url, { connectorId: connector.id, ...more });
    const trySubscribe = (url) =>
      api.request('POST', SUBSCRIPTIONS, { name: 'n', events: ['task.approved'], url, connectorId: connector.id });
    return { api, server, connector, subscribe, trySubscribe, path: `${CONNECTORS}/${connector.id}` };
  }

  it.each([
    [{ authType: 'bearer' }, { token: 'abc' }, { authorization: 'Bearer abc' }],
    [
      { authType: 'basic' },
      { username: '用户', password: 'p:w' },
      { authorization: `Basic ${Buffer.from('用户:p:w').toString('base64')}` },
    ],
    [{ authType: 'apiKey' }, { apiKey: 'k' }, { 'x-api-key': 'k', authorization: 'own' }],
    [{ authType: 'apiKey', apiKeyHeader: 'Token' }, { apiKey: 'k' }, { token: 'k' }],
  ])('with %j, adds authentication and passes the signed event through', async (auth, credentials, headers) => {
    const { api, server, subscribe, connector } = await connected({
      config: { ...auth, query: { v: '2' }, headers: { Team: 'a' } },
      credentials,
    });
    expect(connector).toMatchObject({
      hasCredentials: true,
      breakerState: 'closed',
      config: { headers: { Team: '****' } },
    });
    expect(connector).not.toHaveProperty('credentials');
    await subscribe('/hooks?x=%B3%C9&flag&v=1', { secret: 's', headers: { authorization: 'own' } });
    const [eventId] = await api.publish();

    const [request] = await server.untilRequests(1);
    expect(request).toMatchObject({ url: '/api/hooks?x=%B3%C9&flag&v=2', headers: { ...headers, team: 'a' } });
    expect(
      verifySignature({ body: request.raw, header: request.headers['x-zenith-signature'], secret: 's' }).eventId,
    ).toBe(eventId);
  });

  it('refuses a URL that leaves the base path or the origin', async () => {
    const { server, trySubscribe } = await connected();
    const other = `127.0.0.1:${server.port + 1}`;
    for (const url of [
      '../x',
      '/a/../../x',
      '/%2e%2e/x',
      '/..%2fx',
      '..\\x',
      '/..;/x',
      `//${other}/x`,
      `http://${other}/api`,
      `https://127.0.0.1:${server.port}/api`,
    ]) {
      expect(await trySubscribe(url), url).toMatchObject({ status: 400, issues: [{ path: 'url' }] });
    }
    for (const url of ['hooks', '/a/../b', '/@evil.example', `${server.url}/elsewhere`])
      expect((await trySubscribe(url)).status, url).toBe(200);
  });

  it('cannot be cleared from a subscription while its URL is relative', async () => {
    const { api, server, subscribe } = await connected();
    const path = `${SUBSCRIPTIONS}/${(await subscribe('/hooks')).id}`;
    expect((await api.request('PUT', path, { connectorId: null })).message).toMatch(
      /url: .*relative path needs a connector/,
    );
    expect((await api.put(path, { connectorId: null, url: server.url })).connectorId).toBeNull();
  });

  it('keeps blank credentials, unless the origin changes', async () => {
    const { api, server, connector, path, subscribe } = await connected({
      config: { authType: 'bearer', headers: { A: 'a' } },
      credentials: { token: 'first' },
    });
    await api.put(path, { ...connector, name: 'renamed', credentials: { token: '' } });
    await subscribe('/');
    await api.publish();
    expect((await server.untilRequests(1))[0].headers).toMatchObject({ authorization: 'Bearer first', a: 'a' });

    const { url: baseUrl } = await receiver();
    const refusal = async (change) => (await api.request('PUT', path, change)).issues?.[0].path;
    expect(await refusal({ config: { baseUrl } })).toBe('credentials');
    expect(await refusal({ config: { baseUrl }, credentials: { password: 'unrelated' } })).toBe('credentials.token');
    expect(await refusal({ config: { baseUrl }, credentials: { token: 'second' } })).toBe('config.headers.A');
    expect(await refusal({ config: { baseUrl, headers: {} }, credentials: { token: 'second' } })).toBeUndefined();
  });

  it('checks the origin on saving the connector, and again at each send', async () => {
    const { api, server, path, subscribe } = await connected();
    const elsewhere = await receiver();
    const { id } = await subscribe(`${server.url}/absolute`, { name: '对账' });
    expect(await api.request('PUT', path, { config: { baseUrl: elsewhere.url } })).toMatchObject({
      status: 409,
      message: expect.stringContaining('对账'),
    });

    await bus.sql('update zenith_bus.subscriptions set url = $1 where id = $2', elsewhere.url, id);
    await api.publish();
    expect(await api.untilRecords()).toMatchObject([{ deadReason: 'permanent', errorCode: 'invalid_url' }]);
    expect(elsewhere.connections).toBe(0);
  });

  it("cannot be moved to another origin along with its users' own headers", async () => {
    const { api, path, subscribe } = await connected();
    await subscribe('/', { name: '对账', headers: { Token: 'secret' } });
    const moved = await api.request('PUT', path, { config: { baseUrl: (await receiver()).url } });
    expect(moved).toMatchObject({ status: 409, message: expect.stringContaining('对账') });
  });

  it('shares a rate limit among its users in turn', async () => {
    const { api, server, subscribe } = await connected({
      rateLimitEnabled: true,
      rateLimitMax: 2,
      rateLimitWindowSec: 1,
    });
    await subscribe('/busy', { definitionId: 1 });
    await subscribe('/quiet', { definitionId: 2 });
    await api.publish([...taskEvents(30), ...taskEvents(1, { definitionId: 2 })]);
    expect((await server.untilRequests(4)).slice(0, 4).map(({ url }) => url)).toContain('/api/quiet');
  });

  it('gives every user its turn of a rate limit that has fewer calls than users', async () => {
    const { api, server, subscribe } = await connected({
      rateLimitEnabled: true,
      rateLimitMax: 2,
      rateLimitWindowSec: 1,
    });
    const paths = ['/1', '/2', '/3', '/4'];
    for (const path of paths) await subscribe(path);
    await api.publish(taskEvents(3));
    const urls = (await server.untilRequests(8)).slice(0, 8).map(({ url }) => url);
    expect(urls.sort()).toEqual(paths.flatMap((path) => [`/api${path}`, `/api${path}`]));
  });

  it('cannot be deleted while in use, nor share its code', async () => {
    const { api, connector, path, subscribe } = await connected();
    const { id } = await subscribe('/', { name: '对账' });
    expect(await api.request('DELETE', path)).toMatchObject({ status: 409, message: expect.stringContaining('对账') });
    expect(await api.request('POST', CONNECTORS, connector)).toMatchObject({ status: 409, issues: [{ path: 'code' }] });
    await api.delete(`${SUBSCRIPTIONS}/${id}`);
    await api.delete(path);
    expect(await api.list(CONNECTORS, { keyword: connector.code })).toEqual([]);
  });

  it("of the platform's serves a tenant only when shared, under its base path, and with replies hidden", async () => {
    const { api, server, path, subscribe, trySubscribe } = await connected({}, bus.admin);
    expect((await trySubscribe('/hooks')).issues).toMatchObject([{ path: 'connectorId' }]);
    await bus.admin.put(path, { shared: true });
    expect((await trySubscribe(`${server.url}/admin`)).issues).toMatchObject([{ path: 'url' }]);
    expect((await api.request('PUT', path, { name: 'mine' })).status).toBe(404);

    const { id } = await subscribe('/hooks');
    await api.publish();
    expect(await api.untilRecords()).toMatchObject([{ status: 'success', responseBody: null }]);
    expect(await api.post(`${SUBSCRIPTIONS}/${id}/test`)).toMatchObject({ ok: true, responseSnippet: null });
    expect(await (await bus.tenant()).list(`${path}/invocations`)).toEqual([]);
    expect((await bus.admin.request('PUT', path, { shared: false })).status).toBe(409);
  });

  it('holds work while disabled, spending no attempt', async () => {
    const { api, path, subscribe } = await connected({ status: 'disabled' });
    const { id } = await subscribe('/');
    expect(await api.post(`${SUBSCRIPTIONS}/${id}/test`)).toMatchObject({ ok: false, errorCode: 'connector_disabled' });
    await api.publish();
    await api.untilDispatched();
    expect(await api.jobs({ jobType: 'webhook_delivery' })).toMatchObject([{ status: 'pending', attempt: 0 }]);
    await api.put(path, { status: 'enabled' });
    expect(await api.untilRecords()).toMatchObject([{ status: 'success', attempt: 1 }]);
  });

  it('opens its breaker for all its users, and lets one probe through after each cooldown', async () => {
    const { api, server, path, subscribe } = await connected({ failureThreshold: 2, cooldownSec: 1 });
    server.answer = () => 429;
    await subscribe('/a', { maxConcurrency: 1 });
    await subscribe('/b', { maxConcurrency: 1 });
    await api.publish(taskEvents(5));
    await until(async () => (await api.get(path)).breakerState === 'open');

    const [, , , probe, next] = await server.untilRequests(5);
    expect(next.at - probe.at).toBeGreaterThan(990);
    server.answer = () => 200;
    await api.untilRecords({ status: 'success' }, 10);
    expect((await api.get(path)).breakerState).toBe('closed');
  });

  it('audits every call, and gives statistics by day', async () => {
    const { api, server, path, subscribe } = await connected();
    const { id } = await subscribe('/hooks');
    await api.publish();
    await api.untilIdle();
    await api.post(`${SUBSCRIPTIONS}/${id}/test`);
    server.answerProbe = () => 404;
    expect(await api.post(`${path}/test`)).toMatchObject({
      ok: true,
      errorCode: 'http_404',
      error: expect.stringContaining('answered HTTP 404'),
    });
    server.answerProbe = () => 401;
    expect(await api.post(`${path}/test`)).toMatchObject({ ok: false, httpStatus: 401 });

    expect(await api.list(`${path}/invocations`)).toMatchObject([
      { source: 'connector_test', succeeded: false },
      { source: 'connector_test', succeeded: true },
      { source: 'subscription_test', succeeded: true },
      {
        source: 'webhook_delivery',
        succeeded: true,
        requestUrl: `${server.url}/api/hooks`,
        durationMs: expect.any(Number),
      },
    ]);
    const days = await api.get(`${path}/stats`);
    expect(days.reduce((calls, day) => calls + day.calls, 0)).toBe(4);
    expect(days.reduce((failures, day) => failures + day.calls * day.failureRate, 0)).toBeCloseTo(1);
  });
});

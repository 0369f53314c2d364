import { expect, it, onTestFinished, vi } from 'vitest';
import { receiver, useBus } from '../support/bus.js';
import { CONNECTORS, DELIVERIES, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { CLIENT, startProvider } from '../support/oauth.js';
import { until } from '../support/wait.js';

describeStore('OAuth2 client credentials', () => {
  // So long that only an attempt which goes at once is seen.
  const bus = useBus({ retryBaseMs: 600_000, concurrency: 512 });

  async function setUp(options = {}, clientSecret = CLIENT.secret) {
    const [api, provider] = [await bus.tenant(), await startProvider(options)];
    const erp = await receiver(async (request) => ({
      status: (await provider.tokenOf(request))?.scope === 'vouchers' ? 200 : 401,
      body: request.headers,
    }));
    const { tokenUrl } = provider;
    const config = { baseUrl: erp.url, authType: 'oauth2', tokenUrl, clientId: CLIENT.id, scope: 'vouchers' };
    const connector = await api.post(CONNECTORS, {
      ...{ name: 'erp', code: 'erp', type: 'http', failureThreshold: 2 },
      config: { ...config, clientAuth: options.clientAuth },
      credentials: { clientSecret },
    });
    const subscription = await api.subscribe('/vouchers', { connectorId: connector.id, maxConcurrency: 256 });
    const path = `${CONNECTORS}/${connector.id}`;

    async function expectNoSecret() {
      const details = await Promise.all((await api.records()).map(({ id }) => api.get(`${DELIVERIES}/${id}`)));
      const shown = JSON.stringify([details, bus.logs, await api.get(path), await api.get('/api/access/audit')]);
      for (const secret of [clientSecret, ...provider.issued]) expect(shown).not.toContain(secret);
    }
    return { api, provider, erp, subscription, path, expectNoSecret };
  }

  it.each(['basic', 'body'])('asks once for 200 sends that start together, signing in by %s', async (clientAuth) => {
    const { api, provider, subscription, expectNoSecret } = await setUp({ clientAuth });
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    await api.publish(taskEvents(200));
    await api.untilDispatched();
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/resume`);
    await api.untilRecords({ status: 'success' }, 200);
    expect(provider.issued).toHaveLength(1);
    await expectNoSecret();
  });

  it('renews a token before it expires', async () => {
    const { api, provider } = await setUp({ lifetimeSec: 5 });
    let sent = 0;
    await until(async () => {
      await api.publish();
      await api.untilJobs({ jobType: 'webhook_delivery', status: 'success' }, ++sent);
      return provider.issued.length === 2;
    });
    expect(await api.records({ status: 'failed' })).toEqual([]);
  });

  it('gets a new token at once when one is revoked, and backs off if that is refused too', async () => {
    const { api, provider, erp, expectNoSecret } = await setUp();
    await api.publish();
    await api.untilRecords();
    await provider.revoke(provider.issued[0]);
    const [eventId] = await api.publish();
    expect(await api.untilRecords({ eventId }, 2)).toMatchObject([{ status: 'success' }, { responseStatus: 401 }]);
    expect(provider.issued).toHaveLength(2);

    erp.answer = () => 401;
    const [refusedId] = await api.publish();
    const [latest] = await api.untilRecords({ eventId: refusedId }, 2);
    expect(Date.parse(latest.nextRetryAt) - Date.parse(latest.finishedAt)).toBeGreaterThan(600_000);
    await expectNoSecret();
  });

  it('sends nothing while the token server is down, which opens the breaker', async () => {
    const { api, provider, erp, path } = await setUp();
    await provider.stop();
    await api.publish(taskEvents(2));
    const notSent = { errorCode: 'no_token', jobStatus: 'retrying', mayHaveArrived: false };
    expect(await api.untilRecords({}, 2)).toMatchObject([notSent, notSent]);
    expect(await api.get(path)).toMatchObject({ breakerState: 'open' });
    expect(erp.connections).toBe(0);

    await provider.start();
    expect(await api.post(`${path}/test`)).toMatchObject({ ok: true });
    expect(await api.get(path)).toMatchObject({ breakerState: 'closed' });
  });

  it('gives the reason of a refusal, without the secret', async () => {
    const { api, expectNoSecret } = await setUp({}, 'the-wrong-secret');
    await api.publish();
    expect((await api.untilRecords())[0].errorMessage).toMatch(
      /^Not sent: .*HTTP 401 invalid_client.*clientAuth to body/,
    );
    await expectNoSecret();
  });

  it('asks for a token for its resource', async () => {
    const { api, provider, erp, path } = await setUp();
    await api.put(path, { config: { resource: 'urn:example:erp' } });
    await api.publish();
    await api.untilRecords({ status: 'success' });
    expect(await provider.tokenOf(erp.requests[0])).toMatchObject({ aud: 'urn:example:erp' });
  });

  /** Two tenants on one connector of the platform's. The receiver refuses `wrong` whatever its token. */
  async function share(clientSecret = CLIENT.secret) {
    const [wrong, right, provider] = [await bus.tenant(), await bus.tenant(), await startProvider()];
    const erp = await receiver(async (request) =>
      request.url === '/right' && (await provider.tokenOf(request)) ? 200 : 401,
    );
    const { id: connectorId } = await bus.admin.post(CONNECTORS, {
      ...{ name: 'erp', code: `erp-${wrong.tenantId}`, type: 'http', shared: true, failureThreshold: 2 },
      config: { baseUrl: erp.url, authType: 'oauth2', tokenUrl: provider.tokenUrl, clientId: CLIENT.id },
      credentials: { clientSecret },
    });
    await wrong.subscribe('/wrong', { connectorId });
    await right.subscribe('/right', { connectorId });
    return { wrong, right, provider, path: `${CONNECTORS}/${connectorId}` };
  }

  async function untilRefused(api, count = 1) {
    for (let sent = 0; sent < count; sent++) {
      const [eventId] = await api.publish();
      await until(async () => (await api.records({ eventId, status: 'failed' })).length);
    }
  }

  it("shared, is renewed once a minute for a tenant's 401, and at once for another's if revoked", async () => {
    const { wrong, right, provider, path } = await share();
    await untilRefused(wrong, 6);
    expect(provider.issued).toHaveLength(2);
    expect(await bus.admin.get(path)).toMatchObject({ breakerState: 'closed', failing: false });

    await provider.revoke(provider.issued[1]);
    await right.publish(taskEvents(5));
    await right.untilRecords({ status: 'success' }, 5);
    expect(provider.issued).toHaveLength(3);

    const now = Date.now;
    const later = vi.spyOn(Date, 'now').mockImplementation(() => now() + 60_000);
    onTestFinished(() => later.mockRestore());
    await untilRefused(wrong, 2);
    expect(provider.issued).toHaveLength(4);
  });

  it("shared, keeps its token if the renewal for a tenant's 401 fails", async () => {
    const { wrong, right, provider, path } = await share();
    await right.publish();
    await right.untilRecords({ status: 'success' });
    await provider.stop();
    await untilRefused(wrong, 3);
    await right.publish();
    await right.untilRecords({ status: 'success' }, 2);
    expect((await wrong.records()).map(({ errorCode }) => errorCode)).toEqual(Array(3).fill('http_401'));
    expect(await bus.admin.get(path)).toMatchObject({ breakerState: 'closed' });
  });

  it("shared, shows the token server's error only to the platform", async () => {
    const { right, path } = await share('the-wrong-secret');
    await right.publish();
    const records = await right.untilRecords();
    expect(records).toMatchObject([{ errorCode: 'no_token' }]);
    expect((await bus.admin.post(`${path}/test`)).error).toContain('invalid_client');
    const shown = [records, await right.jobs(), await right.get(`${path}/invocations`)];
    expect(JSON.stringify(shown)).not.toContain('invalid_client');
  });

  it('needs the secret again for another tokenUrl, which passes the guard, and drops the token', async () => {
    const { api, provider, path } = await setUp();
    const [tokenUrl, credentials] = [`${provider.tokenUrl}?realm=2`, { clientSecret: CLIENT.secret }];
    await api.post(`${path}/test`);
    expect(await api.request('PUT', path, { config: { tokenUrl } })).toMatchObject({
      status: 400,
      issues: [{ path: 'credentials' }],
    });
    expect(await api.request('PUT', path, { config: { tokenUrl: 'http://127.0.0.2:9/' }, credentials })).toMatchObject({
      error: 'address_refused',
      issues: [{ path: 'config.tokenUrl' }],
    });
    await api.post(`${path}/test`);
    expect(provider.issued).toHaveLength(1);
    await api.put(path, { config: { tokenUrl }, credentials });
    await api.post(`${path}/test`);
    expect(provider.issued).toHaveLength(2);
  });
});

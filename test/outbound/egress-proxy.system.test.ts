import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { expect, it, onTestFinished } from 'vitest';
import { ownBus, receiver } from '../support/bus.js';
import { newAuthority } from '../support/certificates.js';
import { serve } from '../support/cli.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { PASSWORD, startProxy } from '../support/egress-proxy.js';
import { describeWith } from '../support/needs.js';
import { CLIENT, startProvider } from '../support/oauth.js';
import { freePort } from '../support/wait.js';

async function firstRecord(api, url, fields) {
  const subscription = await api.subscribe(url, { maxAttempts: 1, ...fields });
  await api.publish();
  const [record] = await api.untilRecords({ subscriptionId: subscription.id });
  await api.delete(`${SUBSCRIPTIONS}/${subscription.id}`);
  return { ...record, warnings: subscription.warnings };
}

describeWith(['tinyproxy', 'openssl'], 'an egress proxy', () => {
  /** As behind a firewall, the bus can look up few names itself. */
  async function resolver(host) {
    const address = { 'erp.test': '127.0.0.1', 'forbidden.test': resolver.forbidden }[host];
    if (address) return [{ address, family: 4 }];
    throw Object.assign(new Error('not found'), { code: 'ENOTFOUND' });
  }

  it('carries webhooks, tokens and mutual TLS, to the address that the guard checked', async () => {
    const [proxy, provider, authority] = [await startProxy(), await startProvider(), newAuthority()];
    const { admin: api } = await ownBus({ proxyUrl: proxy.url, resolver });
    const plain = await receiver();
    expect(await firstRecord(api, `http://erp.test:${plain.port}/`)).toMatchObject({ status: 'success' });
    await proxy.untilTunnelled(`127.0.0.1:${plain.port}`);
    expect(plain.requests[0].headers.host).toBe(`erp.test:${plain.port}`);
    expect(plain.requests[0].headers).not.toHaveProperty('proxy-authorization');

    const tls = { ...authority.issue('bank'), ca: authority.cert, requestCert: true };
    const bank = await receiver(async (request) => ((await provider.tokenOf(request)) ? 200 : 401), tls);
    const [{ cert: clientCert, key: clientKey }, { tokenUrl }] = [authority.issue('bus'), provider];
    const baseUrl = `https://127.0.0.1:${bank.port}`;
    const { id: connectorId } = await api.post(CONNECTORS, {
      ...{ name: 'bank', code: 'bank', type: 'http' },
      config: { baseUrl, caCert: authority.cert, authType: 'oauth2', tokenUrl, clientId: CLIENT.id },
      credentials: { clientSecret: CLIENT.secret, clientCert, clientKey },
    });
    expect(await firstRecord(api, '/pay', { connectorId })).toMatchObject({ status: 'success' });
    for (const url of [baseUrl, tokenUrl]) await proxy.untilTunnelled(new URL(url).host);
  });

  it('gets a name only if that is on the allow-list, and never a forbidden address', async () => {
    const [proxy, server] = [await startProxy(), await receiver()];
    const { admin: api } = await ownBus({ proxyUrl: proxy.url, resolver, allowedHosts: ['localhost'] });
    const allowed = await firstRecord(api, `http://localhost:${server.port}/`);
    expect([allowed.status, allowed.warnings ?? []]).toEqual(['success', []]);
    await proxy.untilTunnelled(`localhost:${server.port}`);

    expect(await firstRecord(api, `http://other.test:${server.port}/`)).toMatchObject({
      errorCode: 'name_not_resolved',
      errorMessage: expect.stringContaining('ZENITH_OUTBOUND_ALLOWED_HOSTS'),
    });
    const { id } = await api.subscribe(`http://forbidden.test:${server.port}/`);
    resolver.forbidden = '127.0.0.1';
    expect(await api.post(`${SUBSCRIPTIONS}/${id}/test`)).toMatchObject({ errorCode: 'address_refused' });
    expect(server.requests).toHaveLength(1);
  });

  it("never has its own answer taken for the receiver's, and its password is not shown", async () => {
    const [proxy, server, closed] = [await startProxy(), await receiver(), await freePort()];
    for (const [proxyUrl, url, errorCode] of [
      [proxy.url.replace('pass', 'word'), server.url, /^proxy_40[17]$/],
      [`http://127.0.0.1:${proxy.port}`, server.url, /^proxy_407$/],
      [proxy.url, `http://127.0.0.1:${closed}/`, /^proxy_50\d$/],
      [proxy.url.replace(proxy.port, closed), server.url, /^proxy_unreachable$/],
    ]) {
      const bus = await ownBus({ proxyUrl });
      const record = await firstRecord(bus.admin, url);
      expect(record).toMatchObject({
        errorCode: expect.stringMatching(errorCode),
        errorMessage: expect.stringMatching(/^Not sent: the proxy/),
        responseStatus: null,
        mayHaveArrived: false,
      });
      expect(JSON.stringify([record, bus.logs])).not.toMatch(/proxy-(pass|word)/);
    }
    expect(server.connections).toBe(0);
    await expect(ownBus({ proxyUrl: 'http://bus:12/34@127.0.0.1:1' })).rejects.toThrow(/^proxyUrl: must be like/);
  });

  it('is passed by for ZENITH_NO_PROXY and for the host port', async () => {
    const [server, host] = [await receiver(), await receiver(() => 501)];
    const proxyUrl = `http://127.0.0.1:${await freePort()}`;
    const { admin: api } = await ownBus({ proxyUrl, resolver, noProxy: ['.test'], hostUrl: host.url, hostSecret: 's' });
    expect(await firstRecord(api, `http://erp.test:${server.port}/`)).toMatchObject({ status: 'success' });
    expect(await firstRecord(api, server.url)).toMatchObject({ errorCode: 'proxy_unreachable' });
    expect((await host.untilRequests(1))[0].json.operation).toBe('getInstance');
  });

  it('may speak TLS itself, and carries the request for a key set', async () => {
    const [proxy, authority, keys] = [await startProxy(), newAuthority(), await generateKeyPair('ES256')];
    const front = createTlsServer(authority.issue('proxy'), (socket) => {
      const behind = connect(proxy.port, '127.0.0.1');
      for (const each of [socket, behind]) each.on('error', () => {});
      socket.pipe(behind).pipe(socket);
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void front.close());
    const jwks = await receiver(async () => ({ body: { keys: [await exportJWK(keys.publicKey)] } }));
    const server = await receiver(undefined, authority.issue('erp'));
    const service = await serve(await newDatabase(), {
      NODE_EXTRA_CA_CERTS: authority.certFile,
      ZENITH_PROXY_URL: `https://bus:${PASSWORD}@127.0.0.1:${front.address().port}`,
      ...{ ZENITH_JWT_SECRET: '', ZENITH_JWKS_URL: jwks.url, ZENITH_JWT_ISSUER: 'host', ZENITH_JWT_AUDIENCE: 'bus' },
    });
    onTestFinished(() => service.kill());
    expect(await firstRecord(service.api, `https://127.0.0.1:${server.port}/`)).toMatchObject({ status: 'success' });

    const claims = new SignJWT({ sub: '7', iss: 'host', aud: 'bus' }).setExpirationTime('5m');
    const token = await claims.setProtectedHeader({ alg: 'ES256' }).sign(keys.privateKey);
    const reply = await service.api.request('GET', '/api/me/cards', undefined, { Authorization: `Bearer ${token}` });
    expect(reply.status).toBe(200);
    for (const { port } of [server, jwks]) await proxy.untilTunnelled(`127.0.0.1:${port}`);
  });
});

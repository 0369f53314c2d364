import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { expect, it } from 'vitest';
import { startSession } from '../../src/access/sessions.ts';
import { PERMISSIONS } from '../../src/api/permissions.ts';
import { AuthUnavailable } from '../../src/index.ts';
import { ownBus, receiver, useBus } from '../support/bus.js';
import { describeStore } from '../support/needs.js';
import { openSocket } from '../support/socket.js';

const [ROLES, ME] = ['/api/access/roles', '/api/access/me'];

describeStore('sessions, roles and tokens', () => {
  const bus = useBus({ oidcIssuer: 'http://127.0.0.1:1', oidcClientId: 'bus', oidcClientSecret: 'secret' });

  it("follow a role's edits at once, and end with its group, their time or an erasure", async () => {
    const role = await bus.admin.post(ROLES, { group: 'ops', tenantId: 'a', permissions: ['*'] });
    const begin = async (group) => {
      const Cookie = `zenith_session=${await startSession(bus.parts.db, { userId: '7', name: '', groups: [group] })}`;
      return () => bus.as(undefined).request('GET', ME, undefined, { Cookie });
    };
    const first = await begin('ops');
    await bus.admin.put(`${ROLES}/${role.id}`, { permissions: ['workflow:job:view'] });
    expect((await first()).data.permissions).toEqual(['workflow:job:view']);
    await bus.admin.put(`${ROLES}/${role.id}`, { group: 'others' });
    await bus.admin.put(`${ROLES}/${role.id}`, { group: 'ops' });
    const second = await begin('ops');
    expect([(await first()).status, (await second()).status]).toEqual([401, 200]);
    await bus.sql(`update zenith_bus.sessions set expires_at = expires_at - interval '12 hours'`);
    const third = await begin('ops');
    expect([(await second()).status, (await third()).status]).toEqual([401, 200]);
    await bus.admin.post('/api/workflows/recipients/7/erase', { tenantId: 'a' });
    expect(await bus.sql('select from zenith_bus.sessions')).toEqual([]);
  });

  it('let only the platform with every permission edit roles, by a file too', async () => {
    const { key } = await bus.admin.post('/api/access/keys', { name: 'nearly', permissions: PERMISSIONS });
    for (const caller of [await bus.tenant(), bus.as(key)]) {
      expect((await caller.request('POST', ROLES, { group: 'mine' })).status).toBe(403);
      const config = { roles: [{ code: 'mine', group: 'mine' }] };
      expect((await caller.request('POST', '/api/workflows/config/apply', { config })).status).toBe(403);
      expect(await caller.get('/api/workflows/config')).not.toHaveProperty('roles');
    }
  });

  it('give a token 30 seconds on nbf, none on exp, and its name in the audit log', async () => {
    const now = Math.floor(Date.now() / 1000);
    const ask = async (claims) => (await bus.asUser({ sub: 7, ...claims })).request('GET', ME);
    expect((await ask({ nbf: now + 25, name: '财务经理' })).data.name).toBe('user 7 (财务经理)');
    expect([(await ask({ nbf: now + 120 })).status, (await ask({ exp: now - 1 })).status]).toEqual([401, 401]);
  });

  it('answer 503 while a token cannot be checked, and 401 for any other fault', async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keyServer = await receiver(() => 502);
    const faults = { down: new AuthUnavailable('the directory is down'), wrong: new Error('no such token') };
    const own = await ownBus({
      jwtSecret: undefined,
      jwksUrl: keyServer.url,
      jwtIssuer: 'host',
      jwtAudience: 'bus',
      authenticate: (token) => faults[token] && Promise.reject(faults[token]),
    });
    const token = await new SignJWT({ iss: 'host', aud: 'bus' })
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('1m')
      .sign(privateKey);
    const statusOf = async (given) => (await own.as(given).request('GET', ME)).status;
    expect([await statusOf(token), await statusOf('down'), await statusOf('wrong')]).toEqual([503, 503, 401]);
    expect(own.logs.filter(({ level }) => level === 'error').map(({ error }) => error)).toEqual([
      expect.stringContaining('key set cannot be read'),
      'the directory is down',
    ]);
    const socket = await openSocket(own.url);
    socket.send(JSON.stringify({ type: 'auth', token: 'down' }));
    expect(await socket.closed).toBe(1013);

    const keys = [await exportJWK(publicKey)];
    keyServer.answer = () => ({ body: { keys } });
    expect(await statusOf(token)).toBe(200);
    expect((await (await own.asUser({ sub: 7 })).request('GET', ME)).message).toMatch(/algorithm.*RS256/);
  });
});

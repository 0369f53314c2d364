import { CompactSign, exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { expect, it } from 'vitest';
import { JWT_SECRET, ownBus, receiver, signToken, subscribed, useBus } from '../support/bus.js';
import { SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const KEYS = '/api/access/keys';
const ME = '/api/access/me';

describeStore('keys and tokens', () => {
  const bus = useBus({
    authenticate(token) {
      if (token === 'session-down') throw new Error('no route to the session store');
      return token === 'session-1' ? { sub: 5, tenantId: 9 } : undefined;
    },
  });

  it('shows a key once, stores only its hash, and stops taking it when it is revoked', async () => {
    const { id, key } = await bus.admin.post(KEYS, { name: 'engine', permissions: ['workflow:event:publish'] });
    expect(await bus.as(key).get(ME)).toMatchObject({ platform: true, permissions: ['workflow:event:publish'] });
    const stored = await bus.sql(
      'select k::text from zenith_bus.api_keys k union all select a::text from zenith_bus.audit_log a',
    );
    expect(JSON.stringify([stored, await bus.admin.list(KEYS)])).not.toContain(key);

    await bus.admin.delete(`${KEYS}/${id}`);
    expect((await bus.as(key).request('GET', ME)).status).toBe(401);
  });

  it('lets nobody make a key that can do more than they can', async () => {
    const api = await bus.tenant(['workflow:key:create', 'workflow:event:view']);
    const make = (fields) => api.request('POST', KEYS, { name: 'n', permissions: ['workflow:event:view'], ...fields });
    for (const more of [{ permissions: ['*'] }, { permissions: ['workflow:event:publish'] }, { tenantId: 'other' }]) {
      expect((await make(more)).status).toBe(403);
    }
    expect((await make({ tenantId: null })).data.tenantId).toBe(api.tenantId);
  });

  it("takes the host's tokens, and makes only `platform: true` a platform caller", async () => {
    const { api } = await subscribed(bus);
    const permissions = ['*'];
    const ofTenant = await bus.asUser({ sub: '42', tenantId: api.tenantId, permissions });
    expect(await ofTenant.get(ME)).toMatchObject({ userId: 42, platform: false });
    expect(await ofTenant.list(SUBSCRIPTIONS)).toHaveLength(1);
    expect(
      await (await bus.asUser({ platform: true, permissions })).list(SUBSCRIPTIONS, { tenantId: api.tenantId }),
    ).toHaveLength(1);

    const ofNobody = await bus.asUser({ sub: '42', permissions });
    expect(await ofNobody.get(ME)).toMatchObject({ platform: false, tenantId: null, permissions: [] });
    expect((await ofNobody.request('GET', SUBSCRIPTIONS)).status).toBe(403);
  });

  it('keeps every digit of a 64-bit id in a token', async () => {
    const claims = Buffer.from('{"sub":"1","tenantId":9007199254740993,"exp":9999999999}');
    const token = await new CompactSign(claims).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(JWT_SECRET));
    expect((await bus.as(token).get(ME)).tenantId).toBe('9007199254740993');
  });

  it.each([
    ['with no expiry', () => signToken({ platform: true, exp: undefined })],
    ['that has expired', () => signToken({ platform: true, exp: 1 })],
    ['signed with another secret', () => signToken({ platform: true }, 'another-secret-of-enough-length-0123')],
    ['with no signature', () => new UnsecuredJWT({ platform: true, exp: 9_999_999_999 }).encode()],
    ['whose platform claim is a string', () => signToken({ platform: 'false' })],
  ])('refuses a token %s', async (_name, token) => {
    expect(await bus.as(await token()).request('GET', ME)).toMatchObject({ status: 401, error: 'unauthorized' });
  });

  it("asks the library's authenticate about other tokens", async () => {
    expect(await bus.as('session-1').get(ME)).toMatchObject({ userId: 5, tenantId: 9 });
    expect((await bus.as('session-2').request('GET', ME)).status).toBe(401);
  });

  it('logs what authenticate throws, and does not tell the caller', async () => {
    const reply = await bus.as('session-down').request('GET', ME);
    expect(reply.status).toBe(401);
    expect(JSON.stringify(reply)).not.toContain('session store');
    expect(bus.logs).toContainEqual(expect.objectContaining({ error: 'no route to the session store' }));
  });

  it('checks tokens against a key set, with issuer and audience', async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = [await exportJWK(publicKey)];
    const { url: jwksUrl } = await receiver(() => ({ body: { keys } }));
    const trusting = await ownBus({ jwtSecret: undefined, jwksUrl, jwtIssuer: 'host', jwtAudience: 'bus' });
    const statusFor = async (claims) => {
      const token = await new SignJWT(claims)
        .setProtectedHeader({ alg: 'ES256' })
        .setExpirationTime('1m')
        .sign(privateKey);
      return (await trusting.as(token).request('GET', ME)).status;
    };
    expect(await statusFor({ iss: 'host', aud: 'bus' })).toBe(200);
    expect(await statusFor({ iss: 'host', aud: 'another' })).toBe(401);
    expect(await statusFor({ iss: 'another', aud: 'bus' })).toBe(401);
  });

  it('answers health checks without a key, and an unknown route in the envelope', async () => {
    const anyone = bus.as(undefined);
    expect([await anyone.get('/healthz'), await anyone.get('/readyz')]).toEqual([
      { status: 'alive' },
      { status: 'ready' },
    ]);
    expect(await anyone.request('GET', '/api/nothing')).toMatchObject({
      status: 404,
      code: 404,
      data: null,
      error: 'not_found',
    });
  });
});

import { expect, it } from 'vitest';
import { startSession } from '../../src/access/sessions.ts';
import { ownBus, receiver } from '../support/bus.js';
import { describeStore } from '../support/needs.js';

describeStore('signing out', () => {
  it('ends the session and clears its cookie, in a reply like any other', async () => {
    const bus = await ownBus({ oidcIssuer: (await receiver()).url, oidcClientId: 'bus', oidcClientSecret: 'secret' });
    await bus.admin.post('/api/access/roles', { group: 'ops' });
    const token = await startSession(bus.parts.db, { userId: '7', name: '', groups: ['ops'] });
    const headers = { Cookie: `zenith_session=${token}`, Origin: bus.url };

    const response = await fetch(`${bus.url}/api/access/session`, { method: 'DELETE', headers });
    expect(await response.json()).toEqual({ code: 0, message: 'ok', data: null });
    expect(response.headers.get('set-cookie')).toMatch(/^zenith_session=; Max-Age=0/);
    expect(response.headers.get('cache-control')).toBe('no-store');
    expect((await fetch(`${bus.url}/api/access/me`, { headers })).status).toBe(401);
  });
});

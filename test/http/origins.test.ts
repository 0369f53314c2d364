import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import express from 'express';
import { expect, it, onTestFinished } from 'vitest';
import { ownBus, signToken, useBus } from '../support/bus.js';
import { describeStore } from '../support/needs.js';
import { connectAs, openSocket } from '../support/socket.js';

const [PORTAL, OTHER] = ['https://portal.example.com', 'https://portal.example.com:8443'];

const preflight = (url, Origin) =>
  fetch(url, { method: 'OPTIONS', headers: { Origin, 'Access-Control-Request-Method': 'GET' } });
const allowedBy = (response) => response.headers.get('Access-Control-Allow-Origin');

describeStore('the origins that are allowed', () => {
  const bus = useBus({ allowedOrigins: [PORTAL] });

  it('may call the routes under /api/me and no others, and never with a cookie', async () => {
    const { paths } = await (await fetch(`${bus.url}/api/openapi.json`)).json();
    const opened = [];
    for (const path of Object.keys(paths)) {
      const url = bus.url + path.replace(/\{\w+\}/g, '1');
      const response = await preflight(url, PORTAL);
      if (allowedBy(response) === PORTAL) opened.push(path);
      expect(response.headers.has('Access-Control-Allow-Credentials'), path).toBe(false);
      expect(allowedBy(await preflight(url, OTHER)), path).toBeNull();
    }
    expect(opened).toContain('/api/me/cards/{id}/approve');
    expect(opened).toEqual(Object.keys(paths).filter((path) => path.startsWith('/api/me/')));
  });

  it('can read a reply, and a refusal too', async () => {
    const Authorization = `Bearer ${await signToken({ sub: '1' })}`;
    async function get(path, headers) {
      const response = await fetch(bus.url + path, { headers });
      return [response.status, allowedBy(response)];
    }
    expect(await get('/api/me/cards', { Origin: PORTAL, Authorization })).toEqual([200, PORTAL]);
    expect(await get('/api/me/cards', { Origin: PORTAL })).toEqual([401, PORTAL]);
    expect(await get('/api/me/cards', { Origin: OTHER, Authorization })).toEqual([200, null]);
    expect(await get('/api/access/me', { Origin: PORTAL, Authorization })).toEqual([200, null]);
  });

  it("may open the WebSocket, as may the bus's own pages and a program that names no origin", async () => {
    const token = await signToken({ sub: '1' });
    for (const origin of [PORTAL, bus.url, undefined]) await connectAs(bus.url, token, { origin });
    for (const origin of [OTHER, 'null']) await expect(openSocket(bus.url, { origin })).rejects.toThrow('403');
  });

  it('get an inbox of under 40 KB gzipped, which a server can import without harm', async () => {
    const response = await fetch(`${bus.url}/inbox.js`, { headers: { Origin: PORTAL } });
    const script = await response.text();
    expect([allowedBy(response), response.headers.get('Vary')]).toEqual([PORTAL, expect.stringContaining('Origin')]);
    expect(script).toContain('zenith-inbox');
    expect(gzipSync(script).length).toBeLessThan(40_000);
    await import('zenith-bus/inbox');
  });

  it("leave a host's own routes under /api/me to the host", async () => {
    const app = express()
      .use(bus.bus.handler)
      .get('/api/me/profile', (_request, response) => response.send('mine'));
    const server = app.listen(0, '127.0.0.1');
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, 'listening');
    expect(await (await fetch(`http://127.0.0.1:${server.address().port}/api/me/profile`)).text()).toBe('mine');
  });

  it('are none by default, when a page on any origin still opens the WebSocket with a token', async () => {
    const { url } = await ownBus();
    expect(allowedBy(await preflight(`${url}/api/me/cards`, PORTAL))).toBeNull();
    expect((await fetch(`${url}/inbox.html`)).headers.get('Content-Security-Policy')).toMatch(
      /frame-ancestors 'self'$/,
    );
    await connectAs(url, await signToken({ sub: '1' }), { origin: PORTAL });
  });
});

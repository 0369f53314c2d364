import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { approval } from '../support/approval.js';
import { JWT_SECRET, signToken, useBus } from '../support/bus.js';
import { ADMIN_KEY, publishOfferingHttp2 } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { ownServe } from '../support/processes.js';
import { connectAs, openSocket } from '../support/socket.js';

describeWith(['initdb'], 'WebSockets across processes', () => {
  it("reach all of a user's sockets from the worker that dispatched, and not that id in another tenant", async () => {
    const database = await newDatabase('postgres');
    const [one, two] = await Promise.all(
      ['api', 'api', 'worker'].map((ZENITH_ROLE) => ownServe(database, { ZENITH_ROLE, ZENITH_JWT_SECRET: JWT_SECRET })),
    );
    const [ofA, ofB] = [await signToken({ sub: '42', tenantId: 'a' }), await signToken({ sub: '42', tenantId: 'b' })];
    const sockets = [await connectAs(one.url, ofA), await connectAs(two.url, ofA)];
    const stranger = await connectAs(one.url, ofB);
    const todo = (tenantId, instanceId) => ({ ...approval({ instanceId }).task('created', 1, 42), tenantId });

    await one.api.publish(todo('a', 'for a'));
    for (const socket of sockets)
      expect(await socket.until('workflow:taskCreated')).toMatchObject([{ instanceId: 'for a' }]);
    await one.api.publish(todo('b', 'for b'));
    await stranger.until('chat:card');
    expect(stranger.messages.map(({ payload }) => payload.instanceId)).toEqual(['for b', 'for b', 'for b']);

    expect((await one.kill('SIGTERM')).code).toBe(0);
    expect(await sockets[0].closed).toBe(1001);
  });
});

describe('a WebSocket', () => {
  const bus = useBus();

  it.each([
    ['a wrong token', '{"type":"auth","token":"a.b.c"}'],
    ['a key, which names no user', JSON.stringify({ type: 'auth', token: ADMIN_KEY })],
    ['nonsense', 'hello'],
    ['nothing in time', undefined],
  ])('is closed when it sends %s', async (_name, message) => {
    const socket = await openSocket(bus.url);
    if (message) socket.send(message);
    expect(await socket.closed).toBe(4401);
    expect(socket.messages).toEqual([]);
  });

  it('is closed when its token expires', async () => {
    // It must still be good at the sign-in, on a busy machine too.
    const socket = await connectAs(bus.url, await signToken({ sub: '1', exp: Math.floor(Date.now() / 1000) + 7 }));
    expect(await socket.closed).toBe(4401);
  });

  it('is dropped when it answers no ping, while one that answers stays', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const token = await signToken({ sub: 'pinged' });
    const [dead, alive] = [await connectAs(bus.url, token, { autoPong: false }), await connectAs(bus.url, token)];

    vi.advanceTimersByTime(30_000);
    await once(alive, 'ping');
    // Our own ping's answer shows that the server has read the pong that went before it.
    alive.ping();
    await once(alive, 'pong');
    vi.advanceTimersByTime(30_000);
    expect(await Promise.all([dead.closed, once(alive, 'ping').then(() => alive.readyState)])).toEqual([
      1006,
      alive.OPEN,
    ]);
  });

  it('is dropped when it reads too slowly, and does not hold up another', async () => {
    const slow = await connectAs(bus.url, await signToken({ sub: 'slow' }));
    const other = await connectAs(bus.url, await signToken({ sub: 'other' }));
    slow.pause();
    await bus.sql(`
      insert into zenith_bus.pushes (tenant_id, user_id, message)
      select '', 'slow', to_json(repeat('x', 500000))::text from generate_series(1, 40)
      union all select '', 'other', '{"type": "hello"}'`);
    await other.until('hello');
    slow.resume();
    expect(await slow.closed).toBe(1006);
    expect(slow.messages.length).toBeLessThan(40);
  });

  it('is not what a client asks for when it offers HTTP/2 with an ordinary request', async () => {
    expect(await publishOfferingHttp2(request, bus.url)).toMatchObject({ code: 0 });
  });

  it.each([{}, { path: '/api/ws' }])("shares a server with the host's own, made with %j", async (options) => {
    const server = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => server.close());
    new WebSocketServer({ server, ...options }).on('connection', (client) => client.close(4000));
    for (const prefix of ['/bus', 'bus/']) bus.bus.attach(server, prefix);
    await once(server, 'listening');
    const address = `127.0.0.1:${server.address().port}`;
    expect((await once(new WebSocket(`ws://${address}/api/ws?next=/bus/api/ws`), 'close'))[0]).toBe(4000);
    await connectAs(`http://${address}/bus`, await signToken({ sub: 'user' }));
  });
});

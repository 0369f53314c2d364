import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { Sockets } from './sockets.ts';

/** Sends one message to a bus whose tokens are all valid, and whose queries all fail with `fault`. */
async function sendFirstMessage(message, fault) {
  const log = { error: vi.fn() };
  const db = { query: () => Promise.reject(fault) };
  const sockets = new Sockets(
    db,
    { on() {} },
    async () => ({ tenantId: '', userId: '42' }),
    { allowedOrigins: [] },
    log,
  );
  const server = createServer().on('upgrade', (request, socket, head) => sockets.upgrade(request, socket, head));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    await sockets.stop();
    server.close();
  });
  const client = new WebSocket(`ws://127.0.0.1:${server.address().port}`);
  await once(client, 'open');
  client.send(message);
  const [code] = await once(client, 'close');
  return { code, logged: log.error.mock.calls.map(([fields]) => fields) };
}

it('logs a fault of the bus, and tells the client to try again instead of refusing its token', async () => {
  const fault = new Error('permission denied for table pushes');
  expect(await sendFirstMessage('{"type":"auth","token":"valid"}', fault)).toEqual({
    code: 1013,
    logged: [{ error: fault.message, stack: fault.stack }],
  });
});

it.each(['hello', 'null', '{"type":"ping"}', '{"type":"auth","token":7}'])(
  'refuses %s without logging it',
  async (message) => {
    expect(await sendFirstMessage(message, new Error('not reached'))).toEqual({ code: 4401, logged: [] });
  },
);

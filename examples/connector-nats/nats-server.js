// A real NATS server for tests, behind a relay that can drop its connections.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect as connectTcp, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';

export const TOKEN = 'a-token-for-tests';

/** `streams` is the official client's manager, which judges what arrived. */
export async function startNats() {
  const folder = mkdtempSync(path.join(tmpdir(), 'nats-'));
  const options = ['-js', '-sd', folder, '-a', '127.0.0.1', '-p', '-1', '--auth', TOKEN];
  const server = spawn('nats-server', options, { env: { PATH: `${process.env.PATH}:/usr/sbin` } });
  let port;
  for await (const line of createInterface(server.stderr)) {
    port ??= /client connections on .*:(\d+)/.exec(line)?.[1];
    if (line.includes('Server is ready')) break;
  }
  server.stderr.resume();
  const client = await connect({ servers: `127.0.0.1:${port}`, token: TOKEN });
  return {
    port: Number(port),
    streams: (await jetstreamManager(client)).streams,
    async stop() {
      await client.close();
      server.kill();
      await once(server, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}

/** With `hangsUp`, it passes a publish on, and drops the connection in place of the answer. */
export async function startRelay(port) {
  const sockets = [];
  const server = createServer((client) => {
    const upstream = connectTcp(port, '127.0.0.1');
    sockets.push(
      client.on('error', () => {}),
      upstream.on('error', () => {}),
    );
    client.pipe(upstream);
    upstream.on('data', (bytes) => (relay.hangsUp && bytes.includes('MSG ') ? client.destroy() : client.write(bytes)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const relay = {
    port: server.address().port,
    hangsUp: false,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return relay;
}

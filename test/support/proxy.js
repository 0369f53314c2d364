import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A loopback TCP proxy in front of our own PostgreSQL, whose connections can be cut. */
export async function startDatabaseProxy(databaseUrl) {
  const url = new URL(databaseUrl);

  const sockets = new Set();
  const proxy = {
    targetPort: Number(url.port),
    down: false,
    /** Sees what the server sends. Returning true drops that connection instead of passing it on. */
    dropReply: () => false,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };

  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.down) return client.destroy();
    const upstream = connect({ port: proxy.targetPort, host: '127.0.0.1', noDelay: true });
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => sockets.delete(socket) && other.destroy());
    }
    client.pipe(upstream);
    upstream.on('data', (bytes) => (proxy.dropReply(bytes) ? client.destroy() : client.write(bytes)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  url.port = server.address().port;
  proxy.url = url.href;
  proxy.close = () => {
    proxy.cut();
    return new Promise((resolve) => server.close(resolve));
  };
  return proxy;
}

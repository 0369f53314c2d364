import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A loopback TCP proxy in front of our own PostgreSQL. */
export async function startDatabaseProxy(databaseUrl) {
  const url = new URL(databaseUrl);
  const proxy = await startTcpProxy(Number(url.port));
  url.port = proxy.port;
  return Object.assign(proxy, { url: url.href });
}

/** A loopback TCP proxy in front of a server of our own, whose connections can be cut. */
export async function startTcpProxy(targetPort) {
  const sockets = new Set();
  const proxy = {
    targetPort,
    down: false,
    /** Sees what the server sends. Returning true drops that connection instead of passing it on. */
    dropReply: () => false,
    /** Sees what a client sends. Returning 'hangUp' ends that connection at a reply; 'mute' drops its replies. */
    onRequest: () => undefined,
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
    let fault;
    client.on('data', (bytes) => {
      fault ??= proxy.onRequest(bytes);
    });
    client.pipe(upstream);
    upstream.on('data', (bytes) => {
      if (fault === 'hangUp' || proxy.dropReply(bytes)) client.destroy();
      else if (fault !== 'mute') client.write(bytes);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  proxy.port = server.address().port;
  proxy.close = () => {
    proxy.cut();
    return new Promise((resolve) => server.close(resolve));
  };
  return proxy;
}

// Shares a server's upgrade requests between our WebSocket and whatever else the server does.
import type { IncomingMessage } from 'node:http';
import type { Server } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';

type UpgradeListener = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

/** Newer versions of Node call this before they emit `upgrade`, and cannot take a request back afterwards. */
type ServerWithUpgradeCallback = Server & { shouldUpgradeCallback?(request: IncomingMessage): boolean };

const listenersByServer = new WeakMap<Server, Map<string, UpgradeListener>>();

/** Passes the WebSocket requests for `path` to `listener`, and to no other listener of the server. */
export function handleUpgrades(server: Server, path: string, listener: UpgradeListener): void {
  listenersByServer.set(server, (listenersByServer.get(server) ?? interceptUpgrades(server)).set(path, listener));
}

function interceptUpgrades(server: ServerWithUpgradeCallback): Map<string, UpgradeListener> {
  const listenersByPath = new Map<string, UpgradeListener>();
  const findListener = ({ url = '', headers }: IncomingMessage): UpgradeListener | undefined =>
    headers.upgrade?.toLowerCase() === 'websocket' ? listenersByPath.get(url.replace(/\/?(\?.*)?$/, '')) : undefined;

  // This wraps `emit`. With an ordinary listener, a WebSocket server of the host's would answer the request too.
  const emit = server.emit.bind(server);
  server.emit = (event: string, ...args: unknown[]): boolean => {
    const listener = event === 'upgrade' && findListener(args[0] as IncomingMessage);
    if (!listener) return emit(event, ...args);
    listener(...(args as Parameters<UpgradeListener>));
    return true;
  };

  // Some clients, Java's among them, offer an HTTP/2 upgrade with every request. Unless the host listens for upgrades
  // itself, those are served as ordinary requests.
  const hostListens = (): boolean => server.listenerCount('upgrade') > 1;
  const shouldUpgrade = server.shouldUpgradeCallback?.bind(server);
  if (shouldUpgrade)
    server.shouldUpgradeCallback = (request) =>
      Boolean(findListener(request)) || (hostListens() && shouldUpgrade(request));
  server.on(
    'upgrade',
    (...upgrade: Parameters<UpgradeListener>) => hostListens() || declineUpgrade(server, ...upgrade),
  );
  return listenersByPath;
}

/** Hands the connection back to the server, and replays the request without its `Upgrade` header. */
function declineUpgrade(server: Server, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  const headers = Object.entries(request.headersDistinct).filter(([name]) => name !== 'upgrade');
  const lines = headers.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
  const start = Buffer.from(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
  socket.unshift(Buffer.concat([start, head]));
  server.emit(socket instanceof TLSSocket ? 'secureConnection' : 'connection', socket);
}

// Shares a server's upgrade requests between our WebSocket and whatever else the server does.
import type { IncomingMessage } from 'node:http';
import type { Server } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';

type UpgradeListener = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

/** Newer versions of Node ask this before they emit `upgrade`, and cannot take a request back afterwards. */
type AskingServer = Server & { shouldUpgradeCallback?(request: IncomingMessage): boolean };

const takersOn = new WeakMap<Server, Map<string, UpgradeListener>>();

/** Gives the WebSocket requests for `path` to `take`, and to no other listener of the server. */
export function takeUpgrades(server: Server, path: string, take: UpgradeListener): void {
  takersOn.set(server, (takersOn.get(server) ?? intercept(server)).set(path, take));
}

function intercept(server: AskingServer): Map<string, UpgradeListener> {
  const takers = new Map<string, UpgradeListener>();
  const takerOf = ({ url = '', headers }: IncomingMessage): UpgradeListener | undefined =>
    headers.upgrade?.toLowerCase() === 'websocket' ? takers.get(url.replace(/\/?(\?.*)?$/, '')) : undefined;

  // Not as a listener: a WebSocket server of the host's would answer the same request a second time.
  const emit = server.emit.bind(server);
  server.emit = (event: string, ...args: unknown[]): boolean => {
    const take = event === 'upgrade' && takerOf(args[0] as IncomingMessage);
    if (!take) return emit(event, ...args);
    take(...(args as Parameters<UpgradeListener>));
    return true;
  };

  // Some clients, Java's among them, offer an HTTP/2 upgrade with every request.
  // Unless the host listens for upgrades itself, those stay the ordinary requests that they were.
  const hostListens = (): boolean => server.listenerCount('upgrade') > 1;
  const asked = server.shouldUpgradeCallback?.bind(server);
  if (asked) server.shouldUpgradeCallback = (request) => Boolean(takerOf(request)) || (hostListens() && asked(request));
  server.on('upgrade', (...upgrade: Parameters<UpgradeListener>) => hostListens() || decline(server, ...upgrade));
  return takers;
}

/** Gives the connection back to the server, with the request as it would be without its offer. */
function decline(server: Server, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  const headers = Object.entries(request.headersDistinct).filter(([name]) => name !== 'upgrade');
  const lines = headers.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
  const start = Buffer.from(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
  socket.unshift(Buffer.concat([start, head]));
  server.emit(socket instanceof TLSSocket ? 'secureConnection' : 'connection', socket);
}

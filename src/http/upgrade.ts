// Shares a server's upgrade requests between our WebSocket and whatever else the server does.
import type { IncomingMessage } from 'node:http';
import type { Server } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';

type UpgradeListener = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

/** Node asks this from 22.21 on, before it emits `upgrade`. */
type AskingServer = Server & { shouldUpgradeCallback?(request: IncomingMessage): boolean };

const isOurs = ({ url = '' }: IncomingMessage): boolean => /\/api\/ws\/?(\?|$)/.test(url);

/**
 * Takes the upgrades of `/api/ws`, under any prefix. Some clients, Java's among them, offer an HTTP/2 upgrade with
 * every request. Unless the server has another listener for upgrades, those stay the ordinary requests that they were.
 */
export function takeUpgrades(server: AskingServer, take: UpgradeListener): void {
  const isShared = (): boolean => server.listenerCount('upgrade') > 1;
  const asked = server.shouldUpgradeCallback?.bind(server);
  if (asked) server.shouldUpgradeCallback = (request) => isOurs(request) || (isShared() && asked(request));

  server.on('upgrade', (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    if (isOurs(request)) take(request, socket, head);
    else if (!isShared()) decline(server, request, socket, head);
  });
}

/** Gives the connection back to the server, with the request as it would be without its offer. */
function decline(server: Server, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  const headers = Object.entries(request.headersDistinct).filter(([name]) => name !== 'upgrade');
  const lines = headers.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
  const start = Buffer.from(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
  socket.unshift(Buffer.concat([start, head]));
  server.emit(socket instanceof TLSSocket ? 'secureConnection' : 'connection', socket);
}

// Starting and stopping the HTTP servers that commands run.
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { codeOf } from '../base/errors.ts';

/** Starts listening, and gives the URL that reaches the server from this machine. */
export async function listenOn(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'the port is in use' : codeOf(error);
    throw new Error(`Cannot listen on ${host}:${port}: ${cause}. Set another with --listen and --port.`);
  }
  return localUrl(host, (server.address() as AddressInfo).port);
}

export function isEveryAddress(host: string): boolean {
  return host === '0.0.0.0' || host === '::';
}

export function localUrl(host: string, port: number | string): string {
  const reachable = isEveryAddress(host) ? '127.0.0.1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

const CLOSE_PATIENCE_MS = 15_000;

/** Lets requests in progress finish. A connection is closed as soon as it is idle. */
export async function closeServer(server: Server): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), 20);
  const patience = setTimeout(() => server.closeAllConnections(), CLOSE_PATIENCE_MS);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(sweep);
  clearTimeout(patience);
}

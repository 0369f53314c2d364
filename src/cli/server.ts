// Starting and stopping the HTTP servers that commands run.
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { codeOf } from '../base/errors.ts';

/** Starts listening, and returns the URL that reaches the server locally. */
export async function listenOn(server: Server, hostname: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, hostname), 'listening');
  } catch (error) {
    const reason = codeOf(error) === 'EADDRINUSE' ? 'the port is in use' : codeOf(error);
    throw new Error(`Cannot listen on ${hostname}:${port}: ${reason}. Set another with --listen and --port.`, {
      cause: error,
    });
  }
  return localUrl(hostname, (server.address() as AddressInfo).port);
}

export function isWildcardAddress(hostname: string): boolean {
  return hostname === '0.0.0.0' || hostname === '::';
}

export function localUrl(hostname: string, port: number | string): string {
  const reachable = isWildcardAddress(hostname) ? '127.0.0.1' : hostname;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

const CLOSE_TIMEOUT_MS = 15_000;

/** Lets requests in progress finish. A connection is closed as soon as it is idle. */
export async function closeServer(server: Server): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), 20);
  const timeout = setTimeout(() => server.closeAllConnections(), CLOSE_TIMEOUT_MS);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(sweep);
  clearTimeout(timeout);
}

/** Resolves at SIGTERM or SIGINT. Repeats are ignored, since npm and a terminal both pass on one Ctrl-C. */
export function untilStopped(...otherSignals: NodeJS.Signals[]): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', ...otherSignals]) process.on(signal, () => resolve());
  });
}

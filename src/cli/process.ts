// What commands need of the process that they run in.

import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pino } from 'pino';
import pretty from 'pino-pretty';
import { codeOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';

/** JSON lines, or readable lines on a terminal. */
export function createLog(level: 'info' | 'warn', stream: NodeJS.WriteStream = process.stdout): Log {
  const options = {
    level,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  return pino(
    options,
    stream.isTTY ? pretty({ destination: stream, ignore: 'pid,hostname', singleLine: true }) : stream,
  );
}

/** Resolves at SIGTERM or SIGINT. Repeats are ignored, since npm and a terminal both pass on one Ctrl-C. */
export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve());
  });
}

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

export function localUrl(host: string, port: number | string): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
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

/** Users' text must not be able to move the cursor or recolour the terminal. */
export function printable(content: string): string {
  return content.replace(/\p{Cc}+/gu, ' ');
}

import { createServer } from 'node:http';
import type { Parts } from '../assemble.ts';
import { type Bus, type BusOptions, busOf, openParts } from '../bus.ts';
import { closeServer, listenOn } from './process.ts';

export interface Service {
  url: string;
  bus: Bus;
  parts: Parts;
  stop(): Promise<void>;
}

/** A started bus behind an HTTP server of its own. */
export async function startService(options: BusOptions, host: string, port: number): Promise<Service> {
  const parts = await openParts(options);
  const bus = busOf(parts);
  const server = createServer({ keepAliveTimeout: 65_000 }, bus.handler);
  try {
    const url = await listenOn(server, host, port);
    await bus.start();
    return { url, bus, parts, stop: () => closeServer(server).then(() => bus.stop()) };
  } catch (error) {
    await bus.stop();
    throw error;
  }
}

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
  server.on('upgrade', (request, socket, head) => {
    if (parts.settings.role !== 'worker' && bus.upgrade(request, socket, head)) return;
    // Some clients, Java's among them, offer an HTTP/2 upgrade with every request. Serve those as they are.
    const headers = Object.entries(request.headersDistinct).filter(([name]) => name !== 'upgrade');
    const lines = headers.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
    socket.unshift(
      Buffer.concat([
        Buffer.from(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1'),
        head,
      ]),
    );
    server.emit('connection', socket);
  });
  const stop = async (): Promise<void> => {
    await Promise.all([parts.drain(), closeServer(server)]);
    await bus.stop();
  };
  try {
    const url = await listenOn(server, host, port);
    // A worker serves no verification page, so its own address is no default for links.
    if (parts.settings.role !== 'worker') parts.settings.publicUrl ??= url;
    await bus.start();
    return { url, bus, parts, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

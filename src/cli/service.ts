import { createServer } from 'node:http';
import type { Parts } from '../assemble.ts';
import { type Bus, busOf } from '../bus.ts';
import { saveHolderUrl } from '../db/embedded.ts';
import { nodeHandler } from '../http/app.ts';
import type { Settings } from '../settings.ts';
import { closeServer, isWildcardAddress, listenOn } from './server.ts';

export interface Service {
  url: string;
  bus: Bus;
  parts: Parts;
  stop(): Promise<void>;
}

/** A started bus behind an HTTP server of its own. */
export async function serveParts(parts: Parts, hostname: string, port: number, ownsProcess = false): Promise<Service> {
  const bus = busOf(parts);
  const server = createServer({ keepAliveTimeout: 65_000 }, nodeHandler(parts.app, ownsProcess));
  if (parts.settings.role !== 'worker') bus.attach(server);
  const stop = async (): Promise<void> => {
    await Promise.all([parts.drain(), closeServer(server)]);
    await bus.stop();
  };
  try {
    const url = await listenOn(server, hostname, port);
    if (knowsPublicUrl(hostname, parts.settings.role)) parts.settings.publicUrl ??= url;
    if (parts.dataDir) saveHolderUrl(parts.dataDir, url);
    await bus.start();
    return { url, bus, parts, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/**
 * Whether the listen address can serve as the public URL. A worker serves no verification page, and a server on a
 * wildcard address cannot tell by which address people reach it.
 */
export function knowsPublicUrl(hostname: string, role: Settings['role']): boolean {
  return role !== 'worker' && !isWildcardAddress(hostname);
}

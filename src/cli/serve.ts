import { setFlagsFromString } from 'node:v8';
import { createFirstKey } from '../access/keys.ts';
import { openParts } from '../bus.ts';
import { type Flags, readConfiguration } from './environment.ts';
import { exportTraces } from './export-traces.ts';
import { HEAP_FLAGS } from './heap.ts';
import { createLog } from './output.ts';
import { loadPlugins } from './plugins.ts';
import { untilStopped } from './server.ts';
import { serveParts } from './service.ts';

export async function serveCommand(flags: Flags): Promise<void> {
  const { database, listen, port, plugins, input, settings } = readConfiguration(flags);

  setFlagsFromString(HEAP_FLAGS.join(' '));
  const log = createLog('info');
  const flushTraces = await exportTraces(log);
  const parts = await openParts({ ...input, database, logger: log, connectorTypes: await loadPlugins(plugins) });
  // Signals are caught only from here on, so the first one ends a process that is waiting to upgrade the database.
  const stopped = untilStopped();
  const service = await serveParts(parts, listen, port, true);

  const firstKey = settings.adminKey || settings.role === 'worker' ? undefined : await createFirstKey(service.parts.db);
  // The key bypasses the log, because logs are usually stored.
  if (firstKey) {
    const command = `export ZENITH_API_KEY=${firstKey} ZENITH_URL=${service.url}`;
    console.error(`\nThis is your admin key. It is shown only once:\n\n  ${command}\n`);
  }
  const store = typeof database === 'string' ? 'PostgreSQL' : 'embedded';
  log.info({ url: service.url, role: settings.role, store }, `Listening on ${service.url}`);

  await stopped;
  log.info({}, 'Stopping: finishing the work in flight');
  await service.stop().finally(flushTraces);
  log.info({}, 'Stopped');
}

import { openStore, type Store } from '../db/store.ts';
import { type Configuration, type Flags, readConfiguration } from './environment.ts';
import { createLog } from './process.ts';

/** For commands that work on the database itself, with no service running. */
export async function withStore(
  flags: Flags,
  work: (store: Store, configuration: Configuration) => Promise<void>,
): Promise<void> {
  const configuration = readConfiguration(flags);
  const store = await openStore(
    configuration.database,
    configuration.settings.leaseMs,
    createLog('warn', process.stderr),
  );
  try {
    await work(store, configuration);
  } finally {
    await store.close();
  }
}

import path from 'node:path';
import { hasEmbeddedStore } from '../db/embedded.ts';
import { dataDirOf, openStore, type Store } from '../db/store.ts';
import { type Configuration, type Flags, readConfiguration } from './environment.ts';
import { createLog } from './output.ts';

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

/** The same, where a mistyped folder must not quietly become a new, empty store. */
export function withExistingStore(flags: Flags, work: Parameters<typeof withStore>[1]): Promise<void> {
  const dataDir = dataDirOf(readConfiguration(flags).database);
  if (dataDir !== undefined && !hasEmbeddedStore(dataDir)) {
    throw new Error(`There is no store in ${path.resolve(dataDir)}. Set ZENITH_DATA_DIR, or DATABASE_URL.`);
  }
  return withStore(flags, work);
}

import path from 'node:path';
import { DataFolderInUse, hasEmbeddedStore, readHolderUrl } from '../db/embedded.ts';
import { schemaVersion } from '../db/migrate.ts';
import { dataDirOf, openStore, openStoreAsIs, type Store } from '../db/store.ts';
import type { ClientFlags } from './client.ts';
import { type Configuration, type Flags, readConfiguration } from './environment.ts';
import { createLog } from './output.ts';
import { readSecret } from './secret-variables.ts';

type Work<Result> = (store: Store, configuration: Configuration) => Promise<Result>;

/** Opens the store for a command that works on the database directly. */
export async function withStore<Result>(flags: Flags, work: Work<Result>, open = openStore): Promise<Result> {
  const configuration = readConfiguration(flags);
  const store = await open(configuration.database, configuration.settings.leaseMs, createLog('warn', process.stderr));
  try {
    return await work(store, configuration);
  } finally {
    await store.close();
  }
}

/** Like `withStore`, but a mistyped folder is an error and does not become a new, empty store. */
export function withExistingStore<Result>(flags: Flags, work: Work<Result>, open = openStore): Promise<Result> {
  const dataDir = dataDirOf(readConfiguration(flags).database);
  if (dataDir !== undefined && !hasEmbeddedStore(dataDir)) {
    throw new Error(`There is no store in ${path.resolve(dataDir)}. Set ZENITH_DATA_DIR, or DATABASE_URL.`);
  }
  return withStore(flags, work, open);
}

/** For commands that only read. They do not migrate, so an older release can keep running on the database. */
export function withReadOnlyStore<Result>(flags: Flags, work: Work<Result>): Promise<Result> {
  const read: Work<Result> = async (store, configuration) => {
    if ((await schemaVersion(store.db)) === 0) throw new Error('zenith-bus has never run on this database.');
    return work(store, configuration);
  };
  return withExistingStore(flags, read, openStoreAsIs);
}

export function readServiceKey(flags: ClientFlags): string | undefined {
  return flags.key ?? readSecret('ZENITH_API_KEY') ?? readSecret('ZENITH_ADMIN_KEY');
}

/** Runs `directly` on the store. If a running service holds the embedded store, runs `byService` instead. */
export async function withStoreOrService<Result>(
  flags: ClientFlags,
  directly: () => Promise<Result>,
  byService: (service: ClientFlags) => Promise<Result>,
): Promise<Result> {
  try {
    return await directly();
  } catch (error) {
    if (!(error instanceof DataFolderInUse)) throw error;
    // ZENITH_URL is ignored, since it may name another installation than the folder's.
    const url = flags.url ?? readHolderUrl(error.dataDir);
    const key = readServiceKey(flags);
    if (url && key) return byService({ url, key });
    const remedy = url ? 'set ZENITH_API_KEY to an admin key for it' : 'give the address of its API with --url';
    throw new Error(`A running process holds the data folder. Stop it, or ${remedy}.`, { cause: error });
  }
}

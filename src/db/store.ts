import type pg from 'pg';
import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import type { Database } from './database.ts';
import { openEmbedded } from './embedded.ts';
import { vacuumEmbedded } from './embedded-vacuum.ts';
import { migrate } from './migrate.ts';
import { connectionConfig, openPostgres } from './postgres.ts';
import { Signals } from './signals.ts';

/** A PostgreSQL URL, a `pg` pool, or the folder of the embedded store. */
export type DatabaseSource = string | pg.Pool | { dataDir: string };

export interface Store {
  db: Database;
  signals: Signals;
  /** Set for the embedded store. */
  dataDir: string | undefined;
  /** Starts the background work of a running service. */
  start(): void;
  close(): Promise<void>;
}

const VACUUM_INTERVAL_MS = 5_000;

export function dataDirOf(source: DatabaseSource): string | undefined {
  return typeof source === 'object' && 'dataDir' in source ? source.dataDir : undefined;
}

/** Opens either kind of database as it is, for commands that only read. */
export async function openStoreAsIs(source: DatabaseSource, leaseMs: number, log: Log): Promise<Store> {
  return typeof source === 'object' && 'dataDir' in source
    ? embeddedStore(source.dataDir, log)
    : postgresStore(source, leaseMs, log);
}

/** Opens it and brings its schema up to date. */
export async function openStore(source: DatabaseSource, leaseMs: number, log: Log): Promise<Store> {
  const store = await openStoreAsIs(source, leaseMs, log);
  try {
    await migrate(store.db.withoutTimeouts, store.dataDir === undefined, log);
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function embeddedStore(dataDir: string, log: Log): Promise<Store> {
  const db = await openEmbedded(dataDir);
  const vacuuming = new Loop('Vacuuming the embedded store', VACUUM_INTERVAL_MS, log, () => vacuumEmbedded(db));
  return {
    db,
    signals: new Signals(db, undefined, log),
    dataDir,
    start: () => vacuuming.start(),
    close: () => vacuuming.stop().then(() => db.close()),
  };
}

function postgresStore(source: string | pg.Pool, leaseMs: number, log: Log): Store {
  const db = openPostgres(source, Math.ceil(leaseMs / 2));
  const signals = new Signals(db, typeof source === 'string' ? connectionConfig(source) : source.options, log);
  return {
    db,
    signals,
    dataDir: undefined,
    start: () => signals.start(),
    close: () => signals.stop().then(() => db.close()),
  };
}

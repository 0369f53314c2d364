import { readdir, readFile } from 'node:fs/promises';
import type { Log } from '../base/log.ts';
import { type Database, one, type Queryable } from './database.ts';
import { raw, sql } from './sql.ts';

const FOLDER = new URL('../../migrations/', import.meta.url);

/** Applies the numbered files in `migrations/` that this database lacks, all or nothing. */
export async function migrate(db: Database, log: Log): Promise<void> {
  const applied = await db.transaction((tx) => migrateWithin(tx));
  if (applied > 0) log.info({ applied }, 'Migrated the database');
}

/** The same inside a transaction, and perhaps only up to a version. Gives how many it applied. */
export async function migrateWithin(tx: Queryable, upTo = Number.POSITIVE_INFINITY): Promise<number> {
  const files = (await readdir(FOLDER)).sort();
  // A transaction's lock, because a session's would be left behind on a pooler's connection.
  await tx.query(sql`select pg_advisory_xact_lock(hashtext('zenith_bus.migrations'))`);
  await checkServer(tx);
  const version = await schemaVersion(tx);
  if (version > files.length) {
    throw new Error(
      `The database has schema version ${version}, but this zenith-bus only knows ${files.length}. ` +
        'Upgrade zenith-bus. Nothing was changed.',
    );
  }
  const missing = files.slice(version, upTo);
  for (const file of missing) {
    await tx.query(raw(`set local search_path = zenith_bus; ${await readFile(new URL(file, FOLDER), 'utf8')}`));
    await tx.query(sql`insert into zenith_bus.migrations (version) values (${Number.parseInt(file, 10)})`);
  }
  return missing.length;
}

export async function schemaVersion(db: Queryable): Promise<number> {
  const { present } = await one<{ present: boolean }>(
    db,
    sql`select exists (select from pg_tables where schemaname = 'zenith_bus' and tablename = 'migrations') as present`,
  );
  if (!present) return 0;
  return (await one<{ version: number }>(db, sql`select max(version) as version from zenith_bus.migrations`)).version;
}

async function checkServer(db: Queryable): Promise<void> {
  const { major, encoding } = await one<{ major: number; encoding: string }>(
    db,
    sql`select current_setting('server_version_num')::int / 10000 as major,
               current_setting('server_encoding') as encoding`,
  );
  if (major < 15) throw new Error(`zenith-bus needs PostgreSQL 15 or later; this server is ${major}.`);
  if (encoding !== 'UTF8') throw new Error(`zenith-bus needs a database with encoding UTF8; this one has ${encoding}.`);
}

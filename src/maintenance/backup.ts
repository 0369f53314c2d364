// A backup is gzipped JSON Lines: a header; for each table, its name in an array and then its rows; and a trailer.
// Rows are in the schema of the version that wrote them, which restore builds before it migrates.

import { once } from 'node:events';
import { Readable } from 'node:stream';
import { createGzip, type Gzip } from 'node:zlib';
import { z } from 'zod';
import { audit, INSTALLATION_TARGET } from '../access/audit.ts';
import { type Route, route } from '../api/route.ts';
import type { Database, Queryable } from '../db/database.ts';
import { readInBatches } from '../db/database.ts';
import { withEmbeddedCopy } from '../db/embedded.ts';
import { schemaVersion } from '../db/migrate.ts';
import { sql, table } from '../db/sql.ts';
import type { Store } from '../db/store.ts';

export const BACKUP_FORMAT = 'zenith-bus backup 1';

export interface BackupHeader {
  format: string;
  schemaVersion: number;
  createdAt: string;
  /**
   * The last value of each sequence, which cannot be told from the rows once some are deleted. Older backups lack it.
   */
  sequences?: Record<string, number>;
}

export type BackupMarker = ['table', string] | ['end', number];

/** The tables that a backup holds: all but those with transient state, and the record of migrations. */
export async function listDataTables(db: Queryable): Promise<string[]> {
  const rows = await db.query<{ name: string }>(sql`
    select tablename as name from pg_tables
    where schemaname = 'zenith_bus' and tablename not in ('migrations', 'processes', 'pushes', 'sessions', 'config_version')
    order by tablename`);
  return rows.map((row) => row.name);
}

export const BACKUP_PATH = '/api/backup';

const FETCH_ROWS = 100;

async function readSequences(db: Queryable): Promise<Record<string, number>> {
  const rows = await db.query<{ name: string; last: number }>(sql`
    select 'zenith_bus.' || sequencename as name, last_value as last from pg_sequences
    where schemaname = 'zenith_bus' and last_value is not null`);
  return Object.fromEntries(rows.map(({ name, last }) => [name, last]));
}

/** Streams a backup. If it cannot be finished, the stream fails, and the part that was read cannot be restored. */
export function streamBackup(withDatabase: (read: (db: Database) => Promise<void>) => Promise<void>): Readable {
  const gzip = createGzip({ level: 1 });
  withDatabase((db) => db.withoutTimeouts.transaction((tx) => writeBackup(tx, gzip), { snapshot: true })).then(
    () => gzip.end(),
    (error) => gzip.destroy(error),
  );
  return gzip;
}

async function writeBackup(tx: Queryable, gzip: Gzip): Promise<void> {
  const abandoned = new AbortController();
  gzip.once('close', () => abandoned.abort());
  async function write(lines: string[]): Promise<void> {
    if (!gzip.write(`${lines.join('\n')}\n`)) await once(gzip, 'drain', { signal: abandoned.signal });
  }
  const writeJsonLine = (entry: BackupHeader | BackupMarker): Promise<void> => write([JSON.stringify(entry)]);

  await writeJsonLine({
    format: BACKUP_FORMAT,
    schemaVersion: await schemaVersion(tx),
    createdAt: new Date().toISOString(),
    sequences: await readSequences(tx),
  });
  let count = 0;
  for (const name of await listDataTables(tx)) {
    await writeJsonLine(['table', name]);
    // A json column can hold line breaks between its tokens.
    const lines = sql`select translate(to_json(t)::text, E'\\n\\r', '  ') as line from ${table(name)} t`;
    for await (const rows of readInBatches<{ line: string }>(tx, lines, FETCH_ROWS)) {
      count += rows.length;
      await write(rows.map((row) => row.line));
    }
  }
  await writeJsonLine(['end', count]);
}

/** The `backup` command uses this route when a running service holds the embedded store. */
export function backupRoute({ db, dataDir }: Store): Route {
  return route({
    method: 'GET',
    path: BACKUP_PATH,
    name: 'downloadBackup',
    summary: 'A backup of everything, for a platform key with every permission',
    access: 'admin',
    reply: z.never(),
    produces: 'application/gzip',
    async handle({ caller }) {
      await audit(db, caller, 'backup.create', INSTALLATION_TARGET);
      // The embedded store has one connection, which a slow download must not hold.
      const backup = streamBackup((read) => (dataDir === undefined ? read(db) : withEmbeddedCopy(db, dataDir, read)));
      return new Response(Readable.toWeb(backup) as ReadableStream, {
        headers: { 'Content-Type': 'application/gzip', 'Cache-Control': 'no-store' },
      });
    },
  });
}

import { once } from 'node:events';
import { Readable } from 'node:stream';
import { createGzip, type Gzip } from 'node:zlib';
import { z } from 'zod';
import { audit } from '../access/audit.ts';
import { can, NO_TENANT } from '../api/caller.ts';
import { ALL_PERMISSIONS } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import { forbidden } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Database, Queryable } from '../db/database.ts';
import { withEmbeddedCopy } from '../db/embedded.ts';
import { schemaVersion } from '../db/migrate.ts';
import { raw, sql } from '../db/sql.ts';
import type { Store } from '../db/store.ts';
import { dataTables, FORMAT, type Header, type Marker } from './backup-format.ts';

export const BACKUP_PATH = '/api/backup';

const FETCH_ROWS = 100;

/** A backup as a stream. If it cannot be finished, the stream fails, and what was read of it does not restore. */
export function streamBackup(withDatabase: (read: (db: Database) => Promise<void>) => Promise<void>): Readable {
  const gzip = createGzip({ level: 1 });
  withDatabase((db) => db.patient.transaction((tx) => writeAll(tx, gzip))).then(
    () => gzip.end(),
    (error) => gzip.destroy(error),
  );
  return gzip;
}

async function writeAll(tx: Queryable, gzip: Gzip): Promise<void> {
  const abandoned = new AbortController();
  gzip.once('close', () => abandoned.abort());
  async function write(lines: string[]): Promise<void> {
    if (!gzip.write(`${lines.join('\n')}\n`)) await once(gzip, 'drain', { signal: abandoned.signal });
  }
  const mark = (entry: Header | Marker): Promise<void> => write([JSON.stringify(entry)]);

  await tx.query(sql`set transaction isolation level repeatable read, read only`);
  await mark({ format: FORMAT, schemaVersion: await schemaVersion(tx), createdAt: new Date().toISOString() });
  let count = 0;
  for (const table of await dataTables(tx)) {
    await mark(['table', table]);
    // A json column can hold line breaks between its tokens.
    await tx.query(
      raw(
        `declare backup cursor for select translate(to_json(t)::text, E'\\n\\r', '  ') as line from zenith_bus.${table} t`,
      ),
    );
    for (;;) {
      const rows = await tx.query<{ line: string }>(raw(`fetch ${FETCH_ROWS} from backup`));
      if (rows.length === 0) break;
      count += rows.length;
      await write(rows.map((row) => row.line));
    }
    await tx.query(sql`close backup`);
  }
  await mark(['end', count]);
}

/** How the command reaches an embedded store that a service holds. */
export function backupRoute({ db, dataDir }: Store): Route {
  return route({
    method: 'GET',
    path: BACKUP_PATH,
    summary: 'A backup of everything, for a platform key with every permission',
    access: 'platform',
    reply: z.never(),
    produces: 'application/gzip',
    async handle({ caller }) {
      if (!can(caller, ALL_PERMISSIONS))
        throw forbidden(text('A backup needs a key with every permission.', '备份需要拥有全部权限的密钥。'));
      await audit(db, caller, 'backup.create', { id: '', tenantId: NO_TENANT });
      // The embedded store has one connection, which a slow download must not hold.
      const backup = streamBackup((read) => (dataDir === undefined ? read(db) : withEmbeddedCopy(db, dataDir, read)));
      return new Response(Readable.toWeb(backup) as ReadableStream, {
        headers: { 'Content-Type': 'application/gzip', 'Cache-Control': 'no-store' },
      });
    },
  });
}

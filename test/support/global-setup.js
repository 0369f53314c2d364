import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { openEmbedded } from '../../dist/db/embedded.js';
import { migrateWithin } from '../../dist/db/migrate.js';
import { startPostgres } from './postgres.js';
import { findProgram } from './programs.js';

/** The embedded store's first start and its migrations take seconds, so tests copy a folder that has had them. */
async function makeTemplates(scratch) {
  const [empty, migrated] = [path.join(scratch, 'empty'), path.join(scratch, 'migrated')];
  await (await openEmbedded(empty)).close();
  cpSync(empty, migrated, { recursive: true });
  const db = await openEmbedded(migrated);
  await db.transaction((tx) => migrateWithin(tx));
  await db.close();
}

export default async function setup({ provide }) {
  const scratch = mkdtempSync(path.join(tmpdir(), 'zenith-test-'));
  const [server] = await Promise.all([
    findProgram('initdb') && startPostgres({ fsync: 'off' }),
    makeTemplates(scratch),
  ]);
  provide('scratch', scratch);
  provide('postgresUrl', server?.url);
  return async () => {
    await server?.remove();
    rmSync(scratch, { recursive: true, force: true });
  };
}

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { openEmbedded } from '../../dist/db/embedded.js';
import { startPostgres } from './postgres.js';
import { findProgram } from './programs.js';

export default async function setup({ provide }) {
  const scratch = mkdtempSync(path.join(tmpdir(), 'zenith-test-'));
  // A first start of the embedded store takes seconds, so tests copy this one.
  const template = path.join(scratch, 'template');
  const [server] = await Promise.all([
    findProgram('initdb') && startPostgres({ fsync: 'off' }),
    openEmbedded(template).then((db) => db.close()),
  ]);
  provide('scratch', scratch);
  provide('postgresUrl', server?.url);
  return async () => {
    await server?.remove();
    rmSync(scratch, { recursive: true, force: true });
  };
}

import { renameSync } from 'node:fs';
import path from 'node:path';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { Cipher } from './cipher.ts';
import { KEY_FILE, NEXT_KEY_FILE, newKey, readKeyFile, writeKeyFile } from './key-file.ts';
import { aadFor } from './sealed-columns.ts';

const KEY_CHECK_AAD = aadFor('encryption_check.sealed', 1);
export const HOW_TO_MAKE_A_KEY = 'Make one with: openssl rand -hex 32';

export function missingKeyError(): Error {
  return new Error(
    `With PostgreSQL, ZENITH_ENCRYPTION_KEY (the library's encryptionKey) must be set. ${HOW_TO_MAKE_A_KEY}`,
  );
}

/** The cipher for this database: from the given key, or else from the embedded store's key file. */
export async function openCipher(db: Queryable, key: Buffer | undefined, dataDir: string | undefined): Promise<Cipher> {
  const isNew = (await readKeyCheck(db)) === null;
  if (dataDir !== undefined) await finishKeyChange(db, dataDir);
  const found = key ?? (dataDir === undefined ? undefined : loadKeyFile(dataDir, isNew));
  if (!found) throw isNew ? missingKeyError() : wrongKeyError();

  const cipher = new Cipher(found);
  if (isNew) {
    await db.query(sql`
      insert into zenith_bus.encryption_check (sealed) values (${sealKeyCheck(cipher)}) on conflict do nothing`);
  }
  // With a wrong key every signed delivery would go dead, so a typo must stop the start instead.
  if (!(await keyOpensDatabase(db, cipher))) throw wrongKeyError();
  return cipher;
}

/** The database holds an empty value that is sealed with its key, so a key can be tested. */
export async function keyOpensDatabase(db: Queryable, cipher: Cipher): Promise<boolean> {
  return cipher.open(await readKeyCheck(db), KEY_CHECK_AAD) !== undefined;
}

export function sealKeyCheck(cipher: Cipher): string {
  return cipher.seal('', KEY_CHECK_AAD);
}

/**
 * `rekey` keeps the new key in a second file until the database is sealed with it. This puts that file in place if the
 * database now is. Call it after `rekey`, and at start in case of a crash.
 */
export async function finishKeyChange(db: Queryable, dataDir: string): Promise<void> {
  const next = readKeyFile(dataDir, NEXT_KEY_FILE);
  if (next && (await keyOpensDatabase(db, new Cipher(next)))) {
    renameSync(path.join(dataDir, NEXT_KEY_FILE), path.join(dataDir, KEY_FILE));
  }
}

async function readKeyCheck(db: Queryable): Promise<string | null> {
  const [row] = await db.query<{ sealed: string }>(sql`select sealed from zenith_bus.encryption_check`);
  return row?.sealed ?? null;
}

function loadKeyFile(dataDir: string, mayCreate: boolean): Buffer | undefined {
  if (mayCreate && !readKeyFile(dataDir)) writeKeyFile(dataDir, KEY_FILE, newKey());
  return readKeyFile(dataDir);
}

function wrongKeyError(): Error {
  return new Error(
    'The encryption key does not open this database. Set ZENITH_ENCRYPTION_KEY (or put back encryption.key in the ' +
      'data folder) to the key that it was made with. If that key is lost, `zenith-bus rekey --forget` gives up the ' +
      'secrets that it protected and keeps everything else.',
  );
}

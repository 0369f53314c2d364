import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { Cipher } from './cipher.ts';
import { placeOf } from './places.ts';

const KEY_BYTES = 32;
const CHECK_PLACE = placeOf('encryption_check.sealed', 1);
export const HOW_TO_MAKE_A_KEY = 'Make one with: openssl rand -hex 32';

export function decodeKey(written: string): Buffer | undefined {
  const trimmed = written.trim();
  if (/^[0-9a-f]{64}$/i.test(trimmed)) return Buffer.from(trimmed, 'hex');
  return /^[\w+/-]{43}=?$/.test(trimmed) ? Buffer.from(trimmed, 'base64') : undefined;
}

export function missingKey(): Error {
  return new Error(
    `With PostgreSQL, ZENITH_ENCRYPTION_KEY (the library's encryptionKey) must be set. ${HOW_TO_MAKE_A_KEY}`,
  );
}

/** The cipher for this database: from the given key, or else from the embedded store's key file. */
export async function openCipher(db: Queryable, key: Buffer | undefined, dataDir: string | undefined): Promise<Cipher> {
  const isNew = (await readCheck(db)) === null;
  const found = key ?? (dataDir === undefined ? undefined : keyFromFile(dataDir, isNew));
  if (!found) throw isNew ? missingKey() : wrongKey();

  const cipher = new Cipher(found);
  if (isNew) {
    await db.query(sql`
      insert into zenith_bus.encryption_check (sealed) values (${cipher.seal('', CHECK_PLACE)}) on conflict do nothing`);
  }
  // With a wrong key every signed delivery would go dead, so a typo must stop the start instead.
  if (cipher.open(await readCheck(db), CHECK_PLACE) === undefined) throw wrongKey();
  return cipher;
}

async function readCheck(db: Queryable): Promise<string | null> {
  const [row] = await db.query<{ sealed: string }>(sql`select sealed from zenith_bus.encryption_check`);
  return row?.sealed ?? null;
}

function keyFromFile(dataDir: string, mayCreate: boolean): Buffer | undefined {
  const file = path.join(dataDir, 'encryption.key');
  if (!existsSync(file)) {
    if (!mayCreate) return undefined;
    writeFileSync(`${file}.new`, `${randomBytes(KEY_BYTES).toString('hex')}\n`, { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }
  const key = decodeKey(readFileSync(file, 'utf8'));
  if (!key) throw new Error(`${file} must hold 32 bytes as hex or base64.`);
  return key;
}

function wrongKey(): Error {
  return new Error(
    'The encryption key does not open this database. Set ZENITH_ENCRYPTION_KEY (or put back encryption.key in the ' +
      'data folder) to the key that it was made with. If that key is lost, `zenith-bus rekey --forget` gives up the ' +
      'secrets that it protected and keeps everything else.',
  );
}

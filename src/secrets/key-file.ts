// The encryption key as text, and the file that the embedded store keeps it in.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { syncPath } from '../base/sync-path.ts';

export const KEY_FILE = 'encryption.key';
export const NEXT_KEY_FILE = 'encryption.key.next';

export function newKey(): Buffer {
  return randomBytes(32);
}

export function decodeKey(written: string): Buffer | undefined {
  const trimmed = written.trim();
  if (/^[0-9a-f]{64}$/i.test(trimmed)) return Buffer.from(trimmed, 'hex');
  return /^[\w+/-]{43}=?$/.test(trimmed) ? Buffer.from(trimmed, 'base64') : undefined;
}

export function readKeyFile(dataDir: string, name = KEY_FILE): Buffer | undefined {
  const file = path.join(dataDir, name);
  if (!existsSync(file)) return undefined;
  const key = decodeKey(readFileSync(file, 'utf8'));
  if (!key) throw new Error(`${file} must hold 32 bytes as hex or base64.`);
  return key;
}

/** Writes atomically and syncs, so the key is on disk before anything is sealed with it. */
export function writeKeyFile(dataDir: string, name: string, key: Buffer): void {
  const file = path.join(dataDir, name);
  writeFileSync(`${file}.draft`, `${key.toString('hex')}\n`, { mode: 0o600, flush: true });
  renameSync(`${file}.draft`, file);
  syncPath(dataDir);
}

/**
 * Copies the current key to a dated file, and returns its name. Older backups need it, and it may have no other copy.
 */
export function keepOldKey(dataDir: string): string | undefined {
  const key = readKeyFile(dataDir);
  if (!key) return undefined;
  const name = `${KEY_FILE}.until-${new Date().toISOString().replace(/[-:.]/g, '')}`;
  writeKeyFile(dataDir, name, key);
  return name;
}

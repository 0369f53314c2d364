import { closeSync, constants, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import path from 'node:path';
import pg from 'pg';
import { Database } from './database.ts';
import { EmbeddedServer, ThreadSocket } from './embedded-server.ts';
import { sql } from './sql.ts';

const require = createRequire(import.meta.url);

const STORE_FOLDER = 'pglite';
const COPIES_FOLDER = 'copies';
const URL_FILE = 'url';

export class DataFolderInUse extends Error {
  constructor(readonly dataDir: string) {
    super(
      `The data folder ${path.resolve(dataDir)} is in use by another zenith-bus process. ` +
        'Stop that one first, or use its HTTP API. Several processes need PostgreSQL (DATABASE_URL).',
    );
  }
}

/** Opens the embedded store through the same driver as PostgreSQL, so the two cannot disagree on a type. */
export async function openEmbedded(dataDir: string): Promise<Database> {
  const unlock = lockFolder(dataDir);
  // Remove what a process that crashed may have left.
  rmSync(path.join(dataDir, COPIES_FOLDER), { recursive: true, force: true });
  rmSync(path.join(dataDir, URL_FILE), { force: true });
  const server = new EmbeddedServer(path.resolve(dataDir, STORE_FOLDER));
  await server.start().catch((error) => {
    unlock();
    throw error;
  });

  // A pool of one is also the mutex that keeps callers out of each other's transactions.
  const pool = new pg.Pool({
    max: 1,
    idleTimeoutMillis: 0,
    user: 'postgres',
    database: 'postgres',
    ssl: false,
    stream: () => new ThreadSocket(server),
  });
  // Whoever queries next reports a crash. Without a listener, the event would end the process.
  pool.on('error', () => {});
  return new Database(pool, {
    async close() {
      await pool.end();
      await server.stop();
      unlock();
    },
  });
}

export function hasEmbeddedStore(dataDir: string): boolean {
  return existsSync(path.join(dataDir, STORE_FOLDER));
}

/** Tells a command that finds the folder in use where its holder listens. */
export function saveHolderUrl(dataDir: string, url: string): void {
  writeFileSync(path.join(dataDir, URL_FILE), url);
}

export function readHolderUrl(dataDir: string): string | undefined {
  const file = path.join(dataDir, URL_FILE);
  return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
}

/** Opens a copy of the store as it is now. The store itself waits only while its files are copied. */
export async function withEmbeddedCopy(
  db: Database,
  dataDir: string,
  read: (copy: Database) => Promise<void>,
): Promise<void> {
  const copyDir = path.join(dataDir, COPIES_FOLDER, crypto.randomUUID());
  try {
    await db.transaction(async (tx) => {
      await tx.query(sql`checkpoint`);
      await cp(path.join(dataDir, STORE_FOLDER), path.join(copyDir, STORE_FOLDER), {
        recursive: true,
        mode: constants.COPYFILE_FICLONE,
      });
    });
    const copy = await openEmbedded(copyDir);
    await read(copy).finally(() => copy.close());
  } finally {
    await rm(copyDir, { recursive: true, force: true });
  }
}

/** The system holds this lock for as long as the process lives, frozen or not. The file is never deleted. */
function lockFolder(dataDir: string): () => void {
  const { tryLock } = require('fs-native-extensions') as { tryLock(fd: number): boolean };
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const fd = openSync(path.join(dataDir, 'lock'), 'a');
  if (tryLock(fd)) return () => closeSync(fd);
  closeSync(fd);
  throw new DataFolderInUse(dataDir);
}

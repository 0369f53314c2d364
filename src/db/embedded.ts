import { once } from 'node:events';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { Duplex } from 'node:stream';
import type { Worker } from 'node:worker_threads';
import pg from 'pg';
import { startThread } from '../base/built.ts';
import { Database } from './database.ts';

const require = createRequire(import.meta.url);

export class DataFolderInUse extends Error {
  constructor(dataDir: string) {
    super(
      `The data folder ${path.resolve(dataDir)} is in use by another zenith-bus process. ` +
        'Stop that one first, or use its HTTP API. Several processes need PostgreSQL (DATABASE_URL).',
    );
  }
}

/** Opens the embedded store through the same driver as PostgreSQL, so the two cannot disagree on a type. */
export async function openEmbedded(dataDir: string): Promise<Database> {
  const unlock = lockFolder(dataDir);
  const thread = startThread('db/embedded-thread.js', { folder: path.resolve(dataDir, 'pglite') });
  const exited = new Promise((resolve) => thread.once('exit', resolve)).then(unlock);
  await once(thread, 'message');

  // A pool of one is also the mutex that keeps callers out of each other's transactions.
  const pool = new pg.Pool({
    max: 1,
    idleTimeoutMillis: 0,
    user: 'postgres',
    database: 'postgres',
    ssl: false,
    stream: () => new ThreadSocket(thread),
  });
  return new Database(pool, {
    idleInTransactionMs: 0,
    queryTimeoutMs: 0,
    async close() {
      await pool.end();
      thread.postMessage('close');
      await exited;
    },
  });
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

/** What `pg` needs of a socket. It corks the messages of one query, so they reach the thread together. */
class ThreadSocket extends Duplex {
  readonly #onReply = (reply: Uint8Array): void => {
    if (reply.length > 0) this.push(reply);
  };

  constructor(private readonly thread: Worker) {
    super();
    thread.on('message', this.#onReply);
  }

  connect(): void {
    process.nextTick(() => this.emit('connect'));
  }

  setNoDelay(): void {}

  ref(): void {}

  unref(): void {}

  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    this.thread.postMessage(Buffer.concat(writes.map((write) => write.chunk)));
    done();
  }

  override _final(done: () => void): void {
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.thread.off('message', this.#onReply);
    done(error);
  }
}

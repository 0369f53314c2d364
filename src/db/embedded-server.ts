// The embedded store's thread, as a server that `pg` connects to. A thread that has crashed is started again.
import { statfsSync } from 'node:fs';
import path from 'node:path';
import { Duplex } from 'node:stream';
import type { Worker } from 'node:worker_threads';
import { startThread } from '../base/package.ts';
import { DISK_FULL_CODES } from './errors.ts';

/** Two files of the write-ahead log. With less, it would only crash again. */
const BYTES_TO_RESTART = 32 * 2 ** 20;

interface Running {
  thread: Worker;
  /** Gives the cause. */
  exited: Promise<Error>;
}

export class EmbeddedServer {
  #running: Promise<Running> | undefined;
  #hasCrashed = false;

  constructor(private readonly folder: string) {}

  start(): Promise<Running> {
    this.#running ??= this.#startThread().catch((error) => {
      this.#running = undefined;
      throw error;
    });
    return this.#running;
  }

  async stop(): Promise<void> {
    const running = await this.#running?.catch(() => undefined);
    running?.thread.postMessage('close');
    await running?.exited;
  }

  async #startThread(): Promise<Running> {
    if (this.#hasCrashed) {
      const { bavail, bsize } = statfsSync(path.dirname(this.folder));
      if (bavail * bsize < BYTES_TO_RESTART) throw this.#diskError('ENOSPC');
    }
    const thread = startThread('db/embedded-thread.js', { folder: this.folder });
    let cause = new Error('the embedded store has stopped');
    const exited = new Promise<Error>((resolve) => {
      thread.on('error', (error) => {
        cause = error;
      });
      thread.on('message', (message: { diskError?: string }) => {
        if (message.diskError) cause = this.#diskError(message.diskError);
      });
      thread.once('exit', () => {
        [this.#running, this.#hasCrashed] = [undefined, true];
        resolve(cause);
      });
    });
    await new Promise((resolve, reject) => {
      thread.once('message', (message) => message === 'ready' && resolve(message));
      void exited.then(reject);
    });
    return { thread, exited };
  }

  #diskError(code: string): Error {
    const dataDir = path.dirname(this.folder);
    const why = DISK_FULL_CODES.includes(code)
      ? `The disk of ${dataDir} is full. The embedded store needs 32 MiB free to go on.`
      : `The disk of ${dataDir} failed with ${code}.`;
    return Object.assign(new Error(why), { code });
  }
}

/** What `pg` needs of a socket. It corks the messages of one query, so they reach the thread together. */
export class ThreadSocket extends Duplex {
  #thread: Worker | undefined;
  readonly #onReply = (reply: Uint8Array): void => {
    if (reply.length > 0) this.push(reply);
  };

  constructor(private readonly server: EmbeddedServer) {
    super();
  }

  connect(): void {
    this.server.start().then(
      ({ thread, exited }) => {
        this.#thread = thread.on('message', this.#onReply);
        void exited.then((cause) => this.destroy(cause));
        this.emit('connect');
      },
      (error) => this.destroy(error),
    );
  }

  setNoDelay(): void {}
  ref(): void {}
  unref(): void {}
  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    this.#thread?.postMessage(Buffer.concat(writes.map((write) => write.chunk)));
    done();
  }

  override _final(done: () => void): void {
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#thread?.off('message', this.#onReply);
    done(error);
  }
}

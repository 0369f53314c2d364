import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import type { Database } from './database.ts';
import { sql } from './sql.ts';

/** Signals make most polls unnecessary, but polling alone is enough: PgBouncer passes no signal on. */
export const POLL_MS = 250;

const CHANNEL = 'zenith_bus';
const NOTIFY_GAP_MS = 20;
const RECONNECT_MS = 1_000;

/**
 * Wakes whoever waits for a topic, in this process at once and in others through NOTIFY.
 * A topic is a job type, or `pushes`, and is sent with `signal` on the database or on a transaction.
 * A signal only saves waiting for the next poll, so a lost one costs nothing else.
 */
export class Signals {
  readonly #emitter = new EventEmitter();
  readonly #sender = crypto.randomUUID();
  readonly #unsent = new Set<string>();
  readonly #listening: Loop;
  #notifying: Promise<void> | undefined;
  #listener: pg.Client | undefined;

  /** `connection` is absent for the embedded store, which no other process shares. */
  constructor(
    private readonly db: Database,
    private readonly connection: pg.ClientConfig | undefined,
    log: Log,
  ) {
    this.#listening = new Loop('Listening for other processes', RECONNECT_MS, log, () => this.#listen());
    db.sendSignalsTo((topic) => this.#send(topic));
  }

  on(topic: string, listener: () => void): void {
    this.#emitter.on(topic, listener);
  }

  #send(topic: string): void {
    this.#emitter.emit(topic);
    this.tellOthers(topic);
  }

  /** After the commit, because NOTIFY inside a transaction would make commits queue behind each other. */
  tellOthers(topic: string): void {
    if (!this.connection) return;
    this.#unsent.add(topic);
    this.#notifying ??= this.#notify();
  }

  start(): void {
    if (this.connection) this.#listening.start();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#listening.stop(), this.#notifying]);
    await this.#listener?.end();
  }

  async #notify(): Promise<void> {
    while (this.#unsent.size > 0) {
      const message = [this.#sender, ...this.#unsent].join(' ');
      this.#unsent.clear();
      await this.db
        .query(sql`select pg_notify(${CHANNEL}, ${message}), set_config('synchronous_commit', 'off', true)`)
        .catch(() => {});
      await sleep(NOTIFY_GAP_MS);
    }
    this.#notifying = undefined;
  }

  async #listen(): Promise<void> {
    if (this.#listener) return;
    const client = new pg.Client(this.connection);
    const drop = (): void => {
      if (this.#listener === client) this.#listener = undefined;
      void client.end();
    };
    client.on('error', drop);
    client.on('notification', ({ payload = '' }) => {
      const [sender, ...topics] = payload.split(' ');
      if (sender !== this.#sender) for (const topic of topics) this.#emitter.emit(topic);
    });
    try {
      await client.connect();
      await client.query(`listen ${CHANNEL}`);
      this.#listener = client;
    } catch (error) {
      drop();
      throw error;
    }
  }
}

import pLimit, { type LimitFunction } from 'p-limit';
import type pg from 'pg';
import { notFound } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import type { Text } from '../base/text.ts';
import { MAX_TIMER_MS } from '../base/time.ts';
import { Connection } from './connection.ts';
import { DatabaseUnavailable } from './errors.ts';
import { NO_TIMEOUTS, statementSetup, type Timeouts, transactionSetup } from './session.ts';
import { raw, type Sql, sql } from './sql.ts';

/** The database, or one transaction in it. Rows come back with camelCase field names. */
export interface Queryable {
  query<Row = unknown>(statement: Sql): Promise<Row[]>;
}

/** A `Queryable` that can also wake workers, for code that makes jobs. */
export interface Writable extends Queryable {
  /** Tells whoever waits for a topic, once what has been written is committed. See signals.ts. */
  signal(topic: string): void;
}

export interface DatabaseOptions {
  /** Absent for the embedded store, which has one session, and sets that up itself. */
  timeouts?: Timeouts;
  /** Keeps its users to some of the pool's connections. */
  limit?: LimitFunction;
  close(): Promise<void>;
}

export interface TransactionOptions {
  lockTimeoutMs?: number;
  /** It only reads, and sees the database as it was at one moment. */
  snapshot?: boolean;
}

/** A statement that is this far past the server's own timeout is taken for a lost connection. */
const REPLY_GRACE_MS = 5_000;
const CONNECTION_WAIT_MS = 10_000;

export class Database implements Writable {
  /** What goes before a statement that is a transaction by itself. */
  readonly #setup: string[];

  constructor(
    private readonly pool: pg.Pool,
    private readonly options: DatabaseOptions,
    private readonly shared = { closed: false, calls: new InFlight(), onSignal: (_topic: string): void => {} },
  ) {
    this.#setup = options.timeouts ? statementSetup(options.timeouts) : [];
  }

  /** One statement, as a transaction by itself. */
  query<Row = unknown>(statement: Sql): Promise<Row[]> {
    return this.#withConnection((connection) => connection.query<Row>(statement, this.#setup));
  }

  signal(topic: string): void {
    this.shared.onSignal(topic);
  }

  sendSignalsTo(listener: (topic: string) => void): void {
    this.shared.onSignal = listener;
  }

  /** For maintenance, which takes as long as it takes. */
  get withoutTimeouts(): Database {
    return this.withTimeouts(NO_TIMEOUTS);
  }

  withTimeouts(change: Partial<Timeouts>): Database {
    const { timeouts } = this.options;
    return new Database(this.pool, { ...this.options, timeouts: timeouts && { ...timeouts, ...change } }, this.shared);
  }

  /** The same database, for users that together may hold only a share of its connections. */
  withShare(share: number): Database {
    const limit = pLimit(Math.max(1, Math.floor(share * this.pool.options.max)));
    return new Database(this.pool, { ...this.options, limit }, this.shared);
  }

  /** Inside `work`, use only `tx`: the embedded store has a single connection. */
  transaction<Result>(
    work: (tx: Writable) => Promise<Result>,
    { lockTimeoutMs, snapshot }: TransactionOptions = {},
  ): Promise<Result> {
    const { timeouts } = this.options;
    // Otherwise each statement must see what was committed while the one before it waited for a lock.
    const mode = snapshot ? 'repeatable read, read only' : 'read committed';
    const settings = timeouts ? transactionSetup({ ...timeouts, lockMs: lockTimeoutMs ?? timeouts.lockMs }) : '';
    return this.#withConnection(async (connection) => {
      try {
        await connection.run(`begin isolation level ${mode}; ${settings}`);
        const result = await work(connection);
        await connection.run('commit');
        for (const topic of connection.topics) this.signal(topic);
        return result;
      } catch (error) {
        if (!connection.lost) await connection.run('rollback');
        throw error;
      }
    });
  }

  /** Lets the calls in flight finish first: a pool that ends never answers those that wait for a connection. */
  async close(): Promise<void> {
    this.shared.closed = true;
    await this.shared.calls.settled();
    await this.options.close();
  }

  async #withConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    if (this.shared.closed) throw new DatabaseUnavailable(new Error('the bus has stopped'));
    return this.shared.calls.track(this.#withinShare(() => this.#onPooledConnection(work)));
  }

  /** The embedded store's callers wait for as long as it takes, since a backup holds its one connection. */
  #withinShare<Result>(work: () => Promise<Result>): Promise<Result> {
    const { limit, timeouts } = this.options;
    if (!limit || !timeouts || limit.activeCount < limit.concurrency) return limit ? limit(work) : work();
    return new Promise((resolve, reject) => {
      let gaveUp = false;
      const timer = setTimeout(() => {
        gaveUp = true;
        reject(new DatabaseUnavailable(new Error('all the connections for requests are in use')));
      }, CONNECTION_WAIT_MS);
      void limit(async () => {
        clearTimeout(timer);
        if (!gaveUp) await work().then(resolve, reject);
      });
    });
  }

  async #onPooledConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const client = await this.pool.connect().catch((error) => {
      throw new DatabaseUnavailable(error);
    });
    // A pool that the host has lent us may have a timeout of its own, which is not for our queries.
    const pgTimeoutMs = this.pool.options.query_timeout ? MAX_TIMER_MS : undefined;
    const statementMs = this.options.timeouts?.statementMs;
    const connection = new Connection(client, statementMs ? statementMs + REPLY_GRACE_MS : 0, pgTimeoutMs);
    // A connection that breaks between two queries emits an error, which ends the process if nobody listens.
    const onError = (): void => {
      connection.lost = true;
    };
    client.on('error', onError);
    try {
      return await work(connection);
    } finally {
      client.release(connection.lost);
      client.off('error', onError);
    }
  }
}

/** For a statement that always gives a row, such as a count or an insert. */
export async function one<Row>(db: Queryable, statement: Sql): Promise<Row> {
  const [row] = await db.query<Row>(statement);
  if (!row) throw new Error(`Expected a row from: ${statement.text}`);
  return row;
}

/** For a statement about the row that a request names. Without that row it is a 404 for `what`. */
export async function findOne<Row>(db: Queryable, what: Text, statement: Sql): Promise<Row> {
  const [row] = await db.query<Row>(statement);
  if (!row) throw notFound(what);
  return row;
}

/** The rows of a query that is too large for memory, a batch at a time, inside a transaction. */
export async function* readInBatches<Row>(tx: Queryable, query: Sql, size: number): AsyncGenerator<Row[]> {
  await tx.query(sql`declare batches cursor for ${query}`);
  for (;;) {
    const rows = await tx.query<Row>(raw(`fetch ${size} from batches`));
    if (rows.length === 0) break;
    yield rows;
  }
  await tx.query(sql`close batches`);
}

import pg from 'pg';
import parseDate from 'postgres-date';
import { MAX_TIMER_MS } from '../base/deadline.ts';
import { BusError, codeOf, messageOf, notFound } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import { type Text, text } from '../base/text.ts';
import type { Sql } from './sql.ts';

/** The database, or one transaction in it. Rows come back with camelCase field names. */
export interface Queryable {
  query<Row = unknown>(statement: Sql): Promise<Row[]>;
}

/** The same for code that makes work for others. */
export interface Writable extends Queryable {
  /** Tells whoever waits for a topic, once what has been written is committed. See signals.ts. */
  signal(topic: string): void;
}

export class DatabaseUnavailable extends BusError {
  constructor(override readonly cause: unknown) {
    super(
      503,
      'database_unavailable',
      text('The database is unavailable. Try again shortly.', '数据库暂时不可用，请稍后重试。'),
    );
    this.message = `The database is unavailable: ${messageOf(cause)}`;
  }
}

export interface DatabaseOptions {
  /** A process that sits this long inside a transaction, frozen say, loses its locks. Zero is never. */
  idleInTransactionMs: number;
  /** A query that takes this long is taken for a lost connection. Zero is never. */
  queryTimeoutMs: number;
  close(): Promise<void>;
}

// Passed with each query, so that the host keeps its own parsers, and those that hosts often replace do not reach us.
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, parseDate as unknown as (text: string) => Date);
types.setTypeParser(pg.types.builtins.JSON, JSON.parse);
types.setTypeParser(pg.types.builtins.JSONB, JSON.parse);

export const LOCK_NOT_AVAILABLE = '55P03';
export const DEADLOCK = '40P01';
const QUERY_CANCELED = '57014';
/** Connection failure, lack of resources, shutdown, a standby, or a transaction ended by timeout. */
const OUTAGE_STATES = /^(08|53|57P|58|25006|25P03)/;

/** The statement met a lock or a time limit, which says nothing against what it was writing. */
export function wasHeldUp(error: unknown): boolean {
  return [LOCK_NOT_AVAILABLE, DEADLOCK, QUERY_CANCELED].includes(codeOf(error) ?? '');
}

export class Database implements Writable {
  constructor(
    private readonly pool: pg.Pool,
    private readonly options: DatabaseOptions,
    private readonly use = { closed: false, calls: new InFlight(), onSignal: (_topic: string): void => {} },
  ) {}

  query<Row = unknown>(statement: Sql): Promise<Row[]> {
    return this.#withConnection((connection) => connection.query<Row>(statement));
  }

  signal(topic: string): void {
    this.use.onSignal(topic);
  }

  sendSignalsTo(listener: (topic: string) => void): void {
    this.use.onSignal = listener;
  }

  /** For maintenance, which takes as long as it takes. */
  get withoutTimeouts(): Database {
    return new Database(this.pool, { ...this.options, idleInTransactionMs: 0, queryTimeoutMs: 0 }, this.use);
  }

  /** Inside `work`, use only `tx`: the embedded store has a single connection. */
  transaction<Result>(work: (tx: Writable) => Promise<Result>, lockTimeoutMs?: number): Promise<Result> {
    return this.#withConnection(async (connection) => {
      const lockTimeout = lockTimeoutMs ? `set local lock_timeout = ${lockTimeoutMs}` : '';
      await connection.run(
        `begin; set local idle_in_transaction_session_timeout = ${this.options.idleInTransactionMs}; ${lockTimeout}`,
      );
      try {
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
    this.use.closed = true;
    await this.use.calls.settled();
    await this.options.close();
  }

  async #withConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    if (this.use.closed) throw new DatabaseUnavailable(new Error('the bus has stopped'));
    return this.use.calls.track(this.#onPooledConnection(work));
  }

  async #onPooledConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const client = await this.pool.connect().catch((error) => {
      throw new DatabaseUnavailable(error);
    });
    // A pool that the host has lent us may have a timeout of its own, which is not for our queries.
    const pgTimeoutMs = this.pool.options.query_timeout ? MAX_TIMER_MS : undefined;
    const connection = new Connection(client, this.options.queryTimeoutMs, pgTimeoutMs);
    // A connection that breaks between two queries says so with an event, which unheard would end the process.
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

class Connection implements Writable {
  readonly topics = new Set<string>();
  lost = false;

  constructor(
    private readonly client: pg.PoolClient,
    private readonly timeoutMs: number,
    private readonly pgTimeoutMs: number | undefined,
  ) {}

  signal(topic: string): void {
    this.topics.add(topic);
  }

  async query<Row>(statement: Sql): Promise<Row[]> {
    const result = await this.run(statement.text, statement.values);
    // A script of several statements gives several results and no fields.
    const names = result.fields?.map((field) => camelCase(field.name));
    if (!names) return [];
    return result.rows.map((cells) => {
      const row: Record<string, unknown> = {};
      names.forEach((name, index) => {
        row[name] = cells[index];
      });
      return row as Row;
    });
  }

  async run(statement: string, values?: unknown[]): Promise<pg.QueryArrayResult> {
    const query = { text: statement, values, rowMode: 'array' as const, types, query_timeout: this.pgTimeoutMs };
    let timer: NodeJS.Timeout | undefined;
    try {
      // With pg's own timeout or promise, each query's parameters and rows stay in memory until a full collection.
      return await new Promise((resolve, reject) => {
        if (this.timeoutMs) timer = setTimeout(() => reject(new Error('the query took too long')), this.timeoutMs);
        this.client.query(query, (error, result) => (error ? reject(error) : resolve(result)));
      });
    } catch (error) {
      const fromServer = error instanceof Error && 'severity' in error;
      if (fromServer && !OUTAGE_STATES.test(codeOf(error) ?? '')) throw error;
      this.lost = true;
      throw new DatabaseUnavailable(error);
    } finally {
      clearTimeout(timer);
    }
  }
}

function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());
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

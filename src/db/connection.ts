// One connection, for as long as one statement or transaction has it.
import pg from 'pg';
import parseDate from 'postgres-date';
import { DatabaseUnavailable, isOutage } from './errors.ts';
import type { Sql } from './sql.ts';

// Passed with each query, so that the host keeps its own parsers, and those that hosts often replace do not reach us.
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, parseDate as unknown as (text: string) => Date);
types.setTypeParser(pg.types.builtins.JSON, JSON.parse);
types.setTypeParser(pg.types.builtins.JSONB, JSON.parse);

/** The parts of `pg` that its typings leave out. A lent pool's client brings those of the host's own copy. */
interface PreparedQuery extends pg.Submittable {
  query_timeout?: number;
  requiresPreparation(): boolean;
  prepare(wire: pg.Connection): void;
}
type Callback = (error: Error | undefined, result: pg.QueryArrayResult | pg.QueryArrayResult[]) => void;
type ClientClass = { Query: new (config: object, callback: Callback) => PreparedQuery };

export class Connection {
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

  /** Outside a transaction, the statements in `before` share one with this statement, and its round trip. */
  async query<Row>(statement: Sql, before: string[] = []): Promise<Row[]> {
    const { fields, rows } = await this.run(statement.text, statement.values, before);
    const names = fields.map((field) => camelCase(field.name));
    return rows.map((cells) => {
      const row: Record<string, unknown> = {};
      names.forEach((name, index) => {
        row[name] = cells[index];
      });
      return row as Row;
    });
  }

  /** Of several statements, gives the last one's result. */
  async run(text: string, values?: unknown[], before: string[] = []): Promise<pg.QueryArrayResult> {
    const { Query } = this.client.constructor as unknown as ClientClass;
    let timer: NodeJS.Timeout | undefined;
    try {
      // With pg's own timeout or promise, each query's parameters and rows stay in memory until a full collection.
      return await new Promise((resolve, reject) => {
        if (this.timeoutMs) timer = setTimeout(() => reject(new Error('the query took too long')), this.timeoutMs);
        const query = new Query({ text, values, rowMode: 'array', types }, (error, result) =>
          error ? reject(error) : resolve([result].flat().at(-1) as pg.QueryArrayResult),
        );
        query.query_timeout = this.pgTimeoutMs;
        if (before.length > 0) prepend(query, before);
        this.client.query(query);
      });
    } catch (error) {
      if (!isOutage(error)) throw error;
      this.lost = true;
      throw new DatabaseUnavailable(error);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** PostgreSQL runs all that it gets before a Sync message as one transaction. The statements must give no rows. */
function prepend(query: PreparedQuery, statements: string[]): void {
  const { prepare } = query;
  query.requiresPreparation = () => true;
  query.prepare = (wire) => {
    for (const text of statements) {
      wire.parse({ name: '', text, types: [] }, true);
      wire.bind({}, true);
      wire.execute({}, true);
    }
    prepare.call(query, wire);
  };
}

function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());
}

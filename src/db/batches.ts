import type { Queryable } from './database.ts';
import { raw, type Sql, sql } from './sql.ts';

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

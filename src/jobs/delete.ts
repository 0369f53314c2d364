// Deletes jobs that have ended.
import type { Database, Queryable } from '../db/database.ts';
import { milliseconds, type Sql, sql, table } from '../db/sql.ts';
import { lockJobRows } from './lock.ts';

const BATCH_SIZE = 5_000;

export async function deleteJobs(tx: Queryable, ids: number[]): Promise<void> {
  for (const name of ['attempts', 'confirmations'])
    await tx.query(sql`delete from ${table(name)} where job_id = any (${ids})`);
  for (const name of ['job_queue', 'job_history'])
    await tx.query(sql`delete from ${table(name)} where id = any (${ids})`);
}

/** For a type whose jobs only read, and so leave nothing that anyone would look up later. */
export function deleteFinishedJobs(db: Database, jobType: string, ageMs: number, keptIds: Sql): Promise<void> {
  // The second test of the type is the condition of the index on types.
  const isOld: Sql = sql`
    job_type = ${jobType} and job_type not in ('event_dispatch', 'webhook_delivery') and finished_at < now() - ${milliseconds(ageMs)}
      and id not in (${keptIds})`;
  return db.transaction(async (tx) => {
    const ids = (await lockJobRows(tx, isOld, BATCH_SIZE)).map(({ id }) => id);
    if (ids.length > 0) await deleteJobs(tx, ids);
  });
}

import type { Queryable } from '../db/database.ts';
import { type Sql, sql, table } from '../db/sql.ts';
import type { Job } from './job.ts';

/**
 * Locks the jobs that meet a condition, in the order of their ids, to avoid deadlocks. With a `limit`, it takes up to so
 * many from each table, in any order, and passes over those that are locked.
 * The history comes first, so that a job which is being reopened is found in the queue. One that ends meanwhile is missed.
 */
export async function lockJobRows(tx: Queryable, where: Sql, limit?: number): Promise<Pick<Job, 'id' | 'eventSeq'>[]> {
  const locking = limit ? sql`limit ${limit} for update skip locked` : sql`order by id + 0 for update`;
  const lockIn = (name: string): Promise<Pick<Job, 'id' | 'eventSeq'>[]> =>
    tx.query(sql`select id, event_seq from ${table(name)} where ${where} ${locking}`);
  return [...(await lockIn('job_history')), ...(await lockIn('job_queue'))];
}

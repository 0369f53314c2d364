// Deletes finished jobs.
import type { Database, Queryable } from '../db/database.ts';
import { milliseconds, sql, table } from '../db/sql.ts';

const BATCH_SIZE = 5_000;

export async function deleteJobs(tx: Queryable, ids: number[]): Promise<void> {
  for (const name of ['attempts', 'confirmations'])
    await tx.query(sql`delete from ${table(name)} where job_id = any (${ids})`);
  await tx.query(sql`delete from zenith_bus.workflow_jobs where id = any (${ids})`);
}

/** For a type whose jobs only read, and so leave nothing that anyone would look up later. */
export function deleteFinishedJobs(db: Database, jobType: string, ageMs: number): Promise<void> {
  return db.transaction(async (tx) => {
    // The second test of the type is the condition of the index on types.
    const jobs = await tx.query<{ id: number }>(sql`
      select id from zenith_bus.workflow_jobs
      where job_type = ${jobType} and job_type not in ('event_dispatch', 'webhook_delivery') and finished_at < now() - ${milliseconds(ageMs)}
      order by id limit ${BATCH_SIZE} for update skip locked`);
    if (jobs.length > 0)
      await deleteJobs(
        tx,
        jobs.map(({ id }) => id),
      );
  });
}

import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { ClaimedJob } from './job.ts';

/**
 * Writes a step's receipt for each job that is still ours and has none, and gives the ids of those jobs.
 * Do the step for them in the same transaction, and it happens once however often the job runs.
 */
export async function takeReceipts(tx: Queryable, jobs: ClaimedJob[], step: string): Promise<Set<number>> {
  const rows = await tx.query<{ jobId: number }>(sql`
    insert into zenith_bus.workflow_job_effects (job_id, step)
    select job.id, ${step}
    from unnest(${jobs.map((job) => job.id)}::bigint[], ${jobs.map((job) => job.leaseToken)}::uuid[]) as ours (id, token),
    lateral (select id, status, lease_token from zenith_bus.workflow_jobs where id = ours.id for share) job
    where job.lease_token = ours.token and job.status = 'running'
    on conflict do nothing
    returning job_id`);
  return new Set(rows.map((row) => row.jobId));
}

/** The ids, among these jobs, of those whose step is committed. */
export async function findReceipts(db: Queryable, jobs: ClaimedJob[], step: string): Promise<Set<number>> {
  if (jobs.length === 0) return new Set();
  const rows = await db.query<{ jobId: number }>(sql`
    select job_id from zenith_bus.workflow_job_effects where job_id = any (${jobs.map((job) => job.id)}) and step = ${step}`);
  return new Set(rows.map((row) => row.jobId));
}

import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { ClaimedJob } from './job.ts';

export interface Receipts {
  /** The jobs that are still ours. They stay so until the transaction ends. */
  owned: Set<ClaimedJob>;
  /** Those of them for which the step has not been done before. */
  fresh: Set<ClaimedJob>;
}

/** Writes a step's receipts. Do the step for the fresh jobs in the same transaction, and it happens exactly once. */
export async function takeReceipts(tx: Queryable, jobs: ClaimedJob[], step: string): Promise<Receipts> {
  const rows = await tx.query<{ nth: number; fresh: boolean }>(sql`
    with owned as materialized (
      select job.id, nth
      from unnest(${jobs.map((job) => job.id)}::bigint[], ${jobs.map((job) => job.leaseToken)}::uuid[])
        with ordinality as ours (id, token, nth),
      lateral (select id, status, lease_token from zenith_bus.workflow_jobs where id = ours.id for share) job
      where job.lease_token = ours.token and job.status = 'running'
    ), taken as (
      insert into zenith_bus.workflow_job_effects (job_id, step) select id, ${step} from owned
      on conflict do nothing returning job_id
    )
    select nth, id in (select job_id from taken) as fresh from owned`);
  // By position: a job can be here twice, under a lost lease and a new one.
  const jobsAt = (found: typeof rows): Set<ClaimedJob> => new Set(found.flatMap(({ nth }) => jobs[nth - 1] ?? []));
  return { owned: jobsAt(rows), fresh: jobsAt(rows.filter((row) => row.fresh)) };
}

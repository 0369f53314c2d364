import type { Queryable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { endRunningAttempts } from '../jobs/repair.ts';

/** Work that was unfinished at the backup may have been done since, so none of it may run again by itself. */
export async function parkUnfinished(tx: Queryable): Promise<number> {
  const why = 'Restored from a backup: this may have been done after the backup was made';
  await endRunningAttempts(tx, sql`true`, { status: 'failed', errorCode: 'restored', errorMessage: why });
  // Somebody may have retried these since, too.
  await tx.query(
    sql`update zenith_bus.workflow_jobs set may_have_arrived = true where status in ('dead', 'cancelled')`,
  );

  const { count } = await one<{ count: number }>(
    tx,
    sql`
    with noted as (
      insert into zenith_bus.attempts (job_id, subscription_id, generation, attempt, status, finished_at, error_code, error_message)
      select id, subscription_id, generation, attempt + 1, 'failed', now(), 'restored', ${why}
      from zenith_bus.workflow_jobs where status in ('pending', 'retrying') order by id
      returning job_id, id
    ), parked as (
      update zenith_bus.workflow_jobs job
      set status = 'dead', dead_reason = 'unconfirmed', may_have_arrived = true, held = false, finished_at = now(),
          error_code = 'restored', lease_token = null, lease_until = null, execution_id = coalesce(noted.id, job.execution_id),
          attempt_count = job.attempt_count + (noted.id is not null)::integer
      from zenith_bus.workflow_jobs same left join noted on noted.job_id = same.id
      where job.id = same.id and same.status in ('pending', 'retrying', 'running')
      returning 1
    )
    select count(*) from parked`,
  );
  return count;
}

import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { endRunningAttempts } from './repair.ts';

/** After a restore: parks every unfinished job, and returns how many. Each may have run after the backup. */
export async function parkUnfinished(tx: Queryable): Promise<number> {
  const message = 'Restored from a backup: this may have been done after the backup was made';
  await endRunningAttempts(tx, sql`true`, { status: 'failed', errorCode: 'restored', errorMessage: message });
  // Somebody may have retried a dead or cancelled job after the backup, too.
  await tx.query(sql`update zenith_bus.job_queue set may_have_arrived = true where status in ('dead', 'cancelled')`);

  // A waiting job gets a failed attempt that says why it is parked. A running job's attempt was ended above. The
  // self-join is there because `update … from` cannot left-join its own target.
  const { count } = await one<{ count: number }>(
    tx,
    sql`
    with new_attempts as (
      insert into zenith_bus.attempts (job_id, subscription_id, generation, attempt, status, finished_at, error_code, error_message)
      select id, subscription_id, generation, attempt + 1, 'failed', now(), 'restored', ${message}
      from zenith_bus.job_queue where status in ('pending', 'retrying') order by id
      returning job_id, id
    ), parked as (
      update zenith_bus.job_queue job
      set status = 'dead', dead_reason = 'unconfirmed', may_have_arrived = true, held = false, finished_at = now(),
          error_code = 'restored', lease_token = null, lease_until = null, execution_id = coalesce(new_attempts.id, job.execution_id),
          attempt_count = job.attempt_count + (new_attempts.id is not null)::integer
      from zenith_bus.job_queue same left join new_attempts on new_attempts.job_id = same.id
      where job.id = same.id and same.status in ('pending', 'retrying', 'running')
      returning 1
    )
    select count(*) from parked`,
  );
  return count;
}

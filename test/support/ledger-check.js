/** The jobs whose own columns disagree with their attempts, and running ones that no list of starts has. */
export const JOBS_AT_ODDS = `
  select id from zenith_bus.workflow_jobs job
  where attempt_count <> (select count(*) from zenith_bus.workflow_job_executions where job_id = job.id)
    or error_code is distinct from (
      select error_code from zenith_bus.workflow_job_executions where job_id = job.id and id = job.execution_id)
    or (status = 'running' and id not in (select unnest(job_ids) from zenith_bus.job_starts))
  union all
  select id from zenith_bus.job_queue where status in ('success', 'skipped') or id in (select id from zenith_bus.job_history)`;

/** A statement that makes finished jobs pending again, as no repair would. `change` gives other values of columns. */
export function runAgain(where, change = {}) {
  const values = JSON.stringify({ status: 'pending', finished_at: null, ...change });
  return `
    with taken as (delete from zenith_bus.job_history where ${where} returning id, has_attempt, execution_id),
    kept as (
      insert into zenith_bus.attempts select * from zenith_bus.workflow_job_executions
      where (job_id, id) in (select id, execution_id from taken where has_attempt))
    insert into zenith_bus.job_queue
    select (json_populate_record(job, '${values}')).* from zenith_bus.workflow_jobs job where id in (select id from taken)`;
}

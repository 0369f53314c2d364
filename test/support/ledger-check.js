/** The jobs whose own columns disagree with their attempts. */
export const JOBS_AT_ODDS = `
  select id from zenith_bus.workflow_jobs job
  where attempt_count <> (select count(*) from zenith_bus.workflow_job_executions where job_id = job.id)
    or error_code is distinct from (select error_code from zenith_bus.attempts where id = job.execution_id)`;

-- A wait that began in the future means that the clock went back. This restarts such waits and leases from now,
-- ends such cooldowns of gates, and gives the number of waiting jobs that it moved. See clock-watch.ts.
create function restart_waits(lease_ms integer) returns bigint
language plpgsql set plans as $$
declare
  -- The margin leaves out work that commits while this runs.
  future timestamptz := clock_timestamp() + interval '1 minute';
  lease_end timestamptz := now() + lease_ms * interval '1 millisecond';
  moved bigint;
begin
  update workflow_jobs set run_at = run_at - (coalesce(scheduled_at, created_at) - now()), scheduled_at = now()
  where id = any (array(
    select job.id from all_backlogs() waiting, lateral (
      select id from workflow_jobs job
      where status in ('pending', 'retrying') and not held and job.job_type collate "C" = waiting.job_type
        and job.tenant_id collate "C" = waiting.tenant_id and job.gate = waiting.gate collate "C"
        and run_at > future and coalesce(scheduled_at, created_at) > future
      for no key update skip locked
    ) job));
  get diagnostics moved = row_count;

  update workflow_jobs set lease_until = lease_end
  where id = any (array(
    select id from workflow_jobs where status = 'running' and started_at > future and lease_until > lease_end
    for no key update skip locked));
  update gates set paused_until = now(), tried_at = now()
  where key = any (array(
    select key from gates where paused_until > future and tried_at > future for no key update skip locked));
  return moved;
end $$;

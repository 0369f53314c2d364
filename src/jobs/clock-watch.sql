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
  update job_queue set run_at = run_at - (coalesce(scheduled_at, created_at) - now()), scheduled_at = now()
  where id = any (array(
    select id from list_backlogs() backlog, lateral (
      select id from job_queue job where waits_in(job, backlog.job_type, backlog.tenant_id, backlog.gate)
        and run_at > future and coalesce(scheduled_at, created_at) > future for no key update skip locked) job));
  get diagnostics moved = row_count;

  update job_queue set lease_until = lease_end where id = any (array(
    select id from job_queue where id = any (array(select unnest(job_ids) from job_starts))
      and status = 'running' and started_at > future and lease_until > lease_end for no key update skip locked));
  update gates set paused_until = now(), tried_at = now()
  where key = any (array(
    select key from gates where paused_until > future and tried_at > future for no key update skip locked));
  return moved;
end $$;

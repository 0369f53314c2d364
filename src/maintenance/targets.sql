-- Rows to add up for how many jobs wait at each gate, and since when one has been due.
-- A million jobs are counted from an index alone. The settings keep that plan: with one huge backlog in its statistics,
-- the planner would read the whole table once for each small one.
create function count_waiting_by_gate() returns table (tenant text, at_gate text, jobs bigint, since timestamptz)
language plpgsql set plans stable as $$
begin
  -- Twice as fast as one `group by`, which compares three texts for each job.
  return query select backlog.tenant_id, backlog.gate, waiting.jobs - running.jobs, head from list_backlogs() backlog,
    lateral (
      select count(*) as jobs from job_queue job where finished_at is null and not held
        and job.job_type collate "C" = backlog.job_type and job.tenant_id collate "C" = backlog.tenant_id
        and job.gate = backlog.gate collate "C") waiting,
    lateral (
      select count(*) as jobs from in_flight_at(backlog.gate) job
      where job.status = 'running' and job.gate = backlog.gate collate "C"
        and job.job_type = backlog.job_type and job.tenant_id = backlog.tenant_id) running;

  -- The index of held jobs has no tenant. A subscription's jobs are all its owner's, so only other gates need their rows.
  return query select (select tenant_id from subscriptions where id = split_part(gate, ':', 2)::bigint), gate, count(*), null::timestamptz
    from job_queue where held and gate > 'subscription:' and gate < 'subscription;' group by gate;
  return query select tenant_id, gate, count(*), null::timestamptz from (
    select tenant_id, gate from job_queue where held and gate < 'subscription:'
    union all select tenant_id, gate from job_queue where held and gate > 'subscription;') shared group by 1, 2;
end $$;

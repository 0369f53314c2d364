-- A backlog is one tenant's waiting jobs of one type at one gate: a stretch of the index job_queue_due.
-- Each `collate "C"` is that of the index, which a comparison without it cannot use.

-- `head` is the due time of its first job, and `jobs` how many a worker asks for. The rest is its gate's.
create type job_backlog as (
  "jobType" text collate "C", "tenantId" text collate "C", gate text collate "C", head bigint, jobs integer,
  parent text collate "C", "maxAttempts" integer, repeat text
);

-- Times travel as whole milliseconds, since a server's settings can round a float.
create function epoch_ms(at timestamptz) returns bigint
language sql stable as $$ select floor(date_part('epoch', at) * 1000)::bigint $$;

create function waits_in(job job_queue, job_type text, tenant_id text, gate text) returns boolean
language sql immutable as $$
  select job.finished_at is null and not job.held and job.status <> 'running'
    and job.job_type collate "C" = job_type and job.tenant_id collate "C" = tenant_id and job.gate = gate collate "C"
$$;

-- The backlogs of a range of job types. It takes one step through the index for each, however many jobs that has.
create function list_backlogs(first_type text = '', last_type text = '~')
returns table (job_type text, tenant_id text, gate text, head timestamptz) language plpgsql set plans stable as $$
begin
  return query
  with recursive found (job_type, tenant_id, gate) as (
    select last_type || ' ' collate "C", '' collate "C", '' collate "C"
    union all
    select next.* from found, lateral (
      select job.job_type collate "C", job.tenant_id collate "C", job.gate from job_queue job
      where finished_at is null and not held and job.job_type collate "C" >= first_type
        and (job.job_type collate "C", job.tenant_id collate "C", job.gate) < (found.job_type, found.tenant_id, found.gate)
      order by 1 desc, 2 desc, 3 desc limit 1) next
  )
  select found.*, first.run_at from found, lateral (
    select run_at from job_queue job where waits_in(job, found.job_type, found.tenant_id, found.gate) order by run_at limit 1) first;
end $$;

-- A worker's poll: the backlogs of its types and queues that have due jobs at an open gate.
create function due_backlogs(job_types text[], queues text[]) returns json
language plpgsql set plans stable as $$
declare
  due job_backlog[] := array(
    select (job_type, tenant_id, gate, epoch_ms(head), null, parent, null, null)::job_backlog
    from unnest(job_types) of_type, list_backlogs(of_type, of_type),
      lateral (select parent from gates where key = gate collate "C" and queue = any (queues) and is_open(gates) limit 1) rules
    where head <= now() and (select queue = any (queues) from gates where key = rules.parent) is not false order by head);
begin
  return json_build_object('backlogs', due, 'limits', limits_of(due),
    'tookMs', epoch_ms(clock_timestamp()) - epoch_ms(statement_timestamp()));
end $$;

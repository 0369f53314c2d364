-- A backlog is one tenant's waiting jobs at one gate: a stretch of the index workflow_jobs_due.
-- These are loose index scans, with one step for each tenant or backlog, however many jobs it has. They go backwards,
-- because each job that has started leaves a dead entry at the front, until the next vacuum.
-- Each `collate "C"` is that of the index, which a comparison without it cannot use.

-- `jobs` is how many want to start, and `head` the due time of the first.
create type job_backlog as (
  job_type text collate "C", tenant_id text collate "C", gate text collate "C", jobs bigint, head timestamptz
);

-- The tenants that have waiting jobs of a type.
create function waiting_tenants(of_type text) returns setof text
language sql stable as $$
  with recursive found (tenant) as (
    (select tenant_id collate "C" from workflow_jobs
      where status in ('pending', 'retrying') and not held and job_type collate "C" = of_type order by 1 desc limit 1)
    union all
    select next.* from found, lateral (
      select tenant_id collate "C" from workflow_jobs
      where status in ('pending', 'retrying') and not held and job_type collate "C" = of_type
        and tenant_id collate "C" < tenant
      order by 1 desc limit 1
    ) next
  )
  select tenant from found
$$;

-- The gates at which a tenant has waiting jobs, in descending order from `below`. Every gate's key lies between '' and '~'.
create function waiting_gates(of_type text, tenant text, below text, down_to text) returns setof text
language sql stable as $$
  with recursive found (key, is_gate) as (
    select below collate "C", false
    union all
    select next.gate, true from found, lateral (
      select gate from workflow_jobs
      where status in ('pending', 'retrying') and not held and job_type collate "C" = of_type
        and tenant_id collate "C" = tenant and gate < key and gate >= down_to collate "C"
      order by gate desc limit 1
    ) next
  )
  select key from found where is_gate
$$;

-- Every backlog, with the due time of its first job.
create function all_backlogs() returns table (job_type text, tenant_id text, gate text, head timestamptz)
language plpgsql set plans stable as $$
begin
  return query
  with recursive found (job_type, tenant_id, gate) as (
    select '~' collate "C", '' collate "C", '' collate "C"
    union all
    select next.* from found, lateral (
      select job.job_type collate "C", job.tenant_id collate "C", job.gate from workflow_jobs job
      where status in ('pending', 'retrying') and not held
        and (job.job_type collate "C", job.tenant_id collate "C", job.gate) < (found.job_type, found.tenant_id, found.gate)
      order by 1 desc, 2 desc, 3 desc limit 1
    ) next
  )
  select found.*, first.run_at from found, lateral (
    select run_at from workflow_jobs job
    where status in ('pending', 'retrying') and not held
      and job.job_type collate "C" = found.job_type and job.tenant_id collate "C" = found.tenant_id and job.gate = found.gate
    order by run_at limit 1
  ) first;
end $$;

-- Older processes: must stop. They would write to tables that have become views.

-- Lock in the same order as `publish`, which hosts go on calling meanwhile, so that the two do not deadlock.
lock table events, workflow_jobs, attempts;

-- A view of the host's own would go on reading these two tables, and silently lose the rows that move to the history.
do $$
declare
  names text := (
    select string_agg(distinct ev_class::regclass::text, ', ')
    from pg_depend join pg_rewrite rule on rule.oid = objid and classid = 'pg_rewrite'::regclass
    where refobjid in ('workflow_jobs'::regclass, 'attempts'::regclass)
      and ev_class not in ('workflow_job_executions'::regclass, 'connector_invocations'::regclass));
begin
  if names is not null then
    raise 'These views read tables of jobs that this upgrade replaces: %. Drop them, and make them again after it, on zenith_bus.workflow_jobs and zenith_bus.workflow_job_executions. Nothing was changed.', names;
  end if;
end $$;

-- Jobs that have succeeded or been skipped. The attempt that made a job succeed has no row in `attempts`: it is here.
create table job_history (
  id bigint not null,
  event_seq bigint,
  subscription_id bigint,
  execution_id bigint,
  created_at timestamptz not null,
  run_at timestamptz not null,
  started_at timestamptz,
  finished_at timestamptz not null,
  operation_key uuid not null,
  generation integer not null,
  attempt integer not null,
  attempt_count integer not null,
  queue_wait_ms integer,
  duration_ms integer,
  response_status integer,
  step smallint not null,
  may_have_arrived boolean not null default false,
  has_attempt boolean not null default false,
  status text not null check (status in ('success', 'skipped')),
  job_type text not null,
  tenant_id text not null,
  gate text collate "C" not null,
  parent_gate text collate "C",
  idempotency_key text collate "C" not null,
  order_key text collate "C",
  payload json,
  doubt text,
  error_code text,
  error_message text,
  request_url text,
  request_headers json,
  response_body text
);

insert into job_history
select job.id, event_seq, job.subscription_id, execution_id, created_at, run_at, coalesce(last.started_at, job.started_at),
  job.finished_at, operation_key, job.generation, job.attempt, attempt_count, last.queue_wait_ms, duration_ms,
  response_status, step, may_have_arrived, last.id is not null, job.status, job_type, tenant_id, gate, last.parent_gate,
  idempotency_key, order_key, payload, doubt, job.error_code, error_message, request_url, request_headers, response_body
from workflow_jobs job
-- An attempt that differs from its job in a column that they would share keeps its own row.
left join attempts last on last.id = execution_id and job.status = 'success'
  and (last.job_id, last.status, last.subscription_id, last.generation, last.attempt, last.finished_at, last.error_code)
    is not distinct from (job.id, job.status, job.subscription_id, job.generation, job.attempt, job.finished_at, job.error_code)
where job.status in ('success', 'skipped')
order by job.id;

alter table job_history add primary key (id);
create index job_history_by_event on job_history (event_seq, idempotency_key);
create index job_history_by_gate on job_history (gate, id) where gate <> 'event_dispatch';
create index job_history_by_tenant on job_history (tenant_id, id) where tenant_id <> '';
create index job_history_by_type on job_history (job_type, id) where job_type not in ('event_dispatch', 'webhook_delivery');
create index job_history_by_error on job_history (error_code, id) where error_code is not null;
create index job_history_skipped on job_history (gate, id) where status <> 'success';
create index job_history_by_attempt on job_history (execution_id) where subscription_id is not null;
create index job_history_by_time on job_history (started_at) where has_attempt;
create index job_history_by_subscription on job_history (subscription_id, started_at) where subscription_id is not null and has_attempt;
create index job_history_by_parent_gate on job_history (parent_gate, finished_at) where parent_gate is not null;
analyze job_history;

-- The rows that stay are copied out and back, which frees the room of the others at once.
create table staying_jobs as select * from workflow_jobs where status not in ('success', 'skipped');
create table staying_attempts as
  select * from attempts where not exists (select from job_history where has_attempt and execution_id = attempts.id);
truncate workflow_jobs, attempts;

-- Jobs that wait or run, and those that a person may yet retry: dead and cancelled ones.
alter table workflow_jobs rename to job_queue;
alter index workflow_jobs_pkey rename to job_queue_pkey;
alter index workflow_jobs_idempotency rename to job_queue_idempotency;
alter index workflow_jobs_held rename to job_queue_held;
alter index workflow_jobs_by_gate rename to job_queue_by_gate;
alter index workflow_jobs_by_tenant rename to job_queue_by_tenant;
alter index workflow_jobs_by_error rename to job_queue_by_error;
drop index workflow_jobs_due, workflow_jobs_running, workflow_jobs_in_flight_by_parent, workflow_jobs_in_order,
  workflow_jobs_unsuccessful, workflow_jobs_dead, workflow_jobs_by_type;
drop statistics workflow_jobs_endings;

-- No index names `status`, the lease, or anything else that a job's first claim sets, and each page has room for a
-- second copy of its rows. So a claim and a renewal write to no index.
alter table job_queue set (fillfactor = 40);
insert into job_queue select * from staying_jobs order by id;
update job_queue set scheduled_at = created_at where status = 'retrying' and scheduled_at is null;
insert into attempts select * from staying_attempts order by id;
drop table staying_jobs, staying_attempts;

create index job_queue_due on job_queue (job_type collate "C", tenant_id collate "C", gate, run_at, id)
  where finished_at is null and not held;
create index job_queue_in_order on job_queue (order_key, id)
  where order_key is not null and (finished_at is null or dead_reason is not null);
create index job_queue_by_type on job_queue (job_type, id) where job_type <> 'webhook_delivery';
-- It has every job that is retrying.
create index job_queue_rescheduled on job_queue (id) where finished_at is null and scheduled_at is not null;
create index job_queue_dead on job_queue (id) where dead_reason is not null;
create index job_queue_dead_by_gate on job_queue (gate, id, dead_reason)
  include (job_type, tenant_id, subscription_id, error_code, finished_at) where dead_reason is not null;
create index job_queue_cancelled on job_queue (id) where finished_at is not null and dead_reason is null;

-- In place of an index of running jobs: lists of the jobs that claims have started, some of which have ended since.
-- A gate has one list, which each claim replaces. Jobs that count against no gate are in lists under ''.
create table job_starts (
  id bigint generated by default as identity,
  gate text collate "C" not null default '',
  job_ids bigint[] not null,
  primary key (gate, id)
);
insert into job_starts (gate, job_ids)
select key, array_agg(id) from job_queue, unnest(array[gate, parent_gate]) key
where (status = 'running' or lease_until is not null) and key is not null group by key;

alter table gates drop served_at;

create view workflow_jobs as
  select * from job_queue
  union all
  select id, event_seq, subscription_id, execution_id, created_at, run_at, finished_at, null, null, operation_key,
    generation, attempt, false, may_have_arrived, false, job_type, tenant_id, gate, idempotency_key, order_key, status,
    null, payload, started_at, queue_wait_ms, parent_gate, error_code, attempt_count, step, null, null, doubt
  from job_history;

-- The filter stands outside the union, because the planner cannot merge an ordered scan with a filtered branch.
create or replace view workflow_job_executions as
  select id, job_id, subscription_id, started_at, finished_at, generation, attempt, duration_ms, queue_wait_ms,
    response_status, status, parent_gate, request_url, request_headers, response_body, error_code, error_message
  from (
    select *, true as is_attempt from attempts
    union all
    select execution_id, id, subscription_id, started_at, finished_at, generation, attempt, duration_ms, queue_wait_ms,
      response_status, status, parent_gate, request_url, request_headers, response_body, error_code, error_message, has_attempt
    from job_history
    union all
    select execution_id, id, subscription_id, started_at, null, generation, attempt, null, queue_wait_ms,
      null, status, parent_gate, null, null, null, null, null, status = 'running'
    from job_queue
  ) candidates
  where is_attempt;

-- It has followed the renamed table, and must read the history too.
create or replace view connector_invocations as
  select gate, tenant_id, job_id, source, succeeded, request_url, response_status, error_message, duration_ms, finished_at
  from (
    select parent_gate as gate, tenant_id, id as job_id, job_type as source, true as succeeded,
      request_url, response_status, error_message, duration_ms, finished_at
    from job_history
    union all
    select attempt.parent_gate, tenant_id, job_id, job_type, attempt.status = 'success',
      request_url, response_status, error_message, duration_ms, attempt.finished_at
    from attempts attempt, lateral (select tenant_id, job_type from workflow_jobs where id = job_id limit 1) job
    where attempt.status <> 'skipped'
    union all
    select ('connector:' || connector_id) collate "C", tenant_id, null, source, succeeded,
      request_url, response_status, error_message, duration_ms, finished_at
    from connector_tests
  ) calls
  where gate is not null;

-- Whoever could read the table can read the view that has taken its name.
do $$
declare
  reader text;
begin
  for reader in
    select case when grantee = 0 then 'public' else grantee::regrole::text end
    from pg_class, aclexplode(relacl) where oid = 'job_queue'::regclass and privilege_type = 'SELECT'
  loop
    execute 'grant select on workflow_jobs to ' || reader;
  end loop;
end $$;

analyze job_queue, attempts;

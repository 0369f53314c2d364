-- Older processes: must stop. They write a row for each running attempt, which the job's own row now stands for.

-- Lock in the same order as `publish`, which hosts go on calling meanwhile, so that the two do not deadlock.
lock table events, workflow_jobs;

-- Functions are no longer part of migrations: see src/db/functions.ts. `publish` stays, so that it keeps its grants.
drop function claim_jobs, lock_due_jobs, room_at_parent, room_at, is_open, cooldown,
  settle_jobs, update_breakers, release_order, store_events;
drop type job_result;

alter table migrations add column checksum text;

-- A round is a submission of an approval. A job has generations.
alter table workflow_jobs rename unknown_this_round to unknown_this_generation;

alter table workflow_jobs
  -- When the latest attempt started, how long it had waited, and its gate's parent.
  add column started_at timestamptz,
  add column queue_wait_ms integer,
  add column parent_gate text collate "C",
  add column error_code text,
  -- The attempts of all generations, including released ones. The default is what most rows need.
  add column attempt_count integer not null default 1,
  -- How many of its steps are committed. A job waits only for the earlier ones that are no further along.
  add column step smallint not null default 0;

alter table workflow_jobs alter column attempt_count set default 0;
-- A job is rewritten when it starts and when it ends. With room on its page, that touches no other page.
alter table workflow_jobs set (fillfactor = 48);
update workflow_jobs job set attempt_count = counted.count
from (
  select job.id, count(attempt.id) from workflow_jobs job
  left join workflow_job_executions attempt on attempt.job_id = job.id group by job.id
) counted
where job.id = counted.id and counted.count <> 1;

drop index workflow_jobs_held;
create index workflow_jobs_held on workflow_jobs (gate, order_key, id) where held;
-- Deduplicated index entries can only be marked dead together, so a count of running jobs would visit ended ones.
alter index workflow_jobs_running set (deduplicate_items = off);
create index workflow_jobs_in_flight_by_parent on workflow_jobs (parent_gate)
  where parent_gate is not null and lease_until is not null;

-- An attempt gets its row when it ends.
alter table workflow_job_executions rename to attempts;
alter sequence workflow_job_executions_id_seq rename to attempts_id_seq;
alter index workflow_job_executions_pkey rename to attempts_pkey;
alter index workflow_job_executions_by_job rename to attempts_by_job;
alter index workflow_job_executions_by_time rename to attempts_by_time;
alter index workflow_job_executions_by_subscription rename to attempts_by_subscription;
alter index workflow_job_executions_by_parent_gate rename to attempts_by_parent_gate;
alter index workflow_job_executions_unsuccessful rename to attempts_unsuccessful;

with running as (
  delete from attempts
  where id in (select execution_id from workflow_jobs where status = 'running') and status = 'running'
  returning *
)
update workflow_jobs job
set started_at = running.started_at, queue_wait_ms = running.queue_wait_ms, parent_gate = running.parent_gate
from running where job.id = running.job_id;

alter table attempts
  drop constraint ended_has_time,
  drop constraint workflow_job_executions_status_check,
  alter column status drop default,
  alter column finished_at set default now(),
  alter column finished_at set not null,
  add constraint attempts_status_check check (status in ('success', 'failed', 'skipped', 'cancelled'));

-- Lists and counts by cause read these two indexes, and no attempt.
update workflow_jobs job set error_code = left(latest.error_code, 64)
from attempts latest where latest.job_id = job.id and latest.id = job.execution_id and latest.error_code is not null;
create index workflow_jobs_by_error on workflow_jobs (error_code, id) where error_code is not null;
drop index workflow_jobs_unsuccessful;
create index workflow_jobs_unsuccessful on workflow_jobs (status, gate, id, dead_reason)
  include (job_type, tenant_id, subscription_id, error_code, attempt_count, finished_at)
  where status in ('retrying', 'dead', 'skipped', 'cancelled');
-- Without this the planner takes the two columns for independent, and expects a hundredth of the dead jobs that there are.
create statistics workflow_jobs_endings (mcv) on status, dead_reason from workflow_jobs;

-- Every attempt: those that have ended, and one for each running job, with the id that it will keep.
-- The filter stands outside the union, because the planner cannot merge an ordered scan with a filtered branch.
create view workflow_job_executions as
  select id, job_id, subscription_id, started_at, finished_at, generation, attempt, duration_ms, queue_wait_ms,
         response_status, status, parent_gate, request_url, request_headers, response_body, error_code, error_message
  from (
    select *, true as is_attempt from attempts
    union all
    select execution_id, id, subscription_id, started_at, null, generation, attempt, null, queue_wait_ms,
           null, status, parent_gate, null, null, null, null, null, status = 'running'
    from workflow_jobs
  ) candidates
  where is_attempt;

-- Whoever could read the table can read the view that has taken its name.
do $$
declare
  reader text;
begin
  for reader in
    select case when grantee = 0 then 'public' else grantee::regrole::text end
    from pg_class, aclexplode(relacl) where oid = 'attempts'::regclass and privilege_type = 'SELECT'
  loop
    execute 'grant select on workflow_job_executions to ' || reader;
  end loop;
end $$;

-- Receipts become state on the job. A dispatch with both receipts has nothing left to do.
update workflow_jobs job set step = 1
where job_type = 'event_dispatch' and status in ('pending', 'running', 'retrying', 'dead', 'cancelled')
  and exists (select from workflow_job_effects where job_id = job.id and step = 'fan_out');

with done as (
  select id, status, execution_id, generation, attempt, started_at, queue_wait_ms from workflow_jobs job
  where job_type = 'event_dispatch' and status in ('pending', 'running', 'retrying', 'dead', 'cancelled')
    and exists (select from workflow_job_effects where job_id = job.id and step = 'subscribers')
), recorded as (
  insert into attempts (id, job_id, generation, attempt, started_at, queue_wait_ms, status)
  select execution_id, id, generation, attempt, started_at, queue_wait_ms, 'success' from done where status = 'running'
)
update workflow_jobs job
set status = 'success', dead_reason = null, held = false, may_have_arrived = false,
    finished_at = coalesce(finished_at, now()), lease_token = null, lease_until = null
from done where job.id = done.id;

update workflow_jobs set held = false where held and gate = 'event_dispatch';
drop table workflow_job_effects;

-- Lets a filter find the newest instance among events that have yet to reach the bus's copy.
-- It is read only while an event's dispatch is unfinished, so finished events need no value.
alter table events add column has_instance boolean not null default false;
update events set has_instance = true
where body ~ '"instance"\s*:\s*\{' and seq in (
  select event_seq from workflow_jobs
  where job_type = 'event_dispatch' and status in ('pending', 'running', 'retrying', 'dead', 'cancelled'));

-- A dispatch job's payload is its event's size, so that memory can be set aside before the event is read.
update workflow_jobs job
set payload = (select to_json(octet_length(coalesce(body, unchecked))) from events where seq = job.event_seq)
where job_type = 'event_dispatch' and status in ('pending', 'running', 'retrying', 'dead', 'cancelled');

-- Changes with every commit that touches what processes keep in memory.
create table config_version (
  id integer primary key default 1 check (id = 1),
  version uuid not null default gen_random_uuid()
);
insert into config_version default values;

create function change_config_version() returns trigger language plpgsql as $$
begin
  update zenith_bus.config_version set version = gen_random_uuid();
  return null;
end $$;

-- Deferred, so that the row is locked last and only for the commit.
create constraint trigger changes_config after insert or update or delete on subscriptions
  initially deferred for each row execute function change_config_version();
create constraint trigger changes_config after insert or update or delete on connectors
  initially deferred for each row execute function change_config_version();
create constraint trigger changes_config after insert or update or delete on automations
  initially deferred for each row execute function change_config_version();

-- Results that nobody has a handler for pass through here, to end as skipped.
insert into gates (key, queue, repeat) values ('bridge_unhandled', 'bridge_call', 'harmless');

-- A promotion can corrupt the sequence of an unlogged table, and every insert then fails. It is made again first,
-- in case that has happened already.
alter table pushes alter id drop identity;
alter table pushes alter id add generated by default as identity;
alter sequence pushes_id_seq set logged;

-- Older processes: must stop. Their claims need the index that this replaces.

-- Lock in the same order as `publish`, which hosts go on calling meanwhile, so that the two do not deadlock.
lock table events, workflow_jobs;

-- A backlog is one tenant's waiting jobs at one gate. Claims step from tenant to tenant, and then from gate to gate.
drop index workflow_jobs_due;
create index workflow_jobs_due on workflow_jobs (job_type collate "C", tenant_id collate "C", gate, run_at, id)
  where status in ('pending', 'retrying') and not held;

-- For a gate that tenants share: how much of `max_concurrency` one of them may hold.
alter table gates add column max_per_tenant integer;

alter table workflow_jobs
  -- When `run_at` was last set, if later than `created_at`. It shows that the clock has gone back since.
  add column scheduled_at timestamptz,
  -- 'suspect' once its worker was lost while running it; 'alone' while its worker runs no other suspect.
  add column crash text;

-- So that a page of dead jobs does not sort them all.
create index workflow_jobs_dead on workflow_jobs (id) where status = 'dead';

-- So that an event's cost does not grow with its instance's history.
create index cards_open on cards (instance_id, tenant_id, task_id) where state <> 'closed';
create index tasks_announced on tasks (instance_id, tenant_id) where announced_to is not null;

-- A tenant's failures no longer open a shared connector's breaker, so its automations get breakers of their own.
update gates set failure_threshold = 5, cooldown_ms = 30000, max_cooldown_ms = 300000
where key like 'automation:%' and parent in (select 'connector:' || id from connectors where shared)
  and split_part(key, ':', 2) in (select id::text from automations where tenant_id <> '');

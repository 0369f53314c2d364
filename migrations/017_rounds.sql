-- Older processes: must stop. They would offer a task to one person, and delete events without keeping their history.

-- Lock in the same order as `publish`, which hosts go on calling meanwhile, so that the two do not deadlock.
lock table events;

-- The event came without an occurredAt, so its time is the bus's. Not known for earlier events.
alter table events add time_supplied boolean not null default false;

-- jsonb would lose the order of fieldLabels.
alter table definitions alter settings type json;

alter table instances
  add definition_id text,
  -- The first event that carried it, by which instances are listed.
  add first_seq bigint,
  add form_hash text,
  -- See events/rounds.ts.
  add stopped_by text,
  add stopped_at timestamptz,
  add resumed_at timestamptz,
  add resumed_seq bigint not null default 0;

update instances set first_seq = as_of_seq,
  definition_id = (
    select definition_id from events
    where instance_id = instances.instance_id and tenant_id = instances.tenant_id and body is not null limit 1),
  stopped_by = case when status in ('rejected', 'withdrawn', 'returned') then status when ended then 'approved' end,
  stopped_at = case when ended or status in ('rejected', 'withdrawn', 'returned') then as_of end;

alter table instances alter first_seq set not null;
create index instances_in_order on instances (first_seq);
create index instances_by_tenant on instances (tenant_id, first_seq) where tenant_id <> '';

-- What an instance's history needs of events that are not stored. See history/parts.ts.
create table history_parts (
  tenant_id text not null,
  instance_id text collate "C" not null,
  key text collate "C" not null,
  body text not null,
  primary key (instance_id, tenant_id, key)
);

-- Retention may have deleted the event that ended a task, or only the host's getInstance told of it.
insert into history_parts
select tenant_id, instance_id, 'listed before ' || task_id, json_build_object(
  'type', 'listed', 'seq', as_of_seq, 'at', floor(extract(epoch from coalesce(action_at, as_of)) * 1000),
  'comment', comment,
  'task', json_build_object(
    'id', task_id, 'nodeName', node_name, 'status', status, 'isCopy', node_type = 'ccNode',
    'assignee', case when assignee_id is not null then json_build_object('id', assignee_id, 'name', assignee_name) end))
from tasks
where status not in ('pending', 'waiting') and not exists (
  select from events
  where instance_id = tasks.instance_id and tenant_id = tasks.tenant_id and task_id = tasks.task_id
    and type in ('task.approved', 'task.rejected', 'task.skipped', 'task.reduceSigned'));

-- See TaskCopy in events/task-copy.ts.
alter table tasks
  add time_supplied boolean not null default false,
  add was_assigned boolean not null default false,
  add candidates text,
  add published_ids text,
  add offers jsonb,
  drop comment,
  drop action_at;

update tasks set offers = told.offers
from (
  select tenant_id, instance_id, task_id, jsonb_agg(jsonb_build_array(user_id, 0)) as offers
  from (
    select tenant_id, instance_id, task_id, announced_to collate "C" as user_id from tasks where announced_to is not null
    union
    select tenant_id, instance_id, task_id collate "C", user_id from cards where state <> 'closed'
  ) users group by 1, 2, 3
) told
where (tasks.instance_id, tasks.tenant_id, tasks.task_id) = (told.instance_id, told.tenant_id, told.task_id);

-- The result of its instance has closed its card.
update tasks set status = 'stopped', offers = null from instances
where (tasks.instance_id, tasks.tenant_id) = (instances.instance_id, instances.tenant_id)
  and tasks.status in ('pending', 'waiting') and tasks.as_of <= stopped_at
  and not exists (
    select from cards
    where instance_id = tasks.instance_id and tenant_id = tasks.tenant_id and task_id = tasks.task_id collate "default"
      and state <> 'closed');

alter table tasks drop announced_to;
create index tasks_open on tasks (instance_id, tenant_id) where status in ('pending', 'waiting');

alter table cards
  -- The event that offered the task to this user.
  add offer_seq bigint not null default 0,
  -- The hash of the form that its fields are known to agree with.
  add form_hash text,
  add taken_by_id text,
  add taken_by_name text,
  -- Why the last decision made from it did not go through.
  add refusal text,
  drop opened_at;

alter table archives
  add version integer not null default 1,
  -- The event that ended the instance. Not known for earlier sheets.
  add event_seq bigint,
  drop constraint archives_pkey,
  add primary key (instance_id, tenant_id, version);
create unique index archives_by_event on archives (event_seq);

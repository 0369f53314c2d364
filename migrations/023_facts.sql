-- Older processes: must stop. They would store events without their facts.
-- The facts of stored events, and the rows that follow from facts, are made by maintenance/derive-facts.ts.

-- Lock in the same order as `publish`, which hosts go on calling meanwhile, so that the two do not deadlock.
lock table events;

alter table installation add facts_derived boolean not null default false;
alter table events drop has_instance;

-- What each event and reading says of its approval. See events/facts.ts.
create table facts (
  id bigint not null,
  seq bigint not null,
  at timestamptz not null,
  -- The parts of the instance that it carries, as bits.
  carries smallint not null,
  tenant_id text not null,
  instance_id text collate "C" not null,
  body text not null,
  -- The instance as the host wrote it, and the key of its form, unless a stored event has them.
  instance text,
  form_key text collate "C",
  primary key (instance_id, tenant_id, id)
);
-- A look-up in this collation cannot use the primary key, by which the planner would read all of a long history.
create index facts_with_instance on facts (instance_id collate "POSIX", tenant_id, carries, at, seq, id) where carries > 0;

create table forms (
  tenant_id text not null,
  instance_id text collate "C" not null,
  key text collate "C" not null,
  body text not null,
  primary key (instance_id, tenant_id, key)
);

-- These texts may hold \u0000 or half a surrogate pair, which PostgreSQL cannot take apart.
create function as_json(source text) returns json language sql immutable as $$
  select regexp_replace(source, $re$(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..$re$, $re$\1$re$, 'gi')::json
$$;
create function host_id(id text) returns text language sql immutable as $$
  select case when id = '' then 'null' when id ~ '^(0|-?[1-9][0-9]{0,14})$' then id else coalesce(to_json(id)::text, 'null') end
$$;

insert into forms
select tenant_id, instance_id, substr(key, 6), (
  select '{' || coalesce(string_agg((field -> 0)::text || ':' || (field ->> 1), ',' order by position), '') || '}'
  from json_array_elements(as_json(body)) with ordinality as fields (field, position))
from history_parts where key like 'form %';

-- What retention had kept of deleted events. Facts that are no event's have negative ids.
insert into facts (id, seq, at, carries, tenant_id, instance_id, form_key, body)
select case when key like 'event %' then seq else -3 * row_number() over () end, seq,
  to_timestamp((step ->> 'at')::float8 / 1000), case when form is null then 0 else 2 end, tenant_id, instance_id, form,
  json_strip_nulls(json_build_object(
    'type', step -> 'type', 'timeSupplied', step -> 'timeSupplied', 'eventId', step -> 'eventId', 'actor', step -> 'actor',
    'comment', step -> 'comment',
    'instance', case when form is not null or step -> 'initiator' is not null then json_build_object(
      'carries', case when form is null then 0 else 2 end, 'bytes', coalesce(bytes, 0), 'formHash', form,
      'initiatorId', step #> '{initiator,id}', 'initiatorName', step #> '{initiator,name}') end,
    'status', case when step ->> 'type' like 'instance.%' then
      replace(substr(step ->> 'type', 10), 'created', 'running') end))::jsonb
  || case when mention is null then '{}' when key like 'event %' then jsonb_build_object('task', mention)
    else jsonb_build_object('listed', jsonb_build_array(mention)) end
from (select tenant_id, instance_id, key, as_json(body) as step from history_parts where key not like 'form %') part,
  lateral (select (step ->> 'seq')::bigint as seq, substr(step ->> 'form', 6) as form, step -> 'task' as task) parsed,
  lateral (
    select (select octet_length(body) from forms where (instance_id, tenant_id, key) = (part.instance_id, part.tenant_id, form collate "C")) as bytes,
      case when task is not null then json_strip_nulls(json_build_object(
        'taskId', task -> 'id', 'nodeName', task -> 'nodeName', 'comment', step -> 'comment', 'actionAt', task -> 'actionAt',
        'status', case step ->> 'type' when 'task.approved' then 'approved' when 'task.rejected' then 'rejected'
          when 'task.skipped' then 'skipped' when 'task.reduceSigned' then 'skipped' else task ->> 'status' end,
        -- Migration 017 wrote isCopy.
        'isCc', case when coalesce(task ->> 'isCc', task ->> 'isCopy') = 'true' then true end,
        'candidates', case when task ->> 'hasCandidates' = 'true' then '[]' end,
        'assigneeId', nullif(task #>> '{assignee,id}', ''), 'assigneeName', task #> '{assignee,name}'))::jsonb
        || case when json_typeof(task -> 'assignee') = 'null' and key not like 'listed before %' then '{"assigneeId": null}' else '{}' end::jsonb
      end as mention) made
where key not like 'event %' or not exists (select from events where events.seq = parsed.seq);

-- What the copy of an open task knew beyond the stored events: from deleted ones, or from the host's getInstance.
insert into facts (id, seq, at, carries, tenant_id, instance_id, body)
select -3 * row_number() over () - 1, as_of_seq + 1, as_of, 0, tenant_id, instance_id, json_strip_nulls(json_build_object(
  'type', 'listed', 'timeSupplied', nullif(time_supplied, false), 'listed', json_build_array(json_build_object(
    'taskId', task_id, 'status', status, 'nodeName', node_name, 'isCc', nullif(node_type = 'ccNode', false),
    'assigneeId', assignee_id, 'assigneeName', assignee_name, 'candidates', candidates,
    'publishedIds', coalesce(published_ids, format('[%s,%s,%s,%s]',
      host_id(tenant_id), host_id(instance_id), host_id(task_id), host_id(assignee_id)))))))
from tasks
where status in ('pending', 'waiting') and not exists (
  select from events where instance_id = tasks.instance_id and tenant_id = tasks.tenant_id
    and task_id = tasks.task_id collate "default" and type = 'task.created' and seq <= as_of_seq);

-- The same for the copy of each instance. derive-facts.ts fills in the body, from `instance`.
insert into facts (id, seq, at, carries, tenant_id, instance_id, instance, body)
select -3 * row_number() over () - 2, as_of_seq + 1, as_of, 0, tenant_id, instance_id, data, json_strip_nulls(json_build_object(
  'type', case when stopped_by is not null and resumed_at is null and stopped_at = as_of and not exists (
      select from facts where instance_id = instances.instance_id and tenant_id = instances.tenant_id and id = as_of_seq)
    then 'instance.' || stopped_by else 'listed' end,
  'timeSupplied', (select body::json -> 'timeSupplied' from facts
    where instance_id = instances.instance_id and tenant_id = instances.tenant_id and id = as_of_seq)))
from instances
where not exists (select from events where seq = as_of_seq and type like 'instance.%')
  and not exists (select from events where seq = as_of_seq and as_json(body) ->> 'instance' is not null);

drop table history_parts;

-- `settings` now holds the definition's, which a snapshot's override key by key. The snapshot's event may be gone.
update instances set settings = (
  select coalesce(json_object_agg(key, value), '{}') from (
    select key, value from json_each(definitions.settings) where as_json(instances.settings) ->> key is null
    union all select key, value from json_each(as_json(instances.settings)) where json_typeof(value) <> 'null') merged)
from definitions
where has_snapshot and definitions.settings is not null
  and (definitions.tenant_id, definitions.definition_id) = (instances.tenant_id, instances.definition_id);

-- See InstanceRow in approvals/rows.ts.
alter table instances rename as_of to last_event_at;
alter table instances rename as_of_seq to event_seq;
alter table instances
  drop data, drop has_snapshot, drop stopped_by, drop stopped_at, drop resumed_at, drop resumed_seq, drop rejection_comment,
  alter title drop not null,
  alter status drop not null,
  add started_at timestamptz,
  add state text,
  add host_ids text,
  add bytes integer not null default 0,
  add fact_count integer not null default 0,
  add unapplied integer not null default 1,
  add read_seq bigint not null default 0,
  add read_at timestamptz,
  add read_gap_ms integer not null default 0;
create index instances_to_read on instances (tenant_id, read_at) where read_at is not null;

-- A row now also stands for an instance that no event has described.
insert into instances (tenant_id, instance_id, last_event_at, event_seq, first_seq, ended, settings)
select tenant_id, instance_id, max(as_of), max(as_of_seq), min(as_of_seq), false, '{}' from tasks group by 1, 2
on conflict do nothing;

-- Until the model has run, a task's state has only what is needed to compare with it.
alter table tasks add state text, add holder_ids text[], add since timestamptz, add due_at timestamptz;
update tasks set state = json_strip_nulls(json_build_object(
  'taskId', task_id, 'status', status, 'assigneeId', assignee_id,
  'ending', case when status not in ('pending', 'waiting') then json_build_object('source', 'event') end));
alter table tasks
  alter state set not null,
  drop as_of, drop as_of_seq, drop node_name, drop node_type, drop assignee_id, drop assignee_name, drop time_supplied,
  drop was_assigned, drop candidates, drop published_ids;

-- The labels of the fields that have changed since the card that this one replaces.
alter table cards add changed_fields json not null default '[]';

-- A hash of who decided on which form. A sheet that no longer agrees with the history gets a corrected version.
alter table archives add digest text;
drop index archives_by_event;
create unique index archives_by_event on archives (event_seq, digest);

update workflow_jobs set payload = json_build_object('instanceId', instance_id, 'seq', seq)
from events where job_type = 'print_archive' and status <> 'success' and seq = event_seq;

-- Offers from before migration 017 have the number 0, which their keys lacked.
update notifications set key = key || chr(10) || '0' where kind in ('todo', 'cc') and strpos(key, chr(10)) = 0;

-- Spaces around a definition's id are now dropped.
update subscriptions set definition_id = btrim(definition_id) where definition_id <> btrim(definition_id);
update automations set definition_id = btrim(definition_id) where definition_id <> btrim(definition_id);
update bot_routes set definition_id = btrim(definition_id) where definition_id <> btrim(definition_id);
update instances set definition_id = btrim(definition_id) where definition_id <> btrim(definition_id);
update events set definition_id = btrim(definition_id) where definition_id <> btrim(definition_id);
update definitions own set definition_id = btrim(definition_id) where ctid in (
  select distinct on (tenant_id, btrim(definition_id)) ctid from definitions spaced
  where definition_id <> btrim(definition_id) and not exists (
    select from definitions where tenant_id = spaced.tenant_id and definition_id = btrim(spaced.definition_id)));
update notification_templates set definition_id = btrim(definition_id) where id in (
  select distinct on (tenant_id, kind, locale, btrim(definition_id)) id from notification_templates spaced
  where definition_id <> btrim(definition_id) and not exists (
    select from notification_templates
    where (tenant_id, kind, locale, definition_id) = (spaced.tenant_id, spaced.kind, spaced.locale, btrim(spaced.definition_id))));

drop function as_json, host_id;

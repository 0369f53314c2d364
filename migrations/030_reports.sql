-- Older processes: must stop. They would not keep what the reports count.

-- These follow from the model, like the rest of their rows, and are filled in when the facts are first derived.
alter table instances add outcome text, add duration_ms float8;
alter table tasks add node_key text, add node_name text, add shares jsonb;
create index instances_by_start on instances (started_at);

-- The latest time at which an event occurred that retention has deleted.
create table removed_history (
  tenant_id text primary key,
  until_at timestamptz not null
);
-- Earlier releases kept no such record, so what they deleted may have been anybody's, and of any time until now.
alter table installation add removed_until timestamptz;
update installation set removed_until = now() where exists (select from deleted_events);

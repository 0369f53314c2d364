-- Older processes: must stop. They would accept again an event that retention has deleted.

create table installation (
  one boolean primary key default true check (one),
  -- Operation keys are derived from it, so it travels with backups.
  id uuid not null default gen_random_uuid(),
  -- The time of the latest restore that was not a move. Its recovery lasts until an operator ends it.
  restored_at timestamptz,
  recovering boolean not null default false,
  -- Whether the backup's source derived its operation keys.
  keys_survived boolean not null default false
);
insert into installation default values;

-- Set for an event that may have been delivered before a restore. Targets that were made before this time had it
-- under the same operation keys as they get now.
alter table events add column same_keys_before timestamptz;

-- For a write of such an event: 'same_key' or 'other_key'.
alter table workflow_jobs add column doubt text;

-- What retention keeps of an event, so that it stays a duplicate: hashes of its tenant and id, and of its type and instance.
create table deleted_events (
  id_hash uuid primary key,
  subject_hash integer not null
);

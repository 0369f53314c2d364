-- Older processes: must stop. They would deliver imported events, and ask the host about a source's instances.

create table sources (
  id bigint generated always as identity primary key,
  tenant_id text not null,
  name text not null,
  code text not null default gen_random_uuid(),
  type text not null,
  enabled boolean not null,
  connector_id bigint references connectors on delete set null deferrable,
  config json not null,
  credentials text, -- sealed
  has_credentials boolean not null default false,
  import_since timestamptz,
  -- What its type makes of its settings, kept here for every statement and process that needs it.
  links json not null default '{}',
  can_act boolean not null default false,
  is_polled boolean not null default false,
  version uuid not null default gen_random_uuid(),
  created_at timestamptz not null default now(),
  deleted_at timestamptz -- the row stays, since its instances are still not the host's
);
create unique index sources_by_code on sources (tenant_id, code) where deleted_at is null;
create trigger renews_version before update on sources for each row execute function renew_version();

-- What changes while a source works, apart from its settings so that their version stays.
create table source_states (
  source_id bigint primary key references sources deferrable,
  connected_at timestamptz not null default now(), -- what happened before this is only ever imported
  holder uuid, -- the process that polls and imports
  held_until timestamptz,
  cursor json,
  caught_up_at timestamptz,
  heard_at timestamptz,
  read_at timestamptz,
  errors jsonb not null default '{}', -- by activity: {message, since, at}
  import_since timestamptz, -- the setting that the columns below are about
  import_cursor json,
  import_done integer,
  import_total integer,
  import_finished_at timestamptz
) with (fillfactor = 20);

-- Instances whose events could not be read or published. They are tried until they can.
create table source_problems (
  source_id bigint not null references sources deferrable,
  instance_id text collate "C" not null,
  message text not null,
  tries integer not null default 1,
  since timestamptz not null default now(),
  due_at timestamptz not null,
  primary key (source_id, instance_id)
);

alter table events add source_id bigint, add imported boolean not null default false;

-- In these two, 0 is the host.
alter table instances add source_id bigint not null default 0;
alter table cards add source_id bigint not null default 0,
  add can_act boolean; -- null if that depends only on the host

drop index instances_to_read;
create index instances_to_read on instances (tenant_id, source_id, read_at) where read_at is not null;

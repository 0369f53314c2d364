-- Older processes: must stop. They would delete events that a feed still holds, and send a body other than the first.

alter table connectors add cert_expires_at timestamptz;

alter table subscriptions
  add body_template text,
  add mode text not null default 'push' check (mode in ('push', 'pull'));

-- Its target can be asked whether it applied a write whose outcome is unknown.
alter table gates add confirms boolean not null default false;
update gates set confirms = true
where key in (select 'subscription:' || id from subscriptions where confirm_url is not null);

-- What a job sent from one attempt on, until its next row. Null, or no row at all, stands for the event itself.
create table sent_bodies (
  job_id bigint not null,
  attempt_id bigint not null,
  body text,
  primary key (job_id, attempt_id)
);

-- A pull subscription's feed. Positions count from 1 without a gap, and are given out under this row's lock,
-- so their order is that of their commits.
create table feeds (
  subscription_id bigint primary key,
  last bigint not null default 0,
  acknowledged bigint not null default 0,
  -- The last position that retention has deleted, and its entry's tag.
  trimmed bigint not null default 0,
  trimmed_tag integer not null default floor(random() * 2147483647)
);

create table feed_entries (
  subscription_id bigint not null,
  position bigint not null,
  event_seq bigint not null,
  job_id bigint not null,
  created_at timestamptz not null default now(),
  -- A cursor carries it. After a restore, a position that is given out again has another.
  tag integer not null default floor(random() * 2147483647),
  bytes integer not null,
  primary key (subscription_id, position)
);
create index feed_entries_by_event on feed_entries (event_seq);

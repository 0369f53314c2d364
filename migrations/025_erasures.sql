-- Older processes: must stop. They would go on telling erased people about their earlier tasks.

-- A person who has been erased. Whatever was offered or started before `seq`, a number of events, is kept from them.
create table erasures (
  tenant_id text not null,
  user_id text not null,
  seq bigint not null,
  primary key (tenant_id, user_id)
);

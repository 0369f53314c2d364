-- Older processes: must stop. They would save connectors without a kind.

-- What a connector can be used for, so that a process which lacks its type can still check references to it.
alter table connectors add kind text;
alter table connectors disable trigger user;
update connectors set kind = case
  when type in ('http', 'webhook') then 'http'
  when type in ('rabbitmq', 'kafka') then 'broker'
  when type in ('email', 'sms') then type
  when type like '%App' then 'chatApp'
  else 'bot' end;
alter table connectors enable trigger user;
alter table connectors alter kind set not null;

-- The types that a process has beside the built-in ones.
alter table processes add connector_types text[] not null default '{}';

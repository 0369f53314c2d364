-- Older processes: must stop. They would send an XML or form template as JSON.

alter table subscriptions add body_format text not null default 'json';

-- When the backup that was last restored was made.
alter table installation add backed_up_at timestamptz;

-- For the gate of an action that its rule no longer has. Gates that several actions shared get no new jobs either.
alter table gates add is_replaced boolean not null default false;
update gates set is_replaced = true where key like 'automation:%';

-- A row of configuration gets a new version at each change, whoever makes it. It is random, so that a row which was
-- deleted and made again does not take the old one's.
create function renew_version() returns trigger
language plpgsql as $$
begin
  if new::text <> old::text then
    new.version := gen_random_uuid();
  end if;
  return new;
end $$;

do $$
declare
  name text;
begin
  foreach name in array array[
    'alert_rules', 'automations', 'bot_routes', 'connectors', 'definitions', 'notification_policies',
    'notification_templates', 'recipients', 'roles', 'sms_templates', 'subscriptions']
  loop
    execute format('alter table %I add version uuid not null default gen_random_uuid()', name);
    execute format('create trigger renews_version before update on %I for each row execute function renew_version()', name);
  end loop;
end $$;

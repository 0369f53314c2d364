-- Older processes: must stop. They would send past the slow start, and end a pause at one success.

alter table gates
  add ramp integer, -- how many requests its successes have earned it in flight; null without a slow start
  -- Each list names a job once, by its order key if it has one.
  add failed_jobs text[] not null default '{}', -- those that have failed since the receiver last answered
  add parked_jobs text[] not null default '{}', -- those that its unclear answers have parked lately
  add parked_behind text, -- the gate that all of those are at, if it has a breaker of its own
  add parked_at timestamptz,
  add clean_results integer not null default 0, -- since `parked_at`
  add on_trial boolean not null default false;

update gates set failure_threshold = 5, cooldown_ms = 30000, max_cooldown_ms = 300000
where key like 'automation:%' and parent like 'connector:%' and failure_threshold is null;
update gates set probed = true
where (key like 'automation:%' and queue = 'automation_action' and failure_threshold is not null)
  or key in (select 'connector:' || id from connectors where type in ('http', 'webhook'));
update gates set ramp = 4
where failure_threshold is not null and repeat <> 'harmless' and key not in (select 'connector:' || id from connectors where shared);

-- When the last reading began that listed the task as pending.
alter table tasks add read_pending_at timestamptz;

-- Doubles with each cooldown in a row. The exponent is capped so that it cannot overflow.
create function cooldown(gate gates, cooldowns integer) returns interval
language sql immutable as $$
  select least(gate.cooldown_ms * 2 ^ least(cooldowns, 30), gate.max_cooldown_ms) * interval '1 millisecond'
$$;

-- Updates gates from a batch of results, which are in the order of their jobs.
-- `blamed` drives the breaker: true if the receiver seems down, false if it answered, null if the result says neither.
-- `succeeded` drives the target's health, and is null if nothing was tried.
create function update_breakers(gate_keys text[], blamed boolean[], succeeded boolean[]) returns void
language plpgsql as $$
declare
  changing text[];
  summary record;
  gate gates;
begin
  -- A healthy gate is written at most once a second, because claims skip a gate whose row is locked.
  changing := array(
    select key from (
      select key collate "C", bool_or(blame or not success) as failure, bool_or(success) as success
      from unnest(gate_keys, blamed, succeeded) as result (key, blame, success)
      where key is not null and (blame is not null or success is not null) group by 1
    ) results
    where failure or (
      select failures > 0 or (success and (failing_since is not null or last_success_at > now() - interval '1 second' is not true))
      from gates where key = results.key));
  if cardinality(changing) = 0 then
    return;
  end if;

  -- Only failures after a gate's last good result count. Gates are locked in key order, to avoid deadlocks.
  for summary in
    select key, bool_or(success) as success, bool_or(not blame) as answered,
           count(*) filter (where blame and position > last_answer) as failures,
           count(*) filter (where not success and position > last_success) as failed_attempts
    from (
      select *, coalesce(max(position) filter (where not blame) over (partition by key), 0) as last_answer,
        coalesce(max(position) filter (where success) over (partition by key), 0) as last_success
      from unnest(gate_keys, blamed, succeeded) with ordinality as result (key, blame, success, position)
      where key = any (changing)
    ) results
    group by key order by key collate "C"
  loop
    select * into gate from gates where key = summary.key collate "C" for no key update;
    continue when not found;

    if summary.success then
      gate.last_success_at := now();
      gate.failing_since := null;
      gate.failed_attempts := 0;
    end if;
    if summary.answered then
      gate.failures := 0;
      gate.paused_until := null;
    end if;
    if summary.answered is not null then
      if gate.paused_until is null then
        gate.cooldowns := 0;
        gate.tried_at := now();
      end if;
      gate.failures := gate.failures + summary.failures;
      gate.probe_passed := false;
      gate.paused_until := case when gate.failures >= gate.failure_threshold then now() + cooldown(gate, gate.cooldowns) end;
    end if;
    update gates
    set failures = gate.failures, cooldowns = gate.cooldowns, tried_at = gate.tried_at, probe_passed = gate.probe_passed,
        paused_until = gate.paused_until, last_success_at = gate.last_success_at,
        failed_attempts = gate.failed_attempts + summary.failed_attempts,
        failing_since = coalesce(gate.failing_since, case when summary.failed_attempts > 0 then now() end)
    where key = gate.key;
  end loop;
end $$;

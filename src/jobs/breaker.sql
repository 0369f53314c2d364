-- What the result at position `n` of a batch says of a gate and its parent.
-- `blame` drives the breaker: true if the receiver seems down, false if it answered, null if the result says neither.
-- `success` drives the target's health, and is null if nothing was tried.
create type gate_verdict as (n bigint, own text collate "C", above text collate "C", spares_parent boolean, blame boolean, success boolean);

-- Doubles with each cooldown in a row. The exponent is capped so that it cannot overflow.
create function cooldown(gate gates, cooldowns integer) returns interval
language sql immutable as $$
  select least(gate.cooldown_ms * 2 ^ least(cooldowns, 30), gate.max_cooldown_ms) * interval '1 millisecond'
$$;

create function update_breakers(verdicts gate_verdict[]) returns void
language plpgsql strict as $$
declare
  heard record;
  gate gates;
begin
  -- In key order, to avoid deadlocks. A healthy gate is written at most once a second, because claims skip a locked one.
  for heard in
    select key, array_agg(blame order by n) as blamed, array_agg(success order by n) as succeeded from (
      select n, own, blame, success from unnest(verdicts) union all
      -- A parent that is spared hears only the good news: that the receiver answered.
      select n, above, case when spares_parent then nullif(blame, true) else blame end,
        case when spares_parent then nullif(success, false) else success end
      from unnest(verdicts) where above is not null) told (n, key, blame, success)
    where blame is not null or success is not null group by key having bool_or(blame or not success) or (
      select failures > 0 or (bool_or(success) and (failing_since is not null or last_success_at > now() - interval '1 second' is not true))
      from gates where key = told.key)
    order by key
  loop
    select * into gate from gates where key = heard.key for no key update;
    for n in 1..cardinality(heard.blamed) loop
      if heard.succeeded[n] then
        gate.last_success_at := now(); gate.failing_since := null; gate.failed_attempts := 0;
      elsif not heard.succeeded[n] then
        gate.failing_since := coalesce(gate.failing_since, now()); gate.failed_attempts := gate.failed_attempts + 1;
      end if;
      continue when heard.blamed[n] is null;
      if not heard.blamed[n] or gate.paused_until is null then
        gate.cooldowns := 0; gate.tried_at := now();
      end if;
      gate.failures := case when heard.blamed[n] then gate.failures + 1 else 0 end;
      gate.paused_until := case when gate.failures >= gate.failure_threshold then now() + cooldown(gate, gate.cooldowns) end;
      gate.probe_passed := false;
    end loop;
    update gates set (failures, cooldowns, tried_at, probe_passed, paused_until, last_success_at, failed_attempts, failing_since) = (
      gate.failures, gate.cooldowns, gate.tried_at, gate.probe_passed, gate.paused_until, gate.last_success_at, gate.failed_attempts, gate.failing_since)
    where key = gate.key;
  end loop;
end $$;

-- A gate's breaker and its slow start, which both follow from results. docs/subscriptions.md has the rules.

-- What the result at position `n` of a batch says of a gate and its parent.
-- `blame` drives the breaker: true if the receiver seems down, false if it answered, null if the result says neither.
-- `success` drives the target's health, and is null if nothing was tried. `job` is set for a failure.
create type gate_verdict as (
  n bigint, own text collate "C", above text collate "C", spares_parent boolean, blame boolean, success boolean,
  job text, is_unknown boolean, is_parked boolean
);

-- Doubles with each cooldown in a row. The exponent is capped so that it cannot overflow.
create function cooldown(gate gates, cooldowns integer) returns interval
language sql immutable as $$
  select least(gate.cooldown_ms * 2 ^ least(cooldowns, 30), gate.max_cooldown_ms) * interval '1 millisecond'
$$;

-- The ramp grows only to twice what the last claim left in flight, so a trickle earns no room for a burst.
create function ramp_in_use(gate gates) returns integer
language plpgsql stable as $$
begin
  return least(greatest(4, 2 * (select cardinality(job_ids) from starts_at(gate.key))), gate.max_concurrency);
end $$;

create function hear_blame(gate gates, verdict gate_verdict) returns gates
language plpgsql as $$
declare
  behind text := (select key from gates where key = verdict.own and key <> gate.key and failure_threshold is not null);
  is_new boolean := verdict.is_parked and verdict.job <> all (gate.parked_jobs);
begin
  if verdict.is_unknown and gate.ramp is not null then gate.ramp := 1; end if;
  if gate.parked_at < now() - interval '10 minutes' then gate.parked_jobs := '{}'; end if;
  if gate.parked_jobs = '{}' and gate.paused_until is null then gate.cooldowns := 0; end if;
  gate.failed_jobs := (verdict.job || array_remove(gate.failed_jobs, verdict.job))[:coalesce(gate.failure_threshold, 1)];
  if is_new then
    gate.parked_behind := case when gate.parked_jobs = '{}' or gate.parked_behind = behind then behind end;
    gate.parked_jobs := (verdict.job || gate.parked_jobs)[:coalesce(gate.failure_threshold, 1)];
    gate.parked_at := now(); gate.clean_results := 0;
  end if;
  if gate.paused_until is null then gate.tried_at := now(); end if;
  -- One bad path pauses itself, and not its connector.
  if gate.paused_until is not null or cardinality(gate.failed_jobs) >= gate.failure_threshold
    or (is_new and cardinality(gate.parked_jobs) >= gate.failure_threshold and gate.parked_behind is null) then
    gate.paused_until := now() + cooldown(gate, gate.cooldowns);
  end if;
  gate.failures := gate.failures + 1; gate.probe_passed := false; gate.on_trial := false;
  return gate;
end $$;

create function hear_answer(gate gates) returns gates
language plpgsql as $$
begin
  gate.failures := 0; gate.failed_jobs := '{}';
  -- In a partial outage, some of the requests that were out when the pause began succeed. That ends nothing.
  if gate.parked_jobs = '{}' or gate.on_trial or gate.paused_until <= now() then
    gate.paused_until := null; gate.probe_passed := false; gate.on_trial := false;
  end if;
  if gate.paused_until is null and gate.parked_jobs <> '{}' then
    gate.clean_results := gate.clean_results + 1;
    if gate.clean_results >= 20 then gate.parked_jobs := '{}'; end if;
  end if;
  return gate;
end $$;

create function update_breakers(verdicts gate_verdict[]) returns void
language plpgsql strict as $$
declare
  heard record;
  verdict gate_verdict;
  gate gates;
  in_use integer;
begin
  -- In key order, to avoid deadlocks. A healthy gate is written at most once a second, because claims skip a locked one.
  for heard in
    select key, array_agg(n) as ns from (
      select ordinality, own, blame, success from unnest(verdicts) with ordinality union all
      -- A parent that is spared hears only the good news: that the receiver answered.
      select ordinality, above, blame, success from unnest(verdicts) with ordinality
      where above is not null and (spares_parent is not true or not blame)) told (n, key, blame, success)
    where blame is not null or success is not null group by key having bool_or(blame or not success) or (
      select failures > 0 or parked_jobs <> '{}' or (bool_or(success) and (
        failing_since is not null or last_success_at > now() - interval '1 second' is not true
        or (ramp < max_concurrency is not false and ramp < ramp_in_use(gates))))
      from gates where key = told.key)
    order by key
  loop
    select * into gate from gates where key = heard.key for no key update;
    in_use := ramp_in_use(gate);
    if gate.last_success_at < now() - interval '1 second' and gate.ramp > in_use then
      gate.ramp := greatest(in_use, ramp_of(gate) / 2);
    end if;
    for verdict in select (verdicts[each.n]).* from unnest(heard.ns) each (n) order by (verdicts[each.n]).n loop
      if verdict.success then
        gate.last_success_at := now(); gate.failing_since := null; gate.failed_attempts := 0;
        gate.ramp := gate.ramp + (gate.ramp < in_use)::integer;
      elsif not verdict.success and (verdict.own = gate.key or verdict.spares_parent is not true) then
        gate.failing_since := coalesce(gate.failing_since, now()); gate.failed_attempts := gate.failed_attempts + 1;
      end if;
      if verdict.blame then gate := hear_blame(gate, verdict);
      elsif not verdict.blame and (gate.failures > 0 or gate.parked_jobs <> '{}') then gate := hear_answer(gate);
      end if;
    end loop;
    update gates set (
      failures, failed_jobs, parked_jobs, parked_behind, parked_at, clean_results, cooldowns, tried_at, probe_passed, on_trial,
      paused_until, ramp, last_success_at, failed_attempts, failing_since) = (
      gate.failures, gate.failed_jobs, gate.parked_jobs, gate.parked_behind, gate.parked_at, gate.clean_results, gate.cooldowns,
      gate.tried_at, gate.probe_passed, gate.on_trial, gate.paused_until, gate.ramp, gate.last_success_at, gate.failed_attempts,
      gate.failing_since)
    where key = gate.key;
  end loop;
end $$;

create function cooldown(gate gates, cooldowns integer) returns interval
language sql immutable as $$
  select least(gate.cooldown_ms * 2 ^ least(cooldowns, 30), gate.max_cooldown_ms) * interval '1 millisecond'
$$;

-- Tells the breakers what a batch of results says about their targets, in the order of their jobs.
create function update_breakers(gate_keys text[], blamed boolean[], succeeded boolean[]) returns void
language plpgsql as $$
declare
  changing text[];
  news record;
  gate gates;
  in_a_row integer;
begin
  -- A healthy gate is written at most once a second, which keeps its row out of the claims' way.
  changing := array(
    select key from (
      select key collate "C", bool_or(blame) as blame, bool_or(success) as success
      from unnest(gate_keys, blamed, succeeded) as result (key, blame, success)
      where key is not null and blame is not null group by 1
    ) results
    where blame or (
      select failures > 0 or (success and last_success_at > now() - interval '1 second' is not true)
      from gates where key = results.key));
  if cardinality(changing) = 0 then
    return;
  end if;

  for news in
    select key, bool_or(success) as success, bool_or(not blame) as answered,
           count(*) filter (where blame and position > last_answer) as failures
    from (
      select *, coalesce(max(position) filter (where not blame) over (partition by key), 0) as last_answer
      from unnest(gate_keys, blamed, succeeded) with ordinality as result (key, blame, success, position)
      where key = any (changing) and blame is not null
    ) results
    group by key order by key collate "C"
  loop
    select * into gate from gates where key = news.key collate "C" for no key update;
    continue when not found;

    if news.answered then
      gate.failures := 0;
      gate.paused_until := null;
    end if;
    in_a_row := gate.failures + news.failures;
    update gates
    set failures = in_a_row,
        cooldowns = case when gate.paused_until is null then 0 else cooldowns end,
        tried_at = case when gate.paused_until is null then now() else tried_at end,
        probe_passed = false,
        paused_until = case when in_a_row >= failure_threshold
          then now() + cooldown(gates, case when gate.paused_until is null then 0 else cooldowns end) end,
        last_success_at = case when news.success then now() else last_success_at end
    where key = gate.key;
  end loop;
end $$;

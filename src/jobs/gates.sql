-- Which jobs may start. Both ways of starting one, claim.sql and enqueue.sql, ask `admit`.

-- A paused gate opens for a single trial once its cooldown, and its probe if it has one, have passed.
create function is_open(gate gates) returns boolean
language sql stable as $$
  select not gate.paused_by_hand
    and (gate.paused_until is null or (gate.paused_until <= now() and (gate.probe_passed or not gate.probed)))
$$;

create function room_at(gate gates, running bigint) returns bigint
language sql stable as $$
  select case
    when not is_open(gate) then 0
    when gate.paused_until is not null then (running = 0)::integer
    else greatest(coalesce(gate.max_concurrency - running, 2147483647), 0)
  end
$$;

-- A call counts against the rate limit from its claim until one window after it ended. The receiver
-- saw it somewhere in between, so the limit holds by the receiver's clock, whatever the delays.
create function room_at_parent(gate gates) returns bigint
language plpgsql stable as $$
declare
  -- A cancelled job keeps its lease while its request is out.
  in_flight bigint := (
    select count(*) from workflow_jobs
    where parent_gate = gate.key and lease_until is not null and (status = 'running' or lease_until > now()));
begin
  if gate.rate_max is null then
    return room_at(gate, in_flight);
  end if;
  return least(room_at(gate, in_flight), gate.rate_max - in_flight - (
    select count(*) from attempts
    where parent_gate = gate.key and finished_at > now() - gate.rate_window_ms * interval '1 millisecond'
      and status <> 'skipped'));
end $$;

-- Shares a worker's offer (see claim.ts) among gates that each want to start some jobs.
-- `granted` maps a gate's key to [how many it may start, its parent, max_attempts, repeat].
-- The gates stay locked until the commit. It never waits: `contended` says that another transaction had a gate,
-- which then gets nothing. `takes_turns` says that one is paused or has a parent, and so needs `note_starts`.
create function admit(
  keys text[], wanted bigint[], offer jsonb, out granted jsonb, out contended boolean, out takes_turns boolean)
language plpgsql as $$
declare
  slots integer := offer -> 'slots';
  free integer := offer -> 'free';
  reserve integer := offer -> 'reserve';
  locked gates[];
  wants bigint[];
  parent_keys text[];
  parent_rooms jsonb := '{}';
  parents gates[];
begin
  select array_agg(gate), array_agg(request.count), array_agg((gate).parent) filter (where (gate).parent is not null),
         bool_or((gate).paused_until is not null or (gate).parent is not null)
  into locked, wants, parent_keys, takes_turns
  from unnest(keys, wanted) as request (key, count),
  lateral (select gates as gate from gates where key = request.key collate "C" for no key update skip locked) found;
  contended := cardinality(locked) is distinct from cardinality(keys);

  if parent_keys is not null then
    parents := array(select gates from gates where key = any (parent_keys) for no key update skip locked);
    select coalesce(jsonb_object_agg(key, room_at_parent(gate)), '{}') into parent_rooms from unnest(parents) gate;
    contended := contended or not parent_rooms ?& parent_keys;
  end if;

  -- A new statement, so that what is running is counted under the locks, and a cap holds across processes.
  with start as (
    -- One row for each job that its own gate has room for. `load` is what the gate would then have in flight.
    select n, (locked[n]).parent, (locked[n]).served_at, load
    from generate_subscripts(locked, 1) n,
    lateral (select count(*) as running from workflow_jobs where gate = (locked[n]).key and status = 'running') so_far,
    generate_series(running + 1, running + least(wants[n], slots, room_at(locked[n], running))) load
  ), in_turn as (
    -- The least loaded gate always goes next, which shares the slots, and a parent's room, evenly.
    select n, load, free + 1 - row_number() over (order by load, served_at nulls first) as free_before
    from (select *, row_number() over (partition by parent order by load, served_at nulls first) as turn from start) starts
    where parent is null or turn <= (parent_rooms -> parent)::bigint
  )
  select jsonb_object_agg(
    (locked[n]).key, jsonb_build_array(count, (locked[n]).parent, (locked[n]).max_attempts, (locked[n]).repeat))
  into granted
  from (
    select n, count(*) from in_turn
    -- Of the reserve, a gate may hold an eighth of what is left, so that receivers that hang cannot take it all.
    where free_before > free - slots and (free_before > reserve or load <= greatest(1, free_before / 8))
    group by n
  ) grants;
end $$;

-- Tells gates that they have started jobs: a paused one has used its trial, and one behind a rate limit its turn.
create function note_starts(keys text[]) returns void
language plpgsql as $$
begin
  update gates
  set cooldowns = cooldowns + 1, paused_until = now() + cooldown(gates, cooldowns + 1),
      probe_passed = false, tried_at = now()
  where key = any (keys || array(select parent from gates where key = any (keys)))
    -- `|| ''` keeps the planner on the primary key, and off the index of all paused gates.
    and paused_until || '' is not null;

  update gates child set served_at = now()
  where key = any (keys) and (select rate_max from gates where key = child.parent) is not null;
end $$;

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
-- `granted` maps a gate's key to how many it may start. The gates stay locked until the commit.
-- It never waits: `contended` says that another transaction had a gate, which then gets nothing.
create function admit(keys text[], wanted bigint[], offer jsonb, out granted jsonb, out contended boolean)
language plpgsql as $$
declare
  slots integer := offer -> 'slots';
  free integer := offer -> 'free';
  reserve integer := offer -> 'reserve';
  locked gates[];
  locked_wants bigint[];
  parent_keys text[];
  parent_rooms jsonb := '{}';
  locked_parents gates[];
begin
  select array_agg(gate), array_agg(request.count), array_agg((gate).parent) filter (where (gate).parent is not null)
  into locked, locked_wants, parent_keys
  from unnest(keys, wanted) as request (key, count),
  lateral (select gates as gate from gates where key = request.key collate "C" for no key update skip locked) found;
  contended := cardinality(locked) is distinct from cardinality(keys);

  if parent_keys is not null then
    locked_parents := array(select gates from gates where key = any (parent_keys) for no key update skip locked);
    select coalesce(jsonb_object_agg(key, room_at_parent(parent)), '{}') into parent_rooms
    from unnest(locked_parents) parent;
    contended := contended or not parent_rooms ?& parent_keys;
  end if;

  -- A new statement, so that what is running is counted under the locks, and a cap holds across processes.
  with gate as materialized (
    select locked[n] as rules, locked_wants[n] as wants,
           (select count(*) from workflow_jobs where gate = (locked[n]).key and status = 'running') as running
    from generate_subscripts(locked, 1) n
  ), start as (
    -- One row for each job that its own gate has room for. `load` is what the gate would then have in flight.
    select (rules).key, (rules).parent, (rules).served_at, load
    from gate, generate_series(running + 1, running + least(wants, slots, room_at(rules, running))) load
  ), within_parents as (
    select * from start where parent is null
    union all
    select key, parent, served_at, load from (
      select *, row_number() over (partition by parent order by load, served_at nulls first) as turn
      from start where parent is not null
    ) children
    where turn <= (parent_rooms -> parent)::bigint
  ), in_turn as (
    -- The least loaded gate always goes next, which shares the slots evenly.
    select key, load, free + 1 - row_number() over (order by load, served_at nulls first, key) as free_before
    from within_parents
  )
  select jsonb_object_agg(key, count) into granted
  from (
    select key, count(*) from in_turn
    -- Of the reserve, a gate may hold an eighth of what is left, so that receivers that hang cannot take it all.
    where free_before > free - slots and (free_before > reserve or load <= greatest(1, free_before / 8))
    group by key
  ) grants;
end $$;

-- Tells the gates of these jobs that they have started: a paused gate has used its trial,
-- and a gate behind a rate limit has had its turn.
create function note_starts(jobs workflow_jobs[]) returns void
language plpgsql as $$
declare
  keys text[];
  parent_keys text[];
begin
  select array_agg(gate), array_agg(parent_gate) filter (where parent_gate is not null) into keys, parent_keys
  from (select distinct gate, parent_gate from unnest(jobs)) started;

  -- `|| ''` keeps the planner on the primary key, and off the index of all paused gates.
  update gates
  set cooldowns = cooldowns + 1, paused_until = now() + cooldown(gates, cooldowns + 1),
      probe_passed = false, tried_at = now()
  where key = any (keys || parent_keys) and paused_until || '' is not null;

  if parent_keys is not null then
    update gates child set served_at = now()
    where key = any (keys) and (select rate_max from gates where key = child.parent) is not null;
  end if;
end $$;

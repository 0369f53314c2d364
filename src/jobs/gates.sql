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
      -- One from the future is from before the clock went back.
      and finished_at <= clock_timestamp() and status <> 'skipped'));
end $$;

-- Shares a worker's offer (see claim.ts) among lines that each want to start some jobs. `granted` are those that may,
-- with how many, and `rules` maps their gates' keys to [its parent, max_attempts, repeat].
-- The gates stay locked until the commit. It never waits: `contended` says that another transaction had a gate,
-- which then gets nothing. `takes_turns` says that one is paused or has a parent, and so needs `note_starts`.
create function admit(
  lines job_line[], offer jsonb, out granted job_line[], out rules jsonb, out contended boolean, out takes_turns boolean)
language plpgsql as $$
declare
  slots integer := offer -> 'slots';
  free integer := offer -> 'free';
  reserve integer := offer -> 'reserve';
  tenant_reserve integer := offer -> 'tenantReserve';
  locked gates[];
  asking job_line[];
  parent_keys text[];
  parent_rooms jsonb := '{}';
  parents gates[];
begin
  select array_agg(own), array_agg(request), array_agg((own).parent) filter (where (own).parent is not null),
    bool_or((own).paused_until is not null or (own).parent is not null)
  into locked, asking, parent_keys, takes_turns
  from unnest(lines) request,
    lateral (select gates as own from gates where key = request.gate for no key update skip locked) found;
  contended := cardinality(locked) is distinct from cardinality(lines);

  if parent_keys is not null then
    parents := array(select gates from gates where key = any (parent_keys) for no key update skip locked);
    select coalesce(jsonb_object_agg(key, room_at_parent(gate)), '{}') into parent_rooms from unnest(parents) gate;
    contended := contended or not parent_rooms ?& parent_keys;
  end if;

  -- A new statement, so that what is running is counted under the locks, and a cap holds across processes.
  with each_line as materialized (
    select n, key, parent, served_at, running, room_at(locked[n], running) as room,
      least((asking[n]).jobs, max_per_tenant - tenants_own) as jobs, tenants_own,
      (asking[n]).tenant_id as tenant, coalesce((offer -> 'held' -> (asking[n]).tenant_id)::integer, 0) as held,
      -- Tenants that are level draw lots, anew for each offer.
      hashtext((asking[n]).tenant_id || (offer ->> 'token')) as lot
    from generate_subscripts(locked, 1) n, lateral (select (locked[n]).*) own, lateral (
      select count(*) as running, count(*) filter (where tenant_id collate "C" = (asking[n]).tenant_id) as tenants_own
      from workflow_jobs
      where gate = own.key and status = 'running' and (own.max_concurrency is not null or own.paused_until is not null)
    ) so_far
  ), by_gate as (
    -- One row for each job that could start. `load` is what its gate would then have in flight.
    select n, parent, served_at, tenant, held, lot, running + room as max_load,
      running + row_number() over (partition by key order by tenants_own + turn, lot) as load
    from each_line, generate_series(1, least(jobs, slots, room)) turn
  ), by_parent as (
    -- The least loaded gate always goes next, which shares a parent's room evenly.
    select *, row_number() over (partition by parent order by load, served_at nulls first, n) as turn
    from by_gate where load <= max_load
  ), by_tenant as (
    -- The same shares a tenant's slots. `share` is how many of the worker's slots the tenant would then hold.
    select n, load, lot, held + row_number() over (partition by tenant order by load, served_at nulls first, n) as share
    from by_parent where parent is null or turn <= (parent_rooms -> parent)::bigint
  ), in_turn as (
    select n, load, share, free + 1 - row_number() over (order by share, lot) as free_before from by_tenant
  )
  select array_agg(((asking[n]).job_type, (asking[n]).tenant_id, (asking[n]).gate, count, (asking[n]).head)::job_line),
    jsonb_object_agg((locked[n]).key, jsonb_build_array((locked[n]).parent, (locked[n]).max_attempts, (locked[n]).repeat))
  into granted, rules
  from (
    select n, count(*) from in_turn
    where free_before > free - slots
      -- In a reserve, a gate or a tenant may hold only a part of what is left, so that work which hangs cannot take it all.
      and (free_before > reserve or load <= greatest(1, (free_before - tenant_reserve) / 8))
      and (free_before > tenant_reserve or share <= greatest(1, free_before / 4))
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

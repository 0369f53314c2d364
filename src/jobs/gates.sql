-- Which jobs may start. Both ways of starting one, claim.sql and enqueue.sql, ask `admit`.

-- A paused gate opens for a single trial once its cooldown, and its probe if it has one, have passed.
create function is_open(gate gates) returns boolean
language sql stable as $$
  select not gate.paused_by_hand
    and (gate.paused_until is null or (gate.paused_until <= now() and (gate.probe_passed or not gate.probed)))
$$;

-- How many more jobs a gate may start. A paused gate allows one trial at a time.
create function free_at(gate gates, running bigint) returns bigint
language sql stable as $$
  select case
    when not is_open(gate) then 0
    when gate.paused_until is not null then (running = 0)::integer
    else greatest(coalesce(gate.max_concurrency - running, 2147483647), 0)
  end
$$;

-- A call counts against the rate limit from its claim until one window after it ended. The receiver
-- saw it somewhere in between, so the limit holds by the receiver's clock, whatever the delays.
create function free_at_parent(gate gates) returns bigint
language plpgsql stable as $$
declare
  -- A cancelled job keeps its lease while its request is out.
  in_flight bigint := (
    select count(*) from workflow_jobs
    where parent_gate = gate.key and lease_until is not null and (status = 'running' or lease_until > now()));
begin
  if gate.rate_max is null then
    return free_at(gate, in_flight);
  end if;
  return least(free_at(gate, in_flight), gate.rate_max - in_flight - (
    select count(*) from attempts
    where parent_gate = gate.key and finished_at > now() - gate.rate_window_ms * interval '1 millisecond'
      -- An attempt that ended in the future means that the clock went back. It must not block the gate until then.
      and finished_at <= clock_timestamp() and status <> 'skipped'));
end $$;

-- Shares a worker's offer (see claim.ts) among backlogs that each want to start some jobs. `granted` are those that may,
-- with how many, and `rules` maps their gates' keys to [its parent, max_attempts, repeat].
-- The gates stay locked until the commit. It never waits: `contended` says that another transaction had a gate,
-- which then gets nothing. `has_pause_or_parent` says that one is paused or has a parent, and so needs `record_starts`.
create function admit(
  backlogs job_backlog[], offer jsonb, out granted job_backlog[], out rules jsonb, out contended boolean, out has_pause_or_parent boolean)
language plpgsql as $$
declare
  slots integer := offer -> 'slots';
  free integer := offer -> 'free';
  reserve integer := offer -> 'reserve';
  tenant_reserve integer := offer -> 'tenantReserve';
  locked gates[];
  requests job_backlog[];
  parent_keys text[];
  free_by_parent jsonb := '{}';
  parents gates[];
begin
  select array_agg(own), array_agg(request), array_agg((own).parent) filter (where (own).parent is not null),
    bool_or((own).paused_until is not null or (own).parent is not null)
  into locked, requests, parent_keys, has_pause_or_parent
  from unnest(backlogs) request,
    -- `skip locked`: a caller may hold other locks, and must not wait for a gate.
    lateral (select gates as own from gates where key = request.gate for no key update skip locked) found;
  contended := cardinality(locked) is distinct from cardinality(backlogs);

  if parent_keys is not null then
    parents := array(select gates from gates where key = any (parent_keys) for no key update skip locked);
    select coalesce(jsonb_object_agg(key, free_at_parent(gate)), '{}') into free_by_parent from unnest(parents) gate;
    contended := contended or not free_by_parent ?& parent_keys;
  end if;

  -- A new statement, so that what is running is counted under the locks, and a cap holds across processes.
  with each_backlog as materialized (
    select n, key, parent, served_at, running, free_at(locked[n], running) as room,
      least((requests[n]).jobs, max_per_tenant - tenant_running) as jobs, tenant_running,
      -- A parent's cap for one tenant holds across the gates behind it.
      (select max_per_tenant - (
        select count(*) from workflow_jobs
        where parent_gate = above.key and lease_until is not null and tenant_id collate "C" = (requests[n]).tenant_id)
      from unnest(parents) above where above.key = own.parent and above.max_per_tenant is not null) as tenant_room,
      (requests[n]).tenant_id as tenant, coalesce((offer -> 'slotsByTenant' -> (requests[n]).tenant_id)::integer, 0) as tenant_slots,
      -- Breaks ties between tenants at random, differently for each offer.
      hashtext((requests[n]).tenant_id || (offer ->> 'token')) as tiebreak
    from generate_subscripts(locked, 1) n, lateral (select (locked[n]).*) own, lateral (
      select count(*) as running, count(*) filter (where tenant_id collate "C" = (requests[n]).tenant_id) as tenant_running
      from workflow_jobs
      -- A gate with no cap and no pause needs no count.
      where gate = own.key and status = 'running' and (own.max_concurrency is not null or own.paused_until is not null)
    ) counts
  ), by_gate as (
    -- One row for each job that could start. `load` is what its gate would then have in flight.
    select n, parent, served_at, tenant, tenant_room, tenant_slots, tiebreak, running + room as max_load,
      running + row_number() over (partition by key order by tenant_running + turn, tiebreak) as load
    from each_backlog, generate_series(1, least(jobs, slots, room)) turn
  ), within_caps as (
    select *, row_number() over (partition by parent, tenant order by load, n) as tenant_turn from by_gate where load <= max_load
  ), by_parent as (
    -- The least loaded gate always goes next, which shares a parent's room evenly.
    select *, row_number() over (partition by parent order by load, served_at nulls first, n) as turn
    from within_caps where tenant_room is null or tenant_turn <= tenant_room
  ), by_tenant as (
    -- A tenant's gates share its slots in the same way. `share` is how many of the worker's slots the tenant would then hold.
    select n, load, tiebreak, tenant_slots + row_number() over (partition by tenant order by load, served_at nulls first, n) as share
    from by_parent where parent is null or turn <= (free_by_parent -> parent)::bigint
  ), in_turn as (
    -- The tenant that would hold fewest goes next. `free_before` is the worker's free slots just before this job.
    select n, load, share, free + 1 - row_number() over (order by share, tiebreak) as free_before from by_tenant
  )
  select array_agg(((requests[n]).job_type, (requests[n]).tenant_id, (requests[n]).gate, count, (requests[n]).head)::job_backlog),
    jsonb_object_agg((locked[n]).key, jsonb_build_array((locked[n]).parent, (locked[n]).max_attempts, (locked[n]).repeat))
  into granted, rules
  from (
    select n, count(*) from in_turn
    where free_before > free - slots
      -- The worker's last free slots are reserved, so that receivers which hang cannot take them all. Within `reserve`,
      -- a gate may have in flight an eighth of what is left. Within `tenant_reserve`, a tenant may hold a quarter.
      -- `greatest(1, …)` keeps each of those limits from falling to zero.
      and (free_before > reserve or load <= greatest(1, (free_before - tenant_reserve) / 8))
      and (free_before > tenant_reserve or share <= greatest(1, free_before / 4))
    group by n
  ) grants;
end $$;

-- Call it for gates that have just started jobs. A paused gate has used its trial, and begins a longer cooldown.
-- A gate under a rate-limited parent goes behind its siblings.
create function record_starts(keys text[]) returns void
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

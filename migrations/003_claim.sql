-- The hot-path functions forbid sequential scans because their plans are cached, and a plan made
-- while the tables were small must still be right when they are large.

create function cooldown(gate gates, cooldowns integer) returns interval
language sql immutable
return least(gate.cooldown_ms * 2 ^ least(cooldowns, 30), gate.max_cooldown_ms) * interval '1 millisecond';

-- A paused gate opens for a single trial once its cooldown, and its probe if it has one, have passed.
create function is_open(gate gates) returns boolean
language sql stable
return not gate.paused_by_hand
  and (gate.paused_until is null or (gate.paused_until <= now() and (gate.probe_passed or not gate.probed)));

create function room_at(gate gates, running integer) returns integer
language sql stable
return case
  when not is_open(gate) then 0
  when gate.paused_until is not null then (running = 0)::integer
  else coalesce(gate.max_concurrency - running, 2147483647)
end;

-- A call counts against the rate limit from its claim until one window after it ended. The receiver
-- saw it somewhere in between, so the limit holds by the receiver's clock, whatever the delays.
create function room_at_parent(gate gates) returns integer
language plpgsql set search_path = zenith_bus as $$
declare
  running integer := (select count(*) from workflow_job_executions where parent_gate = gate.key and finished_at is null);
begin
  if gate.rate_max is null then
    return room_at(gate, running);
  end if;
  return least(room_at(gate, running), gate.rate_max - running - (
    select count(*) from workflow_job_executions
    where parent_gate = gate.key and finished_at > now() - gate.rate_window_ms * interval '1 millisecond'
      and status <> 'skipped'));
end $$;

-- Locks up to `wanted` due jobs of a gate that the caller has locked. A job that must wait for an earlier
-- one with its order key is marked held, which takes it out of the index until release_order() frees it.
create function lock_due_jobs(line gates, wanted integer) returns bigint[]
language plpgsql set search_path = zenith_bus as $$
declare
  due bigint[];
  order_keys text[];
  blocked bigint[];
begin
  for pass in 1..20 loop
    select array_agg(id), array_agg(distinct order_key) filter (where order_key is not null) into due, order_keys
    from (
      select id, order_key from workflow_jobs
      where gate = line.key and status in ('pending', 'retrying') and not held and run_at <= now()
      order by run_at, id limit wanted
      for no key update skip locked
    ) jobs;
    if order_keys is null then
      return due;
    end if;

    with first_in_order as materialized (
      select key, (
        select id from workflow_jobs
        where order_key = key collate "C" and status in ('pending', 'running', 'retrying', 'dead')
          and (status <> 'dead' or line.dead_holds_order)
          and not (line.batched and status = 'pending' and id = any (due))
        order by order_key, id limit 1
      ) as id
      from unnest(order_keys) key
    )
    select array_agg(job.id) into blocked
    from workflow_jobs job
    join (select * from first_in_order where id is not null) first on first.key = job.order_key || '' and first.id < job.id
    where job.id = any (due);
    if blocked is null then
      return due;
    end if;
    update workflow_jobs set held = true where id = any (blocked);
  end loop;
  return array(select unnest(due) except select unnest(blocked));
end $$;

-- Claims up to `free` jobs under one lease token and writes their running attempts.
-- Gates share the slots evenly, and the one with least in flight goes first. The last `reserve` slots
-- are given out sparingly, so that receivers that hang cannot take them all.
create function claim_jobs(queues text[], token uuid, lease_ms integer, free integer, reserve integer)
returns setof workflow_jobs
language plpgsql set search_path = zenith_bus set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  candidate record;
  line gates;
  parent gates;
  running integer;
  room integer;
  taken bigint[];
begin
  for candidate in
    -- A loose index scan: one step per gate that has waiting jobs, however long its backlog.
    with recursive waiting as (
      (select gate, run_at from workflow_jobs
       where status in ('pending', 'retrying') and not held order by gate, run_at limit 1)
      union all
      select next.* from waiting, lateral (
        select gate, run_at from workflow_jobs
        where status in ('pending', 'retrying') and not held and gate > waiting.gate order by gate, run_at limit 1
      ) next
    ), due as materialized (
      select waiting.*, open.* from waiting, lateral (
        select max_concurrency, coalesce(served_at, '-infinity') as served_at,
               (select count(*) from workflow_jobs where gate = key and status = 'running') as in_flight
        from gates where key = waiting.gate and queue = any (queues) and is_open(gates) limit 1
      ) open
      where run_at <= now()
    )
    select gate, count(*) over (order by in_flight, served_at, run_at, gate rows between current row and unbounded following) as gates_left
    from due where in_flight < max_concurrency is not false
    order by in_flight, served_at, run_at, gate
  loop
    exit when free = 0;
    select * into line from gates where key = candidate.gate for no key update skip locked;
    continue when not found;
    -- Counted again under the lock, so that the cap holds across processes.
    select count(*) into running from workflow_jobs where gate = line.key and status = 'running';
    room := least(
      room_at(line, running),
      ceil(free::numeric / candidate.gates_left),
      greatest(free - reserve, greatest(1, free / 8) - running));

    parent := null;
    if room > 0 and line.parent is not null then
      select * into parent from gates where key = line.parent for no key update skip locked;
      room := case when found then least(room, room_at_parent(parent)) else 0 end;
    end if;
    continue when room <= 0;

    taken := lock_due_jobs(line, room);
    continue when coalesce(cardinality(taken), 0) = 0;
    free := free - cardinality(taken);

    if parent.rate_max is not null or line.served_at is not null then
      update gates set served_at = case when parent.rate_max is not null then now() end where key = line.key;
    end if;
    if line.paused_until is not null or parent.paused_until is not null then
      update gates
      set cooldowns = cooldowns + 1, paused_until = now() + cooldown(gates, cooldowns + 1),
          probe_passed = false, tried_at = now()
      where key in (line.key, parent.key) and paused_until is not null;
    end if;

    return query
      with claimed as (
        update workflow_jobs
        set status = 'running', attempt = attempt + 1, execution_id = nextval('workflow_job_executions_id_seq'),
            lease_token = token, lease_until = clock_timestamp() + lease_ms * interval '1 millisecond'
        where id = any (taken)
        returning *
      ), attempts as (
        insert into workflow_job_executions (id, job_id, subscription_id, generation, attempt, parent_gate, queue_wait_ms)
        select execution_id, id, subscription_id, generation, attempt, line.parent,
               least(extract(epoch from now() - run_at) * 1000, 2147483647)
        from claimed
      )
      select * from claimed order by id;
  end loop;
end $$;

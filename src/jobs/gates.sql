-- What a gate enforces across processes: pauses, caps and rate limits.

-- One limit on the backlog at position `n`, and how many more jobs it allows. Backlogs share a limit of one name.
create type gate_limit as (n bigint, name text collate "C", room bigint);

-- A paused gate opens for a single trial once its cooldown, and its probe if it has one, have passed.
create function is_open(gate gates) returns boolean
language sql stable as $$
  select not gate.paused_by_hand
    and (gate.paused_until is null or (gate.paused_until <= now() and (gate.probe_passed or not gate.probed)))
$$;

-- How many requests the slow start allows in flight. After a lull it begins again.
create function ramp_of(gate gates) returns integer
language sql stable as $$
  select case when gate.ramp > 4 and gate.last_success_at > now() - interval '3 seconds' is not true then 4 else gate.ramp end
$$;

-- A gate's list in job_starts. Searching from the newest skips the replaced ones that wait for a vacuum.
create function starts_at(of_gate text) returns table (place tid, job_ids bigint[])
language sql stable as $$
  select ctid, job_ids from zenith_bus.job_starts where gate = of_gate order by gate desc, id desc limit 1
$$;

-- The jobs in flight at a gate or behind it. A cancelled job keeps its lease while its request is out.
create function in_flight_at(of_gate text) returns setof job_queue
language sql stable as $$
  select job.* from zenith_bus.starts_at(of_gate), lateral (select * from zenith_bus.job_queue where id = any (job_ids) offset 0) job
  where (status = 'running' and of_gate in (gate, parent_gate)) or (parent_gate = of_gate and lease_until > now())
$$;

-- A call counts against a rate limit from its claim until one window after it ended. The receiver saw it in between, so
-- the limit holds by the receiver's clock. One that ended in the future means that our clock went back.
create function calls_in_window(of_gate text, window_ms integer) returns bigint
language sql stable as $$
  select count(*) from workflow_job_executions
  where parent_gate = of_gate and finished_at > now() - window_ms * interval '1 millisecond'
    and finished_at <= clock_timestamp() and status <> 'skipped'
$$;

-- The limits that these backlogs' gates and parents set, for all tenants and for each.
create function limits_of(backlogs job_backlog[]) returns gate_limit[]
language plpgsql stable as $$
begin
  return array(
    select (n, name, greatest(room, 0))::gate_limit
    from (
      select key, array_agg(ordinality) as ns, array_agg("tenantId") as tenants
      from unnest(backlogs) with ordinality, lateral (values (gate), (parent)) passed (key) where key is not null group by key
    ) asking, lateral (
      -- At a gate that tenants share, each has the ramp to itself.
      select case when max_per_tenant is not null then least(max_per_tenant, ramp_of(gates)) end as per_tenant, holders, least(
        case when not is_open(gates) then 0 when paused_until is not null then 1 else max_concurrency end - count,
        case when max_per_tenant is null then ramp_of(gates) - on_ramp end,
        case when rate_max is not null then rate_max - calls_in_window(key, rate_window_ms) - count end) as room_for_all
      from gates, lateral (
        -- Requests that hang on one path soon leave a parent's ramp to its other gates.
        select count(*), count(*) filter (where gate = key or started_at > now() - interval '1 second') as on_ramp,
          coalesce(array_agg(tenant_id), '{}') as holders from in_flight_at(key)) flying
      where key = asking.key offset 0
    ) rules, unnest(ns, tenants) as asker (n, tenant), lateral (values
      (key, room_for_all), (key || chr(30) || tenant, per_tenant - cardinality(array_positions(holders, tenant)))
    ) limits (name, room)
    where room is not null);
end $$;

create function forget_ended_starts() returns void
language plpgsql set plans as $$
begin
  delete from job_starts where ctid = any (array(
    select ctid from job_starts
    where not exists (select from job_queue where id = any (job_ids) and (status = 'running' or lease_until > now()) offset 0)
    for update skip locked));
end $$;

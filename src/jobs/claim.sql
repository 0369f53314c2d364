-- Starts jobs that wait in the table.

-- A process's caches are valid while this value stays the same. It includes the server's start time, because a
-- restarted server may be a promoted standby that missed the last commits and will reuse their ids.
create function cache_version() returns text
language plpgsql stable as $$
begin
  return (select version || ' ' || extract(epoch from pg_postmaster_start_time()) from zenith_bus.config_version);
end $$;

-- A job that has just started. The order of the fields is that of `JobArray` in claim.ts.
create function job_as_array(job workflow_jobs) returns json
language sql stable as $$
  select json_build_array(
    job.id, job.gate, job.job_type, job.tenant_id, job.event_seq, job.subscription_id, job.payload, job.operation_key,
    job.generation, job.attempt, job.attempt_count, job.step, job.order_key is not null,
    job.may_have_arrived, job.unknown_this_generation, job.crash is not null, job.doubt)
$$;

create function claim_reply(jobs json[], rules jsonb, waiting boolean, contended boolean, bookmarks jsonb) returns json
language sql stable as $$
  select json_build_object(
    'version', cache_version(), 'jobs', coalesce(jobs, '{}'), 'gates', rules, 'waiting', waiting,
    'contended', contended, 'bookmarks', bookmarks)
$$;

-- The backlogs that have due jobs for a worker's offer, each with the number that could start, and the bookmarks for
-- the worker's next claim (see claim.ts). It gives at most 128 backlogs of a tenant, so that a claim stays quick.
-- The next claim continues after the last of those, and wraps round.
create function due_backlogs(offer jsonb, out backlogs job_backlog[], out bookmarks jsonb)
language plpgsql stable as $$
declare
  slots integer := offer -> 'slots';
  last_gates jsonb := offer -> 'bookmarks' -> 'lastGates';
  heads jsonb := offer -> 'bookmarks' -> 'heads';
  shortlists jsonb := nullif(offer -> 'bookmarks' -> 'shortlists', 'null');
  busy_tenants jsonb := coalesce(nullif(offer -> 'bookmarks' -> 'busyTenants', 'null'), '{}');
  known job_backlog[];
  began timestamptz := clock_timestamp();
begin
  select array_agg((of_type, tenant, key, count, head)::job_backlog order by head), jsonb_build_object(
    'heads', jsonb_object_agg(key || ' ' || tenant, head),
    'lastGates', jsonb_object_agg(of_type || ' ' || tenant, key) filter (where position = 128))
  into backlogs, bookmarks
  from jsonb_array_elements_text(offer -> 'jobTypes') of_type, waiting_tenants(of_type) tenant,
    coalesce(last_gates ->> (of_type || ' ' || tenant), '~') last_gate,
    -- `coalesce` of one value only names the expression, so that it is worked out once.
    coalesce(shortlists -> (of_type || ' ' || tenant)) shortlist,
    lateral (
      select key, due.*, row_number() over () as position
      from (
        select * from jsonb_array_elements_text(shortlist)
        union all
        select * from waiting_gates(of_type, tenant, last_gate, '') where shortlist is null
        union all
        select * from waiting_gates(of_type, tenant, '~', last_gate) where shortlist is null and last_gate <> '~'
      ) queued (gate),
      lateral (
        -- `limit 1` keeps this a look-up by key for each gate, and not a join with all gates.
        select * from gates where key = queued.gate collate "C" and offer -> 'queues' ? queue and is_open(gates) limit 1
      ) rules,
      lateral (
        -- Search from the head that the last claim saw, which skips dead index entries.
        -- If that finds too few jobs, search again from the start.
        select due.* from (values ((heads ->> (key || ' ' || tenant))::timestamptz), ('-infinity')) as search (since),
          lateral (
            select min(run_at) as head, count(*) from (
              select run_at from workflow_jobs
              where status in ('pending', 'retrying') and not held and job_type collate "C" = of_type
                and tenant_id collate "C" = tenant and gate = key and run_at between since and now()
              order by run_at limit least(max_concurrency, slots)) jobs
          ) due
        where count = least(max_concurrency, slots) or since = '-infinity' limit 1
      ) due
      where count > 0 and not busy_tenants ? (of_type || ' ' || tenant) limit 128
    ) found;

  -- If a tenant had 16 to 127 backlogs due at a recent claim, assume that it still has, and skip the search.
  if busy_tenants <> '{}' then
    known := array(select own from jsonb_each(busy_tenants), jsonb_populate_recordset(null::job_backlog, value) own);
  end if;
  if cardinality(backlogs) >= 16 then
    select busy_tenants || coalesce(jsonb_object_agg(key, own), '{}') into busy_tenants from (
      select job_type || ' ' || tenant_id as key, jsonb_agg(due) as own from unnest(backlogs) due
      group by job_type, tenant_id having count(*) between 16 and 127) many;
  end if;
  backlogs := backlogs || known;

  -- A tenant may have thousands of backlogs that are paused or not yet due. If they made this search slow, the next
  -- claims look only at a shortlist of its due backlogs, until the worker drops its bookmarks.
  if clock_timestamp() > began + interval '10 ms' then
    select coalesce(shortlists, '{}') || coalesce(jsonb_object_agg(of_type || ' ' || tenant, to_jsonb(array(
      select gate from unnest(backlogs) where job_type = of_type and tenant_id = tenant))), '{}')
    into shortlists
    from jsonb_array_elements_text(offer -> 'jobTypes') of_type, waiting_tenants(of_type) tenant
    where bookmarks -> 'lastGates' -> (of_type || ' ' || tenant) is null
      and exists (select from waiting_gates(of_type, tenant, '~', '') offset 256);
  end if;
  bookmarks := bookmarks || jsonb_build_object('shortlists', shortlists, 'busyTenants', busy_tenants);
end $$;

-- Starts as many due jobs as the offer and their gates allow.
create function claim_jobs(offer jsonb) returns json
language plpgsql set plans as $$
declare
  token uuid := offer ->> 'token';
  lease interval := (offer -> 'leaseMs')::integer * interval '1 millisecond';
  claimed json[];
  rules jsonb := '{}';
  contended boolean := false;
  due record;
  admission record;
  taken tid[];
  ordered ordered_job[];
  blocked_ids bigint[];
  blocker_ids bigint[];
  started json[];
  started_gates text[];
  started_tenants text[];
begin
  -- Jobs that must wait for their order key are marked held, and another pass fills their slots.
  -- After 20 passes the claim commits, to release the gates, and `contended` has the worker claim again at once.
  for pass in 1..20 loop
    due := due_backlogs(offer);
    exit when due.backlogs is null;

    admission := admit(due.backlogs, offer);
    contended := admission.contended;
    if admission.granted is null then
      due.bookmarks := due.bookmarks - 'busyTenants';
      exit;
    end if;
    rules := rules || admission.rules;

    select array_agg(ctid), array_agg((id, jobs.gate, order_key, step)::ordered_job) filter (where order_key is not null)
    into taken, ordered
    from unnest(admission.granted) granted, lateral (
      select ctid, * from workflow_jobs job
      where status in ('pending', 'retrying') and not held and job.job_type collate "C" = granted.job_type
        and job.tenant_id collate "C" = granted.tenant_id and job.gate = granted.gate
        and run_at between granted.head and now()
      order by run_at, id limit granted.jobs
      for no key update skip locked
    ) jobs;

    blocked_ids := null;
    if ordered is not null then
      select array_agg(job_id), array_agg(blocker_id) into blocked_ids, blocker_ids from blocked_jobs(ordered);
    end if;

    with running as (
      update workflow_jobs job
      set status = 'running', attempt = attempt + 1, attempt_count = attempt_count + 1,
        execution_id = nextval('attempts_id_seq'), lease_token = token, lease_until = clock_timestamp() + lease,
        started_at = now(), queue_wait_ms = least(date_part('epoch', now() - run_at) * 1000, 2147483647),
        error_code = null, parent_gate = rules -> gate ->> 0
      -- By ctid, which spares an index look-up. The rows are locked, so they cannot have moved.
      where ctid = any (taken) and id <> all (coalesce(blocked_ids, '{}'))
      returning gate, tenant_id, job_as_array(job) as cells
    )
    select array_agg(cells), array_agg(gate), array_agg(tenant_id) into started, started_gates, started_tenants from running;
    claimed := claimed || started;

    if admission.has_pause_or_parent then
      perform record_starts(started_gates);
    end if;

    -- A backlog that was assumed to be due is empty, so the next claim searches them all again.
    if due.bookmarks -> 'busyTenants' <> '{}' and coalesce(cardinality(started), 0) < (select sum(jobs) from unnest(admission.granted)) then
      due.bookmarks := due.bookmarks - 'busyTenants';
      offer := offer #- '{bookmarks,busyTenants}';
      contended := true;
    end if;

    exit when blocked_ids is null;
    offer := offer_after(offer, started_tenants);
    contended := true;
    exit when not hold_jobs(blocked_ids, blocker_ids);
    contended := pass = 20;
  end loop;

  return claim_reply(claimed, rules, due.backlogs is not null, contended, due.bookmarks);
end $$;

-- The offer that is left after some jobs have started. `tenants` has the tenant of each of those jobs.
create function offer_after(offer jsonb, tenants text[]) returns jsonb
language sql immutable as $$
  select offer || jsonb_build_object(
    'slots', (offer -> 'slots')::integer - coalesce(sum(count), 0),
    'free', (offer -> 'free')::integer - coalesce(sum(count), 0),
    'slotsByTenant', offer -> 'slotsByTenant' || coalesce(
      jsonb_object_agg(tenant, count + coalesce((offer -> 'slotsByTenant' -> tenant)::integer, 0)), '{}'))
  from (select tenant, count(*) from unnest(tenants) tenant group by 1) started
$$;

-- Starts jobs that wait in the table.

-- What a process has in memory holds while this stays the same. A server that starts anew may be a standby
-- that missed the last commits, and that gives their ids out again.
create function cache_version() returns text
language plpgsql stable as $$
begin
  return (select version || ' ' || extract(epoch from pg_postmaster_start_time()) from zenith_bus.config_version);
end $$;

-- A job that has just started, as claim.ts reads it.
create function job_cells(job workflow_jobs) returns json
language sql stable as $$
  select json_build_array(
    job.id, job.gate, job.job_type, job.tenant_id, job.event_seq, job.subscription_id, job.payload, job.operation_key,
    job.generation, job.attempt, job.attempt_count, job.step, job.order_key is not null,
    job.may_have_arrived, job.unknown_this_round, job.crash is not null, job.doubt)
$$;

create function claim_reply(jobs json[], rules jsonb, waiting boolean, contended boolean, bookmarks jsonb) returns json
language sql stable as $$
  select json_build_object(
    'version', cache_version(), 'jobs', coalesce(jobs, '{}'), 'gates', rules, 'waiting', waiting,
    'contended', contended, 'bookmarks', bookmarks)
$$;

-- The lines that have due jobs for a worker's offer, each with as many as could start, and the bookmarks for its next
-- claim. Of a tenant with many lines it gives only the next 128, or each claim would take as long as all of them.
create function due_lines(offer jsonb, out lines job_line[], out bookmarks jsonb)
language plpgsql stable as $$
declare
  slots integer := offer -> 'slots';
  last_gates jsonb := offer -> 'bookmarks' -> 'lastGates';
  heads jsonb := offer -> 'bookmarks' -> 'heads';
  shortlists jsonb := nullif(offer -> 'bookmarks' -> 'shortlists', 'null');
  backlogs jsonb := coalesce(nullif(offer -> 'bookmarks' -> 'backlogs', 'null'), '{}');
  known job_line[];
  began timestamptz := clock_timestamp();
begin
  select array_agg((of_type, tenant, key, count, head)::job_line order by head), jsonb_build_object(
    'heads', jsonb_object_agg(key || ' ' || tenant, head),
    'lastGates', jsonb_object_agg(of_type || ' ' || tenant, key) filter (where position = 128))
  into lines, bookmarks
  from jsonb_array_elements_text(offer -> 'jobTypes') of_type, waiting_tenants(of_type) tenant,
    coalesce(last_gates ->> (of_type || ' ' || tenant), '~') last_gate,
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
        select * from gates where key = queued.gate collate "C" and offer -> 'queues' ? queue and is_open(gates) limit 1
      ) rules,
      lateral (
        -- From the head that the last claim saw, which skips dead index entries. If that finds too few, from the front.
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
      where count > 0 and not backlogs ? (of_type || ' ' || tenant) limit 128
    ) found;

  -- A tenant that had many lines due a moment ago most likely still has, which spares looking at each again.
  if backlogs <> '{}' then
    known := array(select own from jsonb_each(backlogs), jsonb_populate_recordset(null::job_line, value) own);
  end if;
  if cardinality(lines) >= 16 then
    select backlogs || coalesce(jsonb_object_agg(key, own), '{}') into backlogs from (
      select job_type || ' ' || tenant_id as key, jsonb_agg(due) as own from unnest(lines) due
      group by job_type, tenant_id having count(*) between 16 and 127) many;
  end if;
  lines := lines || known;

  -- A tenant may have thousands of lines that are paused or not yet due. For a while, only its others are looked at.
  if clock_timestamp() > began + interval '10 ms' then
    select coalesce(shortlists, '{}') || coalesce(jsonb_object_agg(of_type || ' ' || tenant, to_jsonb(array(
      select gate from unnest(lines) where job_type = of_type and tenant_id = tenant))), '{}')
    into shortlists
    from jsonb_array_elements_text(offer -> 'jobTypes') of_type, waiting_tenants(of_type) tenant
    where bookmarks -> 'lastGates' -> (of_type || ' ' || tenant) is null
      and exists (select from waiting_gates(of_type, tenant, '~', '') offset 256);
  end if;
  bookmarks := bookmarks || jsonb_build_object('shortlists', shortlists, 'backlogs', backlogs);
end $$;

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
  -- A further pass fills the places of jobs that turned out to be held.
  for pass in 1..20 loop
    due := due_lines(offer);
    exit when due.lines is null;

    admission := admit(due.lines, offer);
    contended := admission.contended;
    if admission.granted is null then
      due.bookmarks := due.bookmarks - 'backlogs';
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
      -- The rows are locked, so they are still where they were found.
      where ctid = any (taken) and id <> all (coalesce(blocked_ids, '{}'))
      returning gate, tenant_id, job_cells(job) as cells
    )
    select array_agg(cells), array_agg(gate), array_agg(tenant_id) into started, started_gates, started_tenants from running;
    claimed := claimed || started;

    if admission.takes_turns then
      perform note_starts(started_gates);
    end if;

    -- A line that was taken for due has run dry, so all are looked at again.
    if due.bookmarks -> 'backlogs' <> '{}' and coalesce(cardinality(started), 0) < (select sum(jobs) from unnest(admission.granted)) then
      due.bookmarks := due.bookmarks - 'backlogs';
      offer := offer #- '{bookmarks,backlogs}';
      contended := true;
    end if;

    exit when blocked_ids is null;
    offer := offer_after(offer, started_tenants);
    contended := true;
    exit when not hold_jobs(blocked_ids, blocker_ids);
    contended := pass = 20;
  end loop;

  return claim_reply(claimed, rules, due.lines is not null, contended, due.bookmarks);
end $$;

-- What is left of an offer once jobs of these tenants, one for each, have started.
create function offer_after(offer jsonb, tenants text[]) returns jsonb
language sql immutable as $$
  select offer || jsonb_build_object(
    'slots', (offer -> 'slots')::integer - coalesce(sum(count), 0),
    'free', (offer -> 'free')::integer - coalesce(sum(count), 0),
    'held', offer -> 'held' || coalesce(
      jsonb_object_agg(tenant, count + coalesce((offer -> 'held' -> tenant)::integer, 0)), '{}'))
  from (select tenant, count(*) from unnest(tenants) tenant group by 1) started
$$;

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
    job.may_have_arrived, job.unknown_this_round)
$$;

create function claim_reply(jobs json[], granted jsonb, waiting boolean, contended boolean, heads jsonb) returns json
language sql stable as $$
  select json_build_object(
    'version', cache_version(), 'jobs', coalesce(jobs, '{}'), 'gates', granted, 'waiting', waiting,
    'contended', contended, 'heads', heads)
$$;

create function claim_jobs(offer jsonb) returns json
language plpgsql set plans as $$
declare
  token uuid := offer ->> 'token';
  lease interval := (offer -> 'leaseMs')::integer * interval '1 millisecond';
  slots integer := offer -> 'slots';
  claimed json[];
  granted jsonb := '{}';
  contended boolean := false;
  waiting boolean;
  keys text[];
  wanted bigint[];
  heads jsonb;
  admission record;
  taken tid[];
  ordered ordered_job[];
  blocked_ids bigint[];
  blocker_ids bigint[];
  started json[];
  started_gates text[];
begin
  -- A further pass fills the places of jobs that turned out to be held.
  for pass in 1..20 loop
    -- A loose index scan: one step for each gate that has waiting jobs, however long its backlog.
    -- Backwards, because each job that has started leaves a dead entry at the front, until the next vacuum.
    with recursive queued as (
      (select gate from workflow_jobs
       where status in ('pending', 'retrying') and not held order by gate desc, run_at desc limit 1)
      union all
      select next.* from queued, lateral (
        select gate from workflow_jobs
        where status in ('pending', 'retrying') and not held and gate < queued.gate
        order by gate desc, run_at desc limit 1
      ) next
    )
    select array_agg(key order by head), array_agg(count order by head), jsonb_object_agg(key, head)
    into keys, wanted, heads
    from queued,
    lateral (select * from gates where key = queued.gate and offer -> 'queues' ? queue and is_open(gates) limit 1) rules,
    lateral (
      -- From the head that the last claim saw, which skips those entries. If that finds too few, from the front.
      select due.* from (values ((offer -> 'heads' ->> key)::timestamptz), ('-infinity')) as search (since),
      lateral (
        select min(run_at) as head, count(*) from (
          select run_at from workflow_jobs
          where gate = key and status in ('pending', 'retrying') and not held and run_at between since and now()
          order by run_at limit least(max_concurrency, slots)) jobs
      ) due
      where count = least(max_concurrency, slots) or since = '-infinity' limit 1
    ) due
    where count > 0;
    waiting := keys is not null;
    exit when not waiting;

    admission := admit(keys, wanted, offer);
    contended := admission.contended;
    exit when admission.granted is null;
    granted := granted || admission.granted;

    select array_agg(ctid), array_agg((id, gate, order_key, step)::ordered_job) filter (where order_key is not null)
    into taken, ordered
    from jsonb_each(admission.granted) as grant_of, lateral (
      select ctid, * from workflow_jobs
      where gate = grant_of.key collate "C" and status in ('pending', 'retrying') and not held
        and run_at between (heads ->> grant_of.key)::timestamptz and now()
      order by run_at, id limit (grant_of.value -> 0)::integer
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
          error_code = null, parent_gate = granted -> gate ->> 1
      -- The rows are locked, so they are still where they were found.
      where ctid = any (taken) and id <> all (coalesce(blocked_ids, '{}'))
      returning gate, job_cells(job) as cells
    )
    select array_agg(cells), array_agg(gate) into started, started_gates from running;
    claimed := claimed || started;
    if admission.takes_turns then
      perform note_starts(started_gates);
    end if;
    exit when blocked_ids is null;

    slots := slots - coalesce(cardinality(started), 0);
    offer := offer || jsonb_build_object(
      'slots', slots, 'free', (offer -> 'free')::integer - coalesce(cardinality(started), 0));
    contended := true;
    exit when not hold_jobs(blocked_ids, blocker_ids);
    contended := pass = 20;
  end loop;
  return claim_reply(claimed, granted, waiting, contended, heads);
end $$;

-- Starts jobs that wait in the table.

-- What a process has in memory holds while this stays the same. A server that starts anew may be a standby
-- that missed the last commits, and that gives their ids out again.
create function cache_version() returns text
language plpgsql stable as $$
begin
  return (select version from config_version where id = 1) || ' ' || extract(epoch from pg_postmaster_start_time());
end $$;

-- The reply that claim.ts describes.
create function claim_reply(jobs workflow_jobs[], waiting boolean, contended boolean) returns json
language plpgsql stable as $$
begin
  return json_build_object(
    'version', cache_version(), 'waiting', waiting, 'contended', contended,
    'jobs', array(
      select json_build_array(id, gate, job_type, tenant_id, event_seq, subscription_id, payload, operation_key,
                              generation, attempt, step, may_have_arrived, unknown_this_round)
      from unnest(jobs) order by id),
    'gates', (
      select json_object_agg(key, json_build_array(max_attempts, repeat))
      from gates where key = any (array(select distinct gate from unnest(jobs)))));
end $$;

create function claim_jobs(offer jsonb) returns json
language plpgsql as $$
declare
  queues text[] := array(select jsonb_array_elements_text(offer -> 'queues'));
  token uuid := offer ->> 'token';
  lease interval := (offer -> 'leaseMs')::integer * interval '1 millisecond';
  slots integer := offer -> 'slots';
  claimed workflow_jobs[] := '{}';
  keys text[];
  wanted bigint[];
  waiting boolean;
  admission record;
  contended boolean := false;
  taken workflow_jobs[];
  blocked_ids bigint[];
  blocker_ids bigint[];
  started workflow_jobs[];
begin
  -- A further pass fills the places of jobs that turned out to be held.
  for pass in 1..20 loop
    -- A loose index scan: one step for each gate that has waiting jobs, however long its backlog.
    with recursive head as (
      (select gate, run_at from workflow_jobs
       where status in ('pending', 'retrying') and not held order by gate, run_at limit 1)
      union all
      select next.* from head, lateral (
        select gate, run_at from workflow_jobs
        where status in ('pending', 'retrying') and not held and gate > head.gate order by gate, run_at limit 1
      ) next
    ), due as materialized (
      select head.*, gate.* from head, lateral (
        select gates as rules, (select count(*) from workflow_jobs where gate = key and status = 'running') as running
        from gates where key = head.gate and queue = any (queues) limit 1
      ) gate
      where run_at <= now()
    ), with_room as (
      -- Without a lock, so that a full or paused gate costs a poll no write.
      select gate, least(room_at(rules, running), slots) as room from due
      where room_at(rules, running) > 0 and ((rules).parent is null
        or (select room_at_parent(gates) from gates where key = (rules).parent) > 0)
      order by running, (rules).served_at nulls first, run_at limit slots
    )
    select array_agg(gate), array_agg((
             select count(*) from (
               select from workflow_jobs
               where gate = with_room.gate and status in ('pending', 'retrying') and not held and run_at <= now()
               order by run_at limit room) jobs)),
           exists (select from due)
    into keys, wanted, waiting from with_room;
    exit when keys is null;

    admission := admit(keys, wanted, offer);
    contended := admission.contended;
    taken := array(
      select job from jsonb_each(admission.granted) as granted, lateral (
        select workflow_jobs as job from workflow_jobs
        where gate = granted.key collate "C" and status in ('pending', 'retrying') and not held and run_at <= now()
        order by run_at, id limit granted.value::integer
        for no key update skip locked
      ) jobs);
    exit when cardinality(taken) = 0;
    select array_agg(job_id), array_agg(blocker_id) into blocked_ids, blocker_ids from blocked_jobs(taken);

    with running as (
      update workflow_jobs job
      set status = 'running', attempt = attempt + 1, execution_id = nextval('attempts_id_seq'),
          lease_token = token, lease_until = clock_timestamp() + lease, started_at = now(),
          queue_wait_ms = least(extract(epoch from now() - run_at) * 1000, 2147483647),
          parent_gate = (select parent from gates where key = job.gate)
      where id = any (array(select id from unnest(taken) where id <> all (coalesce(blocked_ids, '{}'))))
      returning job
    )
    select coalesce(array_agg(job), '{}') into started from running;
    perform note_starts(started);
    claimed := claimed || started;
    exit when blocked_ids is null;

    contended := true;
    slots := slots - cardinality(started);
    offer := offer || jsonb_build_object('slots', slots, 'free', (offer -> 'free')::integer - cardinality(started));
    exit when not hold_jobs(blocked_ids, blocker_ids);
    contended := pass = 20;
  end loop;
  return claim_reply(claimed, waiting, contended);
end $$;

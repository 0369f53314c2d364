-- Starts jobs that wait in the queue. The worker says how many of each backlog it wants: see schedule.ts.

-- Marks locked rows as running. `ns` has the position of each one's backlog. `cells` is a `JobArray` of claim.ts.
create function start_jobs(places tid[], ns bigint[], parents text[], token uuid, lease_ms integer)
returns table (job_id bigint, own text, above text, cells json) language plpgsql as $$
declare
  lease_end timestamptz := clock_timestamp() + lease_ms * interval '1 millisecond';
begin
  return query
  update job_queue job
  set status = 'running', attempt = attempt + 1, attempt_count = attempt_count + 1, execution_id = nextval('attempts_id_seq'),
    lease_token = token, lease_until = lease_end, started_at = now(), error_code = null, parent_gate = parents[n],
    queue_wait_ms = greatest(0, least(date_part('epoch', now() - run_at) * 1000, 2147483647))
  from unnest(places, ns) as chosen (place, n) where job.ctid = place
  returning id, gate, parent_gate, json_build_array(
    id, n, event_seq, subscription_id, payload, operation_key, step, case when order_key is not null then epoch_ms(run_at) end,
    case when generation > 1 or attempt_count > 1 or may_have_arrived then json_build_object(
      'generation', generation, 'attempt', attempt, 'attemptCount', attempt_count, 'doubt', doubt,
      'mayHaveArrived', may_have_arrived, 'unknownThisGeneration', unknown_this_generation, 'isSuspect', crash is not null) end);
end $$;

-- Starts what an offer asks for, as far as the gates allow, and gives a `Claim` of claim.ts.
-- The gates stay locked until the commit. A backlog whose gate another transaction has is left out, and not waited for.
create function claim_jobs(offer json) returns json
language plpgsql set plans strict as $$
declare
  due timestamptz := clock_timestamp();
  queues jsonb := offer -> 'queues';
  asked job_backlog[];
  parents text[];
  limits gate_limit[];
  places tid[];
  ns bigint[];
  ordered ordered_job[];
  blocked bigint[];
  has_held boolean := false;
  started json;
  tried text[];
begin
  select array_agg(("jobType", "tenantId", gate, case when is_open then coalesce(head, epoch_ms(now())) end,
    -- The worker must first learn of a rate limit, to share it fairly.
    case when head is null and (select rate_max from gates where key = own.parent) is not null then 0 else jobs end,
    own.parent, max_attempts, own.repeat)::job_backlog), array_agg(own.parent) into asked, parents
  from json_populate_recordset(null::job_backlog, offer -> 'backlogs'), lateral (
    select parent, max_attempts, repeat, is_open(gates) as is_open from gates
    where key = gate and queues ? queue for no key update skip locked) own
  where own.parent is null or exists (
    select from gates where key = own.parent and queues ? queue is not false for no key update skip locked);

  -- A new statement, so that what is in flight is counted under the locks. Of each limit, a backlog may have the room
  -- that is left after all that the backlogs before it ask for.
  limits := limits_of(asked);
  select array_agg(place), array_agg(n), array_agg((id, gate, order_key, step)::ordered_job) filter (where order_key is not null)
  into places, ns, ordered
  from (
    select n, (asked[n]).*, greatest(min(room), 0) as allowed from (
      select n, room + (asked[n]).jobs - sum((asked[n]).jobs) over (partition by name order by n) from unnest(limits)
      union all select n, (asked[n]).jobs from generate_subscripts(asked, 1) n) bounds (n, room)
    group by n
  ) backlog, lateral (
    select ctid as place, id, order_key, step from job_queue job
    where waits_in(job, "jobType", "tenantId", backlog.gate) and run_at between to_timestamp((head - 1) / 1000.0) and due
    order by run_at, id limit allowed for no key update skip locked) chosen;

  if ordered is not null then
    select * into blocked, has_held from hold_blocked(ordered);
  end if;
  if blocked is not null then
    select array_agg(place), array_agg(n) into places, ns from unnest(places, ns) as chosen (place, n)
    where (select id from job_queue where ctid = place) <> all (blocked);
  end if;

  with jobs as (
    select * from start_jobs(places, ns, parents, (offer ->> 'token')::uuid, (offer ->> 'leaseMs')::integer)
  ), used as (
    select key collate "C", array_agg(job_id) as ids
    from (select own, job_id from jobs union all select above, job_id from jobs where above is not null) passed (key, job_id) group by 1
  ), unlisted as (
    delete from job_starts where ctid = any (array(select place from used, starts_at(key)))
  ), listed as (
    -- The batched gate has no limits, and too many jobs to copy at each claim.
    insert into job_starts (gate, job_ids)
    select case when (select batched from gates where key = used.key) then '' else key end,
      ids || array(select id from in_flight_at(key)) from used
  )
  select (select json_agg(cells) from jobs), array(select key from used where (select paused_until from gates where key = used.key) is not null)
  into started, tried;

  -- A paused gate has used its trial.
  if tried <> '{}' then
    update gates set cooldowns = cooldowns + 1, paused_until = now() + cooldown(gates, cooldowns + 1), probe_passed = false,
      on_trial = true, tried_at = now()
    where key = any (tried);
  end if;

  return json_build_object('version', cache_version(), 'now', epoch_ms(now()), 'jobs', coalesce(started, '[]'),
    'limits', limits, 'hasHeld', has_held, 'backlogs', array(
      select ("jobType", "tenantId", gate, (
        select epoch_ms(run_at) from job_queue job
        where waits_in(job, "jobType", "tenantId", backlog.gate) and run_at between to_timestamp((head - 1) / 1000.0) and due
        order by run_at limit 1), null, parent, "maxAttempts", repeat)::job_backlog
      from unnest(asked) backlog));
end $$;

-- Starts a job that this transaction has made, whatever its gate says: see turn.ts. The caller holds the gate's lock.
create function start_now(made bigint, token uuid, lease_ms integer) returns json
language plpgsql set plans as $$
declare
  own text := (select gate from job_queue where id = made);
begin
  with unlisted as (delete from job_starts where ctid = (select place from starts_at(own)))
  insert into job_starts (gate, job_ids) values (own, made || array(select id from in_flight_at(own)));
  return (
    select json_build_object('version', cache_version(), 'jobs', array[cells], 'limits', '[]'::json,
      'backlogs', array[(job_type, tenant_id, gate, null, null, null, max_attempts, repeat)::job_backlog])
    from job_queue job join gates on key = gate, start_jobs(array[job.ctid], '{1}', null, token, lease_ms) where id = made);
end $$;

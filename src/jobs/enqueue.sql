-- Inserts jobs. Given a worker's offer, it inserts as running those that a claim would start at once.

create type new_job as (
  "jobType" text, gate text collate "C", "tenantId" text, "eventSeq" bigint, "idempotencyKey" text,
  "subscriptionId" bigint, "orderKey" text collate "C", payload json, "delayMs" integer, "keySource" text, doubt text
);

-- An operation key. It is a hash in the form of a version 4 UUID, since receivers may validate that form.
create function derived_key(source text) returns uuid
language sql stable as $$
  select left(overlay(overlay(encode(sha256(convert_to(source, 'UTF8')), 'hex') placing '4' from 13) placing '8' from 17), 32)::uuid
$$;

-- Adds the jobs that do not exist yet, in order. It takes gates' locks, so call it last in a transaction.
create function enqueue_jobs(batch new_job[], offer jsonb, out made bigint[], out claim json)
language plpgsql as $$
declare
  token uuid := offer ->> 'token';
  asked_at timestamptz := clock_timestamp();
  lease_end timestamptz;
  installation_id text := (select id from installation);
  backlogs job_backlog[];
  batched_keys text[];
  admission record;
  rules jsonb;
  granted jsonb;
  ranks bigint[];
  started json[];
begin
  -- A new job may start only if no due job is ahead of it in its backlog.
  -- None starts at a paused gate, or under a paused or rate-limited parent: only a claim shares those starts fairly.
  select array_agg(("jobType", "tenantId", key, count, null)::job_backlog), coalesce(array_agg(key) filter (where batched), '{}')
  into backlogs, batched_keys
  from (
    select gate, "tenantId" collate "C", "jobType" collate "C", count(*) from unnest(batch) where offer is not null
    group by 1, 2, 3 limit (offer -> 'slots')::integer
  ) jobs, lateral (select * from gates where key = jobs.gate limit 1) own
  where offer -> 'queues' ? queue and not paused_by_hand and paused_until is null
    and (parent is null or (select rate_max is null and paused_until is null from gates where key = own.parent))
    -- `max` reads the index from its end. `exists` would first walk the dead entries at its start.
    and (select max(run_at) from workflow_jobs
      where status in ('pending', 'retrying') and not held and job_type collate "C" = "jobType"
        and tenant_id collate "C" = "tenantId" and gate = key and run_at <= asked_at) is null;

  if backlogs is not null then
    admission := admit(backlogs, offer);
    rules := admission.rules;
    granted := (select jsonb_object_agg(gate || chr(30) || tenant_id, jobs) from unnest(admission.granted));
  end if;

  -- Number each backlog's jobs that could start: those with no delay, and no job ahead on their order key that has yet
  -- to finish its first step.
  -- The insert starts a job if its number is within what its backlog was granted.
  if granted is not null then
    ranks := array(
      select case when ready then row_number() over (partition by gate, "tenantId" collate "C", ready order by ordinality) end
      from (
        select ordinality, gate, "tenantId", coalesce("delayMs", 0) = 0 and ("orderKey" is null or (
          (gate = any (batched_keys) or row_number() over (partition by "orderKey" order by ordinality) = 1)
          and not exists (
            select from workflow_jobs
            where order_key = "orderKey" and status in ('pending', 'running', 'retrying', 'dead') and step = 0
              and (status <> 'dead' or (select dead_holds_order from gates where key = job.gate))))) as ready
        from unnest(batch) with ordinality job
      ) jobs order by ordinality);
    lease_end := clock_timestamp() + (offer -> 'leaseMs')::integer * interval '1 millisecond';
  end if;

  with inserted as (
    insert into workflow_jobs as job (
      job_type, gate, tenant_id, event_seq, idempotency_key, subscription_id, order_key, payload, run_at,
      operation_key, doubt, may_have_arrived, unknown_this_generation,
      status, attempt, attempt_count, execution_id, lease_token, lease_until, started_at, queue_wait_ms, parent_gate)
    select "jobType", gate, "tenantId", "eventSeq", "idempotencyKey", "subscriptionId", "orderKey", payload,
           clock_timestamp() + coalesce("delayMs", 0) * interval '1 millisecond',
      coalesce(derived_key(installation_id || "keySource"), gen_random_uuid()), doubt, doubt is not null, doubt is not null,
      case when runs then 'running' else 'pending' end, runs::integer, runs::integer,
           case when runs then nextval('attempts_id_seq') end, case when runs then token end,
           case when runs then lease_end end, case when runs then now() end, case when runs then 0 end,
           case when runs then rules -> gate ->> 0 end
    -- `offset 0` has `runs` worked out once, and not for each column.
    from (
      select *, ranks[ordinality] <= (granted -> (gate || chr(30) || "tenantId"))::bigint is true as runs
      from unnest(batch) with ordinality offset 0) given
    on conflict on constraint workflow_jobs_idempotency do nothing
    returning id, case when status = 'running' then job_as_array(job) end as cells
  )
  select coalesce(array_agg(id), '{}'), array_agg(cells) filter (where cells is not null) into made, started
  from inserted;

  if offer is not null then
    claim := claim_reply(started, rules, cardinality(made) > coalesce(cardinality(started), 0), false, null);
  end if;
end $$;

-- The same for a JSON array, with no offer.
create function enqueue_json(batch json) returns bigint[]
language plpgsql set plans as $$
begin
  return (enqueue_jobs(array(select job from json_populate_recordset(null::new_job, batch) job), null)).made;
end $$;

-- Starts a job that this transaction has made, for a caller that cannot wait for its gate.
create function start_job(job_id bigint, token uuid, lease_ms integer) returns json
language plpgsql set plans as $$
declare
  claim json;
begin
  with started as (
    update workflow_jobs job
    set status = 'running', attempt = 1, attempt_count = 1, execution_id = nextval('attempts_id_seq'),
      lease_token = token, lease_until = clock_timestamp() + lease_ms * interval '1 millisecond',
      started_at = now(), queue_wait_ms = 0
    where id = job_id returning job_as_array(job) as cells, gate
  )
  select claim_reply(array[cells], jsonb_build_object(key, jsonb_build_array(parent, max_attempts, repeat)), false, false, null)
  into claim from started join gates on key = gate;
  return claim;
end $$;

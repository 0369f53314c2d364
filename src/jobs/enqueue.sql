-- Makes jobs. With a worker's offer, those that a claim would start at once are born running.

create type new_job as (
  "jobType" text, gate text collate "C", "tenantId" text, "eventSeq" bigint, "idempotencyKey" text,
  "subscriptionId" bigint, "orderKey" text collate "C", payload json, "delayMs" integer
);

-- For each of these jobs, whether it may be born running. Null when none may.
create function admit_new(batch new_job[], offer jsonb) returns boolean[]
language plpgsql as $$
declare
  clear_gates jsonb;
  turns bigint[];
  keys text[];
  wanted bigint[];
  granted jsonb;
begin
  -- Nothing may wait ahead. Behind a rate limit that could be any of the parent's gates, so a claim decides.
  select jsonb_object_agg(key, batched) into clear_gates from gates gate
  where key = any (array(select distinct job.gate from unnest(batch) job)) and offer -> 'queues' ? queue and is_open(gate)
    and (parent is null or (select rate_max is null from gates where key = gate.parent))
    and (select min(run_at) from workflow_jobs job
         where job.gate = gate.key and status in ('pending', 'retrying') and not held) <= clock_timestamp() is not true;
  if clear_gates is null then
    return null;
  end if;

  -- A job's turn is its place among those of its gate that have nothing to wait for.
  with job as materialized (
    select position, job.gate, clear_gates ? job.gate and coalesce("delayMs", 0) = 0 and ("orderKey" is null or (
      (row_number() over (partition by "orderKey" order by position) = 1 or (clear_gates -> job.gate)::boolean)
      and not exists (
        select from workflow_jobs
        where order_key = "orderKey" and status in ('pending', 'running', 'retrying', 'dead') and step = 0
          and (status <> 'dead' or (select dead_holds_order from gates where key = job.gate))))) as ready
    from unnest(batch) with ordinality as job (
      "jobType", gate, "tenantId", "eventSeq", "idempotencyKey", "subscriptionId", "orderKey", payload, "delayMs", position)
  )
  select array(select turn from (
           select position, case when ready then row_number() over (partition by gate, ready order by position) end as turn
           from job) turns order by position),
         array_agg(gate), array_agg(count)
  into turns, keys, wanted
  from (select gate, count(*) from job where ready group by gate) ready;
  if keys is null then
    return null;
  end if;

  granted := (admit(keys, wanted, offer)).granted;
  return array(select turns[ordinality] <= (granted -> gate)::bigint from unnest(batch) with ordinality);
end $$;

-- Adds the jobs that do not exist yet, in order. It takes gates' locks, so call it last in a transaction.
create function enqueue_jobs(batch new_job[], offer jsonb, out made bigint[], out claim json)
language plpgsql as $$
declare
  token uuid := offer ->> 'token';
  born_running boolean[] := case when offer is not null then admit_new(batch, offer) end;
  lease_end timestamptz := clock_timestamp() + (offer -> 'leaseMs')::integer * interval '1 millisecond';
  started workflow_jobs[];
begin
  with given as (select *, born_running[ordinality] is true as runs from unnest(batch) with ordinality),
  inserted as (
    insert into workflow_jobs as job (
      job_type, gate, tenant_id, event_seq, idempotency_key, subscription_id, order_key, payload, run_at,
      status, attempt, execution_id, lease_token, lease_until, started_at, queue_wait_ms, parent_gate)
    select "jobType", gate, "tenantId", "eventSeq", "idempotencyKey", "subscriptionId", "orderKey", payload,
           clock_timestamp() + coalesce("delayMs", 0) * interval '1 millisecond',
           case when runs then 'running' else 'pending' end, runs::integer,
           case when runs then nextval('attempts_id_seq') end, case when runs then token end,
           case when runs then lease_end end, case when runs then now() end, case when runs then 0 end,
           case when runs then (select parent from gates where key = given.gate) end
    from given
    on conflict on constraint workflow_jobs_idempotency do nothing
    returning id, case when status = 'running' then job end as running
  )
  select coalesce(array_agg(id), '{}'), coalesce(array_agg(running) filter (where (running).id is not null), '{}')
  into made, started from inserted;

  if cardinality(started) > 0 then
    perform note_starts(started);
  end if;
  if offer is not null then
    claim := claim_reply(started, cardinality(made) > cardinality(started), false);
  end if;
end $$;

create function enqueue_json(batch json) returns bigint[]
language plpgsql as $$
begin
  return (enqueue_jobs(array(select job from json_populate_recordset(null::new_job, batch) job), null)).made;
end $$;

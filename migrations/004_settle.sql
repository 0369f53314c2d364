-- Frees the jobs that waited for these. It takes the gates' locks because claiming holds a job under
-- that lock: without it, a job could be held just as the one it waits for ends, and never be freed.
create function release_order(ended bigint[]) returns void
language plpgsql set search_path = zenith_bus set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  line gates;
begin
  for line in
    select * from gates
    where key = any (array(select gate from workflow_jobs where id = any (ended) and order_key is not null))
    order by key for no key update
  loop
    continue when not exists (select from workflow_jobs where gate = line.key and held);
    update workflow_jobs set held = false
    where id = any (array(
      select next.id
      from (select distinct order_key from workflow_jobs where id = any (ended) and gate || '' = line.key) ended_key,
      lateral (
        select id, held from workflow_jobs
        where order_key = ended_key.order_key and status in ('pending', 'running', 'retrying', 'dead')
          and (status <> 'dead' or line.dead_holds_order)
        order by order_key, id limit case when line.batched then 200 else 1 end
      ) next
      where next.held));
  end loop;
end $$;

-- Tells the breakers what a batch of results says about their targets, in the order they came in.
create function update_breakers(gate_keys text[], blamed boolean[], succeeded boolean[]) returns void
language plpgsql set search_path = zenith_bus as $$
declare
  news record;
  line gates;
  in_a_row integer;
begin
  for news in
    select key, bool_or(success) as success, bool_or(not blame) as answered,
           count(*) filter (where blame and position > last_answer) as failures
    from (
      select *, coalesce(max(position) filter (where not blame) over (partition by key), 0) as last_answer
      from unnest(gate_keys, blamed, succeeded) with ordinality as result (key, blame, success, position)
      where key is not null and blame is not null
    ) results
    group by key order by key collate "C"
  loop
    -- A healthy gate is written at most once a second, which keeps its row out of the claimers' way.
    select * into line from gates
    where key = news.key collate "C" and (
      news.failures > 0 or failures > 0
      or (news.success and (last_success_at is null or last_success_at < now() - interval '1 second')))
    for no key update;
    continue when not found;

    if news.answered then
      line.failures := 0;
      line.paused_until := null;
    end if;
    in_a_row := line.failures + news.failures;
    update gates
    set failures = in_a_row,
        cooldowns = case when line.paused_until is null then 0 else cooldowns end,
        tried_at = case when line.paused_until is null then now() else tried_at end,
        probe_passed = false,
        paused_until = case when in_a_row >= failure_threshold
          then now() + cooldown(gates, case when line.paused_until is null then 0 else cooldowns end) end,
        last_success_at = case when news.success then now() else last_success_at end
    where key = line.key;
  end loop;
end $$;

create type job_result as (
  id bigint, "leaseToken" uuid, generation integer, "leaseExpired" boolean,
  status text, "deadReason" text, refunded boolean, "delayMs" integer,
  "mayHaveArrived" boolean, "unknownThisRound" boolean,
  "attemptStatus" text, "blamesReceiver" boolean, "durationMs" integer, "errorCode" text, "errorMessage" text,
  "requestUrl" text, "requestHeaders" json, "responseStatus" integer, "responseBody" text
);

-- Records a batch of results and gives the positions, from 1, of those that counted. A result counts only with
-- its job's lease token and generation, and clears the token, so recording it twice is harmless.
create function settle_jobs(batch json) returns setof bigint
language plpgsql set search_path = zenith_bus set enable_seqscan = off set enable_bitmapscan = off set jit = off
set enable_hashjoin = off set enable_mergejoin = off set plan_cache_mode = force_generic_plan as $$
declare
  settled bigint[];
  ordered bigint[];
  gate_keys text[];
  parent_keys text[];
  blamed boolean[];
  succeeded boolean[];
begin
  with owned as materialized (
    select result.*, job.status as was, job.execution_id, job.subscription_id, job.attempt, job.gate, job.order_key
    from (select * from json_populate_recordset(null::job_result, batch) with ordinality order by id) result,
    lateral (select * from workflow_jobs where id = result.id for no key update) job
    where job.lease_token = result."leaseToken" and job.generation = result.generation
      and (not result."leaseExpired" or (job.status = 'running' and job.lease_until < now()))
  ), on_time as (
    update workflow_job_executions execution
    set status = "attemptStatus", finished_at = now(), duration_ms = "durationMs",
        request_url = "requestUrl", request_headers = "requestHeaders",
        response_status = "responseStatus", response_body = "responseBody",
        error_code = "errorCode", error_message = "errorMessage"
    from owned where execution.id = owned.execution_id and was = 'running'
  ), late as (
    -- Expiry or a cancel has finished the attempt. It stays as it is, and the late result is a new fact.
    insert into workflow_job_executions (
      job_id, subscription_id, generation, attempt, status, finished_at, duration_ms,
      request_url, request_headers, response_status, response_body, error_code, error_message)
    select id, subscription_id, generation, attempt, "attemptStatus", now(), "durationMs",
           "requestUrl", "requestHeaders", "responseStatus", "responseBody", "errorCode", "errorMessage"
    from owned where was <> 'running'
    returning job_id, id
  ), cancelled as (
    -- The person's decision stands, but the request is no longer in flight.
    update workflow_jobs job set lease_token = null, lease_until = null, execution_id = late.id
    from owned join late on job_id = owned.id where job.id = owned.id and was = 'cancelled'
  ), changed as (
    update workflow_jobs job
    set status = owned.status, dead_reason = "deadReason", held = false,
        attempt = job.attempt - (refunded is true)::integer,
        may_have_arrived = "mayHaveArrived", unknown_this_round = "unknownThisRound",
        execution_id = case when was = 'running' then job.execution_id else (select id from late where job_id = job.id) end,
        run_at = coalesce(now() + "delayMs" * interval '1 millisecond', run_at),
        finished_at = case when owned.status not in ('pending', 'retrying') then now() end,
        lease_token = case when "leaseExpired" then lease_token end, lease_until = null
    from owned where job.id = owned.id and was <> 'cancelled'
  )
  select array_agg(ordinality), array_agg(id) filter (where order_key is not null), array_agg(gate),
         array_agg("blamesReceiver"), array_agg(status = 'success')
  into settled, ordered, gate_keys, blamed, succeeded
  from (select * from owned where was <> 'cancelled' order by ordinality) results;

  if ordered is not null then
    perform release_order(ordered);
  end if;
  if true = any (blamed) or false = any (blamed) then
    parent_keys := array(
      select (select parent from gates where key = line.key collate "C")
      from unnest(gate_keys) with ordinality as line (key, position) order by position);
    perform update_breakers(gate_keys || parent_keys, blamed || blamed, succeeded || succeeded);
  end if;
  return query select unnest(settled);
end $$;

-- Ends attempts.

create type job_result as (
  id bigint, "leaseToken" uuid, generation integer, "leaseExpired" boolean,
  status text, "deadReason" text, refunded boolean, "delayMs" integer,
  "mayHaveArrived" boolean, "unknownThisGeneration" boolean,
  "attemptStatus" text, "blamesReceiver" boolean, "sparesParent" boolean, "concernsAddressee" boolean,
  "durationMs" integer, "errorCode" text, "errorMessage" text,
  "requestUrl" text, "responseStatus" integer, "responseBody" text
);

-- Records a batch of results. One counts only with its job's lease token and generation, and clears the token,
-- so recording it twice is harmless. Gives the positions, from 1, of those that changed their job, and whether
-- that freed other jobs. Their request headers come apart from the rest: see `joinJson`.
create function settle_jobs(batch json, headers text) returns json
language plpgsql set plans as $$
declare
  counted bigint[];
  ordered bigint[];
  gate_keys text[];
  parent_keys text[];
  blamed boolean[];
  succeeded boolean[];
  parent_blamed boolean[];
  parent_succeeded boolean[];
  freed boolean := false;
begin
  with changed as (
    update workflow_jobs job
    -- A person's cancel stands. Its result only says that the request is no longer in flight.
    set status = case when job.status = 'cancelled' then job.status else result.status end,
        dead_reason = case when job.status <> 'cancelled' then "deadReason" end,
        attempt = greatest(attempt - (job.status <> 'cancelled' and refunded is true)::integer, 0),
        may_have_arrived = case when job.status = 'cancelled' then may_have_arrived else "mayHaveArrived" is true end,
        unknown_this_generation = "unknownThisGeneration" is true, error_code = "errorCode",
        finished_at = case when job.status = 'cancelled' then finished_at
                           when result.status not in ('pending', 'retrying') then now() end,
        run_at = coalesce(now() + "delayMs" * interval '1 millisecond', run_at), held = false,
        scheduled_at = case when "delayMs" is null then scheduled_at else now() end,
        crash = case when "leaseExpired" or crash is not null then 'suspect' end,
        -- After an expiry the token stays, so that the worker's late result is still recognised.
        lease_token = case when "leaseExpired" then lease_token end, lease_until = null,
        -- If expiry or a cancel has ended the attempt already, that row stays, and the late result gets a new one.
        execution_id = case when job.status = 'running' then execution_id else nextval('attempts_id_seq') end,
        attempt_count = attempt_count + (job.status <> 'running')::integer,
        started_at = case when job.status = 'running' then started_at else now() end,
        queue_wait_ms = case when job.status = 'running' then queue_wait_ms end
    from rows from (json_populate_recordset(null::job_result, batch), string_to_table(headers, chr(30), ''))
      with ordinality result
    where job.id = result.id and job.lease_token = result."leaseToken" and job.generation = result.generation
      and ("leaseExpired" is not true or (job.status = 'running' and job.lease_until < now()))
    returning result.*, job.status = 'cancelled' as cancelled, execution_id, subscription_id, attempt, started_at,
              queue_wait_ms, gate, parent_gate, order_key is not null as is_ordered,
              -- Dispatch has no target whose health to record, and a write would lock the gate that every publish needs.
              case when "attemptStatus" <> 'skipped' and gate <> 'event_dispatch' and "concernsAddressee" is not true
                and (result.status <> 'skipped' or "blamesReceiver") then result.status = 'success' end as success
  ), recorded as (
    -- `string_to_table` is the column of request headers, which is named after the function that made it.
    insert into attempts (
      id, job_id, subscription_id, generation, attempt, started_at, queue_wait_ms, parent_gate, status, duration_ms,
      request_url, request_headers, response_status, response_body, error_code, error_message)
    select execution_id, id, subscription_id, generation, attempt + (refunded is true and not cancelled)::integer,
           started_at, queue_wait_ms, parent_gate, "attemptStatus", "durationMs",
           "requestUrl", string_to_table::json, "responseStatus", "responseBody", "errorCode", "errorMessage"
    from changed
  )
  select coalesce(array_agg(ordinality), '{}'), array_agg(id) filter (where is_ordered),
         array_agg(gate), array_agg("blamesReceiver"), array_agg(success), array_agg(parent_gate),
         -- A parent that is spared hears only the good news: that the receiver answered.
         array_agg(case when "sparesParent" then nullif("blamesReceiver", true) else "blamesReceiver" end),
         array_agg(case when "sparesParent" then nullif(success, false) else success end)
  into counted, ordered, gate_keys, blamed, succeeded, parent_keys, parent_blamed, parent_succeeded
  from changed where not cancelled;

  if ordered is not null then
    freed := release_order(ordered);
  end if;
  -- That is, if any value is not null.
  if true = any (blamed || succeeded) or false = any (blamed || succeeded) then
    perform update_breakers(gate_keys || parent_keys, blamed || parent_blamed, succeeded || parent_succeeded);
  end if;
  return json_build_object('counted', counted, 'freed', freed);
end $$;

-- Ends attempts.

create type job_result as (
  "leaseExpired" boolean, status text, "deadReason" text, refunded boolean, "delayMs" integer,
  "mayHaveArrived" boolean, "unknownThisGeneration" boolean,
  "attemptStatus" text, "blamesReceiver" boolean, "sparesParent" boolean, "concernsAddressee" boolean, "isUnknown" boolean,
  "durationMs" integer, "errorCode" text, "errorMessage" text, "requestUrl" text, "responseStatus" integer, "responseBody" text
);

-- Moves those of these jobs that have been skipped or resolved to the history.
create function move_to_history(ids bigint[]) returns void
language plpgsql set plans strict as $$
begin
  with job as (delete from job_queue where id = any (ids) and status in ('success', 'skipped') returning *)
  insert into job_history
  select id, event_seq, subscription_id, execution_id, created_at, run_at, started_at, finished_at, operation_key, generation,
    attempt, attempt_count, null, null, null, step, may_have_arrived, false, status, job_type, tenant_id, gate, null,
    idempotency_key, order_key, payload, doubt, error_code from job;
end $$;

-- Records a batch of results, in which a success has no status. One counts only with its job's lease token, which it
-- clears, so recording it twice is harmless. Gives the positions, from 1, of those that changed their job, and whether
-- that freed other jobs. Their request headers come apart from the rest: see `joinJson`.
create function settle_jobs(ids bigint[], tokens uuid[], batch json, headers text) returns json
language plpgsql set plans as $$
declare
  -- The ids ascend, which is the order in which a repair locks jobs.
  places tid[] := array(
    select (select ctid from job_queue where id = claim.id and lease_token = token for update) from unnest(ids, tokens) as claim (id, token));
  counted bigint[];
  skipped bigint[];
  ended ordered_job[];
  verdicts gate_verdict[];
begin
  with result as (
    select * from rows from (unnest(places), string_to_table(headers, chr(30), ''), json_populate_recordset(null::job_result, batch))
      with ordinality as result (place, sent_headers)
  ), succeeded as (
    delete from job_queue job using result where job.ctid = place and result.status is null and job.status <> 'cancelled'
    returning job.*, ordinality, "blamesReceiver", "durationMs", "errorCode", "errorMessage", "requestUrl", "responseStatus", "responseBody", sent_headers
  ), kept as (
    -- The values are in the order of the table's columns, here and below.
    -- If expiry has ended the attempt already, that row stays, and the late result is another attempt.
    insert into job_history
    select id, event_seq, subscription_id, case when is_late then nextval('attempts_id_seq') else execution_id end, created_at,
      run_at, case when is_late then now() else started_at end, now(), operation_key, generation, attempt,
      attempt_count + is_late::integer, case when not is_late then queue_wait_ms end, "durationMs", "responseStatus", step, false,
      true, 'success', job_type, tenant_id, gate, parent_gate, idempotency_key, order_key, payload, doubt, "errorCode",
      "errorMessage", "requestUrl", sent_headers::json, "responseBody"
    from succeeded, lateral (select status <> 'running' as is_late) late
  )
  select coalesce(array_agg(ordinality), '{}'), array_agg((id, gate, order_key, null)::ordered_job) filter (where order_key is not null),
    -- Dispatch has no target whose health to record, and a write would lock the gate that every publish needs.
    array_agg((ordinality, gate, parent_gate, null, "blamesReceiver", true, null, null, null)::gate_verdict) filter (where gate <> 'event_dispatch')
  into counted, ended, verdicts from succeeded;

  -- The rest, in a statement of its own, which a batch of successes need not prepare.
  if cardinality(counted) < cardinality(ids) then
    with result as (
      select * from rows from (unnest(places), string_to_table(headers, chr(30), ''), json_populate_recordset(null::job_result, batch))
        with ordinality as result (place, sent_headers)
    ), changed as (
      update job_queue job
      -- A person's cancel stands. Its result only says that the request is no longer in flight.
      set status = case when job.status = 'cancelled' then job.status else result.status end,
        dead_reason = case when job.status <> 'cancelled' then "deadReason" end,
        attempt = greatest(attempt - (job.status <> 'cancelled' and refunded is true)::integer, 0),
        may_have_arrived = case when job.status = 'cancelled' then may_have_arrived else "mayHaveArrived" is true end,
        finished_at = case when job.status = 'cancelled' then finished_at when result.status in ('dead', 'skipped') then now() end,
        unknown_this_generation = "unknownThisGeneration" is true, error_code = "errorCode", held = false,
        run_at = coalesce(now() + "delayMs" * interval '1 millisecond', run_at),
        scheduled_at = case when "delayMs" is null then coalesce(scheduled_at, created_at) else now() end,
        crash = case when "leaseExpired" or crash is not null then 'suspect' end,
        -- After an expiry the token stays, so that the worker's late result is still recognised.
        lease_token = case when "leaseExpired" then lease_token end, lease_until = null,
        execution_id = case when job.status = 'running' then execution_id else nextval('attempts_id_seq') end,
        attempt_count = attempt_count + (job.status <> 'running')::integer,
        started_at = case when job.status = 'running' then started_at else now() end,
        queue_wait_ms = case when job.status = 'running' then queue_wait_ms end
      from result where job.ctid = place
        and ("leaseExpired" is not true or (job.status = 'running' and lease_until < now()))
      returning result.*, id, job.status = 'cancelled' as cancelled, execution_id, subscription_id, generation, attempt,
        started_at, finished_at, queue_wait_ms, gate, parent_gate, order_key
    ), recorded as (
      insert into attempts
      select execution_id, id, subscription_id, started_at, now(), generation, attempt + (refunded is true and not cancelled)::integer,
        "durationMs", queue_wait_ms, "responseStatus", coalesce("attemptStatus", 'success'), parent_gate, "requestUrl",
        sent_headers::json, "responseBody", "errorCode", "errorMessage" from changed
    )
    select counted || array_agg(ordinality), array_agg(id) filter (where status = 'skipped'),
      ended || array_agg((id, gate, order_key, null)::ordered_job) filter (where order_key is not null and finished_at is not null),
      verdicts || array_agg((ordinality, gate, parent_gate, "sparesParent", "blamesReceiver", case
        when "attemptStatus" <> 'skipped' and "concernsAddressee" is not true and (status <> 'skipped' or "blamesReceiver") then false end,
        coalesce(order_key, id::text), "isUnknown", "isUnknown" and "deadReason" = 'unconfirmed')::gate_verdict) filter (where gate <> 'event_dispatch')
    into counted, skipped, ended, verdicts from changed where not cancelled;
    perform move_to_history(skipped);
  end if;

  perform update_breakers(verdicts);
  return json_build_object('counted', counted, 'freed', release_order(ended) is true);
end $$;

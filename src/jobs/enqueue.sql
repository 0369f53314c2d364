create type new_job as (
  "jobType" text, gate text collate "C", "tenantId" text, "eventSeq" bigint, "idempotencyKey" text,
  "subscriptionId" bigint, "orderKey" text collate "C", payload json, "delayMs" integer, "keySource" text, doubt text
);

-- Adds the jobs that do not exist yet, in order, and gives their ids.
create function enqueue_jobs(batch new_job[], steps_done integer = 0) returns bigint[]
language plpgsql set plans as $$
declare
  installation_id text := (select id from installation);
  made bigint[];
  first_seq bigint;
begin
  with inserted as (
    insert into job_queue (
      job_type, gate, tenant_id, event_seq, idempotency_key, subscription_id, order_key, payload, step, run_at,
      doubt, may_have_arrived, unknown_this_generation, operation_key)
    select "jobType", gate, "tenantId", "eventSeq", "idempotencyKey", "subscriptionId", "orderKey", payload, steps_done,
      clock_timestamp() + coalesce("delayMs", 0) * interval '1 millisecond', doubt, doubt is not null, doubt is not null,
      -- A hash in the form of a version 4 UUID, since receivers may validate that form.
      coalesce(left(overlay(overlay(encode(sha256(convert_to(installation_id || "keySource", 'UTF8')), 'hex')
        placing '4' from 13) placing '8' from 17), 32)::uuid, gen_random_uuid())
    from unnest(batch) on conflict on constraint job_queue_idempotency do nothing
    returning id, event_seq
  )
  select coalesce(array_agg(id), '{}'), min(coalesce(event_seq, 0)) into made, first_seq from inserted;

  -- Checked after the insert, which has waited for any job that was moving to the history. New events have none there.
  if first_seq = 0 or exists (select from job_history where event_seq >= first_seq) then
    with undone as (
      delete from job_queue job where id = any (made) and exists (
        select from job_history where event_seq = job.event_seq and idempotency_key = job.idempotency_key union all
        select from job_history where event_seq is null and idempotency_key = job.idempotency_key and job.event_seq is null)
      returning id
    )
    select array(select id from unnest(made) id where id not in (select id from undone)) into made;
  end if;
  return made;
end $$;

-- The table deleted_events remembers an event by these two hashes. They are part of the stored format.
create function id_hash_of(tenant_id text, event_id text) returns uuid
language sql stable as $$
  select left(encode(sha256(convert_to(to_json(tenant_id) || event_id, 'UTF8')), 'hex'), 32)::uuid
$$;

create function subject_hash_of(type text, instance_id text) returns integer
language sql stable as $$
  select ('x' || left(encode(sha256(convert_to(type || ' ' || instance_id, 'UTF8')), 'hex'), 8))::bit(32)::integer
$$;

-- An instance belongs to the source that first published it, or to the host, which is 0. Call it after the insert.
create function check_owners(batch json) returns void
language plpgsql as $$
declare
  taken text;
begin
  -- Two sources that both publish a new instance take turns, so the second sees the first.
  perform pg_advisory_xact_lock(lock) from (
    select distinct hashtextextended("tenantId" || ' ' || "instanceId", 0) as lock
    from json_to_recordset(batch) as given ("tenantId" text, "instanceId" text collate "C", "sourceId" bigint)
    where "sourceId" is not null
      and not exists (select from instances where instance_id = "instanceId" and tenant_id = "tenantId" offset 0)
    order by 1) locks;

  select json_build_object('instanceId', "instanceId", 'owner', (select name from sources where id = owner)) into taken
  from (
    select distinct "tenantId", "instanceId", coalesce("sourceId", 0) as own
    from json_to_recordset(batch) as given ("tenantId" text, "instanceId" text collate "C", "sourceId" bigint)
  ) given, coalesce(
    (select source_id from instances where instance_id = "instanceId" and tenant_id = "tenantId"),
    (select coalesce(source_id, 0) from events
     where instance_id = "instanceId" and tenant_id = "tenantId" and coalesce(source_id, 0) <> own limit 1)) owner
  where owner <> own limit 1;
  if found then
    raise 'The instance belongs to another source: %', taken using errcode = 'ZB410', detail = taken;
  end if;
end $$;

-- Stores events with their facts and dispatch jobs. `seqs` gives each event's place in the order, or null for a duplicate.
-- The bodies and facts come apart from the rest: see `joinJson`. `deliveries` and `planned_under` are a `FanOutPlan`.
create function store_events(batch json, bodies text, statements text, offer json, deliveries json, planned_under text) returns json
language plpgsql set plans as $$
declare
  seqs bigint[];
  jobs new_job[];
  is_fanned_out boolean;
  reused_id text;
  deleted_before bigint[];
  install installation := (select installation from installation);
begin
  -- If an event that failed validation is published again, rename the old one, or the correction would be a duplicate.
  if exists (select from events where unchecked is not null) then
    update events set event_id = event_id || ' (invalid #' || seq || ')'
    where seq = any (array(
      select known.seq from json_to_recordset(batch) as given ("tenantId" text, "eventId" text),
      lateral (select * from events where event_id = "eventId" collate "C" and tenant_id = "tenantId" limit 1) known
      where known.unchecked is not null
        and exists (select from workflow_jobs where event_seq = known.seq and finished_at is not null)));
  end if;

  -- `seq` is drawn in the order of the batch, since the insert below runs in another order.
  with given as materialized (
    select nextval('events_seq_seq') as seq, * from rows from (
      json_to_recordset(batch) as (
        "tenantId" text, "eventId" text, type text, "instanceId" text, "definitionId" text, "taskId" text,
        "occurredAt" timestamptz, carries smallint, unchecked text, listeners text, "idSupplied" boolean,
        "timeSupplied" boolean, traceparent text, "sourceId" bigint, imported boolean),
      string_to_table(bodies, chr(30)), string_to_table(statements, chr(30))
    ) as event ("tenantId", "eventId", type, "instanceId", "definitionId", "taskId",
                "occurredAt", carries, unchecked, listeners, "idSupplied", "timeSupplied", traceparent, "sourceId",
                imported, body, statement)
  ), stored as (
    -- In key order, so that overlapping batches wait for each other and cannot deadlock.
    insert into events (
      seq, tenant_id, event_id, type, instance_id, definition_id, task_id, occurred_at, unchecked,
      listeners, traceparent, body, time_supplied, source_id, imported, same_keys_before)
    select seq, "tenantId", "eventId", type, "instanceId", "definitionId", "taskId", "occurredAt", unchecked,
      listeners, traceparent, body, "timeSupplied" is true, "sourceId", imported is true,
      -- During a recovery, marks an event that may have been delivered before the restore: see 015_restores.sql.
      case when install.recovering and ("timeSupplied" or "occurredAt" < install.restored_at) then
        case when install.keys_survived and "idSupplied" is not true then install.restored_at else 'epoch' end end
    from given order by "eventId" collate "C", "tenantId" collate "C", seq
    on conflict (event_id, tenant_id) do nothing
    returning seq, tenant_id, instance_id, octet_length(coalesce(body, unchecked)) as bytes
  ), noted as (
    insert into facts (id, seq, at, carries, tenant_id, instance_id, body)
    select seq, seq, "occurredAt", carries, "tenantId", "instanceId", statement from given
    -- `is true` makes it a look-up in a hash, where a join would compare every pair.
    where statement is not null and (seq in (select seq from stored)) is true
  )
  select array(select case when seq in (select seq from stored) then seq end from given order by given.seq),
         array(
           select row('event_dispatch', 'event_dispatch', tenant_id, seq, 'dispatch', null,
                      'dispatch ' || to_json(tenant_id) || instance_id, to_json(bytes), null, null, null)::new_job
           from stored order by seq)
  into seqs, jobs;

  if exists (select from sources) then perform check_owners(batch); end if;

  -- An id that retention has deleted is still a duplicate. This is checked after the insert, which has waited for
  -- any deletion of that id in progress. `offset 0` keeps it one index look-up for each event.
  if exists (select from deleted_events) then
    with undone as (
      delete from events event where seq = any (seqs)
        and exists (select from deleted_events where id_hash = id_hash_of(event.tenant_id, event.event_id) offset 0)
      returning seq, tenant_id, instance_id
    ), unnoted as (
      delete from facts using undone where (facts.instance_id, facts.tenant_id, id) = (undone.instance_id, undone.tenant_id, undone.seq)
    )
    select array_agg(seq) into deleted_before from undone;
  end if;
  if deleted_before is not null then
    seqs := array(select case when seq <> all (deleted_before) then seq end from unnest(seqs) seq);
    jobs := array(select job from unnest(jobs) job where "eventSeq" <> all (deleted_before));
  end if;

  -- A duplicate id with another type or instance is a different event, which must not be dropped silently.
  if cardinality(jobs) < cardinality(seqs) then
    select "eventId" into reused_id
    from json_to_recordset(batch) as given ("tenantId" text, "eventId" text, type text, "instanceId" text)
    where subject_hash_of(given.type, "instanceId") <> coalesce(
      (select subject_hash_of(type, instance_id) from events where event_id = "eventId" collate "C" and tenant_id = "tenantId"),
      (select subject_hash from deleted_events where id_hash = id_hash_of("tenantId", "eventId")))
    limit 1;
    if found then
      raise 'eventId % is already used by an event of another type or instance', reused_id
        using errcode = 'ZB409', detail = reused_id;
    end if;
  end if;

  -- The plan is dropped if it is stale, or if an earlier event of one of these instances has yet to be fanned out.
  is_fanned_out := planned_under = cache_version() and not install.recovering and not exists (
    select from unnest(jobs), lateral (
      select from job_queue where order_key between "orderKey" and "orderKey" and finished_at is null and step = 0 limit 1) earlier);
  perform enqueue_jobs(jobs, (is_fanned_out is true)::integer);
  if is_fanned_out then
    perform enqueue_jobs(array(
      select ("jobType", gate, "tenantId", seqs["eventSeq"], "idempotencyKey", "subscriptionId", "orderKey", payload, "delayMs", "keySource", doubt)::new_job
      from json_populate_recordset(null::new_job, deliveries) where seqs["eventSeq"] is not null));
  end if;

  return json_build_object(
    'seqs', seqs, 'recovering', install.recovering, 'version', cache_version(), 'claim', claim_jobs(offer));
end $$;

-- Publishes one event or an array inside the caller's transaction, and gives the event ids.
-- It reads only the fields that the row needs. Dispatch validates the rest, and an invalid event becomes a dead job.
-- Hosts call it and hold grants on it, so it keeps its plain name.
create or replace function publish(events json) returns text[]
language plpgsql set plans security definer as $$
declare
  batch json;
  event_ids text[];
begin
  if events is null or json_typeof(events) not in ('object', 'array') then
    raise 'zenith_bus.publish takes a JSON object or an array of them' using errcode = 'invalid_parameter_value';
  end if;

  if exists (
    select from json_array_elements(case json_typeof(events) when 'array' then events else json_build_array(events) end) event
    where octet_length(event::text) > 1048576)
  then
    raise 'An event may be at most 1 MiB. Send files as links.' using errcode = 'program_limit_exceeded';
  end if;

  with item as materialized (
    -- The pattern is in dollar quotes, which mean the same under any standard_conforming_strings.
    -- ->> throws when any field holds \u0000 or half a surrogate pair, so fields are read from a copy without them.
    select position, original::text, regexp_replace(
      original::text, $re$(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..$re$, $re$\1$re$, 'gi')::json as copy
    from json_array_elements(case json_typeof(events) when 'array' then events else json_build_array(events) end)
      with ordinality as element (original, position)
  ), parsed as materialized (
    select left(coalesce(copy ->> 'eventId', gen_random_uuid()::text), 129) as "eventId",
           left(coalesce(copy ->> 'tenantId', ''), 129) as "tenantId",
           left(coalesce(copy ->> 'type', ''), 129) as type,
           left(coalesce(copy ->> 'instanceId', ''), 129) as "instanceId",
           left(coalesce(copy ->> 'definitionId', ''), 129) as "definitionId",
           clock_timestamp() as "occurredAt", original as unchecked, position,
      copy ->> 'eventId' is null as "idSupplied", true as "timeSupplied"
    from item
  )
  select json_agg(parsed order by position), array_agg("eventId" order by position) into batch, event_ids from parsed;

  perform store_events(batch, null, null, null, null, null);
  return coalesce(event_ids, '{}');
end $$;

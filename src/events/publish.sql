-- Stores events with their dispatch jobs. `seqs` gives each event's place in the order, or null for a duplicate.
-- The bodies come apart from the rest: see `joinJson`.
create function store_events(batch json, bodies text, offer jsonb) returns json
language plpgsql set plans as $$
declare
  seqs bigint[];
  jobs new_job[];
  clash text;
begin
  -- An event that failed validation gives up its id when that is published again, or its correction would be a duplicate.
  if exists (select from events where unchecked is not null) then
    update events set event_id = event_id || ' (invalid #' || seq || ')'
    where seq = any (array(
      select known.seq from json_to_recordset(batch) as given ("tenantId" text, "eventId" text),
      lateral (select * from events where event_id = "eventId" collate "C" and tenant_id = "tenantId" limit 1) known
      where known.unchecked is not null
        and exists (select from workflow_jobs where event_seq = known.seq and finished_at is not null)));
  end if;

  with given as materialized (
    select nextval('events_seq_seq') as seq, * from rows from (
      json_to_recordset(batch) as (
        "tenantId" text, "eventId" text, type text, "instanceId" text, "definitionId" text, "taskId" text,
        "occurredAt" timestamptz, "hasInstance" boolean, unchecked text, listeners text),
      string_to_table(bodies, chr(30))
    ) as event ("tenantId", "eventId", type, "instanceId", "definitionId", "taskId",
                "occurredAt", "hasInstance", unchecked, listeners, body)
  ), stored as (
    -- In key order, so that overlapping batches wait for each other and cannot deadlock.
    insert into events (
      seq, tenant_id, event_id, type, instance_id, definition_id, task_id, occurred_at, has_instance, unchecked,
      listeners, body)
    select * from given order by "eventId" collate "C", "tenantId" collate "C", seq
    on conflict (event_id, tenant_id) do nothing
    returning seq, tenant_id, instance_id, octet_length(coalesce(body, unchecked)) as bytes
  )
  select array(select case when seq in (select seq from stored) then seq end from given order by given.seq),
         array(
           select row('event_dispatch', 'event_dispatch', tenant_id, seq, 'dispatch', null,
                      'dispatch ' || to_json(tenant_id) || instance_id, to_json(bytes), null)::new_job
           from stored order by seq)
  into seqs, jobs;

  if cardinality(jobs) < cardinality(seqs) then
    select known.event_id into clash
    from json_to_recordset(batch) as given ("tenantId" text, "eventId" text, type text, "instanceId" text)
    join events known on known.event_id = "eventId" collate "C" and known.tenant_id = "tenantId"
    where (known.type, known.instance_id) <> (given.type, "instanceId" collate "C")
    limit 1;
    if found then
      raise 'eventId % is already used by an event of another type or instance', clash
        using errcode = 'ZB409', detail = clash;
    end if;
  end if;
  return json_build_object('seqs', seqs, 'version', cache_version(), 'claim', (enqueue_jobs(jobs, offer)).claim);
end $$;

-- Publishes one event or an array inside the caller's transaction, and gives the event ids.
-- Only what filing needs is read here. Dispatch validates the rest, and an invalid event becomes a dead job.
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

  with item as materialized (
    -- ->> throws when any field holds \u0000 or half a surrogate pair, so fields are read from a copy without them.
    select position, original::text, regexp_replace(
      original::text, '(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..', '\1', 'gi')::json as copy
    from json_array_elements(case json_typeof(events) when 'array' then events else json_build_array(events) end)
      with ordinality as element (original, position)
  ), filed as materialized (
    select left(coalesce(copy ->> 'eventId', gen_random_uuid()::text), 129) as "eventId",
           left(coalesce(copy ->> 'tenantId', ''), 129) as "tenantId",
           left(coalesce(copy ->> 'type', ''), 129) as type,
           left(coalesce(copy ->> 'instanceId', ''), 129) as "instanceId",
           left(coalesce(copy ->> 'definitionId', ''), 129) as "definitionId",
           clock_timestamp() as "occurredAt", false as "hasInstance", original as unchecked, position
    from item
  )
  select json_agg(filed order by position), array_agg("eventId" order by position) into batch, event_ids from filed;

  perform store_events(batch, null, null);
  return coalesce(event_ids, '{}');
end $$;

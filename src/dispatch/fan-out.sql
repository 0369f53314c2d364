-- The first step of dispatch jobs: makes their events' deliveries and records the step, in one commit.
-- `versions` are the cache versions that the deliveries were worked out under. If one is stale, nothing is done.
-- `done` gives the positions, from 1, of the claims whose step this was.
create function fan_out(ids bigint[], tokens uuid[], deliveries json, versions text[], offer jsonb) returns json
language plpgsql set plans as $$
declare
  ready bigint[];
  done bigint[];
  seqs bigint[];
  freed boolean;
begin
  if cache_version() <> any (versions) then
    return json_build_object('currentVersion', cache_version());
  end if;

  ready := ready_jobs(ids, tokens);
  with advanced as (
    update workflow_jobs job set step = 1
    from unnest(ready) position
    -- The lease is checked again, now under the row's lock. `|| ''` keeps the planner off the index of running jobs.
    where job.id = ids[position] and lease_token = tokens[position] and status || '' = 'running' and step = 0
    returning position, event_seq
  )
  select coalesce(array_agg(position), '{}'), array_agg(event_seq) into done, seqs from advanced;
  -- If one job was lost, a later event of its instance must not pass it. The caller retries with half the batch.
  if cardinality(done) < cardinality(ready) and cardinality(done) > 0 then
    raise 'a job was ended during its fan-out' using errcode = 'serialization_failure';
  end if;
  freed := release_order(ids);

  return json_build_object('done', done, 'freed', freed, 'claim', (enqueue_jobs(array(
    select job from json_populate_recordset(null::new_job, deliveries) job
    where cardinality(done) = cardinality(ids) or "eventSeq" = any (seqs)), offer)).claim);
end $$;

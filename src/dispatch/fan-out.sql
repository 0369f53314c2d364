-- The first step of dispatch jobs: makes their events' deliveries and records the step, in one commit.
-- `versions` are the cache versions that the deliveries were worked out under. If one is stale, nothing is done.
-- `done` gives the positions, from 1, of the claims whose step this was.
create function fan_out(ids bigint[], tokens uuid[], deliveries json, versions text[], offer json) returns json
language plpgsql set plans as $$
declare
  step record;
begin
  if cache_version() <> any (versions) then
    return json_build_object('currentVersion', cache_version());
  end if;

  step := finish_first_step(ids, tokens);
  perform enqueue_jobs(array(
    select job from json_populate_recordset(null::new_job, deliveries) job
    where cardinality(step.done) = cardinality(ids) or "eventSeq" = any (step.seqs)));
  return json_build_object('done', step.done, 'freed', step.freed, 'claim', claim_jobs(offer));
end $$;

-- Stores the bodies that running attempts are about to send, and returns the ids of the jobs that these claims still
-- hold. The bodies come as one text, separated by chr(30): see `joinJson`. An empty one becomes null, which means the
-- plain event. A body equal to its job's last one is not stored again; a first attempt has none to compare with.
-- `ours` is materialized so that the insert and the result see the same jobs, from one look-up.
create function keep_bodies(ids bigint[], tokens uuid[], bodies text) returns json
language plpgsql set plans as $$
declare
  held json;
begin
  with ours as materialized (
    select claim.id, execution_id, attempt_count, body
    from rows from (unnest(ids), unnest(tokens), string_to_table(bodies, chr(30), '')) as claim (id, token, body),
    lateral (select * from job_queue where id = claim.id limit 1) job
    where lease_token = token and status = 'running'
  ), stored as (
    insert into sent_bodies (job_id, attempt_id, body)
    select id, execution_id, body from ours
    where attempt_count = 1
      or body is distinct from (select body from sent_bodies where job_id = ours.id order by attempt_id desc limit 1)
    on conflict do nothing
  )
  select coalesce(json_agg(id), '[]') into held from ours;
  return held;
end $$;

-- Jobs with one order key run in the order of their ids. A job that must wait is marked held, which takes it
-- out of the index of due jobs until an earlier one ends or finishes a step.
-- Each `between` on one value keeps the planner on that column's index, where with `=` it might walk another.

create type ordered_job as (id bigint, gate text collate "C", order_key text collate "C", step smallint);

-- Those of these jobs that must wait, each with the job that it waits for.
-- In a batched gate, jobs that are given together do not wait for each other, so the caller must run them in order.
create function blocked_jobs(jobs ordered_job[]) returns table (job_id bigint, job_step smallint, blocker_id bigint)
language sql stable as $$
  select member, step, first.id
  from (select gate, order_key, step, array_agg(id) as ids, max(id) as last_id from unnest(jobs) group by 1, 2, 3) same, lateral (
    select id from job_queue
    where order_key between same.order_key and same.order_key and id < last_id and step <= same.step
      and (finished_at is null or (dead_reason is not null and (select dead_holds_order from gates where key = same.gate)))
      and not (id in (select id from unnest(jobs)) and (select batched from gates where key = same.gate))
    order by order_key, id limit 1
  ) first, unnest(ids) member
  where first.id < member
$$;

-- Gives those of these jobs that must wait, and marks them. Locking the blocker makes whoever ends it wait for this
-- commit, and so see the mark. If the blocker is locked or has changed, the job stays due.
create function hold_blocked(jobs ordered_job[], out blocked bigint[], out has_held boolean)
language plpgsql as $$
begin
  with waiting as (select * from blocked_jobs(jobs)), marked as (
    update job_queue set held = true where id = any (array(
      select job_id from waiting, lateral (select * from job_queue where id = blocker_id limit 1 for share skip locked) blocker
      where step <= job_step and (finished_at is null or (status = 'dead' and (select dead_holds_order from gates where key = gate)))))
    returning id
  )
  select array_agg(job_id), exists (select from marked) into blocked, has_held from waiting;
end $$;

-- Frees what waited for jobs that have reached a step, or ended if that is null, and says whether anything did.
-- A job that is freed too soon is held again by the next claim.
create function release_order(jobs ordered_job[]) returns boolean
language plpgsql set plans strict as $$
begin
  update job_queue set held = false where id = any (array(
    select next.id from (select distinct gate, order_key, step from unnest(jobs)) changed, lateral (
      select id from job_queue
      where held and gate = changed.gate and order_key between changed.order_key and changed.order_key and step >= changed.step is not true
      order by order_key, id limit (select case when batched then 200 else 1 end from gates where key = changed.gate)) next
    -- Usually no job is held, which one look-up shows.
    where exists (select from job_queue where held)));
  return found;
end $$;

-- The positions, from 1, of the claims that still hold their jobs, and whose jobs wait for none outside this list.
create function ready_jobs(ids bigint[], tokens uuid[]) returns bigint[]
language plpgsql set plans stable as $$
begin
  return array(
    with owned as (
      select position, claim.id, (claim.id, gate, order_key, step)::ordered_job as job
      from unnest(ids, tokens) with ordinality as claim (id, token, position), lateral (select * from job_queue where id = claim.id limit 1) job
      where lease_token = token and status = 'running'
    ), jobs as (select array_agg(job) as each from owned)
    select position from owned where id not in (select job_id from jobs, blocked_jobs(each)));
end $$;

-- Records that the ready ones of these claims have done their first step. Gives their positions and their events.
create function finish_first_step(ids bigint[], tokens uuid[], out done bigint[], out seqs bigint[], out freed boolean)
language plpgsql as $$
declare
  ready bigint[] := ready_jobs(ids, tokens);
  jobs ordered_job[];
begin
  with advanced as (
    update job_queue job set step = 1 from unnest(ready) position
    where id between ids[position] and ids[position] and lease_token = tokens[position] and status = 'running' and step = 0
    returning position, event_seq, (id, gate, order_key, step)::ordered_job as job
  )
  select coalesce(array_agg(position), '{}'), array_agg(event_seq), array_agg(job) into done, seqs, jobs from advanced;
  -- If one job was lost, a later one with its key must not pass it. The caller retries with half the batch.
  if cardinality(done) between 1 and cardinality(ready) - 1 then
    raise 'a job was ended during its step' using errcode = 'serialization_failure';
  end if;
  freed := release_order(jobs);
end $$;

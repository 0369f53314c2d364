-- Jobs with one order key run in the order of their ids. A job that must wait is marked held, which takes it
-- out of the index of due jobs until an earlier one ends or finishes a step.

create type ordered_job as (id bigint, gate text collate "C", order_key text collate "C", step smallint);

-- Those of these jobs that must wait, each with the job that it waits for.
-- In a batched gate, jobs that are given together do not wait for each other, so the caller must run them in order.
create function blocked_jobs(jobs ordered_job[]) returns table (job_id bigint, blocker_id bigint)
language plpgsql stable as $$
begin
  return query
  with job as materialized (select * from unnest(jobs))
  select member, first.id
  from (select gate, order_key, step, array_agg(id) as ids, max(id) as last_id from job group by 1, 2, 3) same,
  lateral (
    select id from workflow_jobs earlier
    -- With `=` the planner may walk the primary key for its order. With `between`, only the key's index has it.
    where order_key between same.order_key and same.order_key and id < last_id and step <= same.step
      and status in ('pending', 'running', 'retrying', 'dead')
      and (status <> 'dead' or (select dead_holds_order from gates where key = same.gate))
      and not (id in (select id from job) and (select batched from gates where key = same.gate))
    order by order_key, id limit 1
  ) first,
  unnest(ids) member
  where first.id < member;
end $$;

-- Marks jobs as held. Locking the blocker makes whoever ends it wait for this commit, and so see the mark.
-- If the blocker is locked it may be ending, and the job stays due.
create function hold_jobs(job_ids bigint[], blocker_ids bigint[]) returns boolean
language plpgsql as $$
begin
  update workflow_jobs set held = true
  where id = any (array(
    select blocked.id from unnest(job_ids, blocker_ids) as blocked (id, blocker_id),
    lateral (select status, step from workflow_jobs where id = blocker_id limit 1 for share skip locked) blocker,
    lateral (select gate, step from workflow_jobs where id = blocked.id limit 1) job
    where blocker.step <= job.step and (blocker.status in ('pending', 'running', 'retrying')
      or (blocker.status = 'dead' and (select dead_holds_order from gates where key = job.gate)))));
  return found;
end $$;

-- Frees what waited for these jobs, which this transaction has changed, and says whether anything did.
-- A job that is freed too soon is held again by the next claim.
create function release_order(ids bigint[]) returns boolean
language plpgsql set plans as $$
begin
  -- Usually no job is held, which one index look-up shows.
  if not exists (select from workflow_jobs where held) then
    return false;
  end if;
  update workflow_jobs set held = false
  where id = any (array(
    select next.id
    from (
      select gate, order_key, bool_or(finished_at is not null) as ended, max(step) as step
      from workflow_jobs where id = any (ids) group by 1, 2
    ) changed,
    lateral (
      select id from workflow_jobs
      where held and gate = changed.gate and order_key between changed.order_key and changed.order_key
        and (changed.ended or step < changed.step)
      -- A batched gate runs many jobs of one key together. `between` is there for the reason in `blocked_jobs`.
      order by order_key, id limit (select case when batched then 200 else 1 end from gates where key = changed.gate)
    ) next));
  return found;
end $$;

-- The positions, from 1, of the claims that still hold their jobs, and whose jobs wait for none outside this list.
create function ready_jobs(ids bigint[], tokens uuid[]) returns bigint[]
language plpgsql set plans stable as $$
declare
  owned ordered_job[];
  positions bigint[];
  blocked bigint[];
begin
  select array_agg((claim.id, gate, order_key, step)::ordered_job), array_agg(position) into owned, positions
  from unnest(ids, tokens) with ordinality as claim (id, token, position),
  -- `limit 1` keeps the status out of the look-up, which would otherwise scan the index of running jobs.
  lateral (select * from workflow_jobs where id = claim.id limit 1) job
  where lease_token = token and status = 'running';

  blocked := array(select job_id from blocked_jobs(owned));
  if cardinality(blocked) = 0 then
    return coalesce(positions, '{}');
  end if;
  return array(select position from unnest(positions) position where ids[position] <> all (blocked));
end $$;

-- Gives jobs the next positions of their subscriptions' feeds. The feeds stay locked until the commit, so no reader
-- sees a position while an earlier one is uncommitted. They are locked by id, so that two writers do not deadlock.
create function append_to_feeds(batch json) returns void
language plpgsql set plans as $$
declare
  feed record;
  newest bigint;
begin
  for feed in
    select "subscriptionId" as id, count(*), array_agg(id order by id) as job_ids,
      array_agg("eventSeq" order by id) as seqs, array_agg(bytes order by id) as sizes
    from json_to_recordset(batch) as job (id bigint, "subscriptionId" bigint, "eventSeq" bigint, bytes integer)
    group by 1 order by 1
  loop
    update feeds set last = last + feed.count where subscription_id = feed.id returning last into newest;
    -- The subscription has been deleted, and its feed with it.
    continue when not found;
    insert into feed_entries (subscription_id, position, job_id, event_seq, bytes)
    select feed.id, newest - feed.count + ordinal, job_id, seq, size
    from unnest(feed.job_ids, feed.seqs, feed.sizes) with ordinality as entry (job_id, seq, size, ordinal);
  end loop;
end $$;

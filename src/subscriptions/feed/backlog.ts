// What consumers have yet to acknowledge, for health, alerts and retention.
import type { Queryable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';

export function countUnacknowledged(subscriptionId: Sql): Sql {
  return sql`coalesce((select last - acknowledged from zenith_bus.feeds where subscription_id = ${subscriptionId}), 0)`;
}

/** When the oldest of them joined the feed. */
export function unacknowledgedSince(subscriptionId: Sql): Sql {
  return sql`(
    select created_at from zenith_bus.feeds feed join zenith_bus.feed_entries using (subscription_id)
    where feed.subscription_id = ${subscriptionId} and position = acknowledged + 1)`;
}

export function isUnacknowledged(eventSeq: Sql): Sql {
  return sql`exists (
    select from zenith_bus.feed_entries entry
    where event_seq = ${eventSeq}
      and position > (select acknowledged from zenith_bus.feeds where subscription_id = entry.subscription_id) offset 0)`;
}

/** For events that retention deletes. Cursors from before these entries no longer work. */
export async function deleteEntries(tx: Queryable, eventSeqs: number[]): Promise<void> {
  await tx.query(sql`
    with deleted as (
      delete from zenith_bus.feed_entries where event_seq = any (${eventSeqs}) returning subscription_id, position, tag
    )
    update zenith_bus.feeds set trimmed = position, trimmed_tag = tag
    from (select distinct on (subscription_id) * from deleted order by subscription_id, position desc) newest
    where feeds.subscription_id = newest.subscription_id and position > trimmed`);
}

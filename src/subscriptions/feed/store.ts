// Reads, acknowledges and trims feeds.
// A cursor holds the subscription, the position of the last entry read, and that entry's tag. After a restore,
// positions are given out again with other tags, so the tag reveals a cursor from after the backup.
import { z } from 'zod';
import { blankAsNull } from '../../api/fields.ts';
import { addIssue } from '../../api/validate.ts';
import { BusError, conflict, invalidField } from '../../base/errors.ts';
import { MIB } from '../../base/memory.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { sentBodySql } from '../../requests/bodies.ts';

/** A page ends with the body that takes its size past this limit. */
export const MAX_PAGE_BYTES = 4 * MIB;

export interface FeedCursor {
  subscriptionId: number;
  position: number;
  tag: number;
}

export const feedCursor = blankAsNull(
  z.string().transform((given, context): FeedCursor => {
    const [, subscriptionId, position, tag] =
      /^f(\d{1,15})-(\d{1,15})-(\d{1,10})$/.exec(given.trim())?.map(Number) ?? [];
    if (subscriptionId !== undefined && position !== undefined && tag !== undefined)
      return { subscriptionId, position, tag };
    return addIssue(context, text('is not a cursor that a feed gave', '不是事件流返回的游标'));
  }),
);

export function showCursor({ subscriptionId, position, tag }: FeedCursor): string {
  return `f${subscriptionId}-${position}-${tag}`;
}

const CURSOR_EXPIRED = text(
  'Retention has deleted events that came after this cursor. Start again without a cursor.',
  '该游标之后的部分事件已按保留期删除，请不带游标重新读取。',
);
const CURSOR_RESTORED = text(
  'This cursor was issued after the backup that has been restored. Start again without a cursor, and skip the events that you already have.',
  '该游标签发于所恢复的备份之后。请不带游标重新读取，并跳过已处理过的事件。',
);

/** Checks and acknowledges a cursor. Returns where the next page starts, and the total size of its `limit` entries. */
export async function openFeed(
  db: Queryable,
  subscriptionId: number,
  given: FeedCursor | null | undefined,
  limit: number,
): Promise<{ cursor: FeedCursor; bytes: number }> {
  if (given && given.subscriptionId !== subscriptionId) {
    throw invalidField('cursor', text("is from another subscription's feed", '属于另一个订阅的事件流'));
  }
  const entries = sql`zenith_bus.feed_entries where subscription_id = ${subscriptionId}`;
  const [feed] = await db.query<{
    position: number;
    tag: number | null;
    bytes: number;
    trimmed: number;
    acknowledged: number;
  }>(sql`
    select start as position, trimmed, acknowledged,
      case when start = trimmed then trimmed_tag else (select tag from ${entries} and position = start) end as tag,
      (select coalesce(sum(bytes), 0) from ${entries} and position between start + 1 and start + ${limit}) as bytes
    from zenith_bus.feeds, coalesce(${given?.position ?? null}::bigint, trimmed) start
    where subscription_id = ${subscriptionId}`);
  if (!feed) throw conflict('no_feed', text('Only a pull subscription has a feed.', '只有拉取式订阅才有事件流。'));
  const { position, tag, bytes } = feed;
  if (position < feed.trimmed) throw new BusError(410, 'cursor_expired', CURSOR_EXPIRED);
  if (tag === null || (given && given.tag !== tag)) throw new BusError(410, 'cursor_restored', CURSOR_RESTORED);
  if (position > feed.acknowledged) {
    // The overview counts an entry as delivered only now. The locked read gives the value that the update replaces.
    await db.query(sql`
      with before as (
        select acknowledged as was from zenith_bus.feeds where subscription_id = ${subscriptionId} and acknowledged < ${position} for no key update
      ), moved as (
        update zenith_bus.feeds set acknowledged = ${position} from before where subscription_id = ${subscriptionId} returning was
      )
      insert into zenith_bus.delivery_stats as saved (minute, tenant_id, succeeded, failed, total_ms)
      select date_trunc('minute', now()), tenant_id, ${position} - was, 0, 0 from moved, zenith_bus.subscriptions where id = ${subscriptionId}
      on conflict (minute, tenant_id) do update set succeeded = saved.succeeded + excluded.succeeded`);
  }
  return { cursor: { subscriptionId, position, tag }, bytes };
}

export async function readFeedPage(
  db: Queryable,
  after: FeedCursor,
  limit: number,
): Promise<{ list: string[]; cursor: FeedCursor }> {
  const { subscriptionId, position } = after;
  const rows = await db.query<{ position: number; tag: number; body: string }>(sql`
    select position, tag,
      coalesce(${sentBodySql(sql`entry.job_id`)}, (select body from zenith_bus.events where seq = event_seq)) as body
    from (
      select *, sum(bytes) over (order by position) - bytes as bytes_before from zenith_bus.feed_entries
      where subscription_id = ${subscriptionId} and position between ${position + 1} and ${position + limit}
    ) entry
    where bytes_before < ${MAX_PAGE_BYTES} order by position`);
  // Retention may have just deleted an entry. The page then ends before the gap, and the next request gets a 410.
  const page = rows.filter((row, index) => row.position === position + 1 + index);
  const last = page.at(-1) ?? after;
  return { list: page.map(({ body }) => body), cursor: { subscriptionId, position: last.position, tag: last.tag } };
}

/** How many entries of a subscription's feed its receiver has not acknowledged. */
export function countUnacknowledged(subscriptionId: Sql): Sql {
  return sql`coalesce((select last - acknowledged from zenith_bus.feeds where subscription_id = ${subscriptionId}), 0)`;
}

/** When the oldest unacknowledged entry was added to the feed. */
export function unacknowledgedSince(subscriptionId: Sql): Sql {
  return sql`(
    select created_at from zenith_bus.feeds feed join zenith_bus.feed_entries using (subscription_id)
    where feed.subscription_id = ${subscriptionId} and position = acknowledged + 1)`;
}

/**
 * True if any feed has an unacknowledged entry for the event. `offset 0` stops the planner from turning the subquery
 * into a join, so it stays one index look-up for each event.
 */
export function isUnacknowledged(eventSeq: Sql): Sql {
  return sql`exists (
    select from zenith_bus.feed_entries entry
    where event_seq = ${eventSeq}
      and position > (select acknowledged from zenith_bus.feeds where subscription_id = entry.subscription_id) offset 0)`;
}

/**
 * Deletes the entries of events that retention deletes, and records the newest deleted position of each feed. Cursors
 * from before that position then expire.
 */
export async function deleteFeedEntries(tx: Queryable, eventSeqs: number[]): Promise<void> {
  await tx.query(sql`
    with deleted as (
      delete from zenith_bus.feed_entries where event_seq = any (${eventSeqs}) returning subscription_id, position, tag
    )
    update zenith_bus.feeds set trimmed = position, trimmed_tag = tag
    from (select distinct on (subscription_id) * from deleted order by subscription_id, position desc) newest
    where feeds.subscription_id = newest.subscription_id and position > trimmed`);
}

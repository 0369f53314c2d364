// In-app notifications: writing them, and the routes by which users read their own.

import { z } from 'zod';
import type { Caller } from '../api/caller.ts';
import { byId, flag, shownHostId, shownTime } from '../api/fields.ts';
import { pageOf, paging, readPage } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { text } from '../base/text.ts';
import { findOne, one, type Queryable } from '../db/database.ts';
import { type Sql, sql, toJson } from '../db/sql.ts';
import { enqueuePushes, type UserKey } from './pushes.ts';

export const inboxItem = z.object({
  id: z.int(),
  kind: z.string(),
  title: z.string(),
  content: z.string(),
  messageType: z.string().nullable(),
  link: z.string().nullable(),
  buttons: z.array(z.object({ text: z.string(), url: z.string() })).nullable(),
  instanceId: shownHostId,
  taskId: shownHostId.nullable(),
  readAt: shownTime.nullable(),
  createdAt: shownTime,
});

export interface NewNotification extends UserKey {
  eventSeq: number;
  instanceId: string;
  /** A user gets one notification with this key for this instance. */
  key: string;
  kind: string;
  taskId?: string;
  title: string;
  content: string;
  messageType?: string;
  link?: string;
  buttons?: { text: string; url: string }[];
  /** Why a channel was not used, or was held. */
  inAppReason?: string;
  emailReason?: string;
  smsReason?: string;
}

export type StoredNotification = z.input<typeof inboxItem> &
  UserKey & { key: string; eventSeq: number; inAppReason: string | null };

/** Stores and pushes those that are new, and gives them. */
export async function addNotifications(tx: Queryable, notifications: NewNotification[]): Promise<StoredNotification[]> {
  if (notifications.length === 0) return [];
  const added = await tx.query<StoredNotification>(sql`
    insert into zenith_bus.notifications (
      event_seq, tenant_id, user_id, instance_id, key, kind, task_id, title, content, message_type, link, buttons,
      in_app_reason, email_reason, sms_reason)
    select * from json_to_recordset(${toJson(notifications)}) as notification (
      "eventSeq" bigint, "tenantId" text, "userId" text, "instanceId" text, key text, kind text, "taskId" text,
      title text, content text, "messageType" text, link text, buttons json,
      "inAppReason" text, "emailReason" text, "smsReason" text)
    on conflict do nothing
    returning *`);
  const shown = added.filter((row) => row.inAppReason === null);
  await enqueuePushes(
    tx,
    shown.map((row) => ({
      tenantId: row.tenantId,
      userId: row.userId,
      type: 'notification',
      payload: inboxItem.parse(row),
    })),
  );
  return added;
}

/** The condition for rows that belong to the signed-in user. */
export function ownedBy({ tenantId, userId }: Caller): Sql {
  return sql`user_id = ${userId} and tenant_id = ${tenantId}`;
}

export function inboxRoutes(db: Queryable): Route[] {
  const mine = (caller: Caller): Sql => sql`${ownedBy(caller)} and in_app_reason is null`;
  const unreadCount = z.object({ unreadCount: z.int() });
  const countUnread = (caller: Caller): Promise<z.infer<typeof unreadCount>> =>
    one(
      db,
      sql`select count(*) as unread_count from zenith_bus.notifications where ${mine(caller)} and read_at is null`,
    );

  return [
    route({
      method: 'GET',
      path: '/api/me/notifications',
      summary: "The signed-in user's inbox",
      access: 'user',
      query: paging.extend({ unread: flag.optional() }),
      reply: z.intersection(pageOf(inboxItem), unreadCount),
      async handle({ caller, query }) {
        const where = [mine(caller), query.unread !== undefined && sql`(read_at is null) = ${query.unread}`];
        const listing = { from: sql`zenith_bus.notifications`, where };
        return { ...(await readPage<StoredNotification>(db, listing, query)), ...(await countUnread(caller)) };
      },
    }),
    route({
      method: 'POST',
      path: '/api/me/notifications/{id}/read',
      summary: 'Mark one notification read',
      access: 'user',
      params: byId,
      reply: unreadCount,
      async handle({ caller, params }) {
        const mark = sql`
          update zenith_bus.notifications set read_at = coalesce(read_at, now())
          where id = ${params.id} and ${mine(caller)} returning id`;
        await findOne(db, text('notification', '通知'), mark);
        return countUnread(caller);
      },
    }),
    route({
      method: 'POST',
      path: '/api/me/notifications/read-all',
      summary: 'Mark every notification read',
      access: 'user',
      reply: unreadCount,
      async handle({ caller }) {
        await db.query(
          sql`update zenith_bus.notifications set read_at = now() where ${mine(caller)} and read_at is null`,
        );
        return countUnread(caller);
      },
    }),
  ];
}

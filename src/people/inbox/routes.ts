// The routes by which users read their own notifications.

import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Caller } from '../../api/caller.ts';
import { byId, flag } from '../../api/fields.ts';
import { pageOf, paging, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { text } from '../../base/text.ts';
import { type Database, findOne, one, type Queryable, type Writable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { ownedBy, userKey } from '../directory/user.ts';
import type { StoredNotification } from './inbox.ts';
import { inboxItem } from './inbox.ts';
import { enqueuePushes } from './pushes.ts';

const unreadCount = z.object({ unreadCount: z.int() });
type UnreadCount = z.infer<typeof unreadCount>;

const owner = z
  .string()
  .describe("Whose inbox this is. It is the same for all of one user's tokens, and has no other meaning");

const inInbox = (caller: Caller): Sql => sql`${ownedBy(caller)} and in_app_reason is null`;

function countUnread(db: Queryable, caller: Caller): Promise<UnreadCount> {
  return one(
    db,
    sql`select count(*) as unread_count from zenith_bus.notifications where ${inInbox(caller)} and read_at is null`,
  );
}

/** Tells the user's other tabs and devices that something has been read. */
async function pushUnreadCount(tx: Writable, caller: Caller): Promise<UnreadCount> {
  const payload = await countUnread(tx, caller);
  const { tenantId, userId } = caller;
  await enqueuePushes(tx, [{ tenantId, userId: userId as string, type: 'notification:read', payload }]);
  return payload;
}

export function inboxRoutes(db: Database): Route[] {
  return [
    route({
      method: 'GET',
      path: '/api/me/notifications',
      name: 'listMyNotifications',
      summary: "The signed-in user's inbox",
      access: 'user',
      query: paging.extend({ unread: flag.optional() }),
      reply: z.intersection(pageOf(inboxItem), unreadCount.extend({ owner })),
      async handle({ caller, query }) {
        const where = [inInbox(caller), query.unread !== undefined && sql`(read_at is null) = ${query.unread}`];
        const listing = { from: sql`zenith_bus.notifications`, where };
        return {
          ...(await readPage<StoredNotification>(db, listing, query)),
          ...(await countUnread(db, caller)),
          owner: hash('sha256', userKey({ ...caller, userId: caller.userId as string }), 'base64url'),
        };
      },
    }),
    route({
      method: 'POST',
      path: '/api/me/notifications/{id}/read',
      name: 'markNotificationRead',
      summary: 'Mark one notification read',
      access: 'user',
      params: byId,
      reply: unreadCount,
      async handle({ caller, params }) {
        const markRead = sql`
          update zenith_bus.notifications set read_at = coalesce(read_at, now())
          where id = ${params.id} and ${inInbox(caller)} returning id`;
        return db.transaction(async (tx) => {
          await findOne(tx, text('notification', '通知'), markRead);
          return pushUnreadCount(tx, caller);
        });
      },
    }),
    route({
      method: 'POST',
      path: '/api/me/notifications/read-all',
      name: 'markAllNotificationsRead',
      summary: 'Mark every notification read',
      access: 'user',
      reply: unreadCount,
      async handle({ caller }) {
        return db.transaction(async (tx) => {
          await tx.query(
            sql`update zenith_bus.notifications set read_at = now() where ${inInbox(caller)} and read_at is null`,
          );
          return pushUnreadCount(tx, caller);
        });
      },
    }),
  ];
}

// Puts notifications in users' inboxes.

import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownTime } from '../../api/fields.ts';
import type { Writable } from '../../db/database.ts';
import { sql, toJson, valuesOfEach } from '../../db/sql.ts';
import { IS_NOT_ERASED } from '../directory/erasures.ts';
import type { UserKey } from '../directory/user.ts';
import { enqueuePushes } from './pushes.ts';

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
nameSchemas({ InboxItem: inboxItem });

export interface NewNotification extends UserKey {
  eventSeq: number;
  instanceId: string;
  /** A user gets at most one notification with this key for this instance. */
  key: string;
  kind: string;
  taskId?: string;
  title: string;
  content: string;
  messageType?: string;
  link?: string;
  buttons?: { text: string; url: string }[];
  /** Why the notification is not shown in the inbox. */
  inAppReason?: string;
  /** Why each other channel was not used, or was held. Undefined for a notification that is in-app only. */
  reasons?: Record<string, string | undefined>;
  /** Why the tenant's template was not used. */
  templateError?: string;
}

const COLUMN_TYPES: Record<keyof NewNotification, string> = {
  eventSeq: 'bigint',
  tenantId: 'text',
  userId: 'text',
  instanceId: 'text',
  key: 'text',
  kind: 'text',
  taskId: 'text',
  title: 'text',
  content: 'text',
  messageType: 'text',
  link: 'text',
  buttons: 'json',
  inAppReason: 'text',
  reasons: 'jsonb',
  templateError: 'text',
};

export type StoredNotification = z.input<typeof inboxItem> &
  UserKey & { key: string; eventSeq: number; inAppReason: string | null };

/** Stores and pushes the notifications that are not stored yet, and returns those. */
export async function addNotifications(tx: Writable, notifications: NewNotification[]): Promise<StoredNotification[]> {
  if (notifications.length === 0) return [];
  const added = await tx.query<StoredNotification>(sql`
    insert into zenith_bus.notifications ${valuesOfEach(notifications, COLUMN_TYPES)} where ${IS_NOT_ERASED}
    on conflict do nothing returning *`);
  await pushNotifications(tx, added);
  return added;
}

/** `opened` are the channels that had the reason which no longer holds. `keptEventSeq` is null if its event is gone. */
export type RewordedNotification = StoredNotification & { opened: string[]; keptEventSeq: number | null };

/** Replaces the text of stored notifications, and of their channels' reasons those that equal `reason`. */
export async function rewordNotifications(
  tx: Writable,
  notifications: NewNotification[],
  reason: string,
): Promise<RewordedNotification[]> {
  if (notifications.length === 0) return [];
  const rows = await tx.query<RewordedNotification & { isReworded: boolean }>(sql`
    update zenith_bus.notifications own set title = given.title, content = given.content, template_error = "templateError",
      reasons = (own.reasons - opened) || (select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(given.reasons) where key = any (opened))
    from json_to_recordset(${toJson(notifications)}) as given (
      "tenantId" text, "instanceId" text, "userId" text, key text, title text, content text, reasons jsonb, "templateError" text),
    lateral (
      select id, (title, content) <> (given.title, given.content) as is_reworded,
        array(select channel from jsonb_each_text(reasons) as each (channel, why) where why = ${reason}) as opened
      from zenith_bus.notifications
      where (instance_id, tenant_id, user_id, key) = ("instanceId", "tenantId", "userId", given.key) and kind <> 'transfer' limit 1) before
    where own.id = before.id
    returning own.*, is_reworded, to_json(opened) as opened, (select seq from zenith_bus.events where seq = own.event_seq for key share) as kept_event_seq`);
  await pushNotifications(
    tx,
    rows.filter(({ isReworded }) => isReworded),
  );
  return rows;
}

function pushNotifications(tx: Writable, rows: StoredNotification[]): Promise<void> {
  const shown = rows.filter((row) => row.inAppReason === null);
  return enqueuePushes(
    tx,
    shown.map((row) => ({
      tenantId: row.tenantId,
      userId: row.userId,
      type: 'notification',
      payload: inboxItem.parse(row),
    })),
  );
}

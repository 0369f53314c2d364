// Puts notifications in users' inboxes.

import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import { shownHostId, shownTime } from '../api/fields.ts';
import type { Writable } from '../db/database.ts';
import { sql, valuesOfEach } from '../db/sql.ts';
import { enqueuePushes } from './pushes.ts';
import type { UserKey } from './user.ts';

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
    insert into zenith_bus.notifications ${valuesOfEach(notifications, COLUMN_TYPES)} on conflict do nothing returning *`);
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

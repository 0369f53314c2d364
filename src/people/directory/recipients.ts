// Recipients are the host's users, with their addresses and preferences.

import { z } from 'zod';
import { locale, shownHostId, shownTenant, shownTime } from '../../api/fields.ts';
import { timeZone } from '../../api/time.ts';
import { indexBy } from '../../base/collections.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { channelSwitches, perKind, timeOfDay } from './policy.ts';
import { type UserKey, userKey } from './user.ts';

export const preferences = perKind(channelSwitches.partial())
  .extend({
    digest: z.boolean(),
    /** They replace the policy's, on every channel. Null means the policy's. */
    quietHours: z.strictObject({ start: timeOfDay, end: timeOfDay }).nullable(),
    /** The zone of their own quiet hours, and of the policy's if those name none. Null means the policy's. */
    timeZone: timeZone.nullable(),
  })
  .partial();

export const recipientView = z.object({
  tenantId: shownTenant,
  userId: shownHostId,
  name: z.string().nullable(),
  email: z.string().nullable(),
  phone: z.string().nullable(),
  chatId: z.string().nullable(),
  locale: locale.nullable(),
  preferences,
  version: z.string(),
  updatedAt: shownTime,
});
export type Recipient = z.input<typeof recipientView>;

export async function readRecipients(db: Queryable, users: UserKey[]): Promise<Map<string, Recipient>> {
  if (users.length === 0) return new Map();
  // `limit 1` stops the planner from flattening the subquery into a join, which keeps it one index look-up for each
  // user.
  const rows = await db.query<Recipient>(sql`
    select recipient.* from (
      select distinct * from unnest(${users.map((user) => user.tenantId)}::text[], ${users.map((user) => user.userId)}::text[])
    ) as wanted (tenant, id),
    lateral (select * from zenith_bus.recipients where tenant_id = tenant and user_id = id limit 1) recipient`);
  return indexBy(rows, userKey);
}

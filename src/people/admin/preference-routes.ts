// The routes by which users choose their own channels, daily digest, quiet hours and language.

import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { type Resource, saveResource } from '../../access/resource.ts';
import { readIfMatch, UNSAVED, versionHeaders } from '../../access/versions.ts';
import { nameSchemas } from '../../api/components.ts';
import { locale } from '../../api/fields.ts';
import { type Route, route } from '../../api/route.ts';
import { mapValues } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import { type Database, one } from '../../db/database.ts';
import { sql, toJson } from '../../db/sql.ts';
import { DEFAULT_POLICY } from '../directory/policy.ts';
import { preferences, type Recipient } from '../directory/recipients.ts';
import type { Clock } from '../directory/schedule.ts';
import { ownedBy } from '../directory/user.ts';
import { releaseHeldMessages } from '../notices/before-send.ts';
import { scheduleDigests } from '../notices/digests.ts';

/** With a `locale` of null, messages use the policy's language and the inbox uses the browser's. */
export const myPreferences = preferences.extend({ locale: locale.nullish() });
nameSchemas({ Preferences: myPreferences });
type MyPreferences = z.infer<typeof myPreferences>;

function withDefaults(stored: Recipient['preferences'] = {}, change: MyPreferences = {}): Recipient['preferences'] {
  const switches = mapValues(DEFAULT_POLICY.kinds, (_rules, kind) => ({
    email: true,
    sms: true,
    chat: true,
    ...stored[kind],
    ...change[kind],
  }));
  const { digest = false, quietHours = null, timeZone = null } = { ...stored, ...change };
  return { ...switches, digest, quietHours, timeZone };
}

function showPreferences(recipient: Recipient | undefined): MyPreferences {
  return { ...withDefaults(recipient?.preferences), locale: recipient?.locale ?? null };
}

/** The reply can be sent back as a change, so the version is only in a header. */
function showWithVersion(
  recipient: Recipient | undefined,
  addHeader: (name: string, value: string) => void,
): MyPreferences {
  addHeader('ETag', `"${recipient?.version ?? UNSAVED}"`);
  return showPreferences(recipient);
}

export function preferenceRoutes(db: Database, clock: Clock): Route[] {
  const resource: Resource<Recipient, MyPreferences> = {
    name: 'preferences',
    noun: text('recipient', '接收人'),
    table: 'recipients',
    nameColumn: 'user_id',
    isPersonal: true,
    export: showPreferences,
    async apply(tx, { tenantId, name, before, change }) {
      if (change.digest) await scheduleDigests(tx, tenantId, clock);
      const [previous, next] = [withDefaults(before?.preferences), withDefaults(before?.preferences, change)];
      if (next.timeZone !== previous.timeZone || !isDeepStrictEqual(next.quietHours, previous.quietHours))
        await releaseHeldMessages(tx, tenantId, name);
      const newLocale = change.locale === undefined ? before?.locale : change.locale;
      return one(
        tx,
        sql`
          insert into zenith_bus.recipients (tenant_id, user_id, preferences, locale)
          values (${tenantId}, ${name}, ${toJson(next)}, ${newLocale})
          on conflict (tenant_id, user_id) do update set preferences = excluded.preferences, locale = excluded.locale returning *`,
      );
    },
  };

  const path = '/api/me/preferences';
  return [
    route({
      method: 'GET',
      path,
      name: 'getMyPreferences',
      summary: "The signed-in user's channels, digest, quiet hours and language",
      access: 'user',
      reply: myPreferences,
      handle: async ({ caller, addReplyHeader }) =>
        showWithVersion(
          (await db.query<Recipient>(sql`select * from zenith_bus.recipients where ${ownedBy(caller)}`))[0],
          addReplyHeader,
        ),
    }),
    route({
      method: 'PUT',
      path,
      name: 'updateMyPreferences',
      summary: 'Change the preferences that are sent',
      access: 'user',
      headers: versionHeaders,
      body: myPreferences,
      reply: myPreferences,
      async handle({ caller, body, request, addReplyHeader }) {
        const key = { tenantId: caller.tenantId, name: caller.userId };
        const { row } = await saveResource(db, resource, caller, key, body, { ifMatch: readIfMatch(request) });
        return showWithVersion(row, addReplyHeader);
      },
    }),
  ];
}

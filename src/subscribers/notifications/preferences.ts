// How a user mutes email and SMS for themselves, kind by kind.
import { z } from 'zod';
import type { OwnedRow, Resource } from '../../access/resource.ts';
import { saveResource } from '../../access/resource.ts';
import type { Caller } from '../../api/caller.ts';
import { type Route, route } from '../../api/route.ts';
import { mapValues } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import { type Database, one } from '../../db/database.ts';
import { sql, toJson } from '../../db/sql.ts';
import { ownedBy } from '../../messages/user.ts';
import { DEFAULT_POLICY, perKind } from './policy.ts';

export const preferences = perKind(z.strictObject({ email: z.boolean(), sms: z.boolean() }).partial()).partial();
type Preferences = z.infer<typeof preferences>;

function withDefaults(...layers: Preferences[]): Preferences {
  return mapValues(DEFAULT_POLICY.kinds, (_rules, kind) =>
    Object.assign({ email: true, sms: true }, ...layers.map((layer) => layer[kind])),
  );
}

/** The user's own part of their recipient. */
const preferenceResource: Resource<OwnedRow & { preferences: Preferences }, Preferences> = {
  name: 'preferences',
  noun: text('recipient', '接收人'),
  table: 'recipients',
  nameColumn: 'user_id',
  isPersonal: true,
  export: (row) => row.preferences,
  apply: (tx, { tenantId, name, before, change }) =>
    one(
      tx,
      sql`
        insert into zenith_bus.recipients (tenant_id, user_id, preferences)
        values (${tenantId}, ${name}, ${toJson(withDefaults(before?.preferences ?? {}, change))})
        on conflict (tenant_id, user_id) do update set preferences = excluded.preferences returning *`,
    ),
};

export function preferenceRoutes(db: Database): Route[] {
  const path = '/api/me/preferences';
  async function read(caller: Caller): Promise<Preferences> {
    const [row] = await db.query<{ preferences: Preferences }>(
      sql`select preferences from zenith_bus.recipients where ${ownedBy(caller)}`,
    );
    return withDefaults(row?.preferences ?? {});
  }

  return [
    route({
      method: 'GET',
      path,
      summary: 'Which kinds the signed-in user accepts by email and by SMS',
      access: 'user',
      reply: preferences,
      handle: ({ caller }) => read(caller),
    }),
    route({
      method: 'PUT',
      path,
      summary: 'Change the preferences that are sent',
      access: 'user',
      body: preferences,
      reply: preferences,
      async handle({ caller, body }) {
        const key = { tenantId: caller.tenantId, name: caller.userId };
        return (await saveResource(db, preferenceResource, caller, key, body)).row.preferences;
      },
    }),
  ];
}

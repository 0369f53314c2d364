// How a user mutes email and SMS for themselves, kind by kind.
import { z } from 'zod';
import type { Caller } from '../../api/caller.ts';
import { type Route, route } from '../../api/route.ts';
import { mapValues } from '../../base/collections.ts';
import type { Queryable } from '../../db/database.ts';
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

export function preferenceRoutes(db: Queryable): Route[] {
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
        const changed = withDefaults(await read(caller), body);
        await db.query(sql`
          insert into zenith_bus.recipients (tenant_id, user_id, preferences)
          values (${caller.tenantId}, ${caller.userId}, ${toJson(changed)})
          on conflict (tenant_id, user_id) do update set preferences = excluded.preferences`);
        return changed;
      },
    }),
  ];
}

import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import type { Resource } from '../../access/resource.ts';
import { lockResource } from '../../access/resource.ts';
import { namedResourceRoutes } from '../../access/resource-routes.ts';
import { type Caller, tenantFor, visibleTo } from '../../api/caller.ts';
import { blankAsNull, editable, locale, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { text } from '../../base/text.ts';
import { emailAddress } from '../../connectors/email/type.ts';
import { phoneNumber } from '../../connectors/sms/type.ts';
import type { Database, Queryable } from '../../db/database.ts';
import { contains, join, raw, replacing, sql, toJson } from '../../db/sql.ts';
import type { UserKey } from '../../messages/user.ts';
import { userKey } from '../../messages/user.ts';
import { type Recipient, recipientView } from './recipients.ts';

const BASE = '/api/workflows/recipients';
const MAX_BULK = 1_000;

const contact = z.object({
  name: blankAsNull(storedText(128)),
  email: blankAsNull(emailAddress),
  phone: blankAsNull(phoneNumber),
  locale: blankAsNull(locale),
});
const recipientChange = editable(contact.extend({ tenantId: hostId.nullable() }).partial(), recipientView);
const bulkEntry = recipientChange.extend({ userId: hostId });

const COLUMNS = Object.keys(contact.shape);

const recipientResource: Resource<Recipient, z.output<typeof recipientChange>> = {
  name: 'recipient',
  noun: text('recipient', '接收人'),
  table: 'recipients',
  nameColumn: 'user_id',
  export: ({ name, email, phone, locale }) => ({ name, email, phone, locale }),
  unaudited: COLUMNS,
  apply: async (tx, { tenantId, name, change }) =>
    (await writeRecipients(tx, [{ ...change, tenantId, userId: name }]))[0] as Recipient,
};

/** Creates each recipient, or changes the fields that are given. Call it under the resource's lock. */
function writeRecipients(tx: Queryable, changes: UserKey[]): Promise<Recipient[]> {
  const chosen = COLUMNS.map((column) =>
    raw(`case when change ? '${column}' then change ->> '${column}' else stored.${column} end`),
  );
  return tx.query(sql`
    insert into zenith_bus.recipients (tenant_id, user_id, ${raw(COLUMNS.join())})
    select change ->> 'tenantId', change ->> 'userId', ${join(chosen)}
    from jsonb_array_elements(${toJson(changes)}) change left join lateral (
      select * from zenith_bus.recipients where tenant_id = change ->> 'tenantId' and user_id = change ->> 'userId' limit 1
    ) stored on true
    on conflict (tenant_id, user_id) do update set ${replacing(COLUMNS)}, updated_at = now()
    returning *`);
}

/** In one statement, since a thousand edits one by one would hold the lock for seconds. */
function saveInBulk(db: Database, caller: Caller, entries: z.output<typeof bulkEntry>[]): Promise<number> {
  const merged = new Map<string, UserKey>();
  for (const entry of entries) {
    const change = { ...entry, tenantId: tenantFor(caller, entry.tenantId) };
    merged.set(userKey(change), { ...merged.get(userKey(change)), ...change });
  }
  const changes = [...merged.values()];
  return db.transaction(async (tx) => {
    await lockResource(
      tx,
      recipientResource,
      changes.map((change) => change.tenantId),
    );
    await writeRecipients(tx, changes);
    await audit(
      tx,
      caller,
      'recipient.save',
      changes.map(({ userId, tenantId }) => ({ id: userId, tenantId })),
    );
    return changes.length;
  });
}

export function recipientRoutes(db: Database): Route[] {
  return [
    route({
      method: 'GET',
      path: BASE,
      summary: 'List recipients',
      access: 'workflow:notification:view',
      query: listQuery.extend({ keyword: storedText(256).optional() }),
      reply: pageOf(recipientView),
      handle({ caller, query }) {
        const where = [
          visibleTo(caller, 'tenant_id', query.tenantId),
          contains(['user_id', 'name', 'email', 'phone'], query.keyword),
        ];
        const orderBy = sql`updated_at desc, tenant_id, user_id`;
        return readPage<Recipient>(db, { from: sql`zenith_bus.recipients`, where, orderBy }, query);
      },
    }),
    route({
      method: 'PUT',
      path: BASE,
      summary: 'Create or change up to 1,000 recipients',
      access: 'workflow:notification:edit',
      body: z.array(bulkEntry).max(MAX_BULK),
      reply: z.object({ count: z.int() }),
      handle: async ({ caller, body }) => ({ count: await saveInBulk(db, caller, body) }),
    }),
    ...Object.values(
      namedResourceRoutes(db, recipientResource, {
        path: BASE,
        parameter: 'userId',
        access: 'workflow:notification:edit',
        change: recipientChange,
        view: recipientView,
      }),
    ),
  ];
}

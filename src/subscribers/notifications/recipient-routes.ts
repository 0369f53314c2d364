import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { type Caller, inTenant, tenantFor, visibleTo } from '../../api/caller.ts';
import { blankAsNull, editable, locale, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage, tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { text } from '../../base/text.ts';
import { emailAddress } from '../../connectors/email/type.ts';
import { phoneNumber } from '../../connectors/sms/type.ts';
import type { Database } from '../../db/database.ts';
import { findOne } from '../../db/database.ts';
import { contains, join, raw, replacing, sql, toJson } from '../../db/sql.ts';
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
const byUserId = z.object({ userId: hostId });

/** Creates each recipient, or changes the fields that are given. */
function saveRecipients(db: Database, caller: Caller, entries: z.output<typeof bulkEntry>[]): Promise<Recipient[]> {
  const changes = new Map<string, object>();
  for (const entry of entries) {
    const change = { ...entry, tenantId: tenantFor(caller, entry.tenantId) };
    changes.set(userKey(change), { ...changes.get(userKey(change)), ...change });
  }
  const columns = Object.keys(contact.shape);
  const chosen = columns.map((column) =>
    raw(`case when change ? '${column}' then change ->> '${column}' else stored.${column} end`),
  );
  return db.transaction(async (tx) => {
    const saved = await tx.query<Recipient>(sql`
      insert into zenith_bus.recipients (tenant_id, user_id, ${raw(columns.join())})
      select change ->> 'tenantId', change ->> 'userId', ${join(chosen)}
      from jsonb_array_elements(${toJson([...changes.values()])}) change
      left join zenith_bus.recipients stored on (tenant_id, user_id) = (change ->> 'tenantId', change ->> 'userId')
      order by 1, 2
      on conflict (tenant_id, user_id) do update
      set ${replacing(columns)}, updated_at = now()
      returning *`);
    await audit(
      tx,
      caller,
      'recipient.save',
      saved.map(({ userId, tenantId }) => ({ id: userId, tenantId })),
    );
    return saved;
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
      handle: async ({ caller, body }) => ({ count: (await saveRecipients(db, caller, body)).length }),
    }),
    route({
      method: 'PUT',
      path: `${BASE}/{userId}`,
      summary: 'Create a recipient, or change the fields that are sent',
      access: 'workflow:notification:edit',
      params: byUserId,
      body: recipientChange,
      reply: recipientView,
      handle: async ({ caller, params, body }) =>
        (await saveRecipients(db, caller, [{ ...body, ...params }]))[0] as Recipient,
    }),
    route({
      method: 'DELETE',
      path: `${BASE}/{userId}`,
      summary: 'Forget a recipient',
      access: 'workflow:notification:edit',
      params: byUserId,
      query: tenantQuery,
      reply: z.null(),
      handle: ({ caller, params: { userId }, query }) =>
        db.transaction(async (tx) => {
          const deleted = await findOne<Recipient>(
            tx,
            text('recipient', '接收人'),
            sql`delete from zenith_bus.recipients
                where user_id = ${userId} and ${inTenant(caller, query.tenantId)} returning *`,
          );
          await audit(tx, caller, 'recipient.delete', { id: userId, tenantId: deleted.tenantId });
          return null;
        }),
    }),
  ];
}

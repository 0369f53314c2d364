import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { lockResource } from '../../access/resource.ts';
import { namedResourceRoutes } from '../../access/resource-routes.ts';
import { type Caller, resolveTenant, visibleTo } from '../../api/caller.ts';
import { editable, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { groupBy } from '../../base/collections.ts';
import type { Database } from '../../db/database.ts';
import { contains, sql } from '../../db/sql.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { type Recipient, recipientView } from '../directory/recipients.ts';
import type { UserKey } from '../directory/user.ts';
import { eraseRoute } from './erase.ts';
import { importRoute } from './import.ts';
import {
  type Contact,
  compareRecipients,
  contact,
  loadContactChecker,
  recipientResource,
  writeRecipients,
} from './save.ts';

const BASE = '/api/workflows/recipients';
const MAX_BULK = 1_000;

const recipientChange = editable(contact.extend({ tenantId: hostId.nullish() }), recipientView);
const bulkEntry = recipientChange.extend({ userId: hostId });

/**
 * Each tenant's recipients are written in one statement, because a thousand separate edits would hold the lock for
 * seconds.
 */
function saveInBulk(db: Database, caller: Caller, entries: z.output<typeof bulkEntry>[]): Promise<number> {
  const byTenant = groupBy(entries.entries(), ([, entry]) => resolveTenant(caller, entry.tenantId));
  return db.transaction(async (tx) => {
    await lockResource(tx, recipientResource, [...byTenant.keys()]);
    let count = 0;
    for (const [tenantId, tenantEntries] of byTenant) {
      const check = await loadContactChecker(tx, tenantId);
      const merged = new Map<string, UserKey & Contact>();
      for (const [index, entry] of tenantEntries)
        merged.set(entry.userId, { ...merged.get(entry.userId), ...check(entry, `[${index}].`), tenantId });
      const comparisons = await compareRecipients(tx, [...merged.values()]);
      await writeRecipients(tx, caller, tenantId, comparisons);
      for (const sameFields of groupBy(comparisons, ({ fields }) => fields.join()).values()) {
        const targets = sameFields.map(({ after }) => ({ id: after.userId, tenantId }));
        await audit(tx, caller, 'recipient.save', targets, { fields: sameFields[0]?.fields });
      }
      count += merged.size;
    }
    return count;
  });
}

export function recipientRoutes(ledger: Ledger): Route[] {
  const { db } = ledger;
  return [
    route({
      method: 'GET',
      path: BASE,
      name: 'listRecipients',
      summary: 'List recipients',
      access: 'workflow:notification:view',
      query: listQuery.extend({ keyword: storedText(256).optional() }),
      reply: pageOf(recipientView),
      handle({ caller, query }) {
        const where = [
          visibleTo(caller, 'tenant_id', query.tenantId),
          contains(['user_id', 'name', 'email', 'phone', 'chat_id'], query.keyword),
        ];
        const orderBy = sql`updated_at desc, tenant_id, user_id`;
        return readPage<Recipient>(db, { from: sql`zenith_bus.recipients`, where, orderBy }, query);
      },
    }),
    route({
      method: 'PUT',
      path: BASE,
      name: 'saveRecipients',
      summary: 'Create or change up to 1,000 recipients',
      access: 'workflow:notification:edit',
      body: z.array(bulkEntry).max(MAX_BULK),
      reply: z.object({ count: z.int() }),
      handle: async ({ caller, body }) => ({ count: await saveInBulk(db, caller, body) }),
    }),
    importRoute(db),
    eraseRoute(ledger),
    ...Object.values(
      namedResourceRoutes(db, recipientResource, {
        path: BASE,
        parameter: 'userId',
        access: { view: 'workflow:notification:view', edit: 'workflow:notification:edit' },
        change: recipientChange,
        view: recipientView,
      }),
    ),
  ];
}

import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import { byId, shownHostId, shownTenant } from '../api/fields.ts';
import { listQuery, pageOf, paging, readPage } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import type { Database } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { auditEntry, auditQuery, listAudit } from './audit.ts';
import { readCreation } from './creations.ts';
import { apiKey, createKey, listKeys, newApiKey, revokeKey } from './keys.ts';
import { roles } from './roles.ts';

export const KEYS_PATH = '/api/access/keys';

const TENANTS = sql`(
  select tenant_id from zenith_bus.definitions union select tenant_id from zenith_bus.api_keys
  union select tenant_id from zenith_bus.subscriptions union select tenant_id from zenith_bus.connectors) tenant`;

export const callerView = z.object({
  name: z.string(),
  platform: z.boolean(),
  tenantId: shownTenant,
  keyId: z.int().optional(),
  userId: shownHostId.optional(),
  permissions: z.array(z.string()).readonly(),
  /** For a session, the tenants that it may switch to. */
  session: z.object({ tenantIds: z.array(shownTenant) }).optional(),
});
nameSchemas({ Caller: callerView });

export function accessRoutes(db: Database, zone: string): Route[] {
  return [
    ...roles.routes(db),
    route({
      method: 'GET',
      path: '/api/access/me',
      name: 'getCaller',
      summary: 'Who the caller is, and what it may do',
      access: 'authenticated',
      reply: callerView,
      handle: async ({ caller }) => caller,
    }),
    route({
      method: 'GET',
      path: '/api/access/tenants',
      name: 'listTenants',
      summary: 'List the tenants that have published, or have a key, a subscription or a connector',
      access: 'platform',
      query: paging,
      reply: pageOf(z.object({ tenantId: shownTenant })),
      handle: ({ query }) =>
        readPage<{ tenantId: string }>(
          db,
          { from: TENANTS, where: [sql`tenant_id <> ''`], orderBy: sql`tenant_id` },
          query,
        ),
    }),
    route({
      method: 'GET',
      path: KEYS_PATH,
      name: 'listKeys',
      summary: 'List API keys',
      access: 'workflow:key:view',
      query: listQuery,
      reply: pageOf(apiKey),
      handle: ({ caller, query }) => listKeys(db, caller, query),
    }),
    route({
      method: 'POST',
      path: KEYS_PATH,
      name: 'createKey',
      summary: 'Make an API key, which only this reply shows',
      access: 'workflow:key:create',
      body: newApiKey,
      reply: apiKey.extend({ key: z.string() }),
      handle: ({ caller, body, request, source }) => createKey(db, caller, body, readCreation(caller, request, source)),
    }),
    route({
      method: 'DELETE',
      path: `${KEYS_PATH}/{id}`,
      name: 'revokeKey',
      summary: 'Revoke an API key',
      access: 'workflow:key:delete',
      params: byId,
      reply: apiKey,
      handle: ({ caller, params }) => revokeKey(db, caller, params.id),
    }),
    route({
      method: 'GET',
      path: '/api/access/audit',
      name: 'listAuditEntries',
      summary: 'Read the audit log',
      access: 'workflow:audit:view',
      query: auditQuery,
      reply: pageOf(auditEntry),
      handle: ({ caller, query }) => listAudit(db, caller, query, zone),
    }),
  ];
}

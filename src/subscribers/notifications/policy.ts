// A tenant's notification policy: which connectors it sends through, and what it closes or holds.
import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { tenantFor } from '../../api/caller.ts';
import { id, locale } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { shownTenant } from '../../api/shown.ts';
import { timeZone } from '../../api/time.ts';
import { indexBy, mapValues } from '../../base/collections.ts';
import { applyChange } from '../../base/merge.ts';
import type { ConnectorUser } from '../../connectors/connector.ts';
import { namedConnector } from '../../connectors/types.ts';
import type { Database, Queryable } from '../../db/database.ts';
import { assignments, sql, values } from '../../db/sql.ts';

const clock = z.iso.time({ precision: -1 });
const kindRules = z.strictObject({ email: z.boolean(), sms: z.boolean(), smsTemplateId: hostId.nullable() });
const perKind = <Rules extends z.ZodType>(
  rules: Rules,
): z.ZodObject<Record<'todo' | 'result' | 'urge' | 'transfer', Rules>> =>
  z.strictObject({ todo: rules, result: rules, urge: rules, transfer: rules });

const fields = z.strictObject({
  /** For recipients who have none of their own, and for approval sheets. */
  locale,
  emailConnectorId: id.nullable(),
  smsConnectorId: id.nullable(),
  kinds: perKind(kindRules),
  quietHours: z
    .strictObject({
      start: clock,
      end: clock,
      timeZone: timeZone.nullish(),
      channels: z.array(z.enum(['email', 'sms'])).default(['email', 'sms']),
    })
    .nullable(),
});
export type Policy = z.output<typeof fields>;

export const policyView = fields.extend({ tenantId: shownTenant });
const policyChange = fields
  .extend({ kinds: perKind(kindRules.partial()).partial(), tenantId: hostId.nullable() })
  .partial();

/** What each user can switch off for themselves. */
export const preferences = perKind(z.strictObject({ email: z.boolean(), sms: z.boolean() }).partial()).partial();

const OPEN = { email: true, sms: true, smsTemplateId: null };
const CLOSED = { email: false, sms: false, smsTemplateId: null };
export const DEFAULT_POLICY: Policy = {
  locale: 'zh-CN',
  emailConnectorId: null,
  smsConnectorId: null,
  kinds: { todo: OPEN, result: OPEN, urge: CLOSED, transfer: CLOSED },
  quietHours: null,
};

/** Gives the function that finds the policy of any of these tenants. */
export async function readPolicies(db: Queryable, tenantIds: string[]): Promise<(tenantId: string) => Policy> {
  const rows = await db.query<Policy & { tenantId: string }>(
    sql`select * from zenith_bus.notification_policies where tenant_id = any (${tenantIds})`,
  );
  const stored = indexBy(rows, (row) => row.tenantId);
  return (tenantId) => stored.get(tenantId) ?? DEFAULT_POLICY;
}

export async function readPolicy(db: Queryable, tenantId: string): Promise<Policy> {
  return (await readPolicies(db, [tenantId]))(tenantId);
}

export function policiesUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(sql`
    select 'notification policy' as kind, coalesce(nullif(tenant_id, ''), 'platform') as name, tenant_id
    from zenith_bus.notification_policies where ${connectorId} in (email_connector_id, sms_connector_id)`);
}

export function policyRoutes(db: Database): Route[] {
  const path = '/api/workflows/notification-policy';
  return [
    route({
      method: 'GET',
      path,
      summary: "The tenant's notification policy",
      access: 'workflow:notification:view',
      query: tenantQuery,
      reply: policyView,
      async handle({ caller, query }) {
        const tenantId = tenantFor(caller, query.tenantId);
        return { ...(await readPolicy(db, tenantId)), tenantId };
      },
    }),
    route({
      method: 'PUT',
      path,
      summary: 'Change the parts of the policy that are sent',
      access: 'workflow:notification:edit',
      query: tenantQuery,
      body: policyChange,
      reply: policyView,
      handle: ({ caller, query, body: { kinds = {}, ...change } }) =>
        db.transaction(async (tx) => {
          const tenantId = tenantFor(caller, change.tenantId ?? query.tenantId);
          const policy = applyChange(DEFAULT_POLICY, await readPolicy(tx, tenantId), change);
          policy.kinds = mapValues(policy.kinds, (rules, kind) => applyChange(rules, kinds[kind] ?? {}));
          await namedConnector(tx, tenantId, policy.emailConnectorId, ['email'], 'emailConnectorId');
          await namedConnector(tx, tenantId, policy.smsConnectorId, ['sms'], 'smsConnectorId');
          await tx.query(sql`
            insert into zenith_bus.notification_policies ${values({ ...policy, tenantId })}
            on conflict (tenant_id) do update set ${assignments(policy)}`);
          await audit(tx, caller, 'notificationPolicy.save', { id: tenantId, tenantId }, policy);
          return { ...policy, tenantId };
        }),
    }),
  ];
}

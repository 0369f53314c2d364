import type { z } from 'zod';
import type { OwnedRow, Resource } from '../../access/resource.ts';
import { saveResource } from '../../access/resource.ts';
import { tenantFor } from '../../api/caller.ts';
import { hostId } from '../../api/host-id.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { mapValues } from '../../base/collections.ts';
import { applyChange } from '../../base/merge.ts';
import { text } from '../../base/text.ts';
import { namedConnector } from '../../connectors/types.ts';
import type { Database } from '../../db/database.ts';
import { assignments, sql, values } from '../../db/sql.ts';
import type { Policy } from './policy.ts';
import { DEFAULT_POLICY, kindRules, perKind, policyFields, policyView, readPolicy } from './policy.ts';

const policyChange = policyFields
  .extend({ kinds: perKind(kindRules.partial()).partial(), tenantId: hostId.nullable() })
  .partial();

const policyResource: Resource<Policy & OwnedRow, z.output<typeof policyChange>> = {
  name: 'notificationPolicy',
  noun: text('notification policy', '通知策略'),
  table: 'notification_policies',
  nameColumn: 'tenant_id',
  export: (row) => applyChange(DEFAULT_POLICY, row),
  async apply(tx, { tenantId, before, change: { kinds = {}, ...change } }) {
    const policy = applyChange(DEFAULT_POLICY, before ?? {}, change);
    policy.kinds = mapValues(policy.kinds, (rules, kind) => applyChange(rules, kinds[kind] ?? {}));
    await namedConnector(tx, tenantId, policy.emailConnectorId, ['email'], 'emailConnectorId');
    await namedConnector(tx, tenantId, policy.smsConnectorId, ['sms'], 'smsConnectorId');
    await tx.query(sql`
      insert into zenith_bus.notification_policies ${values({ ...policy, tenantId })}
      on conflict (tenant_id) do update set ${assignments(policy)}`);
    return { ...policy, tenantId };
  },
};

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
      async handle({ caller, query, body }) {
        const tenantId = tenantFor(caller, body.tenantId ?? query.tenantId);
        return (await saveResource(db, policyResource, caller, { tenantId, name: tenantId }, body)).row;
      },
    }),
  ];
}

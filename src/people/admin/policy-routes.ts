import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import type { OwnedRow, Resource } from '../../access/resource.ts';
import { saveResource } from '../../access/resource.ts';
import { readIfMatch, UNSAVED, versionHeaders } from '../../access/versions.ts';
import { resolveTenant } from '../../api/caller.ts';
import { editable } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { applyChange, mapValues } from '../../base/collections.ts';
import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { checkMayConfigureApprovals, hasButtons } from '../../connectors/chat-apps/buttons.ts';
import { readReferencedConnector } from '../../connectors/connector.ts';
import { isPhoneRegion } from '../../connectors/sms/phone.ts';
import { type Database, one } from '../../db/database.ts';
import { assignments, sql, values } from '../../db/sql.ts';
import type { Policy } from '../directory/policy.ts';
import {
  areButtonsOn,
  DEFAULT_POLICY,
  kindRules,
  perKind,
  policyFields,
  policyView,
  readPolicy,
} from '../directory/policy.ts';
import type { Clock } from '../directory/schedule.ts';
import { releaseHeldMessages } from '../notices/before-send.ts';
import { rescheduleDigests } from '../notices/digests.ts';

export const policyChange = policyFields
  .extend({ kinds: perKind(kindRules.partial()).partial(), tenantId: hostId.nullable() })
  .partial();

export type PolicyResource = Resource<Policy & OwnedRow & { version: string }, z.output<typeof policyChange>>;

export const policyResource = (clock: Clock): PolicyResource => ({
  name: 'notificationPolicy',
  noun: text('notification policy', '通知策略'),
  table: 'notification_policies',
  nameColumn: 'tenant_id',
  export: (row) => applyChange(DEFAULT_POLICY, row),
  async apply(tx, { caller, tenantId, before, kept, change: { kinds = {}, ...change } }) {
    const previous = applyChange(DEFAULT_POLICY, before ?? {});
    const policy = applyChange(DEFAULT_POLICY, kept ?? {}, change);
    policy.kinds = mapValues(policy.kinds, (rules, kind) => applyChange(rules, kinds[kind] ?? {}));
    await readReferencedConnector(tx, tenantId, policy.emailConnectorId, ['email'], 'emailConnectorId');
    await readReferencedConnector(tx, tenantId, policy.smsConnectorId, ['sms'], 'smsConnectorId');
    const chat = await readReferencedConnector(tx, tenantId, policy.chatConnectorId, ['chatApp'], 'chatConnectorId');
    if (
      policy.chatConnectorId !== previous.chatConnectorId &&
      (hasButtons(chat) || (await areButtonsOn(tx, tenantId)))
    ) {
      checkMayConfigureApprovals(caller, 'chatConnectorId');
    }
    if (policy.phoneRegion !== previous.phoneRegion && !(await isPhoneRegion(policy.phoneRegion))) {
      throw invalidField('phoneRegion', text('must be a region such as CN, HK or US', '须为地区代码，如 CN、HK、US'));
    }

    const { version } = await one<{ version: string }>(
      tx,
      sql`
      insert into zenith_bus.notification_policies ${values({ ...policy, tenantId })}
      on conflict (tenant_id) do update set ${assignments(policy)} returning version`,
    );
    const hasZoneChanged = policy.timeZone !== previous.timeZone;
    if (hasZoneChanged || !isDeepStrictEqual(policy.quietHours, previous.quietHours))
      await releaseHeldMessages(tx, tenantId);
    if (hasZoneChanged || policy.digestAt !== previous.digestAt) await rescheduleDigests(tx, tenantId, policy, clock);
    return { ...policy, tenantId, version };
  },
});

export function policyRoutes(db: Database, resource: PolicyResource): Route[] {
  const path = '/api/workflows/notification-policy';
  return [
    route({
      method: 'GET',
      path,
      name: 'getNotificationPolicy',
      summary: "The tenant's notification policy",
      access: 'workflow:notification:view',
      query: tenantQuery,
      reply: policyView,
      async handle({ caller, query }) {
        const tenantId = resolveTenant(caller, query.tenantId);
        return { version: UNSAVED, ...(await readPolicy(db, tenantId)), tenantId };
      },
    }),
    route({
      method: 'PUT',
      path,
      name: 'updateNotificationPolicy',
      summary: 'Change the parts of the policy that are sent',
      access: 'workflow:notification:edit',
      query: tenantQuery,
      headers: versionHeaders,
      body: editable(policyChange, policyView),
      reply: policyView,
      async handle({ caller, query, body, request }) {
        const tenantId = resolveTenant(caller, body.tenantId ?? query.tenantId);
        return (
          await saveResource(db, resource, caller, { tenantId, name: tenantId }, body, {
            ifMatch: readIfMatch(request),
          })
        ).row;
      },
    }),
  ];
}

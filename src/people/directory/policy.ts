// A tenant's notification policy: its connectors, the channels that each kind may use, and its quiet hours.
import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { id, locale, shownTenant } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { timeZone } from '../../api/time.ts';
import { indexBy } from '../../base/collections.ts';
import type { ConnectorUser } from '../../connectors/connector.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { CHANNELS, type SwitchedKind } from './kinds.ts';

export const timeOfDay = z.iso.time({ precision: -1 });
export const channelSwitches = z.strictObject({ email: z.boolean(), sms: z.boolean(), chat: z.boolean() });
export const kindRules = channelSwitches.extend({ smsTemplateId: hostId.nullable() });
export const perKind = <Rules extends z.ZodType>(rules: Rules): z.ZodObject<Record<SwitchedKind, Rules>> =>
  z.strictObject({ todo: rules, result: rules, urge: rules, transfer: rules });

export const policyFields = z.strictObject({
  /** The language of sheets, and of messages to recipients who have not set one. */
  locale,
  emailConnectorId: id.nullable(),
  smsConnectorId: id.nullable(),
  chatConnectorId: id.nullable(),
  /** The zone of `digestAt`, and of quiet hours that name none. Null means the server's zone. */
  timeZone: timeZone.nullable(),
  digestAt: timeOfDay,
  /** For phone numbers that are written without a country code. */
  phoneRegion: z.string().trim().toUpperCase().length(2),
  kinds: perKind(kindRules),
  quietHours: z
    .strictObject({
      start: timeOfDay,
      end: timeOfDay,
      timeZone: timeZone.nullish(),
      channels: z.array(z.enum(CHANNELS)).default([...CHANNELS]),
    })
    .nullable(),
});
export type Policy = z.output<typeof policyFields>;

export const policyView = policyFields.extend({ tenantId: shownTenant, version: z.string() });
nameSchemas({ NotificationPolicy: policyView });

const OPEN = { email: true, sms: true, chat: true, smsTemplateId: null };
const CLOSED = { email: false, sms: false, chat: false, smsTemplateId: null };
export const DEFAULT_POLICY: Policy = {
  locale: 'zh-CN',
  emailConnectorId: null,
  smsConnectorId: null,
  chatConnectorId: null,
  timeZone: null,
  digestAt: '09:00',
  phoneRegion: 'CN',
  kinds: { todo: OPEN, result: OPEN, urge: CLOSED, transfer: CLOSED },
  quietHours: null,
};

/** Loads these tenants' policies, and returns a function that looks one up. */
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
    from zenith_bus.notification_policies where ${connectorId} in (email_connector_id, sms_connector_id, chat_connector_id)`);
}

/**
 * Whether approve buttons are on in the policy's chat app, or in any connector of the tenant's, since the policy could
 * be switched to that one.
 */
export async function areButtonsOn(db: Queryable, tenantId: string): Promise<boolean> {
  const found = await db.query(sql`
    select id from zenith_bus.connectors
    where config @> '{"approveButtons": true}' and (tenant_id = ${tenantId}
      or id = (select chat_connector_id from zenith_bus.notification_policies where tenant_id = ${tenantId})) limit 1`);
  return found.length > 0;
}

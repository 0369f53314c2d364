// Maps the template ids that definitions name to templates that a provider has approved.

import { z } from 'zod';
import { id, storedText } from '../../api/fields.ts';
import { shownHostId, shownTenant, shownTime } from '../../api/shown.ts';
import type { ConnectorUser } from '../../connectors/connector.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';

export const smsTemplateFields = z.object({
  name: storedText(64).nullable(),
  /** Null uses the policy's. */
  connectorId: id.nullable(),
  providerTemplate: storedText(1600).min(1),
  params: z.array(z.enum(['title', 'node', 'status', 'initiator', 'comment'])).max(16),
});

export const smsTemplateView = smsTemplateFields.extend({
  id: shownHostId,
  tenantId: shownTenant,
  updatedAt: shownTime,
});
export type SmsTemplate = z.input<typeof smsTemplateView>;

export function readSmsTemplates(db: Queryable, tenantIds: string[]): Promise<SmsTemplate[]> {
  return db.query(sql`select * from zenith_bus.sms_templates where tenant_id = any (${tenantIds})`);
}

export function smsTemplatesUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(
    sql`select 'SMS template' as kind, id as name, tenant_id from zenith_bus.sms_templates
        where connector_id = ${connectorId}`,
  );
}

// Maps the template ids that definitions name to templates that a provider has approved.

import { z } from 'zod';
import type { Resource } from '../../access/resource.ts';
import { namedResourceRoutes } from '../../access/resource-routes.ts';
import { visibleTo } from '../../api/caller.ts';
import { editable, id, shownHostId, shownTenant, shownTime, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { applyChange } from '../../base/collections.ts';
import { IS_REQUIRED, invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { ConnectorUser } from '../../connectors/connector.ts';
import { readReferencedConnector } from '../../connectors/connector.ts';
import { type Database, one, type Queryable } from '../../db/database.ts';
import { assignments, sql, values } from '../../db/sql.ts';

const smsTemplateFields = z.object({
  name: storedText(64).nullable(),
  /** Null means the policy's SMS connector. */
  connectorId: id.nullable(),
  providerTemplate: storedText(1600).min(1),
  params: z.array(z.enum(['title', 'node', 'status', 'initiator', 'comment'])).max(16),
});

export const smsTemplateView = smsTemplateFields.extend({
  id: shownHostId,
  tenantId: shownTenant,
  version: z.string(),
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

const BASE = '/api/workflows/sms-templates';

const DEFAULTS: z.infer<typeof smsTemplateFields> = { name: null, connectorId: null, providerTemplate: '', params: [] };
export const smsTemplateChange = editable(
  smsTemplateFields.extend({ tenantId: hostId.nullable() }).partial(),
  smsTemplateView,
);

export const smsTemplateResource: Resource<SmsTemplate, z.output<typeof smsTemplateChange>> = {
  name: 'smsTemplate',
  noun: text('SMS template', '短信模板'),
  table: 'sms_templates',
  nameColumn: 'id',
  maxPerTenant: 1_000,
  export: (row) => applyChange(DEFAULTS, row),
  async apply(tx, { tenantId, name: id, kept, change }) {
    const template = applyChange(DEFAULTS, kept ?? {}, change);
    if (!template.providerTemplate) throw invalidField('providerTemplate', IS_REQUIRED);
    await readReferencedConnector(tx, tenantId, template.connectorId, ['sms']);
    return one(
      tx,
      sql`insert into zenith_bus.sms_templates ${values({ ...template, tenantId, id })}
        on conflict (tenant_id, id) do update set ${assignments(template)}, updated_at = now() returning *`,
    );
  },
};

export function smsTemplateRoutes(db: Database): Route[] {
  return [
    route({
      method: 'GET',
      path: BASE,
      name: 'listSmsTemplates',
      summary: 'List SMS templates',
      access: 'workflow:notification:view',
      query: listQuery,
      reply: pageOf(smsTemplateView),
      handle({ caller, query }) {
        const where = [visibleTo(caller, 'tenant_id', query.tenantId)];
        const orderBy = sql`updated_at desc, tenant_id, id`;
        return readPage<SmsTemplate>(db, { from: sql`zenith_bus.sms_templates`, where, orderBy }, query);
      },
    }),
    ...Object.values(
      namedResourceRoutes(db, smsTemplateResource, {
        path: BASE,
        parameter: 'id',
        access: { view: 'workflow:notification:view', edit: 'workflow:notification:edit' },
        change: smsTemplateChange,
        view: smsTemplateView,
      }),
    ),
  ];
}

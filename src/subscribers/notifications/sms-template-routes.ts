import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { inTenant, tenantFor, visibleTo } from '../../api/caller.ts';
import { editable } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { listQuery, pageOf, readPage, tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { IS_REQUIRED, invalidField } from '../../base/errors.ts';
import { applyChange } from '../../base/merge.ts';
import { text } from '../../base/text.ts';
import { namedConnector } from '../../connectors/types.ts';
import { type Database, findOne, one } from '../../db/database.ts';
import { assignments, sql, values } from '../../db/sql.ts';
import { readSmsTemplates, type SmsTemplate, smsTemplateFields, smsTemplateView } from './sms-templates.ts';

const BASE = '/api/workflows/sms-templates';

const DEFAULTS: z.infer<typeof smsTemplateFields> = { name: null, connectorId: null, providerTemplate: '', params: [] };
const byTemplateId = z.object({ id: hostId });

export function smsTemplateRoutes(db: Database): Route[] {
  return [
    route({
      method: 'GET',
      path: BASE,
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
    route({
      method: 'PUT',
      path: `${BASE}/{id}`,
      summary: 'Create an SMS template, or change the fields that are sent',
      access: 'workflow:notification:edit',
      params: byTemplateId,
      body: editable(smsTemplateFields.extend({ tenantId: hostId.nullable() }).partial(), smsTemplateView),
      reply: smsTemplateView,
      handle: ({ caller, params, body }) =>
        db.transaction(async (tx) => {
          const tenantId = tenantFor(caller, body.tenantId);
          const stored = (await readSmsTemplates(tx, [tenantId])).find((template) => template.id === params.id);
          const template = applyChange(DEFAULTS, stored ?? {}, body);
          if (!template.providerTemplate) throw invalidField('providerTemplate', IS_REQUIRED);
          await namedConnector(tx, tenantId, template.connectorId, ['sms']);
          const row = await one<SmsTemplate>(
            tx,
            sql`insert into zenith_bus.sms_templates ${values({ ...template, tenantId, id: params.id })}
                on conflict (tenant_id, id) do update set ${assignments(template)}, updated_at = now() returning *`,
          );
          await audit(tx, caller, 'smsTemplate.save', row, template);
          return row;
        }),
    }),
    route({
      method: 'DELETE',
      path: `${BASE}/{id}`,
      summary: 'Delete an SMS template',
      access: 'workflow:notification:edit',
      params: byTemplateId,
      query: tenantQuery,
      reply: z.null(),
      handle: ({ caller, params, query }) =>
        db.transaction(async (tx) => {
          const deleted = await findOne<SmsTemplate>(
            tx,
            text('SMS template', '短信模板'),
            sql`delete from zenith_bus.sms_templates
                where id = ${params.id} and ${inTenant(caller, query.tenantId)} returning *`,
          );
          await audit(tx, caller, 'smsTemplate.delete', deleted);
          return null;
        }),
    }),
  ];
}

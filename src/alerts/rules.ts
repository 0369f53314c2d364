import { z } from 'zod';
import { plainResource } from '../access/plain-resource.ts';
import { resourceView } from '../access/resource-routes.ts';
import { NO_TENANT } from '../api/caller.ts';
import { blankAsNull, id, locale, name } from '../api/fields.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { ConnectorUser } from '../connectors/connector.ts';
import { readReferencedConnector } from '../connectors/connector.ts';
import { emailAddress } from '../connectors/email/type.ts';
import type { Queryable } from '../db/database.ts';
import { type Sql, sql } from '../db/sql.ts';

const TRIGGERS = ['paused', 'dead', 'backlog'] as const;

const fields = z.object({
  name,
  connectorId: id,
  /** For an email connector. */
  to: blankAsNull(emailAddress),
  triggers: z.array(z.enum(TRIGGERS)).min(1),
  backlogAgeSec: z
    .int()
    .min(1)
    .max(30 * 24 * 60 * 60),
  locale,
  enabled: z.boolean(),
});
export type AlertRule = z.output<typeof fields> & { id: number; tenantId: string };

export const alertView = resourceView.extend({ ...fields.shape, to: z.string().nullable() });

export const alertRules = plainResource({
  path: '/api/workflows/alerts',
  table: 'alert_rules',
  noun: text('alert rule', '告警规则'),
  name: 'alert',
  maxPerTenant: 1_000,
  unaudited: ['to'],
  access: { view: 'workflow:alert:view', edit: 'workflow:alert:edit' },
  fields,
  defaults: { to: null, triggers: [...TRIGGERS], backlogAgeSec: 600, locale: 'zh-CN', enabled: true },
  view: alertView,
  codeSource: (rule) => rule.name,
  async validate(tx, rule, tenantId) {
    const connector = await readReferencedConnector(tx, tenantId, rule.connectorId, ['email', 'bot', 'http']);
    if (connector?.kind === 'email' && !rule.to) {
      throw invalidField('to', text('is required for an email connector', '使用邮件连接器时必填'));
    }
  },
});

export function findAlertRulesUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(
    sql`select 'alert rule' as kind, name, tenant_id from zenith_bus.alert_rules where connector_id = ${connectorId}`,
  );
}

/** A condition on a row with a `tenant_id`. The platform's rules watch every tenant. */
export function belongsToWatchedTenant({ tenantId }: AlertRule): Sql {
  return sql`(${tenantId === NO_TENANT} or tenant_id = ${tenantId})`;
}

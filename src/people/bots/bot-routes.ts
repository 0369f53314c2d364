// Bot routes say which events go to which group chat.

import { z } from 'zod';
import { plainResource } from '../../access/plain-resource.ts';
import { resourceView } from '../../access/resource-routes.ts';
import { blankAsNull, id, locale, name, shownHostId } from '../../api/fields.ts';
import { definitionId } from '../../api/host-id.ts';
import { unique } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import type { ConnectorUser } from '../../connectors/connector.ts';
import { readReferencedConnector } from '../../connectors/connector.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { EventFilter } from '../../events/matching.ts';
import { eventType } from '../../events/schema.ts';

const fields = z.object({
  name,
  connectorId: id,
  definitionId: blankAsNull(definitionId),
  events: z.array(eventType).min(1).transform(unique),
  locale,
  enabled: z.boolean(),
});
export type BotRoute = z.output<typeof fields> & EventFilter & { id: number; createdAt: Date };

export const botRouteView = resourceView.extend({
  ...fields.shape,
  definitionId: shownHostId.nullable(),
  events: z.array(eventType),
});

export const botRoutes = plainResource({
  path: '/api/workflows/bot-routes',
  table: 'bot_routes',
  noun: text('bot route', '机器人路由'),
  name: 'botRoute',
  maxPerTenant: 1_000,
  access: { view: 'workflow:notification:view', edit: 'workflow:notification:edit' },
  fields,
  defaults: { definitionId: null, locale: 'zh-CN', enabled: true },
  view: botRouteView,
  codeSource: (route) => route.name,
  validate: (tx, route, tenantId) => readReferencedConnector(tx, tenantId, route.connectorId, ['bot']),
});

export function botRoutesUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(
    sql`select 'bot route' as kind, name, tenant_id from zenith_bus.bot_routes where connector_id = ${connectorId}`,
  );
}

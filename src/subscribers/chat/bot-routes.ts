// Bot routes send chosen events to a group chat, as that vendor's card.
import { z } from 'zod';
import { resourceRoutes, resourceView } from '../../access/resource.ts';
import { blankAsNull, hostId, id, locale, name, shownHostId } from '../../api/fields.ts';
import type { Route } from '../../api/route.ts';
import { unique } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import type { ConnectorUser } from '../../connectors/connector.ts';
import { namedConnector } from '../../connectors/types.ts';
import type { Database, Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { DispatchedEvent } from '../../events/dispatched.ts';
import { couldMatch, type EventFilter, matches } from '../../events/matching.ts';
import { eventType } from '../../events/schema.ts';
import { EVENT_WORDS } from '../../events/types.ts';
import { enqueueMessages } from '../../messages/send.ts';
import { labelOf, linkOf } from '../facts.ts';
import { factsOf, headline } from '../words.ts';

const fields = z.object({
  name,
  connectorId: id,
  definitionId: blankAsNull(hostId),
  events: z.array(eventType).min(1).transform(unique),
  locale,
  enabled: z.boolean(),
});
type BotRoute = z.output<typeof fields> & EventFilter & { id: number };

export const botRouteView = resourceView.extend({
  ...fields.shape,
  definitionId: shownHostId.nullable(),
  events: z.array(eventType),
});

export function botRouteRoutes(db: Database): Route[] {
  return resourceRoutes(db, {
    path: '/api/workflows/bot-routes',
    table: 'bot_routes',
    noun: text('bot route', '机器人路由'),
    auditAs: 'botRoute',
    access: { view: 'workflow:notification:view', edit: 'workflow:notification:edit' },
    fields,
    defaults: { definitionId: null, locale: 'zh-CN', enabled: true },
    view: botRouteView,
    check: (tx, route, tenantId) => namedConnector(tx, tenantId, route.connectorId, ['bot']),
  });
}

export function botRoutesUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  return db.query(
    sql`select 'bot route' as kind, name, tenant_id from zenith_bus.bot_routes where connector_id = ${connectorId}`,
  );
}

export async function routeToBots(
  tx: Queryable,
  events: DispatchedEvent[],
  appLink: string | undefined,
): Promise<void> {
  const routes = await tx.query<BotRoute>(
    sql`select * from zenith_bus.bot_routes where ${couldMatch(events)} order by id`,
  );
  const messages = events.flatMap((event) =>
    routes
      .filter((route) => matches(route, event))
      .map((route) => ({
        tenantId: route.tenantId,
        eventSeq: event.seq,
        idempotencyKey: `bot:${route.id}`,
        connectorId: route.connectorId,
        message: {
          locale: route.locale,
          title: headline(EVENT_WORDS[event.type].news, labelOf(event), route.locale),
          facts: factsOf(event, route.locale),
          link: linkOf(appLink, event),
        },
      })),
  );
  await enqueueMessages(tx, messages);
}

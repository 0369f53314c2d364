// Sends events to group chats, as each vendor's card.

import { headline } from '../../connectors/message.ts';
import type { Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { DispatchedEvent } from '../../events/dispatched.ts';
import { couldMatch, matches } from '../../events/matching.ts';
import { EVENT_WORDS } from '../../events/types.ts';
import { enqueueMessages } from '../../messages/send.ts';
import { labelOf, linkOf } from '../facts.ts';
import { factsOf } from '../words.ts';
import type { BotRoute } from './bot-routes.ts';

export async function routeToBots(tx: Writable, events: DispatchedEvent[], appLink: string | undefined): Promise<void> {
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

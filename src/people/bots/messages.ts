// Sends events to group chats, through the bots that bot routes name.

import { NO_TENANT } from '../../api/caller.ts';
import type { News } from '../../approvals/news.ts';
import { buildEventFacts } from '../../approvals/wording/labels.ts';
import { formatHeadline } from '../../connectors/message.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { couldMatch, matches } from '../../events/matching.ts';
import type { OpenedEvent } from '../../events/opened.ts';
import { EVENT_LABELS, type EventType } from '../../events/types.ts';
import { firstSend } from '../../jobs/enqueue.ts';
import { readRecipients } from '../directory/recipients.ts';
import { buildAppLink, formatTitleWithSerial, peopleOf, withNames } from '../directory/subject.ts';
import { enqueueMessages } from '../messages.ts';
import type { BotRoute } from './bot-routes.ts';

/** Roughly the size of one bot message's job. */
const MESSAGE_BYTES = 500;

export async function estimateBotMessageBytes(
  db: Queryable,
  events: OpenedEvent[],
): Promise<(event: OpenedEvent) => number> {
  const rows = await db.query<{ tenantId: string; count: number }>(
    sql`select tenant_id, count(*) from zenith_bus.bot_routes where ${couldMatch(events)} group by 1`,
  );
  const routes = new Map(rows.map(({ tenantId, count }) => [tenantId, count]));
  return ({ tenantId }) => MESSAGE_BYTES * ((routes.get(NO_TENANT) ?? 0) + (routes.get(tenantId) ?? 0));
}

export async function enqueueBotMessages(tx: Writable, events: News[], appLink: string | undefined): Promise<void> {
  const routes = await tx.query<BotRoute>(
    sql`select * from zenith_bus.bot_routes where ${couldMatch(events)} order by id`,
  );
  if (routes.length === 0) return;
  const recipients = await readRecipients(tx, events.flatMap(peopleOf));
  const messages = events.flatMap((event) =>
    routes
      .filter((route) => matches(route, event))
      .map((route) => ({
        tenantId: route.tenantId,
        eventSeq: event.seq,
        idempotencyKey: `bot:${route.id}`,
        ...firstSend(event, `bot route ${route.id}`, route.createdAt.getTime()),
        connectorId: route.connectorId,
        message: {
          locale: route.locale,
          title: formatHeadline(
            EVENT_LABELS[event.type as EventType].heading,
            formatTitleWithSerial(event),
            route.locale,
          ),
          facts: buildEventFacts(withNames(event, recipients), route.locale),
          link: buildAppLink(appLink, event),
        },
      })),
  );
  await enqueueMessages(tx, messages);
}

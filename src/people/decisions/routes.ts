// The routes by which a user reads their cards and decides from one.

import { z } from 'zod';
import { byId, flag, storedText } from '../../api/fields.ts';
import { pageOf, paging, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { one } from '../../db/database.ts';
import { equals, sql } from '../../db/sql.ts';
import { type CardRow, cardView, showCard } from '../cards/card.ts';
import { ownedBy } from '../directory/user.ts';
import { type CardDeps, decideAndWait } from './press.ts';

const NEWEST_FIRST = sql`event_seq desc, id desc`;
/** Unclosed cards come first, oldest first, so that a new card does not move the others on the page. */
const WAITING_FIRST = sql`case when state <> 'closed' then offer_seq end nulls last`;

const comment = storedText(2000);
const BODIES = {
  approve: z.strictObject({ comment: comment.nullish() }),
  reject: z.strictObject({ comment: comment.min(1) }),
};

export function cardRoutes(deps: CardDeps): Route[] {
  const { db, settings } = deps;
  return [
    route({
      method: 'GET',
      path: '/api/me/cards',
      name: 'listMyCards',
      summary: "The signed-in user's approval and result cards",
      access: 'user',
      query: paging.extend({ state: cardView.shape.state.optional(), waitingFirst: flag.optional() }),
      reply: z.intersection(pageOf(cardView), z.object({ waitingCount: z.int() })),
      async handle({ caller, query }) {
        const where = [ownedBy(caller), equals('state', query.state)];
        const page = await readPage<CardRow>(
          db,
          {
            from: sql`zenith_bus.cards`,
            where,
            orderBy: query.waitingFirst ? sql`${WAITING_FIRST}, ${NEWEST_FIRST}` : NEWEST_FIRST,
          },
          query,
        );
        const counted = await one<{ waitingCount: number }>(
          db,
          sql`select count(*) as waiting_count from zenith_bus.cards where ${ownedBy(caller)} and state = 'open'`,
        );
        return { ...page, ...counted, list: page.list.map((card) => showCard(card, settings)) };
      },
    }),
    ...(['approve', 'reject'] as const).map((choice) =>
      route({
        method: 'POST',
        path: `/api/me/cards/{id}/${choice}`,
        name: `${choice}MyCard`,
        summary: `Have the host ${choice} the card's task as this user, once`,
        access: 'user',
        params: byId,
        body: BODIES[choice],
        reply: cardView,
        handle: async ({ caller, params, body }) =>
          showCard(await decideAndWait(deps, caller, params.id, choice, body.comment || null), settings),
      }),
    ),
  ];
}

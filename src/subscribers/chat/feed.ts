// The routes by which a user reads their cards and decides from one.

import { z } from 'zod';
import { byId, storedText } from '../../api/fields.ts';
import { pageOf, paging, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { equals, sql } from '../../db/sql.ts';
import { ownedBy } from '../../messages/user.ts';
import { type CardRow, cardView, showCard } from './card.ts';
import { type CardDeps, press } from './press.ts';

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
      summary: "The signed-in user's approval and result cards",
      access: 'user',
      query: paging.extend({ state: cardView.shape.state.optional() }),
      reply: pageOf(cardView),
      async handle({ caller, query }) {
        const where = [ownedBy(caller), equals('state', query.state)];
        const page = await readPage<CardRow>(
          db,
          { from: sql`zenith_bus.cards`, where, orderBy: sql`event_seq desc, id desc` },
          query,
        );
        return { ...page, list: page.list.map((card) => showCard(card, settings)) };
      },
    }),
    ...(['approve', 'reject'] as const).map((decision) =>
      route({
        method: 'POST',
        path: `/api/me/cards/{id}/${decision}`,
        summary: `Have the host ${decision} the card's task as this user, once`,
        access: 'user',
        params: byId,
        body: BODIES[decision],
        reply: cardView,
        handle: async ({ caller, params, body }) =>
          showCard(await press(deps, caller, params.id, decision, body.comment || null), settings),
      }),
    ),
  ];
}

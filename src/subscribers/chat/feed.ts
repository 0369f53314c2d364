// The routes by which a user reads their cards and decides from one.

import { z } from 'zod';
import type { Caller } from '../../api/caller.ts';
import { byId, showHostId, words } from '../../api/fields.ts';
import { pageOf, paging, readPage } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { BusError, conflict } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { findOne } from '../../db/database.ts';
import { equals, sql } from '../../db/sql.ts';
import type { Store } from '../../db/store.ts';
import type { HostPort } from '../../host/host.ts';
import { ownedBy } from '../../messages/inbox.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import { type CardRow, type CardSettings, cardView, pushCards, showCard } from './cards.ts';

const comment = words(2000);
const DECISIONS = {
  approve: { ending: 'approved', body: z.strictObject({ comment: comment.nullish() }) },
  reject: { ending: 'rejected', body: z.strictObject({ comment: comment.min(1) }) },
} as const;

export function cardRoutes({ db, signals }: Store, host: HostPort, settings: CardSettings, timeoutMs: number): Route[] {
  async function move(
    caller: Caller,
    id: number,
    from: CardRow['state'],
    to: CardRow['state'],
    ending: string | null = null,
  ): Promise<CardRow | undefined> {
    const [card] = await db.query<CardRow>(sql`
      update zenith_bus.cards set state = ${to}, ending = ${ending}, updated_at = now()
      where id = ${id} and ${ownedBy(caller)} and state = ${from} returning *`);
    return card;
  }

  function find(caller: Caller, id: number): Promise<CardRow> {
    return findOne(
      db,
      text('card', '卡片'),
      sql`select * from zenith_bus.cards where id = ${id} and ${ownedBy(caller)}`,
    );
  }

  async function decide(
    caller: Caller,
    id: number,
    decision: keyof typeof DECISIONS,
    said: string | null,
  ): Promise<CardRow> {
    // Unconfirmed is committed first, so that neither a second click nor a crash can lead to a second call.
    const card = settings.canAct ? await move(caller, id, 'open', 'unconfirmed') : undefined;
    if (!card) throw notActionable(await find(caller, id));

    const { tenantId, instanceId, taskId, userId } = card;
    const input = {
      instanceId: showHostId(instanceId),
      taskId: showHostId(taskId ?? ''),
      userId: showHostId(userId),
      decision,
      comment: said,
    };
    const { outcome } = await host.call({
      operation: 'actOnTask',
      input,
      tenantId,
      operationKey: crypto.randomUUID(),
      timeoutMs,
    });
    if (outcome.kind === 'delivered') await move(caller, id, 'unconfirmed', 'closed', DECISIONS[decision].ending);
    else if (outcome.kind !== 'unknown') await move(caller, id, 'unconfirmed', 'open');

    const after = await find(caller, id);
    await pushCards(db, [after], settings);
    signals.send('pushes');
    if (outcome.kind !== 'delivered') throw decisionFailed(outcome);
    return after;
  }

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
          { from: sql`zenith_bus.cards`, where, orderBy: sql`event_seq desc` },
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
        body: DECISIONS[decision].body,
        reply: cardView,
        handle: async ({ caller, params, body }) =>
          showCard(await decide(caller, params.id, decision, body.comment || null), settings),
      }),
    ),
  ];
}

const CHECK_IN_HOST = text(
  'Your decision may or may not have been recorded. Check it in the approval system.',
  '无法确认你的操作是否已生效，请到审批系统中查看。',
);

function notActionable({ state }: CardRow): BusError {
  if (state === 'unconfirmed') return conflict('card_unconfirmed', CHECK_IN_HOST);
  if (state === 'closed') return conflict('card_closed', text('This task has already ended.', '该任务已结束。'));
  return conflict('no_host', text('Open the approval system to decide on this task.', '请到审批系统中处理该任务。'));
}

function decisionFailed({ kind, errorCode, errorMessage = '' }: Outcome): BusError {
  if (kind === 'unknown') return new BusError(502, 'card_unconfirmed', CHECK_IN_HOST);
  if (errorCode === 'host_refused') return conflict('host_refused', text(errorMessage, errorMessage));
  const why = text(
    'The approval system did not take the request. Nothing was changed.',
    '审批系统未接受该请求，未做任何更改。',
  );
  return new BusError(502, 'host_unavailable', why);
}

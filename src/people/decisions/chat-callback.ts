// The route that a chat app calls when a user presses a card's button. Only the choice and the comment are taken from
// the request. The user and the task come from the stored message.

import { z } from 'zod';
import { byId } from '../../api/fields.ts';
import { type Route, route } from '../../api/route.ts';
import { isTruncated } from '../../approvals/wording/shown-form.ts';
import { BusError, conflict } from '../../base/errors.ts';
import { type Text, text } from '../../base/text.ts';
import { chatRulesOf } from '../../connectors/chat-apps/apps.ts';
import { hasButtons } from '../../connectors/chat-apps/buttons.ts';
import {
  badSignatureError,
  type CallbackRequest,
  MAX_COMMENT_LENGTH,
  type Press,
} from '../../connectors/chat-apps/rules.ts';
import {
  CALLBACK_PATH,
  type ConnectorRow,
  isUsableBy,
  openConnector,
  readConnectors,
} from '../../connectors/connector.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { cleanText, sql } from '../../db/sql.ts';
import type { Cipher } from '../../secrets/cipher.ts';
import type { CardRow } from '../cards/card.ts';
import { CARD_VOID, type ChatMessage, describeCardStatus, isStillTrusted } from '../chat/chat-message.ts';
import { enqueueUpdates, resendChatMessages } from '../chat/updates.ts';
import { readPolicy } from '../directory/policy.ts';
import { readRecipients } from '../directory/recipients.ts';
import { DECIDE_IN_HOST, REVISED } from './decision.ts';
import { type CardDeps, startDecision } from './press.ts';

const MAX_CALLBACK_BYTES = 512 * 1024;
/**
 * How many press ids a message keeps to detect replays. Nobody presses this often before a callback's signature
 * expires.
 */
const MAX_PRESS_IDS = 100;

const SENT = text('Sent to the approval system.', '已提交到审批系统。');
const NOT_YOURS = '这张卡片不是发给你的。This card was not sent to you.';
const NEEDS_COMMENT = text('Give a reason, then press Reject again.', '请先填写或选择驳回原因，再点击驳回。');

export function chatCallbackRoutes(deps: CardDeps, cipher: Cipher): Route[] {
  return (['GET', 'POST'] as const).map((method) =>
    route({
      method,
      path: CALLBACK_PATH,
      name: method === 'GET' ? 'checkChatCallback' : 'receiveChatCallback',
      summary: method === 'GET' ? "WeCom's check of the callback URL" : 'A press on a card, signed by its chat app',
      access: 'public',
      params: byId,
      rawBodyBytes: method === 'POST' ? MAX_CALLBACK_BYTES : undefined,
      reply: z.null(),
      produces: '*/*',
      handle: ({ params, request, source }) =>
        handleCallback(deps, cipher, params.id, {
          headers: request.headers,
          query: new URL(request.url).searchParams,
          body: source,
        }),
    }),
  );
}

async function handleCallback(
  deps: CardDeps,
  cipher: Cipher,
  connectorId: number,
  request: CallbackRequest,
): Promise<Response> {
  const { db } = deps;
  const [row] = (await readConnectors(db, [connectorId])).values();
  const [rules, connector] = [chatRulesOf(row), row && openConnector(row, cipher)];
  // An unknown connector gets the same reply as a bad signature, so that a stranger cannot learn which connectors
  // exist.
  if (!row || !connector || !rules?.readCallback) throw badSignatureError();
  const press = await rules.readCallback(request, connector);
  if (press instanceof Response) return press;

  const [stored] = z.uuid().safeParse(press.key).success
    ? await db.query<ChatMessage>(
        sql`select * from zenith_bus.chat_messages where key = ${press.key} and connector_id = ${row.id}`,
      )
    : [];
  const normalizeId = (id: string): string => (rules.idsIgnoreCase ? id.toLowerCase() : id);
  if (!stored || normalizeId(stored.chatId) !== normalizeId(press.chatId)) return press.answer(NOT_YOURS);
  const card = await readCard(db, stored);
  if (!card) return press.answer(NOT_YOURS);

  const { locale } = stored.message;
  try {
    await submitDecision(deps, row, stored, card, press);
    return press.answer(SENT[locale]);
  } catch (error) {
    if (!(error instanceof BusError) || error.status !== 409) throw error;
    await db.transaction(async (tx) => {
      if (!(await recordPress(tx, stored, press))) return;
      const isThisMessage = sql`id = ${stored.id}`;
      if (error.code === 'card_void' || error.code === 'form_changed') {
        await tx.query(sql`update zenith_bus.chat_messages set is_void = true where ${isThisMessage}`);
      }
      if (error.code === 'form_changed') await resendChatMessages(tx, isThisMessage, undefined);
      await enqueueUpdates(tx, isThisMessage, error.text);
    });
    const current = (await readCard(db, stored)) ?? card;
    const isSettled = current.state !== 'open' || error.code === 'same_press';
    return press.answer((isSettled && describeCardStatus(stored, current)) || error.text[locale]);
  }
}

async function readCard(db: Queryable, { cardId }: ChatMessage): Promise<CardRow | undefined> {
  return (await db.query<CardRow>(sql`select * from zenith_bus.cards where id = ${cardId}`))[0];
}

/** Stores the decision without waiting for the host, because a vendor needs its reply within three seconds. */
async function submitDecision(
  deps: CardDeps,
  connector: ConnectorRow,
  stored: ChatMessage,
  card: CardRow,
  press: Press,
): Promise<void> {
  const { tenantId, userId } = stored;
  const refusal = await findRefusal(deps.db, connector, stored, card);
  if (refusal) throw conflict(...refusal);
  const rawComment = typeof press.comment === 'string' ? press.comment : '';
  const comment = cleanText(rawComment.trim().slice(0, 2 * MAX_COMMENT_LENGTH)) || null;
  if (press.choice === 'reject' && !comment) throw conflict('needs_comment', NEEDS_COMMENT);

  const caller = { name: `user ${userId} in ${connector.name}`, platform: false, tenantId, userId, permissions: [] };
  await startDecision(deps, caller, {
    card,
    choice: press.choice,
    comment,
    async check(tx) {
      const recorded = await recordPress(tx, stored, press);
      // Otherwise the vendor's retry of a press that the host has refused would become a second decision.
      if (!recorded) throw conflict('same_press', SENT);
      if (recorded.isVoid) throw conflict('card_void', CARD_VOID);
    },
  });
}

async function findRefusal(
  db: Queryable,
  connector: ConnectorRow,
  stored: ChatMessage,
  card: CardRow,
): Promise<[code: string, Text] | undefined> {
  const [recipient] = (await readRecipients(db, [stored])).values();
  if (stored.isVoid || recipient?.chatId !== stored.chatId) return ['card_void', CARD_VOID];
  const isInUse =
    (await readPolicy(db, stored.tenantId)).chatConnectorId === connector.id && isUsableBy(connector, stored.tenantId);
  if (!isInUse || !hasButtons(connector) || connector.status === 'disabled') return ['buttons_off', DECIDE_IN_HOST];
  if (!isStillTrusted(stored, connector) || isTruncated(card.fields)) return ['buttons_off', DECIDE_IN_HOST];
  // A template may have quoted fields that the card does not show, so any change of the form makes the message
  // outdated.
  const isOutdated = card.state === 'open' && stored.formHash !== null && stored.formHash !== card.formHash;
  return isOutdated ? ['form_changed', REVISED] : undefined;
}

/** Records the press's id, and its receipt if it has one. Returns undefined if this press was recorded before. */
async function recordPress(tx: Writable, { id }: ChatMessage, press: Press): Promise<{ isVoid: boolean } | undefined> {
  const receipt = typeof press.receipt === 'string' ? [press.receipt] : [];
  const [recorded] = await tx.query<{ isVoid: boolean }>(sql`
    update zenith_bus.chat_messages
    set presses = (${press.id}::text || presses)[:${MAX_PRESS_IDS}],
      receipts = case when receipts @> ${receipt} then receipts else receipts || ${receipt}::text[] end
    where id = ${id} and ${press.id} <> all (presses) returning is_void`);
  return recorded;
}

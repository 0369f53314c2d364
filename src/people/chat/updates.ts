// The chat_update job, which edits a direct message to show the current state of its card.

import { unique } from '../../base/collections.ts';
import { NeedsNewerRelease } from '../../base/errors.ts';
import type { Text } from '../../base/text.ts';
import { chatRulesOf } from '../../connectors/chat-apps/apps.ts';
import { connectorGate, readConnectors } from '../../connectors/connector.ts';
import type { Destinations } from '../../connectors/destinations.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { type EventIdentity, enqueueJobs } from '../../jobs/enqueue.ts';
import { ensureGate } from '../../jobs/gates.ts';
import type { Doubt, JobType, RunJob } from '../../jobs/job.ts';
import { failure } from '../../outbound/outcome.ts';
import type { CardOptions, CardRow } from '../cards/card.ts';
import { cardView, showCard } from '../cards/card.ts';
import { enqueuePushes } from '../inbox/pushes.ts';
import { enqueueMessages, MAX_IN_FLIGHT } from '../messages.ts';
import { type ChatMessage, renderChatMessage } from './chat-message.ts';

/** Ends the key of a renewal, since the same message may later be replaced too. */
export const RENEWAL = ' renewed';

const UPDATE_JOB = 'chat_update';
/** Feishu may undo an update that arrives before our reply to the press. */
const DELAY_AFTER_PRESS_MS = 500;
/**
 * A job refers to its message's event, or to none if retention has deleted it. The lock stops retention from deleting
 * the event before the job is committed.
 */
const EVENT_IF_KEPT = sql`(select seq from zenith_bus.events where seq = event_seq for key share) as event_seq`;

interface Payload {
  messageId: number;
  notice?: Text;
}

const isForCards = (cards: CardRow[]): Sql => sql`card_id = any (${cards.map(({ id }) => id)}) and not is_void`;

/** Sends new and changed cards to their users' open pages and chat apps. */
export async function pushCards(tx: Writable, cards: CardRow[], options: CardOptions): Promise<void> {
  const pushes = cards.map((card) => ({
    tenantId: card.tenantId,
    userId: card.userId,
    type: 'chat:card',
    payload: cardView.parse(showCard(card, options)),
  }));
  await enqueuePushes(tx, pushes);
  const inChat = cards.filter((card) => card.inChat);
  if (inChat.length > 0) await enqueueUpdates(tx, isForCards(inChat));
}

/** Sends the cards that replace these. `cause` is the event that changed their form. */
export async function replaceChatMessages(tx: Writable, cards: CardRow[], cause: EventIdentity): Promise<void> {
  const doubt = cause.sameKeysBefore ? 'other_key' : undefined;
  await resendChatMessages(tx, sql`${isForCards(cards)} and sent_at is not null`, doubt);
}

export async function enqueueUpdates(tx: Writable, condition: Sql, notice?: Text): Promise<void> {
  const messages = await tx.query<ChatMessage>(sql`
    select id, tenant_id, connector_id, presses, ${EVENT_IF_KEPT} from zenith_bus.chat_messages where ${condition} and receipts <> '{}'`);
  const gateKey = (connectorId: number): string => `chat-updates:${connectorId}`;
  for (const id of unique(messages.map((message) => message.connectorId))) {
    const rules = { repeat: 'harmless', deadHoldsOrder: false, maxConcurrency: MAX_IN_FLIGHT } as const;
    await ensureGate(tx, { key: gateKey(id), queue: UPDATE_JOB, parent: connectorGate(id), ...rules });
  }
  const jobs = messages.map(({ id, tenantId, eventSeq, connectorId, presses }) => ({
    jobType: UPDATE_JOB,
    gate: gateKey(connectorId),
    tenantId,
    eventSeq,
    idempotencyKey: `chat update ${crypto.randomUUID()}`,
    orderKey: `chat message ${id}`,
    doubt: undefined,
    delayMs: presses.length > 0 ? DELAY_AFTER_PRESS_MS : 0,
    payload: { messageId: id, notice } satisfies Payload,
  }));
  await enqueueJobs(tx, jobs);
}

/**
 * Sends one new message for each card. The message is checked, and its text made again, when it is about to be sent.
 */
export async function resendChatMessages(
  tx: Writable,
  condition: Sql,
  doubt: Doubt | undefined,
  keySuffix = '',
): Promise<void> {
  const messages = await tx.query<ChatMessage>(sql`
    select id, tenant_id, connector_id, message, addressee, ${EVENT_IF_KEPT} from zenith_bus.chat_messages
    where id = any (array(select min(id) from zenith_bus.chat_messages where ${condition} group by card_id))`);
  await enqueueMessages(
    tx,
    messages.map(({ id, ...message }) => ({ ...message, idempotencyKey: `chat again ${id}${keySuffix}`, doubt })),
  );
}

/**
 * For users whose chat id has changed or been removed. Whoever has the old id must no longer be able to approve as that
 * user.
 */
export async function voidChatMessages(tx: Writable, tenantId: string, userIds: string[]): Promise<void> {
  const voided = await tx.query<{ id: number }>(sql`
    update zenith_bus.chat_messages set is_void = true
    where user_id = any (${userIds}) and tenant_id = ${tenantId} and not is_void
      and (select state <> 'closed' from zenith_bus.cards where id = card_id)
    returning id`);
  if (voided.length > 0) await enqueueUpdates(tx, sql`id = any (${voided.map(({ id }) => id)})`);
}

export function chatUpdateJobType(db: Queryable, destinations: Destinations): JobType {
  const run: RunJob = async (job, mayStart) => {
    const { messageId, notice } = job.payload as Payload;
    const [stored] = await db.query<ChatMessage>(sql`select * from zenith_bus.chat_messages where id = ${messageId}`);
    const [card] = await db.query<CardRow>(sql`select * from zenith_bus.cards where id = ${stored?.cardId}`);
    const [connector] = (await readConnectors(db, [stored?.connectorId ?? null])).values();
    if (!stored || !card || !connector)
      return failure('skipped', 'card_not_updatable', 'Not sent: the card or its connector is gone');

    const message = renderChatMessage(stored, card, connector, notice);
    const updatesOnce = chatRulesOf(connector)?.updatesOnce;
    const receipt = stored.receipts.at(-1);
    // At a vendor whose receipts work only once, the last receipt is kept for the update that closes the card.
    if (!receipt || (updatesOnce && stored.receipts.length === 1 && !message.card?.isFinal)) {
      return failure('skipped', 'card_not_updatable', 'Not sent: the vendor allows no more updates of this card');
    }
    const outcome = await destinations.useFor(job.tenantId, connector, (destination) => {
      if (!destination.update) throw new NeedsNewerRelease('how to update a card through this connector');
      return destination.update(message, receipt, { operationKey: stored.key, mayStart });
    });
    if (updatesOnce && (outcome.kind === 'delivered' || outcome.kind === 'skipped')) {
      await db.query(
        sql`update zenith_bus.chat_messages set receipts = array_remove(receipts, ${receipt}) where id = ${messageId}`,
      );
    }
    return outcome;
  };
  return { name: UPDATE_JOB, pool: 'sends', prepare: async () => run };
}

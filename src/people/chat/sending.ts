// Stores a direct message's row before it is sent, and the vendor's receipt afterwards.

import { readInstanceRows, readTask } from '../../approvals/rows.ts';
import { buildCardFacts } from '../../approvals/wording/labels.ts';
import { chatRulesOf } from '../../connectors/chat-apps/apps.ts';
import type { ConnectorRow } from '../../connectors/connector.ts';
import { one, type Queryable, type Writable } from '../../db/database.ts';
import { milliseconds, sql, toJson, values } from '../../db/sql.ts';
import type { ClaimedJob, SettledJob } from '../../jobs/job.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import type { CardRow } from '../cards/card.ts';
import { buildTaskSubject } from '../directory/subject.ts';
import type { MessagePayload, ReadyMessage } from '../messages.ts';
import { skipMessage } from '../notices/before-send.ts';
import { loadComposer } from '../notices/compose.ts';
import type { Addressee, NotifyDeps } from '../notices/notice.ts';
import { type ChatMessage, renderChatMessage } from './chat-message.ts';
import { enqueueUpdates } from './updates.ts';

/**
 * Another subscriber writes the card, and that write may be delayed. After this many attempts the message is sent
 * without its card.
 */
const MAX_WAITS_FOR_CARD = 10;
const CARD_WAIT_MS = 1_000;

type Payload = Required<MessagePayload<Addressee>>;

export async function storeChatMessage(
  tx: Writable,
  job: ClaimedJob,
  connector: ConnectorRow,
  chatId: string,
  deps: NotifyDeps,
): Promise<ReadyMessage | Outcome> {
  const { addressee } = job.payload as Payload;
  // The recipient is locked, so that an erasure either finds the message stored here or prevents it from being stored.
  const recipients = await tx.query(sql`
    select user_id from zenith_bus.recipients where tenant_id = ${job.tenantId} and user_id = ${addressee.userId} for key share`);
  if (recipients.length === 0) return skipMessage('recipient_deleted');
  // Messages to one person are stored one at a time, so that the count for the vendor's rate limit is exact.
  await tx.query(
    sql`select pg_advisory_xact_lock(hashtextextended(${`chat ${connector.id} ${chatId.toLowerCase()}`}, 0))`,
  );
  const card = await markCardInChat(tx, job.tenantId, addressee);
  // A decision closes the card before the host's event arrives.
  if (card?.state === 'closed') return skipMessage('task_moved');
  if (!card && addressee.offer?.seq && addressee.kind !== 'escalation' && job.attemptCount <= MAX_WAITS_FOR_CARD) {
    return {
      ...failure('released', 'waiting_for_card', 'Waits for its card to be written'),
      retryAfterMs: CARD_WAIT_MS * job.attemptCount,
    };
  }

  const stored = await findOrInsertMessage(tx, job, connector, chatId, card, deps);
  const retryAfterMs = await reserveSendSlot(tx, stored, connector);
  if (retryAfterMs > 0) {
    return {
      ...failure('released', 'person_rate_limit', "Waits for the vendor's limit on messages to one person"),
      retryAfterMs,
    };
  }
  return { message: renderChatMessage(stored, card, connector), key: stored.key };
}

/**
 * Marks the newest card of the addressee's offer as sent to a chat app, and returns it. The card stays locked until the
 * commit, so that a transaction which closes the card will find the message.
 */
async function markCardInChat(
  tx: Queryable,
  tenantId: string,
  { userId, kind, offer }: Addressee,
): Promise<CardRow | undefined> {
  if (!offer || kind === 'escalation') return undefined;
  const [card] = await tx.query<CardRow>(sql`
    update zenith_bus.cards set in_chat = true where id = (
      select max(id) from zenith_bus.cards
      where instance_id = ${offer.instanceId} and tenant_id = ${tenantId} and user_id = ${userId} and task_id = ${offer.taskId}
        and offer_seq = coalesce(${offer.seq}, offer_seq))
    returning *`);
  // A revised card was replaced while this statement waited for its lock.
  return card?.ending === 'revised' ? undefined : card;
}

/**
 * The attempts of one generation share a row, and so the key by which the vendor detects a repeat. A manual retry is
 * meant to send again, so it gets a new row.
 */
async function findOrInsertMessage(
  tx: Queryable,
  job: ClaimedJob,
  connector: ConnectorRow,
  chatId: string,
  card: CardRow | undefined,
  deps: NotifyDeps,
): Promise<ChatMessage> {
  const { id: jobId, generation, eventSeq, tenantId } = job;
  const [existing] = await tx.query<ChatMessage>(sql`
    select * from zenith_bus.chat_messages
    where job_id = ${jobId} and generation = ${generation} and chat_id = ${chatId} and card_id is not distinct from ${card?.id} and not is_void`);
  if (existing) return existing;

  const payload = job.payload as Payload;
  const isOutdated = card !== undefined && card.formHash !== (payload.addressee.formHash ?? null);
  const { message, addressee } = isOutdated ? await composeFromCurrentForm(tx, payload, card, deps) : payload;
  const row = {
    jobId,
    generation,
    eventSeq,
    tenantId,
    userId: addressee.userId,
    connectorId: connector.id,
    chatId,
    cardId: card?.id,
    // A card always shows the node and the initiator, even if a template has replaced its content.
    message: toJson(card && message.content ? { ...message, facts: buildCardFacts(card, message.locale) } : message),
    addressee: toJson(addressee),
    formHash: card && addressee.isReworded ? addressee.formHash : null,
  };
  return one(tx, sql`insert into zenith_bus.chat_messages ${values(row)} returning *`);
}

/** Replaces text that was made from older form data with a to-do's text, made from the current form. */
async function composeFromCurrentForm(
  tx: Queryable,
  payload: Payload,
  card: CardRow,
  deps: NotifyDeps,
): Promise<Payload> {
  const { tenantId, userId, instanceId, offerSeq: seq } = card;
  const [copy] = (await readInstanceRows(tx, [{ tenantId, instanceId: String(instanceId) }])).values();
  const task = (await readTask(tx, { tenantId, instanceId, taskId: String(card.taskId) }))?.task;
  if (!copy || !task) throw new Error('An open card has no task');
  const [event] = await tx.query<{ eventId: string }>(sql`select event_id from zenith_bus.events where seq = ${seq}`);
  const subject = buildTaskSubject(
    { eventId: event?.eventId ?? '', seq, eventSeq: null, sameKeysBefore: null },
    task,
    copy,
  );
  const notice = { subject, kind: 'todo', tenantId, userId, key: '' } as const;
  const compose = await loadComposer(tx, [notice], deps);
  const { message, isReworded } = await compose(notice, payload.message.locale);
  return { ...payload, message, addressee: { ...payload.addressee, formHash: subject.approval.formHash, isReworded } };
}

/**
 * Counts the message against the vendor's limit for one person and returns 0, or returns how many milliseconds to wait.
 */
async function reserveSendSlot(tx: Queryable, { id, chatId }: ChatMessage, connector: ConnectorRow): Promise<number> {
  let waitMs = 0;
  for (const { max, windowMs } of chatRulesOf(connector)?.perPerson ?? []) {
    const since = sql`clock_timestamp() - ${milliseconds(windowMs)}`;
    // `clock_timestamp()` is used because `now()` is from before the wait for the lock. The `where` clause matches the
    // index chat_messages_by_person, and uses `now()` because a volatile function cannot bound an index scan.
    const { sent, waiting } = await one<{ sent: number; waiting: number }>(
      tx,
      sql`select count(*) filter (where sent_at between ${since} and clock_timestamp()) as sent,
                 count(*) filter (where waits_until > clock_timestamp()) as waiting
          from zenith_bus.chat_messages
          where connector_id = ${connector.id} and lower(chat_id) = lower(${chatId}) and greatest(sent_at, waits_until) > now() - ${milliseconds(windowMs)}`,
    );
    // The message waits behind those that are already waiting. Otherwise all of them would wake in every window.
    if (sent >= max) waitMs = Math.max(waitMs, windowMs * (1 + Math.floor(waiting / max)));
  }
  const change =
    waitMs > 0
      ? sql`waits_until = now() + ${milliseconds(waitMs)}`
      : sql`sent_at = clock_timestamp(), waits_until = null`;
  await tx.query(sql`update zenith_bus.chat_messages set ${change} where id = ${id}`);
  return waitMs;
}

/** Stores the receipts of sent messages, and updates each message whose card changed while it was being sent. */
export async function saveReceipts(tx: Writable, settled: SettledJob[]): Promise<void> {
  const receipts = settled.flatMap(({ job, status, outcome }) =>
    status === 'success' && outcome?.result ? [{ job: job.id, receipt: outcome.result }] : [],
  );
  if (receipts.length === 0) return;
  const sent = sql`
    select receipt, (select max(id) from zenith_bus.chat_messages where job_id = job) as message_id
    from json_to_recordset(${toJson(receipts)}) as given (job bigint, receipt text)`;
  // The cards are locked, so that either this transaction sees a card's change, or the change sees the receipt. Locking
  // in the order of ids avoids deadlocks. `= any (array(…))` makes each step an index look-up instead of a join.
  const cards = await tx.query<{ id: number; isOpen: boolean }>(sql`
    select id, state = 'open' and refusal is null as is_open from zenith_bus.cards
    where id = any (array(select card_id from zenith_bus.chat_messages where id = any (array(select message_id from (${sent}) sent))))
    order by id for share`);
  const saved = await tx.query<ChatMessage>(sql`
    update zenith_bus.chat_messages set receipts = receipt || array_remove(receipts, receipt)
    from (${sent}) sent where id = message_id and card_id is not null returning id, card_id, is_void`);
  const stale = saved.filter(({ cardId, isVoid }) => isVoid || !cards.find((card) => card.id === cardId)?.isOpen);
  if (stale.length > 0) await enqueueUpdates(tx, sql`id = any (${stale.map(({ id }) => id)})`);
}

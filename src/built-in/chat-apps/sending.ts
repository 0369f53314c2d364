// What is written around the send of a direct message: its row before, and the vendor's receipt after.
import type { ConnectorRow } from '../../connectors/connector.ts';
import { typeOf } from '../../connectors/types.ts';
import { one, type Queryable, type Writable } from '../../db/database.ts';
import { milliseconds, sql, toJson, values } from '../../db/sql.ts';
import { readInstances } from '../../events/instances.ts';
import { readCopies } from '../../events/tasks.ts';
import type { ClaimedJob, SettledJob } from '../../jobs/job.ts';
import type { MessagePayload, ReadyMessage } from '../../messages/send.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import type { CardRow } from '../chat/card.ts';
import type { Addressee } from '../notifications/notice.ts';
import type { NotifyDeps } from '../notifications/notify.ts';
import { taskSubject } from '../notifications/task-subject.ts';
import { loadWording } from '../notifications/wording.ts';
import { cardFacts } from '../words.ts';
import { type ChatMessage, showChatMessage } from './chat-message.ts';
import { enqueueUpdates } from './updates.ts';

/** A card is written by another subscriber, whose write may be waiting. After this many looks it goes without. */
const MAX_WAITS_FOR_CARD = 10;
const CARD_WAIT_MS = 1_000;

type Payload = Required<MessagePayload<Addressee>>;

/** Undefined if its card has closed, which a decision does before the host's event comes. */
export async function storeChatMessage(
  tx: Writable,
  job: ClaimedJob,
  connector: ConnectorRow,
  chatId: string,
  deps: NotifyDeps,
): Promise<ReadyMessage | Outcome | undefined> {
  const { addressee } = job.payload as Payload;
  await tx.query(
    sql`select pg_advisory_xact_lock(hashtextextended(${`chat ${connector.id} ${chatId.toLowerCase()}`}, 0))`,
  );
  const card = await markCard(tx, job.tenantId, addressee);
  if (card?.state === 'closed') return undefined;
  if (!card && addressee.offer?.seq && addressee.kind !== 'escalation' && job.attemptCount <= MAX_WAITS_FOR_CARD) {
    return {
      ...failure('released', 'database_busy', 'Waits for its card to be written'),
      retryAfterMs: CARD_WAIT_MS * job.attemptCount,
    };
  }

  const stored = await findOrInsert(tx, job, connector, chatId, card, deps);
  const retryAfterMs = await waitForTurn(tx, stored, connector);
  if (retryAfterMs > 0) {
    return {
      ...failure('released', 'person_rate_limit', "Waits for the vendor's limit on messages to one person"),
      retryAfterMs,
    };
  }
  return { message: showChatMessage(stored, card, connector), key: stored.key };
}

/** The newest card of the addressee's offer. It stays locked, so that whoever closes it will find the message. */
async function markCard(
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
  // It was replaced while this waited for its lock.
  return card?.ending === 'revised' ? undefined : card;
}

/** Retries share a row, and so a key by which the vendor knows a repeat. A person's retry is meant to send again. */
async function findOrInsert(
  tx: Queryable,
  job: ClaimedJob,
  connector: ConnectorRow,
  chatId: string,
  card: CardRow | undefined,
  deps: NotifyDeps,
): Promise<ChatMessage> {
  const { id: jobId, generation, eventSeq, tenantId } = job;
  const [known] = await tx.query<ChatMessage>(sql`
    select * from zenith_bus.chat_messages
    where job_id = ${jobId} and generation = ${generation} and chat_id = ${chatId} and card_id is not distinct from ${card?.id} and not is_void`);
  if (known) return known;

  const payload = job.payload as Payload;
  const isOutdated = card !== undefined && card.formHash !== payload.addressee.formHash;
  const { message, addressee } = isOutdated ? await wordAgain(tx, payload, card, deps) : payload;
  const row = {
    jobId,
    generation,
    eventSeq,
    tenantId,
    userId: addressee.userId,
    connectorId: connector.id,
    chatId,
    cardId: card?.id,
    // A template cannot take away the node and the initiator.
    message: toJson(card && message.content ? { ...message, facts: cardFacts(card, message.locale) } : message),
    addressee: toJson(addressee),
    formHash: card && addressee.isReworded ? addressee.formHash : null,
  };
  return one(tx, sql`insert into zenith_bus.chat_messages ${values(row)} returning *`);
}

/** Words made from earlier form data give way to a to-do's, made from the form as it is now. */
async function wordAgain(tx: Queryable, payload: Payload, card: CardRow, deps: NotifyDeps): Promise<Payload> {
  const { tenantId, userId, instanceId, offerSeq: seq } = card;
  const [copy] = (await readInstances(tx, [card])).values();
  const [task] = await readCopies(tx, [{ tenantId, instanceId, taskId: String(card.taskId) }]);
  if (!copy || !task) throw new Error('An open card has no task');
  const [event] = await tx.query<{ eventId: string }>(sql`select event_id from zenith_bus.events where seq = ${seq}`);
  const subject = taskSubject({ eventId: event?.eventId ?? '', seq, sameKeysBefore: null }, task, copy);
  const notice = { subject, kind: 'todo', tenantId, userId, key: '' } as const;
  const word = await loadWording(tx, [notice], deps);
  const { message, isReworded } = await word(notice, payload.message.locale);
  return { ...payload, message, addressee: { ...payload.addressee, formHash: copy.formHash, isReworded } };
}

/** Takes one of the person's places in the vendor's window, or else gives how long to wait for one. */
async function waitForTurn(tx: Queryable, { id, chatId }: ChatMessage, connector: ConnectorRow): Promise<number> {
  let waitMs = 0;
  for (const { max, windowMs } of typeOf(connector).chat?.perPerson ?? []) {
    const since = sql`clock_timestamp() - ${milliseconds(windowMs)}`;
    const { sent, waiting } = await one<{ sent: number; waiting: number }>(
      tx,
      sql`select count(*) filter (where sent_at between ${since} and clock_timestamp()) as sent,
                 count(*) filter (where waits_until > clock_timestamp()) as waiting
          from zenith_bus.chat_messages
          where connector_id = ${connector.id} and lower(chat_id) = lower(${chatId}) and greatest(sent_at, waits_until) > now() - ${milliseconds(windowMs)}`,
    );
    // Behind those that wait already, or each window would wake them all.
    if (sent >= max) waitMs = Math.max(waitMs, windowMs * (1 + Math.floor(waiting / max)));
  }
  const change =
    waitMs > 0
      ? sql`waits_until = now() + ${milliseconds(waitMs)}`
      : sql`sent_at = clock_timestamp(), waits_until = null`;
  await tx.query(sql`update zenith_bus.chat_messages set ${change} where id = ${id}`);
  return waitMs;
}

/** A card that changed while its message was on the way is updated now. */
export async function saveReceipts(tx: Writable, settled: SettledJob[]): Promise<void> {
  const receipts = settled.flatMap(({ job, status, outcome }) =>
    status === 'success' && outcome?.result ? [{ job: job.id, receipt: outcome.result }] : [],
  );
  if (receipts.length === 0) return;
  const sent = sql`
    select receipt, (select max(id) from zenith_bus.chat_messages where job_id = job) as message_id
    from json_to_recordset(${toJson(receipts)}) as given (job bigint, receipt text)`;
  // Locked, so that either this sees a card's change, or that change sees the receipt.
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

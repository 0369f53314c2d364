// A digest is one mail a day that replaces a recipient's to-do mails. Its list is read just before it is sent.

import { buildCardFacts } from '../../approvals/wording/labels.ts';
import { inBatches } from '../../base/collections.ts';
import type { Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import { type Locale, text } from '../../base/text.ts';
import { formatFact, type Message } from '../../connectors/message.ts';
import type { Database, Queryable, Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { CardRow } from '../cards/card.ts';
import { type Policy, readPolicy } from '../directory/policy.ts';
import { type Clock, localTime, nextDigestAt } from '../directory/schedule.ts';
import type { UserKey } from '../directory/user.ts';
import { enqueueMessages } from '../messages.ts';
import type { Addressee } from './notice.ts';

const POLL_MS = 1_000;
const JOB_BATCH_SIZE = 1_000;
const MAX_ITEMS = 100;
const IS_PENDING = sql`state = 'open' and by_email`;

/** Schedules the tenant's digests, unless they are scheduled already. Called when a user turns the digest on. */
export async function scheduleDigests(tx: Queryable, tenantId: string, clock: Clock): Promise<void> {
  const dueAt = nextDigestAt(await readPolicy(tx, tenantId), clock);
  await tx.query(sql`insert into zenith_bus.digests values (${tenantId}, ${dueAt}) on conflict do nothing`);
}

/**
 * Reschedules a tenant's digests after their time of day has changed. Digests that are already due are left alone. If
 * today's are still to come and the new time has passed, they become due now.
 */
export async function rescheduleDigests(tx: Queryable, tenantId: string, policy: Policy, clock: Clock): Promise<void> {
  const [now, nextAt] = [clock.now(), nextDigestAt(policy, clock)];
  const nextDay = localTime(nextAt, policy, clock).startOf('day').toJSDate();
  await tx.query(sql`
    update zenith_bus.digests set due_at = case when due_at < ${nextDay} then ${now}::timestamptz else ${nextAt} end
    where tenant_id = ${tenantId} and due_at > ${now}`);
}

export function digestLoop(db: Database, clock: Clock, log: Log): Loop {
  return new Loop('Sending digests', POLL_MS, log, async () => {
    // The order is random, so that a tenant whose transaction keeps failing does not always block the same others.
    const due = await db.query<{ tenantId: string }>(
      sql`select tenant_id from zenith_bus.digests where due_at <= ${clock.now()} order by random()`,
    );
    for (const { tenantId } of due) await db.transaction((tx) => enqueueDigests(tx, tenantId, clock));
  });
}

async function enqueueDigests(tx: Writable, tenantId: string, clock: Clock): Promise<void> {
  // Every process runs this loop. The one that locks the row makes the jobs, and the others skip it.
  const [due] = await tx.query<{ dueAt: Date; isInDoubt: boolean | null }>(sql`
    select due_at, due_at < (select restored_at from zenith_bus.installation) as is_in_doubt from zenith_bus.digests
    where tenant_id = ${tenantId} and due_at <= ${clock.now()} for update skip locked`);
  if (!due) return;
  const policy = await readPolicy(tx, tenantId);
  const nextAt = nextDigestAt(policy, clock);
  await tx.query(sql`update zenith_bus.digests set due_at = ${nextAt} where tenant_id = ${tenantId}`);
  const connectorId = policy.emailConnectorId;
  if (!connectorId || !policy.kinds.todo.email) return;

  // `offset 0` keeps the subquery one index look-up for each recipient, instead of a join over all cards. The collation
  // must be that of `cards.user_id` for its index to be used.
  const recipients = await tx.query<{ userId: string }>(sql`
    select user_id from zenith_bus.recipients recipient
    where tenant_id = ${tenantId} and preferences @> '{"digest": true}' and email is not null and exists (
      select from zenith_bus.cards where user_id = recipient.user_id collate "C" and tenant_id = ${tenantId} and ${IS_PENDING} offset 0)`);
  // The key has the day of the latest digest time that has passed, so that an outage of several days ends in one mail.
  const day = localTime(nextAt, policy, clock).minus({ days: 1 }).toISODate();
  for (const batch of inBatches(recipients, JOB_BATCH_SIZE)) {
    const messages = batch.map(({ userId }) => {
      const key = `digest ${JSON.stringify([tenantId, userId, day])}`;
      return {
        tenantId,
        connectorId,
        eventSeq: null,
        idempotencyKey: key,
        keySource: key,
        doubt: due.isInDoubt ? ('other_key' as const) : undefined,
        message: { locale: policy.locale, title: '', facts: [] },
        addressee: { userId, kind: 'digest', channel: 'email' } satisfies Addressee,
      };
    });
    await enqueueMessages(tx, messages);
  }
}

/** Builds a recipient's digest, with the oldest tasks first. Returns undefined if no task is pending. */
export async function readDigest(
  db: Queryable,
  { tenantId, userId }: UserKey,
  locale: Locale,
): Promise<Message | undefined> {
  const cards = await db.query<Pick<CardRow, 'title' | 'link' | 'nodeName' | 'initiatorName'> & { total: number }>(sql`
    select title, link, node_name, initiator_name, count(*) over () as total from zenith_bus.cards
    where user_id = ${userId} and tenant_id = ${tenantId} and ${IS_PENDING} order by offer_seq, id limit ${MAX_ITEMS}`);
  const total = cards[0]?.total;
  if (!total) return undefined;
  const title = text(
    `${total} approval${total === 1 ? ' is' : 's are'} waiting for you`,
    `【待办摘要】你有 ${total} 项待审批`,
  );
  const truncatedNote = text(
    `These are the ${MAX_ITEMS} that have waited longest.`,
    `以下是等待最久的 ${MAX_ITEMS} 项。`,
  );
  return {
    locale,
    title: title[locale],
    content: total > MAX_ITEMS ? truncatedNote[locale] : undefined,
    facts: [],
    items: cards.map((card) => ({
      title: card.title,
      detail: buildCardFacts(card, locale)
        .map((fact) => formatFact(fact, locale))
        .join(' · '),
      link: card.link ?? undefined,
    })),
  };
}

// How events open and close the cards in users' feeds.

import { indexBy } from '../../base/collections.ts';
import { oneLine } from '../../base/one-line.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { replacing, sql, toJson, valuesOfEach } from '../../db/sql.ts';
import { type DispatchedEvent, instanceKey } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import type { UserKey } from '../../messages/user.ts';
import { cardFieldsOf, isCopyTask, labelOf, linkOf } from '../facts.ts';
import type { CardRow, CardSettings } from './card.ts';
import { pushCards } from './card.ts';

export async function updateCards(tx: Writable, events: DispatchedEvent[], settings: CardSettings): Promise<void> {
  const opened = await openCards(
    tx,
    events.flatMap((event) => newCards(event, settings)),
  );
  const closed = await closeCards(tx, events.flatMap(closingsOf));
  await pushCards(tx, [...opened, ...closed], settings);
}

interface NewCard extends UserKey {
  instanceId: string;
  key: string;
}

/** For each user whom the event offers a task, and for the initiator if it is a result. */
function newCards(event: DispatchedEvent, { appLink }: CardSettings): NewCard[] {
  const { tenantId, instanceId, instance, task, settings, seq: eventSeq } = event;
  const owners: { userId: string; key: string; [field: string]: unknown }[] = [];
  for (const change of isCopyTask(event) ? [] : event.changes) {
    if (change.kind !== 'offered') continue;
    const { userId, taskId } = change;
    owners.push({
      kind: 'approval',
      state: 'open',
      userId,
      key: `task ${taskId}`,
      taskId,
      nodeName: oneLine(task?.nodeName ?? ''),
    });
  }
  if (instance && resultOf(event) && settings.notifyInitiator !== false) {
    owners.push({
      kind: 'result',
      state: 'closed',
      userId: instance.initiatorId,
      key: `result ${eventSeq}`,
      ending: event.type,
    });
  }
  if (owners.length === 0) return [];

  const initiatorName = instance?.initiatorName && oneLine(instance.initiatorName);
  const card = {
    tenantId,
    instanceId,
    eventSeq,
    openedAt: event.occurredAt,
    title: labelOf(event),
    initiatorName,
    fields: cardFieldsOf(event),
    link: linkOf(appLink, event),
  };
  return owners.map((own) => ({ ...card, ...own }));
}

const CARD_TYPES = {
  eventSeq: 'bigint',
  openedAt: 'timestamptz',
  tenantId: 'text',
  userId: 'text',
  instanceId: 'text',
  key: 'text',
  kind: 'text',
  taskId: 'text',
  title: 'text',
  nodeName: 'text',
  initiatorName: 'text',
  fields: 'json',
  link: 'text',
  state: 'text',
  ending: 'text',
};

/** A task that comes back to someone reopens their card. */
async function openCards(tx: Queryable, cards: NewCard[]): Promise<CardRow[]> {
  if (cards.length === 0) return [];
  const latest = indexBy(cards, (card) => JSON.stringify([instanceKey(card), card.userId, card.key]));
  return tx.query(sql`
    insert into zenith_bus.cards as known ${valuesOfEach([...latest.values()], CARD_TYPES)}
    on conflict (instance_id, tenant_id, user_id, key) do update
    set ${replacing(['eventSeq', 'openedAt', 'title', 'fields', 'state', 'ending'])}, updated_at = now()
    where excluded.event_seq > known.event_seq
    returning *`);
}

/** Which of an instance's cards an event ends: a task's for whoever holds one, one user's, or all of them. */
function closingsOf(event: DispatchedEvent): object[] {
  const { tenantId, instanceId, seq, occurredAt } = event;
  const closings: { taskId?: string; userId?: string; ending: string }[] = [];
  for (const change of event.changes) {
    if (change.kind === 'offered') continue;
    const userId = change.kind === 'withdrawn' && change.ending === 'transferred' ? change.userId : undefined;
    closings.push({ taskId: change.taskId, userId, ending: change.ending });
  }
  if (resultOf(event)) closings.push({ ending: event.type });
  return closings.map(({ taskId, userId, ending }, rank) => ({
    tenantId,
    instanceId,
    seq,
    occurredAt,
    rank,
    taskId,
    userId,
    ending,
  }));
}

async function closeCards(tx: Queryable, closings: object[]): Promise<CardRow[]> {
  if (closings.length === 0) return [];
  const isOpen = sql`instance_id = "instanceId" and tenant_id = "tenantId" and state <> 'closed'`;
  return tx.query(sql`
    update zenith_bus.cards set state = 'closed', ending = first.ending, updated_at = now()
    from (
      select distinct on (card.id) card.id, closing.ending
      from json_to_recordset(${toJson(closings)}) as closing (
        "tenantId" text, "instanceId" text, seq bigint, "occurredAt" timestamptz, rank integer,
        "taskId" text, "userId" text, ending text),
      -- Two look-ups, since with coalesce() one would read all the instance's open cards for each task.
        lateral (
          select * from zenith_bus.cards where ${isOpen} and task_id = "taskId"
          union all
          select * from zenith_bus.cards where ${isOpen} and "taskId" is null offset 0
        ) card
      where card.event_seq < closing.seq and card.opened_at <= "occurredAt"
        and card.user_id = coalesce("userId", card.user_id)
      order by card.id, closing.seq, closing.rank
    ) first
    where cards.id = first.id
    returning cards.*`);
}

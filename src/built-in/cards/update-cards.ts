// Opens, closes and revises users' cards as events arrive, and pushes the changes.

import { indexBy, unique } from '../../base/collections.ts';
import { oneLine } from '../../base/text.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { sql, toJson, valuesOfEach } from '../../db/sql.ts';
import { type DispatchedEvent, instanceKey } from '../../events/dispatched.ts';
import { resultOf } from '../../events/types.ts';
import { enqueuePushes } from '../../messages/pushes.ts';
import { syncChatMessages } from '../direct-messages/updates.ts';
import { DEFAULT_POLICY, readPolicies } from '../notifications/policy.ts';
import { buildAppLink, buildCardFields, formatTitleWithSerial, isCcTask, isTruncated } from '../subject.ts';
import { type CardOptions, type CardRow, cardView, showCard } from './card.ts';

export async function updateCards(tx: Writable, events: DispatchedEvent[], options: CardOptions): Promise<void> {
  const withFields = events.filter((event) => event.settings.cardFields?.length);
  const findPolicy =
    withFields.length > 0
      ? await readPolicies(tx, unique(withFields.map((event) => event.tenantId)))
      : () => DEFAULT_POLICY;
  const buildFields: BuildFields = (event) => buildCardFields(event, findPolicy(event.tenantId).locale);

  const opened = await openCards(
    tx,
    events.flatMap((event) => buildCards(event, buildFields, options)),
  );
  const closed = await closeCards(tx, events.flatMap(listClosings));
  const revised = await reviseCards(
    tx,
    events.filter((event) => event.formChanged),
    buildFields,
  );
  await pushCards(tx, [...opened, ...closed, ...revised], options);
}

type BuildFields = (event: DispatchedEvent) => CardRow['fields'];

/**
 * Builds a card for each user to whom the event offers a task, and one for the initiator if the event is a result. A
 * task that is offered again gets a new card, so that a page which still shows the old card cannot decide it.
 */
function buildCards(event: DispatchedEvent, buildFields: BuildFields, { appLink }: CardOptions): object[] {
  const { tenantId, instanceId, instance, settings, seq: eventSeq } = event;
  const perUser: object[] = [];
  for (const { kind, task, userIds } of event.changes) {
    if (kind !== 'offered' || isCcTask({ task })) continue;
    const { taskId } = task;
    const card = {
      kind: 'approval',
      state: 'open',
      key: `task ${taskId}\n${eventSeq}`,
      taskId,
      nodeName: oneLine(task.nodeName),
      link: buildAppLink(appLink, { instanceId, task }),
    };
    perUser.push(...userIds.map((userId) => ({ ...card, userId })));
  }
  if (instance && resultOf(event) && settings.notifyInitiator !== false) {
    const [userId, link] = [instance.initiatorId, buildAppLink(appLink, event)];
    perUser.push({ kind: 'result', state: 'closed', key: `result ${eventSeq}`, ending: event.type, userId, link });
  }
  if (perUser.length === 0) return [];

  const initiatorName = instance?.initiatorName && oneLine(instance.initiatorName);
  const card = {
    tenantId,
    instanceId,
    eventSeq,
    offerSeq: eventSeq,
    title: formatTitleWithSerial(event),
    initiatorName,
    fields: buildFields(event),
    formHash: event.formHash,
    byEmail: settings.notifyChannels?.email === true,
  };
  return perUser.map((userPart) => ({ ...card, ...userPart }));
}

const COLUMN_TYPES = {
  eventSeq: 'bigint',
  offerSeq: 'bigint',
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
  formHash: 'text',
  byEmail: 'boolean',
  link: 'text',
  state: 'text',
  ending: 'text',
};

async function openCards(tx: Queryable, cards: object[]): Promise<CardRow[]> {
  if (cards.length === 0) return [];
  return tx.query(
    sql`insert into zenith_bus.cards ${valuesOfEach(cards, COLUMN_TYPES)} on conflict do nothing returning *`,
  );
}

function listClosings({ tenantId, instanceId, seq, changes }: DispatchedEvent): object[] {
  return changes.flatMap((change) => {
    if (change.kind !== 'withdrawn') return [];
    const { task, userIds, ending, takenBy } = change;
    const taker = { takerId: takenBy?.id, takerName: takenBy?.name && oneLine(takenBy.name) };
    return [{ tenantId, instanceId, seq, taskId: task.taskId, userIds, ending, ...taker }];
  });
}

/**
 * A batch may close one card several times, so each card takes the earliest ending after its offer. `offset 0` stops
 * the planner from flattening the subquery into a join, which keeps it one look-up in cards_open for each closing. The
 * last `state` test is checked again if a decision closes the card while this statement waits for the row.
 */
async function closeCards(tx: Queryable, closings: object[]): Promise<CardRow[]> {
  if (closings.length === 0) return [];
  return tx.query(sql`
    update zenith_bus.cards set state = 'closed', ending = first.ending, refusal = null, updated_at = now(),
      taken_by_id = nullif("takerId", user_id), taken_by_name = case when "takerId" <> user_id then "takerName" end
    from (
      select distinct on (card.id) card.id, closing.ending, "takerId", "takerName"
      from json_to_recordset(${toJson(closings)}) as closing (
        "tenantId" text, "instanceId" text, seq bigint, "taskId" text, "userIds" text[], ending text,
        "takerId" text, "takerName" text),
        lateral (
          select * from zenith_bus.cards
          where instance_id = "instanceId" and tenant_id = "tenantId" and task_id = "taskId" and state <> 'closed' offset 0
        ) card
      where card.offer_seq < closing.seq and card.user_id = any ("userIds")
      order by card.id, closing.seq
    ) first
    where cards.id = first.id and state <> 'closed'
    returning cards.*`);
}

/**
 * Replaces each unclosed card whose fields or title have changed, so that nobody approves an amount that they have not
 * seen. A truncated card is always replaced, because the change may be in the part that it omits. Any other card only
 * takes the new form hash. The cards are locked first, so that a replacement copies the state left by a concurrent
 * decision.
 */
async function reviseCards(tx: Queryable, events: DispatchedEvent[], buildFields: BuildFields): Promise<CardRow[]> {
  if (events.length === 0) return [];
  const forms = [...indexBy(events, instanceKey).values()].map((event) => {
    const { tenantId, instanceId, seq, formHash } = event;
    const shown = buildFields(event);
    return {
      tenantId,
      instanceId,
      seq,
      hash: formHash,
      label: formatTitleWithSerial(event),
      shown,
      isCut: isTruncated(shown),
    };
  });
  return tx.query(sql`
    with live as (
      select card.*, seq, hash, label, shown, fields::jsonb <> shown::jsonb or title <> label or "isCut" as is_stale
      from json_to_recordset(${toJson(forms)}) as form (
        "tenantId" text, "instanceId" text, seq bigint, hash text, label text, shown json, "isCut" boolean),
        lateral (
          select * from zenith_bus.cards
          where instance_id = "instanceId" and tenant_id = "tenantId" and state <> 'closed' and event_seq < seq for update
        ) card
    ), stale as (
      select * from live where is_stale
    ), confirmed as (
      update zenith_bus.cards set form_hash = hash from live where cards.id = live.id and not is_stale
    ), closed as (
      update zenith_bus.cards set state = 'closed', ending = 'revised', refusal = null, updated_at = now()
      where id = any (array(select id from stale)) returning *
    ), opened as (
      insert into zenith_bus.cards (
        event_seq, offer_seq, tenant_id, user_id, instance_id, key, kind, task_id, title, node_name, initiator_name,
        fields, form_hash, link, state, by_email)
      select seq, offer_seq, tenant_id, user_id, instance_id, 'task ' || task_id || chr(10) || seq, kind, task_id, label,
        node_name, initiator_name, shown, hash, link, state, by_email
      from stale on conflict do nothing returning *
    )
    select * from closed union all select * from opened`);
}

/** Sends new and changed cards to their users' open pages and chat apps. */
export async function pushCards(tx: Writable, cards: CardRow[], options: CardOptions): Promise<void> {
  const pushes = cards.map((card) => ({
    tenantId: card.tenantId,
    userId: card.userId,
    type: 'chat:card',
    payload: cardView.parse(showCard(card, options)),
  }));
  await enqueuePushes(tx, pushes);
  await syncChatMessages(
    tx,
    cards.filter((card) => card.inChat),
  );
}

// How events open and close the cards in users' feeds.

import { indexBy, unique } from '../../base/collections.ts';
import { oneLine } from '../../base/one-line.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { sql, toJson, valuesOfEach } from '../../db/sql.ts';
import { type DispatchedEvent, instanceKey } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import { cardFieldsOf, isCopyTask, isCutShort, labelOf, linkOf } from '../facts.ts';
import { DEFAULT_POLICY, readPolicies } from '../notifications/policy.ts';
import type { CardRow, CardSettings } from './card.ts';
import { pushCards } from './push-cards.ts';

export async function updateCards(tx: Writable, events: DispatchedEvent[], settings: CardSettings): Promise<void> {
  const withFields = events.filter((event) => event.settings.cardFields?.length);
  const policyOf =
    withFields.length > 0
      ? await readPolicies(tx, unique(withFields.map((event) => event.tenantId)))
      : () => DEFAULT_POLICY;
  const fieldsOf: FieldsOf = (event) => cardFieldsOf(event, policyOf(event.tenantId).locale);

  const opened = await openCards(
    tx,
    events.flatMap((event) => newCards(event, fieldsOf, settings)),
  );
  const closed = await closeCards(tx, events.flatMap(closingsOf));
  const revised = await reviseCards(
    tx,
    events.filter((event) => event.formChanged),
    fieldsOf,
  );
  await pushCards(tx, [...opened, ...closed, ...revised], settings);
}

type FieldsOf = (event: DispatchedEvent) => CardRow['fields'];

/**
 * For each user whom the event offers a task, and for the initiator if it is a result.
 * A task that comes back gets a new card, so that a page which still shows the old one cannot decide it.
 */
function newCards(event: DispatchedEvent, fieldsOf: FieldsOf, { appLink }: CardSettings): object[] {
  const { tenantId, instanceId, instance, settings, seq: eventSeq } = event;
  const owners: object[] = [];
  for (const { kind, task, userIds } of event.changes) {
    if (kind !== 'offered' || isCopyTask({ task })) continue;
    const { taskId } = task;
    const card = {
      kind: 'approval',
      state: 'open',
      key: `task ${taskId}\n${eventSeq}`,
      taskId,
      nodeName: oneLine(task.nodeName),
      link: linkOf(appLink, { instanceId, task }),
    };
    owners.push(...userIds.map((userId) => ({ ...card, userId })));
  }
  if (instance && resultOf(event) && settings.notifyInitiator !== false) {
    const [userId, link] = [instance.initiatorId, linkOf(appLink, event)];
    owners.push({ kind: 'result', state: 'closed', key: `result ${eventSeq}`, ending: event.type, userId, link });
  }
  if (owners.length === 0) return [];

  const initiatorName = instance?.initiatorName && oneLine(instance.initiatorName);
  const card = {
    tenantId,
    instanceId,
    eventSeq,
    offerSeq: eventSeq,
    title: labelOf(event),
    initiatorName,
    fields: fieldsOf(event),
    formHash: event.formHash,
    byEmail: settings.notifyChannels?.email === true,
  };
  return owners.map((own) => ({ ...card, ...own }));
}

const CARD_TYPES = {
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
    sql`insert into zenith_bus.cards ${valuesOfEach(cards, CARD_TYPES)} on conflict do nothing returning *`,
  );
}

function closingsOf({ tenantId, instanceId, seq, changes }: DispatchedEvent): object[] {
  return changes.flatMap((change) => {
    if (change.kind !== 'withdrawn') return [];
    const { task, userIds, ending, takenBy } = change;
    const taker = { takerId: takenBy?.id, takerName: takenBy?.name && oneLine(takenBy.name) };
    return [{ tenantId, instanceId, seq, taskId: task.taskId, userIds, ending, ...taker }];
  });
}

/** Each card gets the first ending that came after it. */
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

/** Replaces the open cards whose fields or title these events may have changed, so that nobody approves an amount they have not seen. */
async function reviseCards(tx: Queryable, events: DispatchedEvent[], fieldsOf: FieldsOf): Promise<CardRow[]> {
  if (events.length === 0) return [];
  const forms = [...indexBy(events, instanceKey).values()].map((event) => {
    const { tenantId, instanceId, seq, formHash } = event;
    const shown = fieldsOf(event);
    return { tenantId, instanceId, seq, hash: formHash, label: labelOf(event), shown, isCut: isCutShort(shown) };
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

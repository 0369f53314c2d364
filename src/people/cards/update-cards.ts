// Opens, closes and revises users' cards as events arrive.

import type { News } from '../../approvals/news.ts';
import type { TaskChange } from '../../approvals/offers.ts';
import { IS_WANTED, wantedRows } from '../../approvals/store.ts';
import { buildCardFields, labelChangedFields, loadInstances } from '../../approvals/wording/shown-form.ts';
import { groupBy, unique } from '../../base/collections.ts';
import { type Locale, oneLine } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { type Sql, sql, toJson, valuesOfEach } from '../../db/sql.ts';
import { type InstanceKey, instanceKey } from '../../events/opened.ts';
import { resultOf } from '../../events/types.ts';
import { IS_NOT_ERASED } from '../directory/erasures.ts';
import { readPolicies } from '../directory/policy.ts';
import { readRecipients } from '../directory/recipients.ts';
import { buildAppLink, formatTitleWithSerial, peopleOf, withNames } from '../directory/subject.ts';
import { type UserKey, userKey } from '../directory/user.ts';
import type { CardOptions, CardRow } from './card.ts';

/** A card that is to be made, or brought up to date, from this news. */
interface Draft {
  news: News;
  userId: string;
  nodeKey?: string;
  row: object;
}

/** Without `offerSeqs`, it corrects the ending of the task's latest cards. */
type Closing = InstanceKey & { offerSeqs?: number[] };

type Content = Pick<CardRow, 'title' | 'initiatorName' | 'fields' | 'formHash' | 'changedFields'> & {
  byEmail: boolean;
};

/** Gives the cards that it has made or changed. */
export async function updateCards(tx: Queryable, news: News[], options: CardOptions): Promise<CardRow[]> {
  // Nobody needs the card of a task that an import both opens and ends.
  const taskKey = (each: News, { task }: TaskChange): string => `${instanceKey(each)}\n${task.taskId}`;
  const lastChanges = new Map(
    news.flatMap((each) => (each.imported ? each.changes.map((change) => [taskKey(each, change), change]) : [])),
  );
  const isWanted = (each: News, change: TaskChange): boolean =>
    !each.imported || lastChanges.get(taskKey(each, change))?.task.status === 'pending';
  const drafts = news.flatMap((each) =>
    draftCards(
      each,
      each.changes.filter((change) => isWanted(each, change)),
      options,
    ),
  );
  const contents = await buildContents(tx, drafts);
  const opened = await openCards(
    tx,
    drafts.map(({ row, userId }, n) => ({ ...row, ...contents[n], userId, changedFields: [] })),
  );
  const closed = await closeCards(tx, news.flatMap(listClosings));
  const revisions = groupBy(
    news.filter(({ revision }) => revision),
    instanceKey,
  );
  const revised = await reviseCards(tx, [...revisions.values()]);
  const read = news.filter(({ type }) => type === 'reading');
  const mended =
    read.length === 0
      ? []
      : await updateButtons(
          tx,
          sql`id = any (array(
    select card.id from ${wantedRows(read)}, lateral (select id from zenith_bus.cards where ${IS_WANTED} and state <> 'closed' offset 0) card))`,
        );
  return [...opened, ...closed, ...revised, ...mended];
}

/** Gives or takes the buttons of these cards, after a reading or a change of their source. */
export function updateButtons(tx: Queryable, isChosen: Sql): Promise<CardRow[]> {
  const canAct = sql`case when exists (
      select from zenith_bus.tasks
      where (instance_id, tenant_id, task_id) = (cards.instance_id, cards.tenant_id, cards.task_id collate "C")
        and strpos(state, '"linkOnly":true') > 0) then false
    else (select can_act from zenith_bus.sources where id = source_id) end`;
  return tx.query(sql`
    update zenith_bus.cards set can_act = ${canAct}, updated_at = now()
    where ${isChosen} and state <> 'closed' and can_act is distinct from ${canAct} returning *`);
}

/**
 * A card for each user to whom a task is offered, and one for the initiator at a result. A task that is offered again
 * gets a new card, so that a page which still shows the old card cannot decide it.
 */
function draftCards(news: News, changes: TaskChange[], { appLink }: CardOptions): Draft[] {
  const { tenantId, instanceId, approval, settings, seq, source } = news;
  const common = { tenantId, instanceId, sourceId: source?.id ?? 0, eventSeq: seq, offerSeq: seq };
  const drafts = changes.flatMap(({ kind, task, userIds }): Draft[] => {
    if (kind !== 'offered' || task.isCc) return [];
    const { taskId, nodeKey, nodeName } = task;
    const link = buildAppLink(appLink, { instanceId, task, source });
    const row = {
      ...common,
      kind: 'approval',
      state: 'open',
      key: `task ${taskId}\n${seq}`,
      taskId,
      nodeName: oneLine(nodeName),
      link,
      canAct: task.linkOnly ? false : source?.canAct,
    };
    return userIds.map((userId) => ({ news, userId, nodeKey, row }));
  });
  if (!approval.initiatorId || !resultOf(news) || news.imported || settings.notifyInitiator === false) return drafts;
  const row = {
    ...common,
    kind: 'result',
    state: 'closed',
    key: `result ${seq}`,
    ending: news.type,
    link: buildAppLink(appLink, news),
  };
  return [...drafts, { news, userId: approval.initiatorId, row }];
}

/** What each card shows, in its reader's language. */
async function buildContents(tx: Queryable, drafts: Omit<Draft, 'row'>[]): Promise<Content[]> {
  const all = unique(drafts.map(({ news }) => news));
  const withFields = new Set(all.filter(({ settings }) => settings.cardFields?.length));
  const edited = new Set(
    all.filter(({ approval, revision }) => revision?.before.formHash && revision.before.formHash !== approval.formHash),
  );
  const before = (news: News): News => ({
    ...news,
    approval: { ...news.approval, sources: news.revision?.before.sources ?? {} },
  });
  const instanceOf = await loadInstances(tx, [...withFields, ...edited, ...[...edited].map(before)]);

  const readers = drafts.flatMap(({ news, userId }): UserKey[] =>
    withFields.has(news) ? [{ tenantId: news.tenantId, userId }] : [],
  );
  const unnamed = all.filter(({ approval }) => !approval.initiatorName).flatMap(peopleOf);
  const recipients = await readRecipients(tx, [...readers, ...unnamed]);
  const findPolicy =
    readers.length > 0 ? await readPolicies(tx, unique(readers.map(({ tenantId }) => tenantId))) : undefined;

  const build = (news: News, nodeKey: string | undefined, locale: Locale | undefined): Content => {
    const { approval, settings } = withNames(news, recipients);
    return {
      title: formatTitleWithSerial(news),
      initiatorName: approval.initiatorName ? oneLine(approval.initiatorName) : null,
      fields: locale ? buildCardFields(news, instanceOf(news, nodeKey), locale) : [],
      changedFields: edited.has(news)
        ? labelChangedFields(news, instanceOf(before(news), nodeKey), instanceOf(news, nodeKey))
        : [],
      formHash: approval.formHash ?? null,
      byEmail: settings.notifyChannels?.email === true,
    };
  };
  // A task's candidates share their content.
  const built = new Map<string, Content>();
  return drafts.map(({ news, userId, nodeKey }) => {
    const { tenantId, seq } = news;
    const locale = withFields.has(news)
      ? (recipients.get(userKey({ tenantId, userId }))?.locale ?? findPolicy?.(tenantId).locale)
      : undefined;
    const key = `${seq} ${news.type} ${locale} ${nodeKey}`;
    const content = built.get(key) ?? build(news, nodeKey, locale);
    built.set(key, content);
    return content;
  });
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
  changedFields: 'json',
  formHash: 'text',
  byEmail: 'boolean',
  link: 'text',
  sourceId: 'bigint',
  canAct: 'boolean',
  state: 'text',
  ending: 'text',
};

async function openCards(tx: Queryable, cards: object[]): Promise<CardRow[]> {
  if (cards.length === 0) return [];
  return tx.query(
    sql`insert into zenith_bus.cards ${valuesOfEach(cards, COLUMN_TYPES)} where ${IS_NOT_ERASED} on conflict do nothing returning *`,
  );
}

function listClosings({ tenantId, instanceId, changes }: News): Closing[] {
  return changes.flatMap((change) => {
    if (change.kind === 'offered') return [];
    const { task, userIds, ending, takenBy } = change;
    const offerSeqs = change.kind === 'withdrawn' ? change.offerSeqs : undefined;
    const taker = { takerId: takenBy?.id, takerName: takenBy?.name && oneLine(takenBy.name) };
    return [{ tenantId, instanceId, taskId: task.taskId, offerSeqs, userIds, ending, ...taker }];
  });
}

/**
 * `offset 0` stops the planner from flattening a subquery into a join, which keeps it one look-up for each closing. The
 * last `state` test is checked again if a decision closes the card while this statement waits for the row.
 */
async function closeCards(tx: Queryable, closings: Closing[]): Promise<CardRow[]> {
  const update = (given: Closing[], isCard: Sql, isStill: Sql): Promise<CardRow[]> | [] =>
    given.length === 0
      ? []
      : tx.query(sql`
    update zenith_bus.cards set state = 'closed', ending = closing.ending, refusal = null, updated_at = now(),
      taken_by_id = nullif("takerId", user_id), taken_by_name = case when "takerId" <> user_id then coalesce("takerName", (
        select name from zenith_bus.recipients where tenant_id = cards.tenant_id and user_id = "takerId")) end
    from (
      select card.id, wanted.ending, "takerId", "takerName"
      from ${wantedRows(given, (closing) => closing, sql`, "taskId" text, "offerSeqs" bigint[], "userIds" text[], ending text, "takerId" text, "takerName" text`)},
        lateral (select * from zenith_bus.cards where ${IS_WANTED} and task_id = "taskId" and ${isCard} and ${isStill} offset 0) card
    ) closing
    where cards.id = closing.id and ${isStill}
    returning cards.*`);
  const isWithdrawn = sql`offer_seq = any ("offerSeqs") and user_id = any ("userIds")`;
  const isLatest = sql`offer_seq = (select max(offer_seq) from zenith_bus.cards where ${IS_WANTED} and task_id = "taskId")`;
  const wasInferred = sql`(cards.ending = 'skipped' or starts_with(cards.ending, 'instance.'))`;
  return [
    ...(await update(
      closings.filter(({ offerSeqs }) => offerSeqs?.length),
      isWithdrawn,
      sql`cards.state <> 'closed'`,
    )),
    ...(await update(
      closings.filter(({ offerSeqs }) => !offerSeqs),
      isLatest,
      wasInferred,
    )),
  ];
}

/**
 * A card stands for one title and one version of the whole form, so after any change of them a new card replaces it. If
 * only its labels or settings have changed, it is mended in place. The cards are locked first, so that a replacement
 * copies the state left by a concurrent decision.
 */
async function reviseCards(tx: Queryable, byInstance: News[][]): Promise<CardRow[]> {
  if (byInstance.length === 0) return [];
  const latest = byInstance.map((own) => ({
    ...(own.at(-1) as News),
    revision: own[0]?.revision,
  }));
  const live = await tx.query<CardRow & { n: number; task: string; byEmail: boolean }>(sql`
    select n, card.*, (select state from zenith_bus.tasks where ${IS_WANTED} and task_id = card.task_id collate "C") as task
    from ${wantedRows(latest)}, lateral (select * from zenith_bus.cards where ${IS_WANTED} and state <> 'closed' order by id for update) card`);
  const drafts = live.map(({ n, userId, task }) => ({
    news: latest[n] as News,
    userId,
    nodeKey: JSON.parse(task)?.nodeKey,
  }));
  const contents = await buildContents(tx, drafts);

  const [stale, mended]: [(CardRow & Content)[], object[]] = [[], []];
  for (const [index, card] of live.entries()) {
    const [content, { seq }] = [contents[index] as Content, latest[card.n] as News];
    const shown = ({ fields, initiatorName, byEmail }: Content): string => toJson([fields, initiatorName, byEmail]);
    // The key also has the card that it replaces, since one fact may both offer a task and change the form.
    const replacement = { ...card, ...content, eventSeq: seq, key: `task ${card.taskId}\n${seq}\n${card.id}` };
    if (card.formHash !== content.formHash || card.title !== content.title) stale.push(replacement);
    else if (shown(card) !== shown(content)) mended.push({ ...content, id: card.id });
  }
  const changed =
    stale.length + mended.length === 0
      ? []
      : await tx.query<CardRow>(sql`
    with closed as (
      update zenith_bus.cards set state = 'closed', ending = 'revised', refusal = null, updated_at = now()
      where id = any (${stale.map(({ id }) => id)}::bigint[]) returning *
    ), mended as (
      update zenith_bus.cards set fields = given.fields, initiator_name = "initiatorName", by_email = "byEmail", updated_at = now()
      from json_to_recordset(${toJson(mended)}) as given (id bigint, fields json, "initiatorName" text, "byEmail" boolean)
      where cards.id = given.id returning cards.*
    )
    select * from closed union all select * from mended`);
  return [...changed, ...(await openCards(tx, stale))];
}

// Applies events and readings to the rows of their instances, in one transaction, and gives the news of each.

import { groupBy, indexBy, unique } from '../base/collections.ts';
import { countCpuTime } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { definitionKey, recordDefinitions } from '../events/definitions.ts';
import { type Fact, parseFact } from '../events/facts.ts';
import { type InstanceKey, instanceKey, type OpenedEvent } from '../events/opened.ts';
import type { Owner } from '../host/host.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { Approval, endsTasks } from './approval.ts';
import { CachedApproval, type Cause, SHORT_HISTORY } from './cached-approval.ts';
import { keepInstances } from './instances.ts';
import { findRepair, type News, showsOtherwise } from './news.ts';
import { describeChanges, listChanges, listFormsRead, type Reading, scheduleReading } from './readings.ts';
import {
  type InstanceRow,
  readInstanceRows,
  readTasks,
  taskIdsIn,
  withSources,
  writeInstanceRows,
  writeTasks,
} from './rows.ts';
import { hasPrompt, historyTooLarge, IS_WANTED, noteFormsRead, readFacts, storeFacts, wantedRows } from './store.ts';

/** What is new of one instance. */
export interface Update extends InstanceKey {
  events: OpenedEvent[];
  reading?: Reading;
}

export interface CacheDeps {
  cipher: Cipher;
  /** Whether instances are to be given a time for their next reading. */
  isReadable(owner: Owner): boolean;
}

export interface Applied {
  news: News[];
  /** Each event, with its instance's node listeners. */
  events: (OpenedEvent & { bringsFirstListeners?: boolean })[];
}

interface Work extends Update {
  cached: CachedApproval;
  /** Pauses when it needs the instance's history. */
  steps: Generator<void, void>;
}

export async function applyUpdates(tx: Queryable, deps: CacheDeps, updates: Update[]): Promise<Applied> {
  if (updates.length === 0) return { news: [], events: [] };
  // Rows are locked in one order, since readings change them beside dispatch.
  const byKey = indexBy(updates, instanceKey);
  const keys = [...byKey.keys()].sort().map((key) => byKey.get(key) as Update);
  const rows = await readInstanceRows(tx, keys, sql`for no key update`);
  const fresh = updates.filter((update) => !rows.has(instanceKey(update)) && update.events.length > 0);
  for (const row of await withSources(tx, await makeRows(tx, fresh))) rows.set(instanceKey(row), row);

  const known = updates.filter((update) => rows.has(instanceKey(update)));
  const rowOf = (update: Update): InstanceRow => rows.get(instanceKey(update)) as InstanceRow;
  const tasks = await readTasks(
    tx,
    known.map((update) => findNeededTasks(update, rowOf(update))),
  );
  const works = known.map((update, n): Work => {
    const cached = new CachedApproval(rowOf(update), tasks[n] ?? []);
    const { tenantId, instanceId, events, reading } = update;
    return { tenantId, instanceId, events, reading, cached, steps: applyUpdate(cached, update) };
  });

  await noteFormsRead(
    tx,
    works.flatMap(({ tenantId, instanceId, reading, cached }) =>
      reading ? listFormsRead(reading, cached.row.readSeq).map((fact) => ({ tenantId, instanceId, ...fact })) : [],
    ),
  );
  const paused = countCpuTime(() => works.filter(({ steps }) => !steps.next().done));
  await loadHistories(tx, paused);
  countCpuTime(() => paused.map(({ steps }) => steps.next()));

  const events = works.flatMap((work) => applyListeners(deps.cipher, work));
  const readable = works.filter(({ cached }) => deps.isReadable(cached.row));
  const stillOwed = await findStillOwed(tx, readable);
  for (const work of readable) scheduleReading(work.cached, work, stillOwed.has(work));
  await save(tx, works);
  return { news: works.flatMap(({ cached }) => withFirstDescription(cached.news)), events };
}

/** Those whose reading has failed for so long that its schedule looks like that of a quiet instance. */
async function findStillOwed(tx: Queryable, works: Work[]): Promise<Set<Work>> {
  const unread = works.filter(({ reading, cached }) => !reading && cached.row.readAt !== null);
  if (unread.length === 0) return new Set();
  const rangeOf = ({ cached, events }: Work): object => ({ after: cached.row.readSeq, last: events.at(-1)?.seq });
  const owed = await tx.query<{ n: number }>(sql`
    select n from ${wantedRows(unread, rangeOf, sql`, after bigint, last bigint`)}
    where ${hasPrompt(sql`wanted.after`, sql`wanted.last`)}`);
  return new Set(owed.map(({ n }) => unread[n] as Work));
}

/** A task that is applied together with its late instance need not first be shown without it. */
function withFirstDescription(news: News[]): News[] {
  const first = news.findIndex(({ approval }) => approval.sources.rest);
  const { approval, settings } = news[first] ?? {};
  return approval && settings ? news.map((each, n) => (n < first ? { ...each, approval, settings } : each)) : news;
}

export function groupUpdates(items: { event: OpenedEvent; reading?: Reading }[]): Update[] {
  return [...groupBy(items, ({ event }) => instanceKey(event)).values()].map((own) => {
    const { tenantId, instanceId } = (own[0] as (typeof own)[number]).event;
    const reading = own.findLast((item) => item.reading)?.reading;
    return { tenantId, instanceId, events: own.map(({ event }) => event), reading };
  });
}

/** The form that a reading shows counts for the events that prompted it, and the tasks that it shows come after them. */
function* applyUpdate(cached: CachedApproval, { events, reading }: Update): Generator<void, void> {
  function* add(fact: Fact | undefined, cause: Cause): Generator<void, void> {
    while (fact && !cached.add(fact, cause)) yield;
  }
  const usable = cached.row.unapplied === 0 ? reading : undefined;
  cached.ahead = usable?.tasks;
  if (usable) yield* add(describeChanges(usable, cached), usable.cause);
  let cause: Cause = reading?.cause ?? { eventId: '', eventSeq: null, sameKeysBefore: null };
  for (const { fact, eventId, seq: eventSeq, sameKeysBefore } of events) {
    cause = { eventId, eventSeq, sameKeysBefore, imported: fact.imported };
    yield* add(fact, cause);
  }
  cached.ahead = undefined;
  if (cached.row.unapplied > 0 && cached.history === undefined) yield;
  cached.catchUp(cached.row.eventSeq, cause);
  if (!usable || cached.row.unapplied > 0) return;
  yield* add(listChanges(usable, cached), usable.cause);
  cached.catchUp(usable.tasks?.id ?? 0, usable.cause);
  cached.row.readSeq = Math.max(cached.row.readSeq, usable.last.seq);
}

function findNeededTasks(
  { tenantId, instanceId, events, reading }: Update,
  row: InstanceRow,
): Parameters<typeof readTasks>[1][number] {
  if (row.state === null) return { tenantId, instanceId, taskIds: [] };
  const facts = [...events.map(({ fact }) => fact), ...(reading?.tasks ? [reading.tasks] : [])];
  const trial = new Approval(JSON.parse(row.state));
  const revises = (fact: Fact): boolean => {
    const before = trial.state;
    trial.apply({ ...fact, task: undefined, listed: undefined });
    return showsOtherwise(before, trial.state) || findRepair(before, trial.state) !== undefined;
  };
  const needsOpen = reading || facts.some((fact) => endsTasks(fact) || (fact.instance && revises(fact)));
  return { tenantId, instanceId, taskIds: unique(facts.flatMap(taskIdsIn)), also: needsOpen ? 'open' : undefined };
}

async function makeRows(tx: Queryable, updates: Update[]): Promise<InstanceRow[]> {
  if (updates.length === 0) return [];
  const firsts = updates.map(({ events }) => events[0] as OpenedEvent);
  // An instance that has a sheet keeps its facts when retention deletes its rows.
  const known = await tx.query<{ n: number }>(sql`
    select n from ${wantedRows(firsts, ({ seq }) => ({ first: seq }), sql`, first bigint`)}
    where exists (select from zenith_bus.facts where ${IS_WANTED} and id < first offset 0)`);
  const hasFacts = new Set(known.map(({ n }) => n));

  const all = updates.flatMap(({ events }) => events);
  const named = all.filter(({ fact }) => fact.instance?.definitionName);
  const seen = [...indexBy([...firsts, ...named], definitionKey).values()].map(({ tenantId, definitionId, fact }) => ({
    tenantId,
    definitionId,
    name: fact.instance?.definitionName ?? null,
  }));
  const settings = new Map(
    (await recordDefinitions(tx, seen)).map((row) => [definitionKey(row), JSON.stringify(row.settings)]),
  );
  return firsts.map((event, n) => ({
    tenantId: event.tenantId,
    instanceId: event.instanceId,
    definitionId: event.definitionId,
    sourceId: event.sourceId ?? 0,
    state: null,
    settings: settings.get(definitionKey(event)) ?? '{}',
    listeners: null,
    hostIds: stringifyExact([event.value.tenantId, event.value.instanceId]),
    firstSeq: event.seq,
    eventSeq: 0,
    factCount: 0,
    unapplied: hasFacts.has(n) ? 1 : 0,
    readSeq: 0,
    readAt: null,
    readGapMs: 0,
  }));
}

/**
 * A long history is worked out again for the last event that waits, or once a quarter of it is new. So events that all
 * come late still take a time in proportion to their number.
 */
async function loadHistories(tx: Queryable, works: Work[]): Promise<void> {
  const long = works.filter(({ cached: { row }, events }) => {
    return events.length > 0 && row.factCount > Math.max(SHORT_HISTORY, 4 * (row.unapplied + events.length));
  });
  if (long.length > 0) {
    const describe = (work: Work): object => ({ key: `dispatch ${instanceKey(work)}`, last: work.events.at(-1)?.seq });
    // "between" keeps the planner on the index of order keys, as in jobs/order.sql.
    const waiting = await tx.query<{ n: number }>(sql`
      select n from ${wantedRows(long, describe, sql`, key text, last bigint`)} where exists (
        select from zenith_bus.job_queue
        where order_key between key and key and finished_at is null and event_seq > last
          and exists (select from zenith_bus.facts where ${IS_WANTED} and id = event_seq offset 0) offset 0)`);
    for (const { n } of waiting) (long[n] as Work).cached.history = null;
  }

  const needy = works.filter(({ cached }) => cached.history === undefined);
  if (needy.length === 0) return;
  const facts = await readFacts(tx, needy);
  const tasks = await readTasks(
    tx,
    needy.map((work) => ({ ...work, taskIds: [], also: 'all' })),
  );
  for (const [n, { cached }] of needy.entries()) {
    const rows = facts[n];
    if (!rows) throw historyTooLarge();
    cached.history = countCpuTime(() => rows.map(parseFact));
    cached.addTasks(tasks[n] ?? []);
  }
}

/** Listeners hold credentials, so they are no part of a fact. An instance has those of its newest snapshot. */
function applyListeners(cipher: Cipher, { events, cached: { row, approval } }: Work): Applied['events'] {
  // A source's engine calls its own.
  if (row.sourceId) return events.map((event) => ({ ...event, listeners: undefined }));
  const aad = (): string => aadFor('instances.listeners', instanceKey(row));
  let listeners: OpenedEvent['listeners'];
  return events.map((event) => {
    const bringsFirstListeners =
      event.listeners &&
      !row.listeners &&
      event.type === 'instance.created' &&
      event.seq > row.firstSeq &&
      approval.state.round === 1;
    const hasSnapshot = (event.value.instance as { definitionSnapshot?: unknown } | undefined)?.definitionSnapshot;
    if (hasSnapshot && (!row.listeners || (approval.state.snapshotId ?? event.seq) >= event.seq)) {
      listeners = event.listeners;
      row.listeners = listeners ? cipher.sealJson(listeners, aad()) : null;
    }
    if (!row.listeners) return event;
    listeners ??= cipher.openJson(row.listeners, aad());
    return { ...event, listeners: event.listeners ?? listeners, bringsFirstListeners };
  });
}

async function save(tx: Queryable, works: Work[]): Promise<void> {
  if (works.length === 0) return;
  await writeInstanceRows(
    tx,
    works.map(({ cached }) => [cached.row, cached.approval.state]),
  );
  await writeTasks(
    tx,
    works.flatMap(({ cached: { row, tasks, changedTasks } }) =>
      [...changedTasks].map((taskId) => [row, tasks.get(taskId)] as Parameters<typeof writeTasks>[1][number]),
    ),
  );
  const read = works.flatMap((work) => work.cached.readings.map((fact): [Work, Fact] => [work, fact]));
  await storeFacts(tx, read);
  const named = read.flatMap(([{ tenantId, cached }, { instance }]) => {
    const { definitionId } = cached.row;
    return definitionId && instance?.definitionName ? [{ tenantId, definitionId, name: instance.definitionName }] : [];
  });
  if (named.length > 0) await recordDefinitions(tx, [...indexBy(named, definitionKey).values()]);
  await keepInstances(
    tx,
    read.flatMap(([{ tenantId, instanceId, reading }, { id, instance }]) =>
      instance && reading?.written ? [{ tenantId, instanceId, id, instance: reading.written }] : [],
    ),
  );
}

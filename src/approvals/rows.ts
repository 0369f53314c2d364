// The rows of `instances` and `tasks`. They are a cache of the model, beside what the bus has done about it.
import { indexBy, unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { replacing, sql, valuesOfEach } from '../db/sql.ts';
import { MAX_CANDIDATES } from '../events/facts.ts';
import { type InstanceKey, instanceKey, type OpenedEvent } from '../events/opened.ts';
import { endsTasks, hasEnded, type State } from './approval.ts';
import type { SourceBrief } from './news.ts';
import type { Offer, OfferedTask } from './offers.ts';
import { sharesOf, TIMED_OUTCOMES } from './shares.ts';
import { IS_WANTED, wantedRows } from './store.ts';
import { usersWhoMayAct } from './task.ts';

/** Longer business numbers are indexed by their start. */
const INDEXED_LENGTH = 256;
/** About what is written to tell one person: a notification, a card and their pushes. */
export const PERSON_BYTES = 2_000;

/** For a row of `tasks`. The index `tasks_open` has the same condition. */
export const IS_OPEN_TASK = sql`status in ('pending', 'waiting')`;

export interface InstanceRow extends InstanceKey {
  definitionId: string | null;
  /** 0 for the host. */
  sourceId: number;
  source?: SourceBrief | null;
  /** The JSON of its `State`. Null until the model has first run. */
  state: string | null;
  /** The JSON of the settings that its definition had when the bus first saw it. */
  settings: string;
  listeners: string | null;
  /** The JSON of its tenant's id and its own, which the host gets back as it published them. */
  hostIds: string | null;
  firstSeq: number;
  /** The last of its events that has been dispatched. */
  eventSeq: number;
  factCount: number;
  /** How many facts `state` does not take into account yet: see cache.ts. */
  unapplied: number;
  /** The engine has been read since this event. */
  readSeq: number;
  /** When it is to be read next, and how long the wait after that is. */
  readAt: Date | null;
  readGapMs: number;
}

export interface TaskKey extends InstanceKey {
  taskId: string;
}

export async function readInstanceRows(
  db: Queryable,
  keys: InstanceKey[],
  lock = sql``,
): Promise<Map<string, InstanceRow>> {
  const rows = await db.query<InstanceRow>(sql`
    select known.* from ${wantedRows(keys)}, lateral (select * from zenith_bus.instances where ${IS_WANTED} limit 1 ${lock}) known`);
  return indexBy(await withSources(db, rows), instanceKey);
}

export async function withSources(db: Queryable, rows: InstanceRow[]): Promise<InstanceRow[]> {
  const ids = unique(rows.flatMap(({ sourceId }) => sourceId || []));
  if (ids.length === 0) return rows;
  const sources = await db.query<SourceBrief>(
    sql`select id, can_act, links from zenith_bus.sources where id = any (${ids})`,
  );
  return rows.map((row) => ({ ...row, source: sources.find(({ id }) => id === row.sourceId) }));
}

/** For each instance, the tasks with these ids, and beside them none, the open ones or all. */
export async function readTasks(
  db: Queryable,
  wanted: (InstanceKey & { taskIds: string[]; also?: 'open' | 'all' })[],
): Promise<OfferedTask[][]> {
  const tasks: OfferedTask[][] = wanted.map(() => []);
  if (wanted.every(({ taskIds, also }) => taskIds.length === 0 && !also)) return tasks;
  const given = wantedRows(wanted, ({ taskIds, also }) => ({ taskIds, also }), sql`, "taskIds" text[], also text`);
  const own = sql`select state, offers from zenith_bus.tasks where ${IS_WANTED}`;
  const rows = await db.query<{ n: number; state: string | null; offers: Offer[] | null }>(sql`
    select n, task.* from ${given}, lateral (
      select named.* from unnest("taskIds") id, lateral (${own} and task_id = id limit 1) named
      union all (${own} and also = 'open' and ${IS_OPEN_TASK} offset 0)
      union all (${own} and also = 'all' offset 0)) task`);
  for (const { n, state, offers } of rows) if (state) tasks[n]?.push({ task: JSON.parse(state), offers: offers ?? [] });
  return tasks;
}

export async function readTask(db: Queryable, key: TaskKey): Promise<OfferedTask | undefined> {
  return (await readTasks(db, [{ ...key, taskIds: [key.taskId] }]))[0]?.[0];
}

const INSTANCE_TYPES = {
  definitionId: 'text',
  title: 'text',
  status: 'text',
  ended: 'boolean',
  outcome: 'text',
  durationMs: 'float8',
  serialNo: 'text',
  bizId: 'text',
  formHash: 'text',
  startedAt: 'timestamptz',
  lastEventAt: 'timestamptz',
  bytes: 'integer',
  listeners: 'text',
  hostIds: 'text',
  eventSeq: 'bigint',
  factCount: 'integer',
  unapplied: 'integer',
  readSeq: 'bigint',
  readAt: 'timestamptz',
  readGapMs: 'integer',
};

export async function writeInstanceRows(tx: Queryable, instances: [InstanceRow, State][]): Promise<void> {
  // Spreading `row` into a literal with more fields would take as long as the whole step of the model.
  const rows = instances.map(([row, state]) => ({
    tenantId: row.tenantId,
    instanceId: row.instanceId,
    definitionId: row.definitionId,
    sourceId: row.sourceId,
    firstSeq: row.firstSeq,
    settings: row.settings,
    listeners: row.listeners ?? undefined,
    hostIds: row.hostIds,
    eventSeq: row.eventSeq,
    factCount: row.factCount,
    unapplied: row.unapplied,
    readSeq: row.readSeq,
    readAt: row.readAt ?? undefined,
    readGapMs: row.readGapMs,
    title: state.title,
    status: state.status,
    ended: hasEnded(state),
    outcome: state.stop?.result ?? 'open',
    durationMs: durationOf(state),
    serialNo: state.serialNo?.slice(0, INDEXED_LENGTH),
    bizId: state.bizId?.slice(0, INDEXED_LENGTH),
    formHash: state.formHash,
    startedAt: new Date(state.startedAt ?? 0).toISOString(),
    lastEventAt: new Date(state.eventAt ?? state.startedAt ?? 0).toISOString(),
    bytes: state.sources.formData?.[1] ?? 0,
    state: JSON.stringify(state),
  }));
  const types = {
    tenantId: 'text',
    instanceId: 'text',
    sourceId: 'bigint',
    firstSeq: 'bigint',
    settings: 'text',
    ...INSTANCE_TYPES,
  };
  await tx.query(sql`
    insert into zenith_bus.instances ${valuesOfEach(rows, types, 'state')}
    on conflict (instance_id, tenant_id) do update set ${replacing([...Object.keys(INSTANCE_TYPES), 'state'])}`);
}

/** From the first submission to the result. Undefined if the bus did not see that submission. */
function durationOf({ stop, startedAt = 0, isSubmitted, wasBegunUnseen, round }: State): number | undefined {
  const isStartKnown = round === 1 ? isSubmitted : !wasBegunUnseen;
  return stop && TIMED_OUTCOMES.includes(stop.result) && isStartKnown
    ? (stop.firstAt ?? stop.at) - startedAt
    : undefined;
}

const TASK_TYPES = {
  status: 'text',
  holderIds: 'text[]',
  since: 'timestamptz',
  dueAt: 'timestamptz',
  offers: 'jsonb',
  nodeKey: 'text',
  nodeName: 'text',
  shares: 'jsonb',
};

export async function writeTasks(tx: Queryable, tasks: [InstanceKey, OfferedTask][]): Promise<void> {
  if (tasks.length === 0) return;
  const rows = tasks.map(([{ tenantId, instanceId }, { task, offers }]) => {
    // Only a task that waits for a decision has what lists search by.
    const isListed = task.status === 'pending' && !task.isCc;
    return {
      tenantId,
      instanceId,
      taskId: task.taskId,
      status: task.status,
      offers: offers.length > 0 ? offers : undefined,
      state: JSON.stringify(task),
      nodeKey: task.nodeKey,
      nodeName: task.nodeName,
      shares: sharesOf(task),
      holderIds: isListed ? usersWhoMayAct(task) : undefined,
      since: isListed ? new Date(task.since) : undefined,
      dueAt: isListed && task.dueAt ? new Date(task.dueAt) : undefined,
    };
  });
  const types = { tenantId: 'text', instanceId: 'text', taskId: 'text', ...TASK_TYPES };
  await tx.query(sql`
    insert into zenith_bus.tasks ${valuesOfEach(rows, types, 'state')}
    on conflict (instance_id, tenant_id, task_id) do update set ${replacing([...Object.keys(TASK_TYPES), 'state'])}`);
}

export function taskIdsIn({ task, listed = [] }: Pick<OpenedEvent['fact'], 'task' | 'listed'>): string[] {
  return (task ? [task, ...listed] : listed).map(({ taskId }) => taskId);
}

/**
 * A small event can make the bus load a large instance, or tell many people, so batches are cut by this: for each event,
 * about how many bytes are read and written beside its own.
 */
export async function weighEvents(db: Queryable, events: OpenedEvent[]): Promise<number[]> {
  const describe = ({ fact }: OpenedEvent): object => ({ ids: taskIdsIn(fact), ends: endsTasks(fact) });
  const own = sql`select octet_length(state) + ${PERSON_BYTES} * coalesce(jsonb_array_length(offers), 0) as bytes from zenith_bus.tasks where ${IS_WANTED}`;
  const rows = await db.query<{ n: number; instance: number; tasks: number }>(sql`
    select n, instance, (
      select coalesce(sum(bytes), 0) from (
        select named.* from unnest(ids) id, lateral (${own} and task_id = id limit 1) named
        union all (${own} and ends and ${IS_OPEN_TASK} offset 0)) task) as tasks
    from ${wantedRows(events, describe, sql`, ids text[], ends boolean`)}, lateral (
      select bytes + octet_length(state) + octet_length(settings) + coalesce(octet_length(listeners), 0) as instance
      from zenith_bus.instances where ${IS_WANTED} limit 1) known`);
  const [known, seen] = [indexBy(rows, ({ n }) => n), new Set<string>()];
  return events.map((event, n) => {
    const { instance = 0, tasks = 0 } = known.get(n) ?? {};
    // Events of one instance share its row, though each still works on it. A candidate's id takes at least 2 bytes.
    const isShared = seen.size === seen.add(instanceKey(event)).size;
    const candidates = Math.min((event.fact.task?.candidates?.length ?? 0) / 2, MAX_CANDIDATES);
    return tasks + (isShared ? instance / 8 : instance) + PERSON_BYTES * candidates;
  });
}

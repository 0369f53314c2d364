// A fact is what one event, or one reading of the engine, says of an approval. It is stored with the event and outlives
// it, so its JSON is a stored format.
import { hostIdText } from '../api/host-id.ts';
import { parseTime } from '../api/time.ts';
import { hashJsonValue } from '../json/canonical.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import {
  type CheckedEvent,
  type CheckedInstance,
  type CheckedTask,
  type DefinitionSettings,
  nameOfNode,
} from './schema.ts';
import { type EventType, TASK_ENDINGS } from './types.ts';

export const MAX_CANDIDATES = 500;
const MAX_NAME_LENGTH = 1_000;
/** Some hosts write a zero date, such as 0001-01-01 or 1970-01-01, for a task that is never due. */
const EARLIEST_DUE_MS = Date.parse('1971-01-01');

/** The parts of an instance that a fact may carry or leave out. `rest` is the required fields and the host's own. */
export const PARTS = [
  'rest',
  'formData',
  'formSnapshot',
  'serialNo',
  'initiatorName',
  'definitionName',
  'bizType',
  'bizId',
] as const;
export type Part = (typeof PARTS)[number];

/** A set of parts is stored as bits. */
export function bitOf(part: Part): number {
  return 1 << PARTS.indexOf(part);
}

export interface Person {
  id: string;
  name?: string | null;
}

/** Where a fact stands. Times are epoch milliseconds. */
export interface Position {
  /** An event's `seq`. A reading draws its own from the same sequence. */
  id: number;
  /** Its place in the order of publishing. A reading has that of the event which it follows. */
  seq: number;
  at: number;
  /** The host gave no time, so `at` says only when the bus got it. */
  timeSupplied?: boolean;
}

export interface Statement {
  /** `listed` holds only tasks, which nobody is told of. */
  type: EventType | 'reading' | 'listed';
  timeSupplied?: boolean;
  /** The source that published it, if not the host. */
  sourceId?: number;
  /** It is of the past, and causes nothing. */
  imported?: true;
  eventId?: string;
  actor?: Person;
  comment?: string;
  node?: { key: string; name: string };
  task?: Mention;
  listed?: Mention[];
  /** The instance's status, as the host names it. */
  status?: string;
  instance?: Description;
  /** For a reading that was not made just after the events that it counts for: when it was made. */
  readAt?: number;
  /** For a reading that came late: the last event for which it counts, though the form may have changed after it. */
  doubtUntilSeq?: number;
  /** For a reading: the last event after which an earlier reading still showed the old form. */
  sameUntilSeq?: number;
  /** For an event without the form: the hash of that which the first reading after it showed, if it may be a new one. */
  formWhenRead?: string;
}

export interface Fact extends Statement, Position {}

/** The instance in brief. Its form stays where the host put it: see approvals/instances.ts. */
export interface Description {
  carries: number;
  /** The size of the JSON that has it. */
  bytes: number;
  title?: string;
  initiatorId?: string;
  initiatorName?: string;
  definitionName?: string;
  serialNo?: string;
  bizType?: string;
  bizId?: string;
  formHash?: string;
  /** From its snapshot. */
  settings?: DefinitionSettings;
  /** By node key, the fields that the node's people may not see. */
  hiddenFields?: [nodeKey: string, fields: string[]][];
}

/** What a fact says of one task. */
export interface Mention {
  taskId: string;
  status: string;
  nodeKey?: string;
  nodeName: string;
  isCc?: boolean;
  /** Null if the fact says that nobody holds it. Absent if it does not say. */
  assigneeId?: string | null;
  assigneeName?: string;
  /** The JSON of `candidateIds`, as it was published, and cut after the first one over the limit. */
  candidates?: string;
  /** The JSON of its `PublishedIds`, while it may be decided. */
  publishedIds?: string;
  comment?: string;
  actionAt?: number;
  dueAt?: number;
  linkOnly?: boolean;
}

/** Each a number or a string, as the host wrote it. */
export type PublishedIds = [tenantId: unknown, instanceId: unknown, taskId: unknown, assigneeId: unknown];

type Written = Record<string, unknown>;

/** Whether it is an event without the form, which calls for a reading of the engine. */
export function isPrompt({ type, instance, imported }: Fact): boolean {
  return type !== 'reading' && type !== 'listed' && !imported && !instance?.formHash;
}

export function isOpen({ status }: { status: string }): boolean {
  return status === 'pending' || status === 'waiting';
}

export function candidatesOf({ candidates }: Pick<Mention, 'candidates'>): string[] {
  return candidates ? (parseExact(candidates) as unknown[]).map((id) => hostIdText(id) as string) : [];
}

/** `written` is the event as the host wrote it, with its defaults, and `bytes` its size. */
export function statementOf(event: CheckedEvent, written: Written, bytes: number, zone: string): Statement {
  const { type, actor, instance } = event;
  const task = 'task' in event ? event.task : undefined;
  const listed = instance ? listTasks(instance, written, zone) : undefined;
  const status = task && ((isOpen(task) && TASK_ENDINGS[type]) || task.status);
  const own =
    task &&
    mention(
      status === task.status ? task : ({ ...task, status } as CheckedTask),
      written.task as Written,
      written,
      zone,
    );
  const sameId = listed?.filter(({ taskId }) => taskId === own?.taskId);
  const inList = sameId?.findLast((each) => each.status === status) ?? sameId?.at(-1);
  return {
    type,
    eventId: written.eventId as string,
    actor: actor ? { id: actor.userId, name: cut(actor.name) } : undefined,
    comment: (typeof written.comment === 'string' && written.comment) || undefined,
    node: 'nodeKey' in event ? { key: cut(event.nodeKey) ?? '', name: cut(nameOfNode(event)) ?? '' } : undefined,
    task: own && inList ? withGapsFilled(own, inList, type) : own,
    status: instance ? (cut(instance.status) ?? '') : undefined,
    instance: instance ? describe(instance, bytes) : undefined,
    listed,
  };
}

export function describe(instance: CheckedInstance, bytes: number): Description {
  const flow = instance.definitionSnapshot?.flowData;
  const hidden = (flow?.nodes ?? []).flatMap(({ data }): [string, string[]][] => {
    const fields = Object.entries(data?.fieldPermissions ?? {}).filter(([, access]) => access === 'hidden');
    return data?.key && fields.length > 0 ? [[data.key, fields.map(([field]) => field)]] : [];
  });
  return {
    carries: PARTS.reduce((bits, part) => (part === 'rest' || instance[part] != null ? bits | bitOf(part) : bits), 0),
    bytes,
    title: cut(instance.title) ?? '',
    initiatorId: instance.initiatorId,
    initiatorName: cut(instance.initiatorName),
    definitionName: cut(instance.definitionName),
    serialNo: cut(instance.serialNo),
    bizType: instance.bizType ?? undefined,
    bizId: cut(instance.bizId),
    formHash: instance.formData ? hashJsonValue(instance.formData) : undefined,
    settings: flow?.settings ?? undefined,
    hiddenFields: flow?.nodes?.length ? hidden : undefined,
  };
}

/** `written` has the `tenantId`, `instanceId` and `instance` as the host wrote them. */
export function listTasks({ tasks }: CheckedInstance, written: Written, zone: string): Mention[] | undefined {
  if (!tasks?.length) return undefined;
  const writtenTasks = (written.instance as { tasks: Written[] }).tasks;
  return tasks.map((task, index) => mention(task, writtenTasks[index] as Written, written, zone));
}

function mention(task: CheckedTask, written: Written, { tenantId, instanceId }: Written, zone: string): Mention {
  const candidates = task.candidateIds?.length ? distinctIds(written.candidateIds as unknown[]) : undefined;
  const dueAt = task.dueAt ? parseTime(task.dueAt, zone)?.getTime() : undefined;
  const ids: PublishedIds = [tenantId, instanceId, written.id, written.assigneeId];
  return {
    taskId: task.id,
    status: task.status,
    nodeKey: cut(task.nodeKey),
    nodeName: cut(nameOfNode(task)) ?? '',
    isCc: task.nodeType === 'ccNode' || undefined,
    assigneeId: task.assigneeId,
    assigneeName: cut(task.assigneeName),
    candidates: candidates && stringifyExact(candidates.slice(0, MAX_CANDIDATES + 1)),
    publishedIds: isOpen(task) ? stringifyExact(ids) : undefined,
    comment: task.comment || undefined,
    actionAt: task.actionAt ? parseTime(task.actionAt, zone)?.getTime() : undefined,
    dueAt: dueAt && dueAt >= EARLIEST_DUE_MS ? dueAt : undefined,
    linkOnly: task.linkOnly ?? undefined,
  };
}

/** The instance's list often says more of the event's own task than the event does. */
function withGapsFilled(own: Mention, listed: Mention, type: EventType): Mention {
  const isGivenBack = type === 'task.assigned' && own.assigneeId === null;
  const { assigneeId, publishedIds } = own.assigneeId || isGivenBack || !listed.assigneeId ? own : listed;
  return {
    ...own,
    assigneeId,
    publishedIds: publishedIds ?? own.publishedIds,
    assigneeName: own.assigneeName ?? (listed.assigneeId === assigneeId ? listed.assigneeName : undefined),
    isCc: own.isCc ?? listed.isCc,
    candidates: own.candidates ?? listed.candidates,
    dueAt: own.dueAt ?? listed.dueAt,
    linkOnly: own.linkOnly ?? listed.linkOnly,
    comment: own.comment ?? (listed.status === own.status ? listed.comment : undefined),
  };
}

function distinctIds(ids: unknown[]): unknown[] {
  return [...new Map(ids.map((id) => [hostIdText(id), id])).values()];
}

function cut(text: string | null | undefined): string | undefined {
  return text?.slice(0, MAX_NAME_LENGTH) || undefined;
}

/** A row of `facts`. */
export interface StoredFact {
  id: number;
  seq: number;
  at: Date;
  body: string;
}

export function parseFact({ id, seq, at, body }: StoredFact): Fact {
  return Object.assign({ id, seq, at: at.getTime() }, JSON.parse(body));
}

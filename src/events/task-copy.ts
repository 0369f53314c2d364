// The bus's copy of one task, and how a mention in an event changes it.
import { hostIdText } from '../api/host-id.ts';
import { unique } from '../base/collections.ts';
import { sql } from '../db/sql.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import {
  type EventWithInstance,
  type InstanceKey,
  isNewer,
  type OpenedEvent,
  type Version,
  versionOf,
} from './dispatched.ts';
import { type CheckedTask, nameOfNode } from './schema.ts';
import { TASK_ENDINGS } from './types.ts';

export const MAX_CANDIDATES = 500;

export interface Task {
  taskId: string;
  nodeName: string;
  nodeType: string | null;
  /** As in events, or `stopped` if its instance reached a result first. */
  status: string;
  assigneeId: string | null;
  assigneeName: string | null;
}

/** A user who has been told that it is their turn, and the `seq` of the event that told them. */
export type TaskOffer = [userId: string, seq: number];

export interface TaskCopy extends Task, InstanceKey, Version {
  timeSupplied: boolean;
  /** An event has said who holds it, or that nobody does. A `task.created` that comes after that is late. */
  wasAssigned: boolean;
  /** The JSON of `candidateIds`, as it was published. */
  candidates: string | null;
  /** The JSON of its `PublishedIds`, while it may be decided. */
  publishedIds: string | null;
  offers: TaskOffer[] | null;
}

/** Each a number or a string, as the host wrote it. */
export type PublishedIds = [tenantId: unknown, instanceId: unknown, taskId: unknown, assigneeId: unknown];

/** What one event says of a task. */
export interface TaskMention extends TaskCopy {
  /** It is the event's own task, and not one of those that its instance lists. */
  isOwn: boolean;
}

type Written = Record<string, unknown>;

export function hasEnded({ status }: { status: string }): boolean {
  return status !== 'pending' && status !== 'waiting';
}

/** For a row of `tasks`. The index `tasks_open` has the same condition. */
export const IS_OPEN_TASK = sql`status in ('pending', 'waiting')`;

export function candidatesOf({ candidates }: Pick<TaskCopy, 'candidates'>): string[] {
  return candidates ? unique((parseExact(candidates) as unknown[]).map((id) => hostIdText(id) as string)) : [];
}

/** One for each task: those listed in the event's instance, and the event's own. */
export function mentionsIn(event: OpenedEvent): TaskMention[] {
  const { event: checked, value } = event;
  const written = (event.writtenInstance as { tasks?: Written[] } | undefined)?.tasks ?? [];
  const listed = (checked.instance?.tasks ?? []).map((task, index) =>
    toMention(event, task, written[index] as Written, false),
  );
  // A task that has come back may be listed twice, once as it ended in an earlier round.
  const openLast = [...listed.filter(hasEnded), ...listed.filter((mention) => !hasEnded(mention))];
  const mentions = new Map(openLast.map((mention) => [mention.taskId, mention]));
  if ('task' in checked) {
    const own = toMention(event, checked.task, value.task as Written, true);
    const inList = mentions.get(own.taskId);
    mentions.set(own.taskId, inList ? { ...own, ...withGapsFilled(own, inList) } : own);
  }
  return [...mentions.values()];
}

function toMention(event: OpenedEvent, task: CheckedTask, written: Written, isOwn: boolean): TaskMention {
  const { tenantId, instanceId, type, value } = event;
  const status = (isOwn && !hasEnded(task) && TASK_ENDINGS[type]) || task.status;
  const isOpen = !hasEnded({ status });
  const ids: PublishedIds = [value.tenantId, value.instanceId, written.id, written.assigneeId];
  const isReleased = type === 'task.assigned' && task.assigneeId === null;
  return {
    tenantId,
    instanceId,
    taskId: task.id,
    asOf: event.occurredAt,
    asOfSeq: event.seq,
    timeSupplied: event.timeSupplied,
    nodeName: nameOfNode(task),
    nodeType: task.nodeType ?? null,
    status,
    assigneeId: task.assigneeId ?? null,
    assigneeName: (!(isOwn && isReleased) && task.assigneeName) || null,
    wasAssigned:
      isOwn && (isReleased || (Boolean(task.assigneeId) && (type === 'task.assigned' || type === 'task.transferred'))),
    candidates: isOpen && task.candidateIds ? stringifyExact(written.candidateIds) : null,
    publishedIds: isOpen ? stringifyExact(ids) : null,
    offers: null,
    isOwn,
  };
}

/** The task after a mention, with its offers as they were. It is `known` itself if the mention is too late to count. */
export function applyMention(known: TaskCopy | undefined, given: TaskMention, event: EventWithInstance): TaskCopy {
  if (!known) return event.outdated && !hasEnded(given) ? { ...given, status: 'stopped' } : given;
  const mention = { ...given, ...versionOf(event, known), offers: known.offers };

  if (hasEnded(known)) {
    if (!hasEnded(mention)) return isReopened(known, mention, event) ? mention : known;
    // Instances list their ended tasks again and again, which must not move an ending into a later round.
    return mention.isOwn && isNewer(mention, known) ? withGapsFilled(mention, known) : known;
  }
  if (hasEnded(mention)) {
    if (!isEndedBy(known, event)) return known;
    return { ...withGapsFilled(mention, known), ...laterOf(mention, known), candidates: null, publishedIds: null };
  }

  const isLateCreation = event.type === 'task.created' && known.wasAssigned && !isSurelyLater(mention, known);
  if (isLateCreation && known.status === 'waiting')
    return { ...withGapsFilled(known, mention), status: mention.status };
  if (isLateCreation || !isNewer(mention, known)) return event.outdated ? known : withGapsFilled(known, mention);
  return withGapsFilled(mention, known);
}

/** Whether an event that ends an open task, or its instance, is in time to do so. */
export function isEndedBy(known: TaskCopy, event: OpenedEvent): boolean {
  return isNewer(versionOf(event, known), known) || (known.timeSupplied && event.seq > known.asOfSeq);
}

export function laterOf(a: Version, b: Version): Version {
  return { asOf: (isNewer(a, b) ? a : b).asOf, asOfSeq: Math.max(a.asOfSeq, b.asOfSeq) };
}

function isReopened(ended: TaskCopy, mention: TaskCopy, { outdated, roundSeq }: EventWithInstance): boolean {
  if (outdated || !isNewer(mention, ended)) return false;
  return roundSeq > ended.asOfSeq || isSurelyLater(mention, ended);
}

/** By the host's own clock. A time that the bus supplied says only when the event arrived. */
function isSurelyLater(mention: TaskCopy, known: TaskCopy): boolean {
  return !mention.timeSupplied && !known.timeSupplied && mention.asOf > known.asOf;
}

/** One mention of a task often says less than another. */
function withGapsFilled(task: TaskCopy, other: TaskCopy): TaskCopy {
  const holder = task.assigneeId || task.wasAssigned || !other.assigneeId ? task : other;
  return {
    ...task,
    nodeType: task.nodeType ?? other.nodeType,
    assigneeId: holder.assigneeId,
    assigneeName: task.assigneeName ?? (other.assigneeId === holder.assigneeId ? other.assigneeName : null),
    wasAssigned: task.wasAssigned || other.wasAssigned,
    candidates: task.candidates ?? other.candidates,
    publishedIds: holder.publishedIds,
  };
}

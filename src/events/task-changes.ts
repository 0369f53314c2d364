// What an event does to tasks. Pushes, notifications and cards all read the answer, which is worked out only here.
import { parseTime } from '../api/time.ts';
import type { OpenedEvent } from './dispatched.ts';
import { type EventWithInstance, type InstanceKey, isNewer, type Version } from './dispatched.ts';
import { TASK_ENDINGS } from './endings.ts';
import type { CheckedTask } from './schema.ts';
import type { EventType } from './types.ts';

const HANDOVERS: EventType[] = ['task.created', 'task.assigned', 'task.transferred', 'task.addSigned'];

export interface Task {
  taskId: string;
  nodeName: string;
  nodeType: string | null;
  status: string;
  assigneeId: string | null;
  assigneeName: string | null;
}

export interface TaskCopy extends Task, InstanceKey, Version {
  comment: string | null;
  actionAt: Date | null;
  /** Who was last offered it, so that they are told once. */
  announcedTo: string | null;
}

export type TaskChange =
  /** It is this user's turn, and they have yet to be told. */
  | { kind: 'offered'; taskId: string; userId: string }
  /** This user no longer has it to do. */
  | { kind: 'withdrawn'; taskId: string; userId: string; ending: string }
  /** It is over for everyone. */
  | { kind: 'ended'; taskId: string; ending: string };

export interface TaskNews {
  /** For a task event: its task, as the bus knows it afterwards. */
  task: Task | undefined;
  /** Who has that task. Nobody, if the bus already knows that it has ended or moved on. */
  holders: string[];
  changes: TaskChange[];
}

/** `known` holds the copies of the instance's tasks by id. `updated` are those that the event replaces. */
export function changeTasks(
  known: ReadonlyMap<string, TaskCopy>,
  event: EventWithInstance,
  mentioned: TaskCopy[],
): TaskNews & { updated: Map<string, TaskCopy> } {
  const updated = new Map<string, TaskCopy>();
  const copyOf = (taskId: string): TaskCopy | undefined => updated.get(taskId) ?? known.get(taskId);
  const ended: TaskChange[] = [];
  for (const mention of mentioned) {
    const { taskId, status } = mention;
    const before = copyOf(taskId);
    if (before && !isNewer(mention, before)) continue;
    updated.set(taskId, merge(before, mention));
    if (before && !hasEnded(before) && hasEnded(mention)) ended.push({ kind: 'ended', taskId, ending: status });
  }

  if (event.type === 'instance.returned') {
    // A resubmission may bring the same tasks back, and their assignees must then hear of them again.
    for (const copy of new Map([...known, ...updated]).values()) {
      if (copy.announcedTo && copy.asOf <= event.occurredAt) updated.set(copy.taskId, { ...copy, announcedTo: null });
    }
  }

  const own = 'task' in event.event ? event.event.task : undefined;
  const task = own && copyOf(own.id);
  if (!own || !task) return { task: undefined, holders: [], changes: ended, updated };

  const { taskId, assigneeId } = task;
  const isHeld = !hasEnded(task) && !event.outdated && (own.assigneeId ?? assigneeId) === assigneeId;
  const holder = isHeld ? assigneeId : null;
  const changes = [...withdrawals(event.type, known.get(taskId), task), ...ended];
  if (holder && task.status === 'pending' && HANDOVERS.includes(event.type) && task.announcedTo !== holder) {
    updated.set(taskId, { ...task, announcedTo: holder });
    changes.push({ kind: 'offered', taskId, userId: holder });
  }
  return { task, holders: holder ? [holder] : [], changes, updated };
}

function withdrawals(type: EventType, before: TaskCopy | undefined, { taskId, assigneeId }: TaskCopy): TaskChange[] {
  const ending = TASK_ENDINGS[type];
  if (ending) return assigneeId ? [{ kind: 'withdrawn', taskId, userId: assigneeId, ending }] : [];
  const former = before?.announcedTo ?? before?.assigneeId;
  return former && former !== assigneeId ? [{ kind: 'withdrawn', taskId, userId: former, ending: 'transferred' }] : [];
}

function hasEnded(task: { status: string }): boolean {
  return task.status !== 'pending' && task.status !== 'waiting';
}

/** Those listed in the event's instance, then the event's own. */
export function tasksIn({ event, tenantId, instanceId, occurredAt, seq }: OpenedEvent, zone: string): TaskCopy[] {
  const copyOf = (task: CheckedTask, comment?: string | null): TaskCopy => ({
    tenantId,
    instanceId,
    taskId: task.id,
    asOf: occurredAt,
    asOfSeq: seq,
    nodeName: task.nodeName,
    nodeType: task.nodeType ?? null,
    status: task.status,
    assigneeId: task.assigneeId ?? null,
    assigneeName: task.assigneeName ?? null,
    comment: task.comment ?? (hasEnded(task) ? comment : null) ?? null,
    actionAt: (task.actionAt && parseTime(task.actionAt, zone)) || null,
    announcedTo: null,
  });
  const listed = (event.instance?.tasks ?? []).map((task) => copyOf(task));
  return 'task' in event ? [...listed, copyOf(event.task, event.comment)] : listed;
}

/** A later mention of a task often says less than the event that ended it. What was known is kept. */
function merge(known: TaskCopy | undefined, task: TaskCopy): TaskCopy {
  const sameState = known?.status === task.status ? known : undefined;
  const sameAssignee = task.assigneeId === null || known?.assigneeId === task.assigneeId ? known : undefined;
  return {
    ...task,
    nodeType: task.nodeType ?? known?.nodeType ?? null,
    assigneeId: task.assigneeId ?? known?.assigneeId ?? null,
    assigneeName: task.assigneeName ?? sameAssignee?.assigneeName ?? null,
    comment: task.comment ?? sameState?.comment ?? null,
    actionAt: task.actionAt ?? sameState?.actionAt ?? (hasEnded(task) ? task.asOf : null),
    announcedTo: hasEnded(task) ? null : (sameAssignee?.announcedTo ?? null),
  };
}

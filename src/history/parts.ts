// Reduces an event to the parts that its instance's history needs. A part is a step (something that happened) or a
// form.
// Retention stores parts in `history_parts` before it deletes their event, so their keys and JSON are a stored format.

import { parseTime } from '../api/time.ts';
import type { OpenedEvent } from '../events/dispatched.ts';
import { type CheckedTask, nameOfNode } from '../events/schema.ts';
import type { Person } from '../events/task-changes.ts';
import { hasEnded } from '../events/task-copy.ts';
import type { EventType } from '../events/types.ts';
import { resultOf } from '../events/types.ts';
import { hashJsonValue } from '../json/canonical.ts';
import { stringifyExact } from '../json/raw.ts';

export type HistoryEvent = Pick<OpenedEvent, 'seq' | 'eventId' | 'occurredAt' | 'timeSupplied' | 'event' | 'value'>;

export interface Step {
  /** `listed` is the ending of a task, as reported by the list of tasks in an event's instance. */
  type: EventType | 'listed';
  seq: number;
  /** In epoch milliseconds. */
  at: number;
  timeSupplied?: boolean;
  eventId?: string;
  actor?: Person;
  initiator?: Person;
  comment?: string | null;
  /** The key of the part that holds the event's form. */
  form?: string;
  task?: StepTask;
}

export interface StepTask {
  id: string;
  nodeName: string;
  status: string;
  isCc?: boolean | null;
  hasCandidates?: boolean;
  /** Null if the event says that nobody holds the task. Absent if the event does not say. */
  assignee?: Person | null;
  /** When the task ended, in epoch milliseconds, if the host gave that time. */
  actionAt?: number;
}

/** Each field's name, and the JSON of its value as it was published. */
export type Form = [field: string, json: string][];

/** A `Step` or a `Form` as JSON. Content that many events repeat gets the same key each time, and so is stored once. */
export type HistoryPart = [key: string, body: () => string];

export const FORM_KEY_PREFIX = 'form ';

export function reduceToParts(source: HistoryEvent, zone: string): HistoryPart[] {
  const { seq, eventId, event, value } = source;
  const { type, instance, actor } = event;
  const formData = instance?.formData;
  const parts = reduceListedTasks(source, instance?.tasks ?? [], zone);
  const form = formData ? FORM_KEY_PREFIX + hashJsonValue(formData) : undefined;
  if (form) {
    parts.push([
      form,
      () => JSON.stringify(Object.entries(formData ?? {}).map(([field, each]) => [field, stringifyExact(each)])),
    ]);
  } else if (type.startsWith('node.')) return parts;

  const task = 'task' in event ? event.task : undefined;
  const step: Step = {
    type,
    seq,
    eventId,
    form,
    at: source.occurredAt.getTime(),
    timeSupplied: source.timeSupplied || undefined,
    actor: actor ? { id: actor.userId, name: actor.name } : undefined,
    initiator:
      instance && type.startsWith('instance.') ? { id: instance.initiatorId, name: instance.initiatorName } : undefined,
    comment: task?.comment || (typeof value.comment === 'string' && value.comment) || undefined,
    task: task && toStepTask(task, zone),
  };
  return [...parts, [`event ${seq}`, () => JSON.stringify(step)]];
}

/** Returns a step for each task that has ended. Some hosts report a task's end only in the instance's list of tasks. */
export function reduceListedTasks(
  { seq, occurredAt, timeSupplied, event }: HistoryEvent,
  tasks: CheckedTask[],
  zone: string,
): HistoryPart[] {
  const openTaskIds = new Set(tasks.filter((task) => !hasEnded(task)).map(({ id }) => id));
  // A task can end the same way in two rounds. The key includes the result event's `seq`, so that both endings are
  // kept.
  const resultSeq = resultOf(event) ? seq : 0;
  return tasks
    .filter((task) => hasEnded(task) && (task.actionAt || !openTaskIds.has(task.id)))
    .map((task): HistoryPart => {
      const { id, status, assigneeId, actionAt, comment } = task;
      const step = (): Step => ({
        type: 'listed',
        seq,
        at: occurredAt.getTime(),
        timeSupplied: timeSupplied || undefined,
        comment,
        task: toStepTask(task, zone),
      });
      return [
        `listed ${hashJsonValue([id, status, assigneeId, actionAt, comment, resultSeq])}`,
        () => JSON.stringify(step()),
      ];
    });
}

function toStepTask(task: CheckedTask, zone: string): StepTask {
  const { id, status, assigneeId, assigneeName, actionAt } = task;
  return {
    id,
    status,
    nodeName: nameOfNode(task),
    isCc: task.nodeType === 'ccNode' || undefined,
    hasCandidates: Boolean(task.candidateIds?.length) || undefined,
    assignee:
      typeof assigneeId === 'string'
        ? { id: assigneeId, name: assigneeName }
        : assigneeName && assigneeId === undefined
          ? { id: '', name: assigneeName }
          : assigneeId,
    actionAt: actionAt ? parseTime(actionAt, zone)?.getTime() : undefined,
  };
}

// An event, reduced to what its instance's history needs. Retention keeps these, so they are part of the stored format.

import { parseTime } from '../api/time.ts';
import type { OpenedEvent } from '../events/dispatched.ts';
import { resultOf } from '../events/endings.ts';
import { type CheckedTask, nameOfNode } from '../events/schema.ts';
import type { Person } from '../events/task-changes.ts';
import { hasEnded } from '../events/task-copy.ts';
import type { EventType } from '../events/types.ts';
import { hashOfValue } from '../json/canonical.ts';
import { stringifyExact } from '../json/raw.ts';

export type HistoryEvent = Pick<OpenedEvent, 'seq' | 'eventId' | 'occurredAt' | 'timeSupplied' | 'event' | 'value'>;

export interface Step {
  /** `listed` is a task that an instance listed as ended. */
  type: EventType | 'listed';
  seq: number;
  /** In epoch milliseconds. */
  at: number;
  timeSupplied?: boolean;
  eventId?: string;
  actor?: Person;
  initiator?: Person;
  comment?: string | null;
  /** The key of the form that the event carried. */
  form?: string;
  task?: StepTask;
}

export interface StepTask {
  id: string;
  nodeName: string;
  status: string;
  isCopy?: boolean | null;
  hasCandidates?: boolean;
  /** Null if the event said so, and absent if it said nothing. */
  assignee?: Person | null;
  /** When it ended, if the host said. */
  actionAt?: number;
}

/** Each field's name, and the JSON of its value as it was published. */
export type Form = [field: string, json: string][];

/** A `Step` or a `Form` as JSON. What many events repeat has the same key in each, and so is kept once. */
export type Part = [key: string, body: () => string];

export const FORM_KEY = 'form ';

export function partsOf(source: HistoryEvent, zone: string): Part[] {
  const { seq, eventId, event, value } = source;
  const { type, instance, actor } = event;
  const formData = instance?.formData;
  const parts = listedParts(source, instance?.tasks ?? [], zone);
  const form = formData ? FORM_KEY + hashOfValue(formData) : undefined;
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
    task: task && stepTask(task, zone),
  };
  return [...parts, [`event ${seq}`, () => JSON.stringify(step)]];
}

/** Some hosts tell of a task's end only in their instance's list. */
export function listedParts(
  { seq, occurredAt, timeSupplied, event }: HistoryEvent,
  tasks: CheckedTask[],
  zone: string,
): Part[] {
  const open = new Set(tasks.filter((task) => !hasEnded(task)).map(({ id }) => id));
  // A task can end the same way in two rounds, so what each result lists is kept.
  const round = resultOf(event) ? seq : 0;
  return tasks
    .filter((task) => hasEnded(task) && (task.actionAt || !open.has(task.id)))
    .map((task): Part => {
      const { id, status, assigneeId, actionAt, comment } = task;
      const step = (): Step => ({
        type: 'listed',
        seq,
        at: occurredAt.getTime(),
        timeSupplied: timeSupplied || undefined,
        comment,
        task: stepTask(task, zone),
      });
      return [
        `listed ${hashOfValue([id, status, assigneeId, actionAt, comment, round])}`,
        () => JSON.stringify(step()),
      ];
    });
}

function stepTask(task: CheckedTask, zone: string): StepTask {
  const { id, status, assigneeId, assigneeName, actionAt } = task;
  return {
    id,
    status,
    nodeName: nameOfNode(task),
    isCopy: task.nodeType === 'ccNode' || undefined,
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

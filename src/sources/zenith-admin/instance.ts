// An instance as Zenith Admin's API gives it, and the events that must have led to it.

import { parseTime } from '../../api/time.ts';
import { RESULTS } from '../../events/types.ts';
import type { History, PastEvent } from '../type.ts';

interface Task {
  id: number;
  status: string;
  nodeType: string | null;
  assigneeId: number | null;
  assigneeName: string | null;
  comment: string | null;
  createdAt: string;
  actionAt: string | null;
  transfers:
    | {
        fromUserId: number;
        fromUserName: string | null;
        toUserId: number;
        toUserName: string | null;
        createdAt: string;
      }[]
    | null;
  signatureRequired: boolean;
  actionButtons: Partial<Record<string, { enabled?: boolean; uploadMode?: string }>> | null;
}

export interface Instance {
  id: number;
  definitionId: number;
  tenantId: number | null;
  status: string;
  initiatorId: number;
  initiatorName: string | null;
  createdAt: string;
  updatedAt: string;
  tasks: Task[] | null;
}

/** Marks the tasks that take more than a press. Signatures are left out, since a few would pass an instance's limit. */
export function toReading(instance: Instance): Instance {
  const tasks = instance.tasks?.map((task) => {
    const buttons = [task.actionButtons?.approve, task.actionButtons?.reject];
    const linkOnly =
      task.signatureRequired ||
      buttons.some((button) => button?.enabled === false || button?.uploadMode === 'required');
    return { ...task, signature: undefined, linkOnly };
  });
  return { ...instance, tasks: tasks ?? null };
}

/** The engine keeps only the latest form, so only the last event has one. */
export function toHistory({ tasks, ...instance }: Instance, zone: string): History {
  const { id: instanceId, definitionId, tenantId, status, initiatorId, initiatorName } = instance;
  if (status === 'draft') return { events: [] };
  const timeOf = (time: string): number => parseTime(time, zone)?.getTime() ?? Number.NaN;
  const created = {
    key: 'created',
    at: timeOf(instance.createdAt),
    type: 'instance.created',
    actor: { userId: initiatorId, name: initiatorName },
    instance: { ...instance, status: 'running', formData: undefined },
  };
  const steps = (tasks ?? []).flatMap((task) => listTaskEvents(task, timeOf, instance.updatedAt));
  const events: PastEvent[] = [created, ...steps.sort((a, b) => a.at - b.at)];
  const last = events.at(-1) as PastEvent;
  if (!RESULTS.some((result) => result === status)) last.instance = instance;
  else {
    // It has no time for its end, and is also updated by what happens later.
    const decision = steps.findLast(({ type }) => type === 'task.approved' || type === 'task.rejected');
    const at = status !== 'withdrawn' && decision ? decision.at : timeOf(instance.updatedAt);
    events.push({ key: `result ${status}`, at, type: `instance.${status}`, instance });
  }
  return {
    events: events.map((event) => ({ ...event, instanceId, definitionId, tenantId })),
    isAhead: status === 'cancelled',
  };
}

function listTaskEvents(
  { transfers, ...task }: Task,
  timeOf: (time: string) => number,
  updatedAt: string,
): PastEvent[] {
  const created = { key: `created ${task.id}`, at: timeOf(task.createdAt), type: 'task.created' };
  if (task.nodeType === 'ccNode' || task.status === 'waiting') return [{ ...created, task }];
  const heldBy = (assigneeId: number | null, assigneeName: string | null): object => ({
    task: { ...task, status: 'pending', assigneeId, assigneeName, comment: null, actionAt: null },
  });
  const [first] = transfers ?? [];
  const events: PastEvent[] = [
    {
      ...created,
      ...(first ? heldBy(first.fromUserId, first.fromUserName) : heldBy(task.assigneeId, task.assigneeName)),
    },
    ...(transfers ?? []).map(({ createdAt, toUserId, toUserName }, index) => ({
      key: `transfer ${task.id} ${index}`,
      at: timeOf(createdAt),
      type: 'task.transferred',
      ...heldBy(toUserId, toUserName),
    })),
  ];
  if (task.status === 'pending') return events;
  return [
    ...events,
    { key: `ended ${task.id}`, at: timeOf(task.actionAt ?? updatedAt), type: `task.${task.status}`, task },
  ];
}

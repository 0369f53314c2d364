// What a message about a task is worded from when no event is at hand.
import { showHostId } from '../../api/host-id.ts';
import { type InstanceCopy, parseInstance } from '../../events/instances.ts';
import type { TaskCopy } from '../../events/task-copy.ts';
import type { Subject } from '../facts.ts';

/** As if the event that offered the task were published now, with the instance as it is now. */
export function taskSubject(
  offer: Pick<Subject, 'eventId' | 'seq' | 'sameKeysBefore'>,
  task: TaskCopy,
  copy: InstanceCopy,
): Subject {
  const { tenantId, instanceId } = copy;
  const definitionId = copy.definitionId ?? '';
  const { taskId, nodeName, assigneeId, assigneeName } = task;
  const type = 'task.created';
  const event = {
    type,
    eventId: offer.eventId,
    instanceId,
    definitionId,
    task: { id: taskId, nodeKey: '', nodeName, status: 'pending', assigneeId, assigneeName },
  } as const;
  return {
    ...offer,
    tenantId,
    instanceId,
    definitionId,
    type,
    event,
    value: { ...event, instanceId: showHostId(instanceId) },
    instance: parseInstance(copy.data),
    settings: JSON.parse(copy.settings),
    task,
    formHash: copy.formHash,
    comment: null,
  };
}

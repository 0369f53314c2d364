import { showHostId } from '../api/host-id.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { resultOf } from '../events/endings.ts';
import { enqueuePushes, type Push } from '../messages/pushes.ts';
import { titleOf } from './facts.ts';
import type { Subscriber } from './subscriber.ts';

export const websocketSubscriber: Subscriber = {
  name: 'websocket',
  wants: (event) => event.changes.length > 0 || resultOf(event) !== undefined,
  write: (tx, events) => enqueuePushes(tx, events.flatMap(pushesOf)),
};

function pushesOf(event: DispatchedEvent): Push[] {
  const { tenantId, task, instance } = event;
  const pushes: Push[] = [];
  const push = (userId: string, type: string, fields: object): void => {
    const payload = { instanceId: showHostId(event.instanceId), ...fields };
    pushes.push({ tenantId, userId, type, payload, key: `${event.seq} ${type} ${userId}` });
  };

  for (const change of event.changes) {
    const taskId = showHostId(change.taskId);
    if (change.kind === 'withdrawn') push(change.userId, 'workflow:taskFinished', { taskId, decision: change.ending });
    if (change.kind === 'offered') {
      push(change.userId, 'workflow:taskCreated', {
        taskId,
        instanceTitle: titleOf(event),
        nodeName: task?.nodeName.slice(0, 1000),
      });
    }
  }
  const status = resultOf(event);
  if (instance && status) push(instance.initiatorId, 'workflow:instanceFinished', { status, title: titleOf(event) });
  return pushes;
}

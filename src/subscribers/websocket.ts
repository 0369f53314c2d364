import { showHostId } from '../api/host-id.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { resultOf } from '../events/endings.ts';
import { enqueuePushes, type Push } from '../messages/pushes.ts';
import { releasedAssignee, titleOf } from './facts.ts';
import type { Subscriber } from './subscriber.ts';

export const websocketSubscriber: Subscriber = {
  name: 'websocket',
  wants: (event) => pushesOf(event).length > 0,
  write: (tx, events) => enqueuePushes(tx, events.flatMap(pushesOf)),
};

function pushesOf(event: DispatchedEvent): Push[] {
  const { tenantId, taskNow: task, instance } = event;
  const pushes: Push[] = [];
  const push = (userId: string, type: string, fields: object): void => {
    const payload = { instanceId: showHostId(event.instanceId), ...fields };
    pushes.push({ tenantId, userId, type, payload, key: `${event.seq} ${type}` });
  };

  const released = releasedAssignee(event);
  if (task && released) {
    push(released.userId, 'workflow:taskFinished', { taskId: showHostId(task.taskId), decision: released.ending });
  }
  if (task?.assigneeId && event.announcesTask) {
    const fields = { taskId: showHostId(task.taskId), instanceTitle: titleOf(event), nodeName: task.nodeName };
    push(task.assigneeId, 'workflow:taskCreated', fields);
  }
  const status = resultOf(event);
  if (instance && status) push(instance.initiatorId, 'workflow:instanceFinished', { status, title: titleOf(event) });
  return pushes;
}

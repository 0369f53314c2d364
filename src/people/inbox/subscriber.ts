import { formatHostId } from '../../api/host-id.ts';
import type { News } from '../../approvals/news.ts';
import type { Subscriber } from '../../approvals/subscriber.ts';
import { resultOf } from '../../events/types.ts';
import { formatTitle } from '../directory/subject.ts';
import { enqueuePushes, type Push } from './pushes.ts';

export const websocketSubscriber: Subscriber = {
  name: 'websocket',
  wants: (event) => event.changes.length > 0 || resultOf(event) !== undefined,
  write: (tx, events) => enqueuePushes(tx, events.flatMap(buildPushes)),
};

function buildPushes(event: News): Push[] {
  const { tenantId, approval } = event;
  const pushes: Push[] = [];
  const push = (userId: string, type: string, fields: { taskId?: string | number; [field: string]: unknown }): void => {
    const payload = { instanceId: formatHostId(event.instanceId), ...fields };
    pushes.push({ tenantId, userId, type, payload, key: JSON.stringify([event.seq, type, userId, fields.taskId]) });
  };

  for (const change of event.changes) {
    const taskId = formatHostId(change.task.taskId);
    for (const userId of change.userIds) {
      if (change.kind === 'offered') {
        const { nodeName } = change.task;
        push(userId, 'workflow:taskCreated', { taskId, instanceTitle: formatTitle(event), nodeName });
      } else if (change.task.status !== 'stopped') {
        push(userId, 'workflow:taskFinished', { taskId, decision: change.ending });
      }
    }
  }
  const status = resultOf(event);
  if (approval.initiatorId && status)
    push(approval.initiatorId, 'workflow:instanceFinished', { status, title: formatTitle(event) });
  return pushes;
}

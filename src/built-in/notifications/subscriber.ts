import type { DispatchedEvent } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import type { EventType } from '../../events/types.ts';
import { isCopyTask } from '../facts.ts';
import type { Subscriber } from '../subscriber.ts';
import type { Kind } from './kinds.ts';
import { NOBODY } from './log.ts';
import type { Notice } from './notice.ts';
import { type NotifyDeps, notify } from './notify.ts';
import { scheduleReminders } from './reminders.ts';

const TODO_EVENTS: EventType[] = ['task.created', 'task.assigned', 'task.addSigned'];

export function notificationSubscriber(deps: NotifyDeps): Subscriber {
  return {
    name: 'notifications',
    wants: (event) => Boolean(event.settings.remind) || noticesOf(event).length > 0,
    async write(tx, events) {
      await notify(tx, events.flatMap(noticesOf), deps);
      await scheduleReminders(tx, events, deps);
    },
  };
}

function noticesOf(event: DispatchedEvent): Notice[] {
  const { tenantId, type, task, holders, seq, instance } = event;
  const notice = (kind: Kind, userId: string, key: string | number, heldBy?: Notice['heldBy']): Notice => ({
    subject: event,
    kind,
    userId,
    tenantId,
    key: `${kind} ${key}`,
    heldBy,
  });
  // What was offered before rounds were counted has no number in its key.
  const keyOf = (taskId: string, seq: number): string => (seq ? `${taskId}\n${seq}` : taskId);
  const todo = (taskId: string, userId: string, seq: number): Notice =>
    notice('todo', userId, keyOf(taskId, seq), { userId, seq });

  const notices = event.changes.flatMap(({ kind, task: other, userIds }): Notice[] => {
    if (kind !== 'offered' || isCopyTask({ task: other })) return [];
    const isOwn = other.taskId === task?.taskId;
    if (isOwn && type !== 'task.urged') return [];
    const about = { subject: { ...event, task: other }, detail: isOwn ? undefined : other.taskId };
    return userIds.map((userId) => ({ ...todo(other.taskId, userId, seq), ...about }));
  });
  if (resultOf(event) && instance) notices.push(notice('result', instance.initiatorId, seq));
  if (!task) return notices;

  if (type === 'task.urged') {
    notices.push(...holders.map(([userId]) => notice('urge', userId, seq, { userId })));
  } else if (type === 'task.transferred') {
    for (const [userId, offerSeq] of holders) {
      const transfer = notice('transfer', userId, seq, { userId });
      // It takes the key of the to-do for its offer, so that a task.assigned after it tells nobody again.
      notices.push(offerSeq === seq ? { ...transfer, key: todo(task.taskId, userId, seq).key } : transfer);
    }
  } else if (isCopyTask(event)) {
    const copied = task.assigneeId ? [task.assigneeId] : holders.map(([userId]) => userId);
    if (type === 'task.created')
      notices.push(...copied.map((id) => notice('cc', id, keyOf(task.taskId, event.roundSeq))));
  } else if (TODO_EVENTS.includes(type) && task.status === 'pending') {
    notices.push(...holders.map(([userId, offerSeq]) => todo(task.taskId, userId, offerSeq)));
    if (event.unoffered) notices.push({ ...todo(task.taskId, NOBODY, event.roundSeq), untold: event.unoffered });
  }
  return notices;
}

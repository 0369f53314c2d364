// The notifications subscriber works out who is notified of each event.
import type { DispatchedEvent } from '../../events/dispatched.ts';
import type { EventType } from '../../events/types.ts';
import { resultOf } from '../../events/types.ts';
import { isCcTask } from '../subject.ts';
import type { Subscriber } from '../subscriber.ts';
import type { Kind } from './kinds.ts';
import { NOBODY, type Notice, type NotifyDeps } from './notice.ts';
import { notify } from './notify.ts';
import { scheduleReminders } from './reminders.ts';

const TODO_EVENTS: EventType[] = ['task.created', 'task.assigned', 'task.addSigned'];

export function notificationSubscriber(deps: NotifyDeps): Subscriber {
  return {
    name: 'notifications',
    wants: (event) => Boolean(event.settings.remind) || buildNotices(event).length > 0,
    async write(tx, events) {
      await notify(tx, events.flatMap(buildNotices), deps);
      await scheduleReminders(tx, events, deps);
    },
  };
}

function buildNotices(event: DispatchedEvent): Notice[] {
  const { tenantId, type, task, holders, seq, instance } = event;
  const notice = (kind: Kind, userId: string, key: string | number, heldBy?: Notice['heldBy']): Notice => ({
    subject: event,
    kind,
    userId,
    tenantId,
    key: `${kind} ${key}`,
    heldBy,
  });
  // An offer stored by an earlier release has a `seq` of 0, and its notification's key has no number.
  const offerKey = (taskId: string, seq: number): string => (seq ? `${taskId}\n${seq}` : taskId);
  const todo = (taskId: string, userId: string, seq: number): Notice =>
    notice('todo', userId, offerKey(taskId, seq), { userId, seq });

  const notices = event.changes.flatMap(({ kind, task: offeredTask, userIds }): Notice[] => {
    if (kind !== 'offered' || isCcTask({ task: offeredTask })) return [];
    const isEventTask = offeredTask.taskId === task?.taskId;
    if (isEventTask && type !== 'task.urged') return [];
    const overrides = {
      subject: { ...event, task: offeredTask },
      detail: isEventTask ? undefined : offeredTask.taskId,
    };
    return userIds.map((userId) => ({ ...todo(offeredTask.taskId, userId, seq), ...overrides }));
  });
  if (resultOf(event) && instance) notices.push(notice('result', instance.initiatorId, seq));
  if (!task) return notices;

  if (type === 'task.urged') {
    notices.push(...holders.map(([userId]) => notice('urge', userId, seq, { userId })));
  } else if (type === 'task.transferred') {
    for (const [userId, offerSeq] of holders) {
      const transfer = notice('transfer', userId, seq, { userId });
      // The transfer uses the key of its offer's to-do, so that a task.assigned after it does not notify the user
      // again.
      notices.push(offerSeq === seq ? { ...transfer, key: todo(task.taskId, userId, seq).key } : transfer);
    }
  } else if (isCcTask(event)) {
    const ccUserIds = task.assigneeId ? [task.assigneeId] : holders.map(([userId]) => userId);
    if (type === 'task.created')
      notices.push(...ccUserIds.map((id) => notice('cc', id, offerKey(task.taskId, event.roundSeq))));
  } else if (TODO_EVENTS.includes(type) && task.status === 'pending') {
    notices.push(...holders.map(([userId, offerSeq]) => todo(task.taskId, userId, offerSeq)));
    if (event.unoffered)
      notices.push({ ...todo(task.taskId, NOBODY, event.roundSeq), noRecipientReason: event.unoffered });
  }
  return notices;
}

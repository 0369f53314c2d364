// The notifications subscriber works out who is notified of each fact.
import type { News, Subject } from '../../approvals/news.ts';
import type { Offer, TaskBrief } from '../../approvals/offers.ts';
import type { Subscriber } from '../../approvals/subscriber.ts';
import { findChangedFields, loadInstances } from '../../approvals/wording/shown-form.ts';
import type { Queryable } from '../../db/database.ts';
import { resultOf } from '../../events/types.ts';
import type { Kind } from '../directory/kinds.ts';
import { formatTitleWithSerial } from '../directory/subject.ts';
import { NOBODY, type Notice, type NotifyDeps } from './notice.ts';
import { notify } from './notify.ts';
import { scheduleReminders } from './reminders.ts';

const TODO_EVENTS: News['type'][] = ['task.created', 'task.assigned', 'task.addSigned'];

export function notificationSubscriber(deps: NotifyDeps): Subscriber {
  return {
    name: 'notifications',
    wants: (news) => Boolean(news.settings.remind || news.revision) || buildNotices(news).length > 0,
    async write(tx, news) {
      const revisions = news.filter(({ revision }) => revision?.offered.length);
      await notify(tx, news.flatMap(buildNotices), deps);
      await notify(tx, [...news.flatMap(buildRepairs), ...(await buildRevisions(tx, revisions))], deps);
      await scheduleReminders(tx, news, deps);
    },
  };
}

function notice(subject: Subject, kind: Kind, userId: string, key: string | number, heldBy?: Notice['heldBy']): Notice {
  return { subject, kind, userId, tenantId: subject.tenantId, key: `${kind} ${key}`, heldBy };
}

function todo(subject: Subject, taskId: string, [userId, seq]: Offer): Notice {
  return notice(subject, 'todo', userId, `${taskId}\n${seq}`, { userId, seq });
}

/** For a task that the event is not about. */
function todosOf(news: News, task: TaskBrief, offers: Offer[]): Notice[] {
  const subject = { ...news, task };
  const detail = news.seq === news.eventSeq ? task.taskId : `${task.taskId}\n${news.seq}`;
  return task.isCc ? [] : offers.map((offer) => ({ ...todo(subject, task.taskId, offer), detail }));
}

function buildNotices(news: News): Notice[] {
  const { type, task, holders, seq, approval } = news;
  const isAnnouncement = TODO_EVENTS.includes(type) || type === 'task.transferred';
  const notices = news.changes.flatMap(({ kind, task: offered, userIds }) => {
    const isTold = isAnnouncement && offered.taskId === task?.taskId && holders.length > 0;
    return kind !== 'offered' || isTold
      ? []
      : todosOf(
          news,
          offered,
          userIds.map((userId) => [userId, seq]),
        );
  });
  if (resultOf(news) && approval.initiatorId) notices.push(notice(news, 'result', approval.initiatorId, seq));
  if (!task) return notices;

  const roundKey = `${task.taskId}\n${approval.round - 1}`;
  if (type === 'task.urged') {
    notices.push(...holders.map(([userId]) => notice(news, 'urge', userId, seq, { userId })));
  } else if (type === 'task.transferred') {
    for (const [userId, offerSeq] of holders) {
      const transfer = notice(news, 'transfer', userId, seq, { userId });
      // It takes the key of its offer's to-do, so that a task.assigned after it does not notify the user again.
      notices.push(offerSeq === seq ? { ...transfer, key: todo(news, task.taskId, [userId, seq]).key } : transfer);
    }
  } else if (task.isCc) {
    const ccUserIds = task.assigneeId ? [task.assigneeId] : holders.map(([userId]) => userId);
    if (type === 'task.created') notices.push(...ccUserIds.map((id) => notice(news, 'cc', id, roundKey)));
  } else if (isAnnouncement && task.status === 'pending') {
    notices.push(...holders.map((offer) => todo(news, task.taskId, offer)));
    if (news.unoffered) notices.push({ ...notice(news, 'todo', NOBODY, roundKey), noRecipientReason: news.unoffered });
  }
  return notices;
}

function buildRepairs(news: News): Notice[] {
  const { repair, revision, approval } = news;
  if (!repair) return [];
  const subject = { ...news, actor: undefined, nodeName: undefined, task: undefined, comment: undefined };
  const notices = (revision?.offered ?? []).flatMap(({ task, offers }) => todosOf(subject, task, offers));
  if (repair.result && approval.initiatorId) {
    notices.push(notice({ ...subject, ...repair.result }, 'result', approval.initiatorId, repair.result.seq));
  }
  return notices.map((each) => ({ ...each, isRepair: true }));
}

/** A new card is worth a new to-do only if what it shows has changed. */
async function buildRevisions(tx: Queryable, revisions: News[]): Promise<Notice[]> {
  const pairs = revisions.flatMap((news) => {
    const before = {
      ...news,
      approval: { ...news.approval, ...news.revision?.before, hiddenFields: news.approval.hiddenFields },
    };
    const hasForms =
      news.settings.cardFields?.length &&
      before.approval.formHash &&
      before.approval.formHash !== news.approval.formHash;
    return news.revision?.before.title === undefined ? [] : [{ news, before, hasForms }];
  });
  const instanceOf = await loadInstances(
    tx,
    pairs.flatMap(({ news, before, hasForms }) => (hasForms ? [news, before] : [])),
  );
  return pairs.flatMap(({ news, before, hasForms }) =>
    (news.revision?.offered ?? []).flatMap(({ task, offers }) => {
      const changed = hasForms
        ? findChangedFields(instanceOf(before, task.nodeKey), instanceOf(news, task.nodeKey))
        : [];
      const isShown = changed.some((name) => news.settings.cardFields?.includes(name));
      if (!isShown && formatTitleWithSerial(before) === formatTitleWithSerial(news)) return [];
      return todosOf(news, task, offers).map((each) => ({
        ...each,
        key: `${each.key}\n${news.seq}`,
        detail: `${each.detail}\nrevised`,
        isForNewCard: true,
      }));
    }),
  );
}

import { indexBy, unique } from '../../base/collections.ts';
import { type Locale, type Text, text } from '../../base/text.ts';
import { factLine, headline, type Message } from '../../connectors/message.ts';
import type { DispatchedEvent } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import { firstSend } from '../../events/first-send.ts';
import { EVENT_WORDS, type EventType } from '../../events/types.ts';
import { addNotifications, type NewNotification } from '../../messages/inbox.ts';
import { enqueueMessages, type NewMessage } from '../../messages/send.ts';
import { type UserKey, userKey } from '../../messages/user.ts';
import { isCopyTask, labelOf, linkOf, titleOf } from '../facts.ts';
import type { Subscriber } from '../subscriber.ts';
import { factsOf, nodeNameOf, statusWord } from '../words.ts';
import {
  type Choice,
  type Circumstances,
  chooseChannel,
  isSilenced,
  type Kind,
  type OutsideChannel,
  quietMsLeft,
} from './channels.ts';
import { messageKey, NOBODY } from './log.ts';
import { readPolicies } from './policy.ts';
import { readRecipients } from './recipients.ts';
import { readSmsTemplates, type SmsTemplate } from './sms-templates.ts';

const TODO_EVENTS: EventType[] = ['task.created', 'task.assigned', 'task.addSigned'];

const HEADINGS: Partial<Record<Kind, Text>> = {
  todo: text('To approve', '待审批'),
  cc: text('Copied to you', '抄送'),
  transfer: text('Transferred to you', '转办给你'),
};

/** Whom an event is news to. */
interface Notice extends UserKey {
  event: DispatchedEvent;
  kind: Kind;
  key: string;
}

interface Draft {
  notification: NewNotification;
  sends: (Pick<NewMessage, 'connectorId' | 'message' | 'delayMs' | 'keySource' | 'doubt'> & {
    channel: OutsideChannel;
  })[];
}

export function notificationSubscriber(settings: { appLink?: string; timeZone: string }): Subscriber {
  return {
    name: 'notifications',
    wants: (event) => noticesOf(event).length > 0,

    async write(tx, events) {
      const notices = events.flatMap(noticesOf);
      const tenantIds = unique(notices.map((notice) => notice.tenantId));
      const policyOf = await readPolicies(tx, tenantIds);
      const recipients = await readRecipients(tx, notices);
      const templates = await readSmsTemplates(tx, tenantIds);

      const drafts = notices.map((notice) => {
        const policy = policyOf(notice.tenantId);
        return draft(notice, settings.appLink, {
          kind: notice.kind,
          settings: notice.event.settings,
          policy,
          recipient: recipients.get(userKey(notice)),
          findTemplate: (id) =>
            templates.find((template) => template.tenantId === notice.tenantId && template.id === id),
          quietMs: quietMsLeft(policy.quietHours, new Date(), settings.timeZone),
        });
      });

      // Only a notification that is new sends anything, which is what makes each go out once.
      const draftOf = indexBy(drafts, ({ notification }) => draftKey(notification));
      const added = await addNotifications(
        tx,
        drafts.map(({ notification }) => notification),
      );
      await enqueueMessages(
        tx,
        added.flatMap(({ id, tenantId, eventSeq, userId, key }) =>
          (draftOf.get(draftKey({ eventSeq, userId, key }))?.sends ?? []).map(({ channel, ...send }) => ({
            ...send,
            tenantId,
            eventSeq,
            idempotencyKey: messageKey(channel, id),
          })),
        ),
      );
    },
  };
}

function noticesOf(event: DispatchedEvent): Notice[] {
  const notice = (kind: Kind, userId: string, key: string | number, about = event): Notice => ({
    event: about,
    kind,
    userId,
    tenantId: event.tenantId,
    key: `${kind} ${key}`,
  });
  // What was offered before rounds were counted has no number in its key.
  const keyOf = (taskId: string, seq: number): string => (seq ? `${taskId}\n${seq}` : taskId);
  const { type, task, holders, seq, instance } = event;

  const notices = event.changes.flatMap(({ kind, task: other, userIds }) => {
    if (kind !== 'offered' || isCopyTask({ task: other })) return [];
    if (other.taskId === task?.taskId && type !== 'task.urged') return [];
    return userIds.map((userId) => notice('todo', userId, keyOf(other.taskId, seq), { ...event, task: other }));
  });
  if (resultOf(event) && instance) notices.push(notice('result', instance.initiatorId, seq));
  if (!task) return notices;

  if (type === 'task.urged') {
    notices.push(...holders.map(([userId]) => notice('urge', userId, seq)));
  } else if (type === 'task.transferred') {
    for (const [userId, offerSeq] of holders) {
      const transfer = notice('transfer', userId, seq);
      // It takes the key of the to-do for its offer, so that a task.assigned after it tells nobody again.
      if (offerSeq === seq) transfer.key = notice('todo', userId, keyOf(task.taskId, seq)).key;
      notices.push(transfer);
    }
  } else if (isCopyTask(event)) {
    const copied = task.assigneeId ? [task.assigneeId] : holders.map(([userId]) => userId);
    if (type === 'task.created')
      notices.push(...copied.map((id) => notice('cc', id, keyOf(task.taskId, event.roundSeq))));
  } else if (TODO_EVENTS.includes(type) && task.status === 'pending') {
    notices.push(...holders.map(([userId, offerSeq]) => notice('todo', userId, keyOf(task.taskId, offerSeq))));
    if (event.unoffered) notices.push(notice('todo', NOBODY, keyOf(task.taskId, event.roundSeq)));
  }
  return notices;
}

function draftKey(notification: Pick<NewNotification, 'eventSeq' | 'userId' | 'key'>): string {
  return JSON.stringify([notification.eventSeq, notification.userId, notification.key]);
}

function draft({ event, kind, ...notice }: Notice, appLink: string | undefined, circumstances: Circumstances): Draft {
  const locale = circumstances.recipient?.locale ?? circumstances.policy.locale;
  const title = headline(HEADINGS[kind] ?? EVENT_WORDS[event.type].news, labelOf(event), locale);
  const message: Message = { locale, title, facts: factsOf(event, locale), link: linkOf(appLink, event) };
  const isOwnTask = event.task?.taskId === ('task' in event.event ? event.event.task.id : undefined);
  const untold = notice.userId === NOBODY ? event.unoffered : undefined;
  const choose = (channel: OutsideChannel): Choice =>
    untold ? { reason: untold } : chooseChannel(channel, circumstances);
  const choices = { email: choose('email'), sms: choose('sms') };

  return {
    notification: {
      ...notice,
      kind,
      eventSeq: event.seq,
      instanceId: event.instanceId,
      taskId: event.task?.taskId,
      title,
      content: message.facts.map((fact) => factLine(fact, locale)).join('\n'),
      link: message.link,
      inAppReason: isSilenced(kind, event.settings) ? 'initiator_not_notified' : untold,
      emailReason: choices.email.reason,
      smsReason: choices.sms.reason,
    },
    sends: (['email', 'sms'] as const).flatMap((channel) => {
      const { send } = choices[channel];
      if (!send) return [];
      const { connectorId, delayMs, to, template } = send;
      return [
        {
          channel,
          connectorId,
          delayMs,
          ...firstSend(event, `${channel} ${kind} ${notice.userId}${isOwnTask ? '' : ` ${event.task?.taskId}`}`),
          message: { ...message, to, sms: template && smsOf(template, event, locale) },
        },
      ];
    }),
  };
}

function smsOf(template: SmsTemplate, event: DispatchedEvent, locale: Locale): Message['sms'] {
  const values = {
    title: titleOf(event),
    node: nodeNameOf(event),
    status: statusWord(resultOf(event) ?? 'pending', locale),
    initiator: event.instance?.initiatorName,
  };
  // Providers refuse an empty variable.
  return { template: template.providerTemplate, params: template.params.map((name) => [name, values[name] || '-']) };
}

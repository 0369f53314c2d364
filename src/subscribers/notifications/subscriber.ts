import { indexBy, unique } from '../../base/collections.ts';
import { type Locale, type Text, text } from '../../base/text.ts';
import { factLine, headline, type Message } from '../../connectors/message.ts';
import type { DispatchedEvent } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import { currentAssignee, pendingAssignee } from '../../events/tasks.ts';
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
import { messageKey } from './log.ts';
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
  sends: (Pick<NewMessage, 'connectorId' | 'message' | 'delayMs'> & { channel: OutsideChannel })[];
}

export function notificationSubscriber(settings: { appLink?: string; timeZone: string }): Subscriber {
  return {
    name: 'notifications',
    wants: (event) => noticeOf(event) !== undefined,

    async write(tx, events) {
      const notices = events.flatMap((event) => noticeOf(event) ?? []);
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
      const draftOf = indexBy(drafts, ({ notification }) => notification.eventSeq);
      const added = await addNotifications(
        tx,
        drafts.map(({ notification }) => notification),
      );
      await enqueueMessages(
        tx,
        added.flatMap(({ id, tenantId, eventSeq }) =>
          (draftOf.get(eventSeq)?.sends ?? []).map(({ channel, ...send }) => ({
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

function noticeOf(event: DispatchedEvent): Notice | undefined {
  const notice = (kind: Kind, userId: string | null | undefined, once: string | number): Notice | undefined =>
    userId ? { event, kind, userId, tenantId: event.tenantId, key: `${kind} ${once}` } : undefined;
  const { type, taskNow: task, seq } = event;

  if (resultOf(event)) return notice('result', event.instance?.initiatorId, seq);
  if (!task) return undefined;
  if (type === 'task.urged') return notice('urge', currentAssignee(event), seq);
  if (type === 'task.transferred') return notice('transfer', currentAssignee(event), seq);
  if (isCopyTask(event)) return type === 'task.created' ? notice('cc', task.assigneeId, task.taskId) : undefined;
  return TODO_EVENTS.includes(type) ? notice('todo', pendingAssignee(event), task.taskId) : undefined;
}

function draft({ event, kind, ...notice }: Notice, appLink: string | undefined, circumstances: Circumstances): Draft {
  const locale = circumstances.recipient?.locale ?? circumstances.policy.locale;
  const title = headline(HEADINGS[kind] ?? EVENT_WORDS[event.type].news, labelOf(event), locale);
  const message: Message = { locale, title, facts: factsOf(event, locale), link: linkOf(appLink, event) };
  const choices: Record<OutsideChannel, Choice> = {
    email: chooseChannel('email', circumstances),
    sms: chooseChannel('sms', circumstances),
  };

  return {
    notification: {
      ...notice,
      kind,
      eventSeq: event.seq,
      instanceId: event.instanceId,
      taskId: event.taskNow?.taskId,
      title,
      content: message.facts.map((fact) => factLine(fact, locale)).join('\n'),
      link: message.link,
      inAppReason: isSilenced(kind, event.settings) ? 'initiator_not_notified' : undefined,
      emailReason: choices.email.reason,
      smsReason: choices.sms.reason,
    },
    sends: (['email', 'sms'] as const).flatMap((channel) => {
      const { send } = choices[channel];
      if (!send) return [];
      const { connectorId, delayMs, to, template } = send;
      return [
        { channel, connectorId, delayMs, message: { ...message, to, sms: template && smsOf(template, event, locale) } },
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

// Turns notices into notifications in the inbox, and into a job for each channel that is open.
import type { Subject } from '../../approvals/news.ts';
import { findNodeName, statusLabel } from '../../approvals/wording/labels.ts';
import { indexBy, unique } from '../../base/collections.ts';
import type { Locale } from '../../base/text.ts';
import type { Message } from '../../connectors/message.ts';
import type { Writable } from '../../db/database.ts';
import { resultOf } from '../../events/types.ts';
import { firstSend } from '../../jobs/enqueue.ts';
import { CHANNELS, type Channel } from '../directory/kinds.ts';
import { readPolicies } from '../directory/policy.ts';
import { readRecipients } from '../directory/recipients.ts';
import { type Clock, quietMsLeft } from '../directory/schedule.ts';
import { formatTitle, peopleOf, withNames } from '../directory/subject.ts';
import { userKey } from '../directory/user.ts';
import {
  addNotifications,
  type NewNotification,
  type RewordedNotification,
  rewordNotifications,
  type StoredNotification,
} from '../inbox/inbox.ts';
import { enqueueMessages, type NewMessage } from '../messages.ts';
import { type ChannelContext, chooseChannel, isSilenced, type Reason } from './channels.ts';
import { type ComposedMessage, formatContent, loadComposer } from './compose.ts';
import { type Addressee, messageKey, type Notice, type NotifyDeps } from './notice.ts';
import { readSmsTemplates, type SmsTemplate } from './sms-templates.ts';

interface Draft {
  isRepair?: boolean;
  notification: NewNotification;
  sends: (Omit<NewMessage, 'idempotencyKey'> & { addressee: Addressee })[];
}

export async function notify(tx: Writable, given: Notice[], deps: NotifyDeps): Promise<void> {
  if (given.length === 0) return;
  const tenantIds = unique(given.map((notice) => notice.tenantId));
  const findPolicy = await readPolicies(tx, tenantIds);
  const subjects = unique(given.map(({ subject }) => subject));
  const recipients = await readRecipients(tx, [...given, ...subjects.flatMap(peopleOf)]);
  const named = new Map(subjects.map((subject) => [subject, withNames(subject, recipients)]));
  const notices = given.map((notice) => ({ ...notice, subject: named.get(notice.subject) as Subject }));
  const smsNotices = notices.filter(
    ({ kind, subject }) => subject.settings.notifyChannels?.sms || kind === 'urge' || kind === 'transfer',
  );
  const smsTemplates = smsNotices.length > 0 ? await readSmsTemplates(tx, tenantIds) : [];
  const compose = await loadComposer(tx, notices, deps);

  const drafts: Draft[] = [];
  for (const notice of notices) {
    const { tenantId, kind, subject } = notice;
    const [policy, recipient] = [findPolicy(tenantId), recipients.get(userKey(notice))];
    const findSmsTemplate = (id: string): SmsTemplate | undefined =>
      smsTemplates.find((template) => template.tenantId === tenantId && template.id === id);
    const composed = await compose(notice, recipient?.locale ?? policy.locale);
    drafts.push(
      buildDraft(notice, composed, { kind, settings: subject.settings, policy, recipient, findSmsTemplate }, deps),
    );
  }

  // Only a newly stored notification gets jobs, so that each message is sent once.
  const draftsByKey = indexBy(drafts.toReversed(), ({ notification }) => draftKey(notification));
  const notificationsOf = (isRepair: boolean): NewNotification[] =>
    drafts.filter((draft) => Boolean(draft.isRepair) === isRepair).map(({ notification }) => notification);
  const added = await addNotifications(tx, notificationsOf(false));
  const repaired = await rewordNotifications(tx, notificationsOf(true), 'closed_by_definition');
  const messages = [...added, ...repaired].flatMap((row: StoredNotification | RewordedNotification) =>
    (draftsByKey.get(draftKey(row))?.sends ?? []).flatMap((send) => {
      const { channel } = send.addressee;
      const job = { ...send, idempotencyKey: messageKey(channel, row.id) };
      if (!('opened' in row)) return [job];
      return row.opened.includes(channel) ? [{ ...job, eventSeq: row.keptEventSeq }] : [];
    }),
  );
  await enqueueMessages(tx, messages);
}

function draftKey({
  tenantId,
  instanceId,
  userId,
  key,
}: Pick<NewNotification, 'tenantId' | 'userId' | 'key'> & { instanceId: unknown }): string {
  return JSON.stringify([tenantId, instanceId, userId, key]);
}

function buildDraft(
  notice: Notice,
  { message, isReworded, templateError }: ComposedMessage,
  context: ChannelContext,
  clock: Clock,
): Draft {
  const { subject, kind, tenantId, userId, key, heldBy, noRecipientReason, detail } = notice;
  const { instanceId, task, eventSeq, approval } = subject;
  const { locale, title, link } = message;
  const reasons: Partial<Record<Channel, Reason>> = {};
  const sends: Draft['sends'] = [];
  for (const channel of CHANNELS) {
    const chosen = noRecipientReason ?? chooseChannel(channel, context);
    const choice = notice.isForNewCard && channel === 'chat' && typeof chosen !== 'string' ? 'card_replaced' : chosen;
    if (typeof choice === 'string') {
      reasons[channel] = choice;
      continue;
    }
    const delayMs = quietMsLeft(context.policy, context.recipient, channel, clock);
    if (delayMs > 0) reasons[channel] = 'quiet_hours';
    const offer = heldBy && task && { instanceId, taskId: task.taskId, ...heldBy };
    sends.push({
      tenantId,
      eventSeq,
      delayMs,
      connectorId: choice.connectorId,
      ...firstSend(
        subject,
        `${channel} ${kind} ${userId}${detail ? ` ${detail}` : ''}${subject.eventId ? '' : ` ${instanceId}`}`,
      ),
      message: { ...message, sms: choice.smsTemplate && buildSms(choice.smsTemplate, subject, locale) },
      addressee: { userId, kind, channel, offer, formHash: approval.formHash, isReworded },
    });
  }

  const notification = {
    tenantId,
    userId,
    key,
    kind,
    eventSeq: eventSeq ?? subject.seq,
    instanceId,
    taskId: task?.taskId,
    title,
    content: formatContent(message),
    link,
    inAppReason: isSilenced(kind, subject.settings) ? 'initiator_not_notified' : noRecipientReason,
    reasons,
    templateError,
  };
  return { notification, sends, isRepair: notice.isRepair };
}

function buildSms(template: SmsTemplate, subject: Subject, locale: Locale): Message['sms'] {
  const values = {
    title: formatTitle(subject),
    node: findNodeName(subject),
    status: statusLabel(resultOf(subject) ?? 'pending', locale),
    initiator: subject.approval.initiatorName,
    comment: subject.comment,
  };
  // Providers refuse an empty variable.
  return { template: template.providerTemplate, params: template.params.map((name) => [name, values[name] || '-']) };
}

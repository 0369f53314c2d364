// Turns notices into notifications in the inbox, and into a job for each channel that is open.
import { indexBy, unique } from '../../base/collections.ts';
import type { Locale } from '../../base/text.ts';
import type { Message } from '../../connectors/message.ts';
import type { Writable } from '../../db/database.ts';
import { resultOf } from '../../events/types.ts';
import { firstSend } from '../../jobs/enqueue.ts';
import { addNotifications, type NewNotification } from '../../messages/inbox.ts';
import { enqueueMessages, type NewMessage } from '../../messages/send.ts';
import { userKey } from '../../messages/user.ts';
import { findNodeName, statusLabel } from '../labels.ts';
import { readRecipients } from '../recipients/recipients.ts';
import { formatTitle, type Subject } from '../subject.ts';
import { type ChannelContext, chooseChannel, isSilenced, type Reason } from './channels.ts';
import { type ComposedMessage, formatContent, loadComposer } from './compose.ts';
import { CHANNELS, type Channel } from './kinds.ts';
import { type Addressee, messageKey, type Notice, type NotifyDeps } from './notice.ts';
import { readPolicies } from './policy.ts';
import { type Clock, quietMsLeft } from './schedule.ts';
import { readSmsTemplates, type SmsTemplate } from './sms-templates.ts';

interface Draft {
  notification: NewNotification;
  sends: (Omit<NewMessage, 'idempotencyKey'> & { addressee: Addressee })[];
}

export async function notify(tx: Writable, notices: Notice[], deps: NotifyDeps): Promise<void> {
  if (notices.length === 0) return;
  const tenantIds = unique(notices.map((notice) => notice.tenantId));
  const findPolicy = await readPolicies(tx, tenantIds);
  const recipients = await readRecipients(tx, notices);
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
  const draftsByKey = indexBy(drafts, ({ notification }) => draftKey(notification));
  const added = await addNotifications(
    tx,
    drafts.map(({ notification }) => notification),
  );
  const messages = added.flatMap((row) =>
    (draftsByKey.get(draftKey(row))?.sends ?? []).map((send) => ({
      ...send,
      idempotencyKey: messageKey(send.addressee.channel, row.id),
    })),
  );
  await enqueueMessages(tx, messages);
}

function draftKey(notification: Pick<NewNotification, 'eventSeq' | 'userId' | 'key'>): string {
  return JSON.stringify([notification.eventSeq, notification.userId, notification.key]);
}

function buildDraft(
  notice: Notice,
  { message, isReworded, templateError }: ComposedMessage,
  context: ChannelContext,
  clock: Clock,
): Draft {
  const { subject, kind, tenantId, userId, key, heldBy, noRecipientReason, detail } = notice;
  const { instanceId, task, formHash, seq: eventSeq } = subject;
  const { locale, title, link } = message;
  const reasons: Partial<Record<Channel, Reason>> = {};
  const sends: Draft['sends'] = [];
  for (const channel of CHANNELS) {
    const choice = noRecipientReason ?? chooseChannel(channel, context);
    if (typeof choice === 'string') {
      reasons[channel] = choice;
      continue;
    }
    const delayMs = quietMsLeft(context.policy, channel, clock);
    if (delayMs > 0) reasons[channel] = 'quiet_hours';
    const offer = heldBy && task && { instanceId, taskId: task.taskId, ...heldBy };
    sends.push({
      tenantId,
      eventSeq,
      delayMs,
      connectorId: choice.connectorId,
      ...firstSend(subject, `${channel} ${kind} ${userId}${detail ? ` ${detail}` : ''}`),
      message: { ...message, sms: choice.smsTemplate && buildSms(choice.smsTemplate, subject, locale) },
      addressee: { userId, kind, channel, offer, formHash, isReworded },
    });
  }

  const notification = {
    tenantId,
    userId,
    key,
    kind,
    eventSeq,
    instanceId,
    taskId: task?.taskId,
    title,
    content: formatContent(message),
    link,
    inAppReason: isSilenced(kind, subject.settings) ? 'initiator_not_notified' : noRecipientReason,
    reasons,
    templateError,
  };
  return { notification, sends };
}

function buildSms(template: SmsTemplate, subject: Subject, locale: Locale): Message['sms'] {
  const values = {
    title: formatTitle(subject),
    node: findNodeName(subject),
    status: statusLabel(resultOf(subject) ?? 'pending', locale),
    initiator: subject.instance?.initiatorName,
    comment: subject.comment,
  };
  // Providers refuse an empty variable.
  return { template: template.providerTemplate, params: template.params.map((name) => [name, values[name] || '-']) };
}

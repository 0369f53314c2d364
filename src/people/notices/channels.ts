// Decides whether a notification is also sent by email, SMS or chat and, if not, gives the reason.
import { text } from '../../base/text.ts';
import type { DefinitionSettings } from '../../events/schema.ts';
import { type Channel, findSwitchedKind, type Kind } from '../directory/kinds.ts';
import type { Policy } from '../directory/policy.ts';
import type { Recipient } from '../directory/recipients.ts';
import type { SmsTemplate } from './sms-templates.ts';

export const REASONS = {
  nobody_to_tell: text('The task has no assignee and no candidates', '任务没有处理人，也没有候选人'),
  too_many_candidates: text(
    'The task has over 500 candidates, so none was told',
    '任务的候选人超过 500 人，未通知任何人',
  ),
  in_app_only: text('This kind is shown in-app only', '此类通知只走站内'),
  initiator_not_notified: text('The definition has notifyInitiator off', '流程设置了不通知发起人'),
  closed_by_definition: text('The definition does not open this channel', '流程未开启此渠道'),
  closed_by_policy: text('Closed by the notification policy', '通知策略未开启此渠道'),
  muted_by_recipient: text('Muted by the recipient', '接收人已关闭此类通知'),
  no_sms_template: text('No SMS template is chosen', '未指定短信模板'),
  unknown_sms_template: text('The chosen SMS template does not exist', '指定的短信模板不存在'),
  no_email_address: text('No email address', '接收人没有邮箱地址'),
  no_phone_number: text('No phone number', '接收人没有手机号'),
  no_chat_id: text('No chat id', '接收人没有聊天账号'),
  replaced: text('A later reminder has taken its place', '已被之后的提醒取代'),
  card_replaced: text('The new card is sent instead', '已改为发送新卡片'),
  in_digest: text("Left to the recipient's daily digest", '将汇总到接收人的每日摘要'),
  recipient_deleted: text('The recipient has been deleted', '接收人已删除'),
  task_moved: text('The task has ended or changed hands', '任务已结束或已转给他人'),
  nothing_pending: text('Nothing is pending any more', '已没有待办'),
  connector_changed: text('The notification policy now names another chat app', '通知策略已改用其他聊天应用'),
  no_connector: text('The notification policy names no connector for this channel', '通知策略未指定此渠道的连接器'),
  quiet_hours: text('Held until the quiet hours end', '处于免打扰时段，结束后发送'),
};
export type Reason = keyof typeof REASONS;

const CHANNEL_FIELDS = {
  email: { address: 'email', missingReason: 'no_email_address', connector: 'emailConnectorId' },
  sms: { address: 'phone', missingReason: 'no_phone_number', connector: 'smsConnectorId' },
  chat: { address: 'chatId', missingReason: 'no_chat_id', connector: 'chatConnectorId' },
} as const satisfies Record<Channel, { address: keyof Recipient; missingReason: Reason; connector: keyof Policy }>;

export interface ChannelContext {
  kind: Kind;
  settings: DefinitionSettings;
  policy: Policy;
  recipient: Recipient | undefined;
  findSmsTemplate(id: string): SmsTemplate | undefined;
}

type ChannelChoice = Reason | { connectorId: number; smsTemplate?: SmsTemplate };

export function isSilenced(kind: Kind, settings: DefinitionSettings): boolean {
  return kind === 'result' && settings.notifyInitiator === false;
}

export function chooseChannel(
  channel: Channel,
  { kind, settings, policy, recipient, findSmsTemplate }: ChannelContext,
): ChannelChoice {
  const switchKind = findSwitchedKind(kind);
  if (!switchKind) return 'in_app_only';
  if (isSilenced(kind, settings)) return 'initiator_not_notified';

  const rules = policy.kinds[switchKind];
  const openedByDefinition = switchKind === 'todo' || switchKind === 'result';
  if (openedByDefinition && !settings.notifyChannels?.[channel]) return 'closed_by_definition';
  if (!rules[channel]) return 'closed_by_policy';
  const optOut = findOptOut(channel, kind, recipient);
  if (optOut) return optOut;

  let smsTemplate: SmsTemplate | undefined;
  if (channel === 'sms') {
    const templateId = openedByDefinition ? settings.notifyChannels?.smsTemplateId : rules.smsTemplateId;
    if (!templateId) return 'no_sms_template';
    smsTemplate = findSmsTemplate(templateId);
    if (!smsTemplate) return 'unknown_sms_template';
  }

  if (!findAddress(channel, recipient)) return missingAddressReason(channel);
  const connectorId = smsTemplate?.connectorId ?? policy[CHANNEL_FIELDS[channel].connector];
  return connectorId ? { connectorId, smsTemplate } : 'no_connector';
}

/** The reason why the recipient's preferences rule out this channel, if they do. */
export function findOptOut(
  channel: Channel,
  kind: Kind | 'digest',
  recipient: Recipient | undefined,
): Reason | undefined {
  const { digest = false, ...switches } = recipient?.preferences ?? {};
  const switchKind = kind === 'digest' ? 'todo' : findSwitchedKind(kind);
  if (switchKind && switches[switchKind]?.[channel] === false) return 'muted_by_recipient';
  if (kind === 'digest' && !digest) return 'muted_by_recipient';
  return digest && kind === 'todo' && channel === 'email' ? 'in_digest' : undefined;
}

export function findAddress(channel: Channel, recipient: Recipient | undefined): string | undefined {
  return recipient?.[CHANNEL_FIELDS[channel].address] ?? undefined;
}

export function missingAddressReason(channel: Channel): Reason {
  return CHANNEL_FIELDS[channel].missingReason;
}

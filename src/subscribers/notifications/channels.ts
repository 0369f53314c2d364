// The rules that say whether a notification also goes out by email and by SMS, and if not, why.
import { DateTime } from 'luxon';
import { text } from '../../base/text.ts';
import type { DefinitionSettings } from '../../events/schema.ts';
import type { Policy } from './policy.ts';
import type { Recipient } from './recipients.ts';
import type { SmsTemplate } from './sms-templates.ts';

export type Kind = 'todo' | 'cc' | 'urge' | 'transfer' | 'result';
export type OutsideChannel = 'email' | 'sms';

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
  no_connector: text('The notification policy names no connector for this channel', '通知策略未指定此渠道的连接器'),
  quiet_hours: text('Held until the quiet hours end', '处于免打扰时段，结束后发送'),
};
export type Reason = keyof typeof REASONS;

export interface Circumstances {
  kind: Kind;
  settings: DefinitionSettings;
  policy: Policy;
  recipient: Recipient | undefined;
  findTemplate(id: string): SmsTemplate | undefined;
  /** How long the quiet hours still last; zero outside them. */
  quietMs: number;
}

export interface Choice {
  reason?: Reason;
  send?: { connectorId: number; to: string; template?: SmsTemplate; delayMs: number };
}

export function isSilenced(kind: Kind, settings: DefinitionSettings): boolean {
  return kind === 'result' && settings.notifyInitiator === false;
}

export function chooseChannel(channel: OutsideChannel, circumstances: Circumstances): Choice {
  const { kind, settings, policy, recipient, quietMs } = circumstances;
  if (kind === 'cc') return { reason: 'in_app_only' };
  if (isSilenced(kind, settings)) return { reason: 'initiator_not_notified' };

  const rules = policy.kinds[kind];
  const openedByDefinition = kind === 'todo' || kind === 'result';
  if (openedByDefinition && !settings.notifyChannels?.[channel]) return { reason: 'closed_by_definition' };
  if (!rules[channel]) return { reason: 'closed_by_policy' };
  if (recipient?.preferences[kind]?.[channel] === false) return { reason: 'muted_by_recipient' };

  let template: SmsTemplate | undefined;
  if (channel === 'sms') {
    const templateId = openedByDefinition ? settings.notifyChannels?.smsTemplateId : rules.smsTemplateId;
    if (!templateId) return { reason: 'no_sms_template' };
    template = circumstances.findTemplate(templateId);
    if (!template) return { reason: 'unknown_sms_template' };
  }

  const to = channel === 'email' ? recipient?.email : recipient?.phone;
  if (!to) return { reason: channel === 'email' ? 'no_email_address' : 'no_phone_number' };
  const connectorId = channel === 'email' ? policy.emailConnectorId : (template?.connectorId ?? policy.smsConnectorId);
  if (!connectorId) return { reason: 'no_connector' };

  const delayMs = policy.quietHours?.channels.includes(channel) ? quietMs : 0;
  return { reason: delayMs > 0 ? 'quiet_hours' : undefined, send: { connectorId, to, template, delayMs } };
}

export function quietMsLeft(hours: Policy['quietHours'], now: Date, defaultZone: string): number {
  if (!hours) return 0;
  const local = DateTime.fromJSDate(now, { zone: hours.timeZone ?? defaultZone });
  const clock = local.toISOTime()?.slice(0, 5) ?? '';
  const { start, end } = hours;
  if (!(start <= end ? clock >= start && clock < end : clock >= start || clock < end)) return 0;
  const [hour, minute] = end.split(':').map(Number);
  return (
    local
      .plus({ days: clock < end ? 0 : 1 })
      .set({ hour, minute })
      .startOf('minute')
      .toMillis() - now.getTime()
  );
}

// What the console calls the API's codes. The types make each table complete.
import { mapValues } from '../../src/base/collections.ts';
import { BOT_NAMES } from '../../src/connectors/bots/names.ts';
import { EVENT_WORDS } from '../../src/events/types.ts';
import { locale, t } from './language.ts';
import type { Action, AttemptStatus, ConnectorTypeName, DeadReason, JobStatus, Refusal } from './types.ts';

export function optionsOf<Key extends string>(words: Record<Key, string>): { value: Key; label: string }[] {
  return Object.entries<string>(words).map(([value, label]) => ({ value: value as Key, label }));
}

/** For a code that the API does not promise to keep within a table. */
export function wordFor(words: Record<string, string>, code: string): string {
  return (Object.hasOwn(words, code) && words[code]) || code;
}

export const EVENT_TYPES = mapValues(EVENT_WORDS, ({ name }) => name[locale]);

export const ATTEMPT_STATUSES: Record<AttemptStatus, string> = {
  running: t('Sending', '执行中'),
  success: t('Succeeded', '成功'),
  failed: t('Failed', '失败'),
  skipped: t('Not sent', '未发送'),
  cancelled: t('Cancelled', '已取消'),
};

export const JOB_STATUSES: Record<JobStatus, string> = {
  pending: t('Waiting', '等待中'),
  running: t('Running', '执行中'),
  retrying: t('Will retry', '等待重试'),
  dead: t('Needs a person', '待人工处理'),
  success: t('Done', '已完成'),
  skipped: t('Skipped', '已跳过'),
  cancelled: t('Cancelled', '已取消'),
};

export const DEAD_REASONS: Record<DeadReason, string> = {
  unconfirmed: t('Outcome unconfirmed', '外部操作结果待确认'),
  exhausted: t('Out of attempts', '重试次数用尽'),
  permanent: t('Cannot be sent', '无法发送'),
};

export const JOB_TYPES = {
  event_dispatch: t('Dispatch', '事件分发'),
  webhook_delivery: t('Webhook', 'Webhook 投递'),
  automation_action: t('Automation', '自动化动作'),
  message_send: t('Message', '消息发送'),
  bridge_call: t('Write-back', '业务回写'),
  print_archive: t('Approval sheet', '审批单归档'),
};

export const CONNECTOR_TYPES: Record<ConnectorTypeName, string> = {
  http: 'HTTP',
  webhook: 'Webhook',
  email: t('Email', '邮件'),
  sms: t('SMS', '短信'),
  ...mapValues(BOT_NAMES, ({ name }) => name[locale]),
};

export const ACTION_TYPES: Record<Action['type'], string> = {
  webhook: t('Call a webhook', '调用 Webhook'),
  sendMessage: t('Send an in-app message', '发送站内消息'),
  startWorkflow: t('Start another approval', '发起流程'),
  updateField: t('Write form fields', '回写表单字段'),
};

export const NOTIFICATION_KINDS = {
  todo: t('To approve', '待办'),
  result: t('Result', '审批结果'),
  urge: t('Reminder', '催办'),
  transfer: t('Transfer', '转办'),
  cc: t('Copy', '抄送'),
  automation: t('Automation', '自动化'),
};
export const MUTABLE_KINDS = ['todo', 'result', 'urge', 'transfer'] as const;

export const LOCALES = { 'zh-CN': t('Chinese', '中文'), en: t('English', '英文') };

const SKIP_REASONS: Record<Refusal | 'changed' | 'filteredOut', string> = {
  notFound: t('not found', '不存在'),
  disabled: t('subscription disabled', '订阅已停用'),
  pending: t('already waiting', '已在等待'),
  running: t('running now', '正在执行'),
  retrying: t('will retry by itself', '会自动重试'),
  success: t('already done', '已完成'),
  skipped: t('ended without sending', '已跳过'),
  cancelled: t('already cancelled', '已取消'),
  inFlight: t('may still be in flight', '可能仍在途中'),
  notUnconfirmed: t('not unconfirmed', '不是待确认状态'),
  notLatest: t('not the latest record', '不是最新记录'),
  superseded: t('already redelivered', '已重新投递'),
  unconfirmed: t('may already have arrived', '可能已送达'),
  neverDelivered: t('never really delivered', '没有真实投递成功'),
  filteredOut: t('not passing the filter', '不满足过滤条件'),
  changed: t('changed meanwhile', '状态已变化'),
};

export function skippedSummary(skipped: Record<string, number>): string {
  return Object.entries(skipped)
    .map(([reason, count]) =>
      t(`${count} ${wordFor(SKIP_REASONS, reason)}`, `${count} 条${wordFor(SKIP_REASONS, reason)}`),
    )
    .join(t(', ', '，'));
}

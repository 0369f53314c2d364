// The console's labels for the API's codes. The types ensure that each table is complete.
import { mapValues } from '../../src/base/collections.ts';
import { EVENT_LABELS } from '../../src/events/types.ts';
import { locale, t } from './language.ts';
import type { AttemptStatus, DeadReason, JobStatus, RuleAction } from './types.ts';

export function toOptions<Key extends string>(words: Record<Key, string>): { value: Key; label: string }[] {
  return Object.entries<string>(words).map(([value, label]) => ({ value: value as Key, label }));
}

/** Returns the label of a code, or the code itself if the table lacks it. */
export function getLabel(words: Record<string, string>, code: string): string {
  return (Object.hasOwn(words, code) && words[code]) || code;
}

export const EVENT_TYPES = mapValues(EVENT_LABELS, ({ name }) => name[locale]);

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
  subscriber_write: t('Subscriber write', '订阅者写入'),
  webhook_delivery: t('Webhook', 'Webhook 投递'),
  automation_action: t('Automation', '自动化动作'),
  message_send: t('Message', '消息发送'),
  chat_update: t('Chat card update', '聊天卡片更新'),
  bridge_call: t('Write-back', '业务回写'),
  task_decision: t('Decision from a card', '卡片审批'),
  instance_read: t('Reading of the engine', '读取流程引擎'),
  print_archive: t('Approval sheet', '审批单归档'),
};

export const CHANNELS = { email: t('Email', '邮件'), sms: t('SMS', '短信'), chat: t('Chat app', '聊天应用') };

export const ACTION_TYPES: Record<RuleAction['type'], string> = {
  webhook: t('Call a webhook', '调用 Webhook'),
  sendMessage: t('Send an in-app message', '发送站内消息'),
  startWorkflow: t('Start another approval', '发起流程'),
  updateField: t('Write form fields', '回写表单字段'),
};

export const NOTIFICATION_KINDS = {
  todo: t('To approve', '待办'),
  result: t('Result', '审批结果'),
  urge: t('Urge', '催办'),
  reminder: t('Reminder', '超时提醒'),
  escalation: t('Escalation', '超时升级'),
  transfer: t('Transfer', '转办'),
  cc: t('Copy', '抄送'),
  automation: t('Automation', '自动化'),
  decision: t('Failed decision', '操作未生效'),
};

/** A host may use any status. These are the usual ones. */
export const INSTANCE_STATUSES = {
  running: t('Running', '审批中'),
  approved: t('Approved', '已通过'),
  rejected: t('Rejected', '已驳回'),
  returned: t('Returned', '已退回'),
  withdrawn: t('Withdrawn', '已撤回'),
  suspended: t('Suspended', '已挂起'),
  cancelled: t('Cancelled', '已取消'),
};

export const LOCALES = { 'zh-CN': t('Chinese', '中文'), en: t('English', '英文') };

export const HEADERS = {
  label: t('Extra headers', '附加请求头'),
  add: t('Add a header', '添加请求头'),
  extra: t('Values are stored encrypted. Leave **** to keep one.', '值会加密保存；保留 **** 表示不修改。'),
};

export const RECIPIENT_FIELDS = {
  userId: t('User id', '用户 ID'),
  name: t('Name', '姓名'),
  email: t('Email', '邮箱'),
  phone: t('Phone', '手机号'),
  chatId: t('Chat id', '聊天账号'),
  locale: t('Language', '语言'),
};

/** What the report on approval times counts. */
export const OUTCOMES = {
  approved: t('Approved', '已通过'),
  rejected: t('Rejected', '已驳回'),
  returned: t('Returned', '已退回'),
  open: t('Open', '进行中'),
  overdue: t('Overdue', '已超期'),
};

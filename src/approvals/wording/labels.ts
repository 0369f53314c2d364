// The labels that messages, cards and sheets use, in both languages.

import { DateTime } from 'luxon';
import { type Locale, oneLine, type Text, text } from '../../base/text.ts';
import type { Message } from '../../connectors/message.ts';
import type { Subject } from '../news.ts';

const STATUS_LABELS: Record<string, Text> = {
  pending: text('Pending', '待审批'),
  waiting: text('Waiting', '等待中'),
  approved: text('Approved', '已通过'),
  rejected: text('Rejected', '已驳回'),
  skipped: text('Skipped', '已跳过'),
  withdrawn: text('Withdrawn', '已撤回'),
  returned: text('Returned', '已退回'),
  cancelled: text('Cancelled', '已取消'),
};

export function statusLabel(status: string, locale: Locale): string {
  return (Object.hasOwn(STATUS_LABELS, status) && STATUS_LABELS[status]?.[locale]) || status;
}

export const FACT_LABELS = {
  node: text('Step', '节点'),
  initiator: text('Initiator', '发起人'),
  assignee: text('Assignee', '处理人'),
  actor: text('By', '操作人'),
  comment: text('Comment', '意见'),
  changed: text('Changed', '已变更'),
};

export function findNodeName({ nodeName, task }: Subject): string | undefined {
  return nodeName ?? task?.nodeName;
}

/** The labelled lines of a message: the event's node and people. Form data is never included. */
export function buildEventFacts(event: Subject, locale: Locale): Message['facts'] {
  return labelFacts(locale, [
    [FACT_LABELS.node, findNodeName(event)],
    [FACT_LABELS.initiator, event.approval.initiatorName],
    [FACT_LABELS.assignee, event.task?.assigneeName],
    [FACT_LABELS.actor, event.actor?.name],
  ]);
}

export function buildCardFacts(
  card: { nodeName: string | null; initiatorName: string | null },
  locale: Locale,
): Message['facts'] {
  return labelFacts(locale, [
    [FACT_LABELS.node, card.nodeName],
    [FACT_LABELS.initiator, card.initiatorName],
  ]);
}

function labelFacts(locale: Locale, facts: [Text, string | null | undefined][]): Message['facts'] {
  return facts.flatMap(([label, value]): Message['facts'] => (value ? [[label[locale], oneLine(value)]] : []));
}

export const SHEET_LABELS = {
  sheet: text('Approval sheet', '审批单'),
  title: text('Title', '标题'),
  number: text('Number', '单号'),
  initiator: text('Initiator', '发起人'),
  result: text('Result', '审批结果'),
  decidedAt: text('Decided', '完成时间'),
  archivedAt: text('Archived', '归档时间'),
  form: text('Form', '表单内容'),
  changedFields: text('Fields as changed', '变更后的字段'),
  formInDoubt: text(
    'the form changed around these steps, so which version they saw is not known',
    '表单在以下环节前后有变更，无法确定当时所见版本',
  ),
  supersedes: text('Supersedes', '取代'),
  history: text('Approval history', '审批记录'),
  step: text('Step', '节点'),
  assignee: text('Assignee', '处理人'),
  outcome: text('Outcome', '结果'),
  time: text('Time', '时间'),
  comment: text('Comment', '意见'),
  copied: text('Copied', '抄送'),
  row: text('#', '序号'),
  scan: text('Scan to verify', '扫码验真'),
};

export function formatTime(time: Date, zone: string, withOffset = true): string {
  return DateTime.fromJSDate(time, { zone })
    .setLocale('en')
    .toFormat(`yyyy-MM-dd HH:mm${withOffset ? ":ss 'UTC'Z" : ''}`);
}

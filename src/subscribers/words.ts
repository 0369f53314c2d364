// What messages, cards and the approval sheet call things.
import { oneLine } from '../base/one-line.ts';
import { type Locale, type Text, text } from '../base/text.ts';
import type { Message } from '../connectors/message.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import type { EventType } from '../events/schema.ts';

export const STATUS_WORDS: Record<string, Text> = {
  pending: text('Pending', '待审批'),
  waiting: text('Waiting', '等待中'),
  approved: text('Approved', '已通过'),
  rejected: text('Rejected', '已驳回'),
  skipped: text('Skipped', '已跳过'),
  withdrawn: text('Withdrawn', '已撤回'),
  returned: text('Returned', '已退回'),
};

export function statusWord(status: string, locale: Locale): string {
  return (Object.hasOwn(STATUS_WORDS, status) && STATUS_WORDS[status]?.[locale]) || status;
}

export const EVENT_WORDS: Record<EventType, Text> = {
  'instance.created': text('Submitted', '已发起'),
  'instance.approved': text('Approved', '审批通过'),
  'instance.rejected': text('Rejected', '审批驳回'),
  'instance.withdrawn': text('Withdrawn', '已撤回'),
  'instance.returned': text('Returned for changes', '退回待重提'),
  'node.entered': text('Step started', '进入节点'),
  'node.left': text('Step finished', '离开节点'),
  'task.created': text('New task', '新任务'),
  'task.assigned': text('Task assigned', '任务已指派'),
  'task.approved': text('Task approved', '任务通过'),
  'task.rejected': text('Task rejected', '任务驳回'),
  'task.skipped': text('Task skipped', '任务跳过'),
  'task.transferred': text('Task transferred', '任务转办'),
  'task.addSigned': text('Signer added', '加签'),
  'task.reduceSigned': text('Signer removed', '减签'),
  'task.urged': text('Reminder', '催办'),
};

export function headline(heading: Text, label: string, locale: Locale): string {
  return locale === 'en' ? `${heading.en}: ${label}` : `【${heading[locale]}】${label}`;
}

const LABELS = {
  node: text('Step', '节点'),
  initiator: text('Initiator', '发起人'),
  assignee: text('Assignee', '处理人'),
  actor: text('By', '操作人'),
};

export function nodeNameOf({ event }: DispatchedEvent): string | undefined {
  return 'task' in event ? event.task.nodeName : 'nodeName' in event ? event.nodeName : undefined;
}

/** The node and the people of an event. Never form data. */
export function factsOf(event: DispatchedEvent, locale: Locale): Message['facts'] {
  const facts: [Text, string | null | undefined][] = [
    [LABELS.node, nodeNameOf(event)],
    [LABELS.initiator, event.instance?.initiatorName],
    [LABELS.assignee, event.taskNow?.assigneeName],
    [LABELS.actor, event.event.actor?.name],
  ];
  return facts.flatMap(([label, value]): Message['facts'] => (value ? [[label[locale], oneLine(value)]] : []));
}

// What messages, cards and the approval sheet call things.
import { oneLine } from '../base/one-line.ts';
import { type Locale, type Text, text } from '../base/text.ts';
import type { Message } from '../connectors/message.ts';
import { nameOfNode } from '../events/schema.ts';
import type { Subject } from './facts.ts';

const STATUS_WORDS: Record<string, Text> = {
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

export const LABELS = {
  node: text('Step', '节点'),
  initiator: text('Initiator', '发起人'),
  assignee: text('Assignee', '处理人'),
  actor: text('By', '操作人'),
  comment: text('Comment', '意见'),
};

export function nodeNameOf({ event, task }: Subject): string | undefined {
  return 'nodeKey' in event ? nameOfNode(event) : task?.nodeName;
}

/** The node and the people of an event. Never form data. */
export function factsOf(event: Subject, locale: Locale): Message['facts'] {
  return present(locale, [
    [LABELS.node, nodeNameOf(event)],
    [LABELS.initiator, event.instance?.initiatorName],
    [LABELS.assignee, event.task?.assigneeName],
    [LABELS.actor, event.event.actor?.name],
  ]);
}

export function cardFacts(
  card: { nodeName: string | null; initiatorName: string | null },
  locale: Locale,
): Message['facts'] {
  return present(locale, [
    [LABELS.node, card.nodeName],
    [LABELS.initiator, card.initiatorName],
  ]);
}

function present(locale: Locale, facts: [Text, string | null | undefined][]): Message['facts'] {
  return facts.flatMap(([label, value]): Message['facts'] => (value ? [[label[locale], oneLine(value)]] : []));
}

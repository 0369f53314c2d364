// The event types. The word before the dot decides which fields a type has. The console reads this file too.
import { text } from '../base/text.ts';

/** `name` is what operators call the type, and `heading` is how a message about one begins. */
export const EVENT_LABELS = {
  'instance.created': { name: text('Instance started', '实例发起'), heading: text('Submitted', '已发起') },
  'instance.approved': { name: text('Instance approved', '实例通过'), heading: text('Approved', '审批通过') },
  'instance.rejected': { name: text('Instance rejected', '实例驳回'), heading: text('Rejected', '审批驳回') },
  'instance.withdrawn': { name: text('Instance withdrawn', '实例撤回'), heading: text('Withdrawn', '已撤回') },
  'instance.returned': {
    name: text('Instance returned', '实例退回'),
    heading: text('Returned for changes', '退回待重提'),
  },
  'node.entered': { name: text('Node entered', '进入节点'), heading: text('Step started', '进入节点') },
  'node.left': { name: text('Node left', '离开节点'), heading: text('Step finished', '离开节点') },
  'task.created': { name: text('Task created', '任务创建'), heading: text('New task', '新任务') },
  'task.assigned': { name: text('Task assigned', '任务指派'), heading: text('Task assigned', '任务已指派') },
  'task.approved': { name: text('Task approved', '任务通过'), heading: text('Task approved', '任务通过') },
  'task.rejected': { name: text('Task rejected', '任务驳回'), heading: text('Task rejected', '任务驳回') },
  'task.skipped': { name: text('Task skipped', '任务跳过'), heading: text('Task skipped', '任务跳过') },
  'task.transferred': { name: text('Task transferred', '任务转办'), heading: text('Task transferred', '任务转办') },
  'task.addSigned': { name: text('Signer added', '加签'), heading: text('Signer added', '加签') },
  'task.reduceSigned': { name: text('Signer removed', '减签'), heading: text('Signer removed', '减签') },
  'task.urged': { name: text('Task urged', '任务催办'), heading: text('Reminder', '催办') },
};

export type EventType = keyof typeof EVENT_LABELS;
export const EVENT_TYPES = Object.keys(EVENT_LABELS) as readonly EventType[];

export function typesOf<Family extends string>(family: Family): Extract<EventType, `${Family}.${string}`>[] {
  return EVENT_TYPES.filter((type): type is Extract<EventType, `${Family}.${string}`> => type.startsWith(`${family}.`));
}

/** How an instance can end, or for `returned`, stop for now. */
export const RESULTS = ['approved', 'rejected', 'withdrawn', 'returned'] as const;
export type Result = (typeof RESULTS)[number];

const RESULT_OF_TYPE = new Map(RESULTS.map((result) => [`instance.${result}`, result]));

export function resultOf({ type }: { type: string }): Result | undefined {
  return RESULT_OF_TYPE.get(type);
}

export const TASK_ENDINGS: Partial<Record<EventType, 'approved' | 'rejected' | 'skipped'>> = {
  'task.approved': 'approved',
  'task.rejected': 'rejected',
  'task.skipped': 'skipped',
  'task.reduceSigned': 'skipped',
};

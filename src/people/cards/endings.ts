// The label of a closed card. The inbox element imports this file too.
import { type Text, text } from '../../base/text.ts';
import type { CardRow } from './card.ts';

export const CARD_ENDING_LABELS: Record<NonNullable<CardRow['ending']>, Text> = {
  approved: text('Approved', '已同意'),
  rejected: text('Rejected', '已驳回'),
  skipped: text('No longer needed', '无需处理'),
  transferred: text('Transferred', '已转办'),
  claimed: text('Taken by someone else', '已由他人认领'),
  released: text('Given back', '已取消认领'),
  revised: text('The request has changed; see its new card', '内容已变更，请看新卡片'),
  'instance.approved': text('The request was approved', '审批已通过'),
  'instance.rejected': text('The request was rejected', '审批被驳回'),
  'instance.withdrawn': text('Withdrawn', '已撤回'),
  'instance.cancelled': text('The request was cancelled', '审批已取消'),
  'instance.returned': text('Returned for changes', '已退回'),
};

export function describeEnding({ ending, takenById, takenByName }: CardRow): Text {
  const [label, taker] = [CARD_ENDING_LABELS[ending ?? 'skipped'], takenByName ?? takenById];
  return taker ? text(`${label.en} (${taker})`, `${label['zh-CN']}（${taker}）`) : label;
}

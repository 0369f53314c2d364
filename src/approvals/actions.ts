// The actions of history entries, and their names in both languages. The console imports this file too.
import { type Text, text } from '../base/text.ts';

export const ACTION_WORDS = {
  submitted: text('Submitted', '发起'),
  resubmitted: text('Resubmitted', '重新提交'),
  formChanged: text('Form changed', '表单变更'),
  claimed: text('Claimed', '认领'),
  released: text('Given back', '取消认领'),
  approved: text('Approved', '已通过'),
  rejected: text('Rejected', '已驳回'),
  transferred: text('Transferred', '转办'),
  addSigned: text('Signer added', '加签'),
  reduceSigned: text('Signer removed', '减签'),
  skipped: text('Skipped', '已跳过'),
  urged: text('Urged', '催办'),
  returned: text('Returned', '退回'),
  withdrawn: text('Withdrawn', '撤回'),
  cancelled: text('Cancelled', '已取消'),
  finished: text('Finished', '结束'),
} satisfies Record<string, Text>;

export type HistoryAction = keyof typeof ACTION_WORDS;
export const HISTORY_ACTIONS = Object.keys(ACTION_WORDS) as [HistoryAction, ...HistoryAction[]];

export function formatRound(round: number): Text {
  return text(`Round ${round}`, `第 ${round} 轮`);
}

export function describeAutomatic(setOffBy: string | undefined): Text {
  return setOffBy
    ? text(`Automatic (set off by ${setOffBy})`, `系统自动（由 ${setOffBy} 触发）`)
    : text('Automatic', '系统自动');
}

export function describeBetween(from: string, to: string): Text {
  return text(`Between ${from} and ${to}, by whom is not known`, `发生于 ${from} 至 ${to} 之间，修改人不详`);
}

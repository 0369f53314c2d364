// What a person is told when their decision has not gone through.
import { type Text, text } from '../../base/text.ts';
import type { Outcome } from '../../outbound/outcome.ts';

export const CHECK_IN_HOST = text(
  'Your decision may or may not have been recorded. Check it in the approval system.',
  '无法确认你的操作是否已生效，请到审批系统中查看。',
);
export const IN_PROGRESS = text('Another decision on this task is under way.', '该任务已有另一项审批操作正在处理。');
export const REVISED = text('The request has changed. Decide from its new card.', '申请内容已变更，请在新卡片上操作。');
export const NO_LONGER_YOURS = text('This task is no longer yours to decide.', '该任务已不再由你处理。');
export const NOT_DONE = text('Your decision did not go through', '审批操作未生效');

const WHY_NOT_DONE: Record<string, Text> = {
  task_moved: NO_LONGER_YOURS,
  decision_in_progress: IN_PROGRESS,
  form_changed: text(
    'The request has changed since you decided. Look at it again.',
    '申请内容在你操作后已变更，请重新查看。',
  ),
};

/** Without an outcome, an operator has cancelled it. */
export function whyNotDone(outcome: Outcome | undefined): Text {
  if (!outcome)
    return text('An operator cancelled your decision. Please make it again.', '管理员已取消你的操作，请重新处理。');
  const { errorCode = '', errorMessage = '' } = outcome;
  if (errorCode === 'host_refused') return text(errorMessage, errorMessage);
  return (
    WHY_NOT_DONE[errorCode] ??
    text('The approval system did not take the request. Nothing was changed.', '审批系统未接受该请求，未做任何更改。')
  );
}

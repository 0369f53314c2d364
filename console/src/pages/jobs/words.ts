// The texts for jobs and their repairs, which several pages share.

import type { Action } from '../../components/actions.tsx';
import { t } from '../../language.ts';
import type { Job } from '../../types.ts';
import { getLabel, JOB_TYPES } from '../../words.ts';

const REPAIRS = {
  retry: t('Sent again', '再次发送'),
  sendNow: t('Sent ahead of its time', '立即发送'),
  cancel: t('Cancelled', '取消'),
  resolve: t('Confirmed as arrived', '确认已送达'),
  skip: t('Ended by what the engine said', '已按流程引擎的状态结束'),
  redeliver: t('Made by redelivery', '由重新投递产生'),
};

export function describeTarget({ jobType, targetName }: Pick<Job, 'jobType' | 'targetName'>): string {
  return [getLabel(JOB_TYPES, jobType), targetName].filter(Boolean).join(' · ');
}

export function describeRepair({ action, actor, note }: Job['repairs'][number]): string {
  return [getLabel(REPAIRS, action), actor, note].filter(Boolean).join(' · ');
}

export function describeDecision({ decision }: Job): string | undefined {
  if (!decision) return undefined;
  const { userId, userName, taskId, choice } = decision;
  const who = userName ? `${userName} (${userId})` : t(`User ${userId}`, `用户 ${userId}`);
  return choice === 'approve'
    ? t(`${who} pressed Approve on task ${taskId}`, `${who} 对任务 ${taskId} 点击了同意`)
    : t(`${who} pressed Reject on task ${taskId}`, `${who} 对任务 ${taskId} 点击了驳回`);
}

export const HOLDS_BACK = t('Holding back', '正在阻塞');

/** Describes what waits behind a job. Returns undefined if nothing does. */
export function describeHeldBack({ jobType, holdsBack: count }: Job): string | undefined {
  if (count === 0) return undefined;
  if (jobType === 'automation_action') {
    return t(
      `Later actions of its rule: ${count}. Cancelling it drops them.`,
      `该规则后续的 ${count} 个动作；取消后它们不再执行。`,
    );
  }
  return t(
    `Later jobs of its instance: ${count}. They go once this is settled.`,
    `该实例后续的 ${count} 个作业；处理完此项后继续。`,
  );
}

export const FROZEN_RULE_WARNING = {
  title: t('Run it as the rule was then?', '按当时的规则重试？'),
  content: t(
    'A retry uses the rule as it was when the event came. Edits made since, such as a new URL, do not apply to it.',
    '重试使用事件发生时冻结的规则；之后对规则的修改（例如更换地址）不会生效。',
  ),
};

export const MAY_HAVE_ARRIVED = {
  title: t('It may already have arrived', '请求可能已经送达'),
  content: t(
    'If the receiver already acted on it, sending again could make it act twice, such as paying twice. Check with the receiver first.',
    '如果接收方已经处理过，再次发送可能造成重复执行（例如重复付款）。请先与接收方核实。',
  ),
};

/** The confirmation to show before sending again something that may already have arrived. */
export function resendWarning(rows: { mayHaveArrived: boolean; hasArrived: boolean }[]): Action['confirm'] {
  return rows.some((row) => row.mayHaveArrived && !row.hasArrived) && MAY_HAVE_ARRIVED;
}

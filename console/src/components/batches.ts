// The summary of an action on many rows.
import { t } from '../language.ts';
import type { BatchResult, Refusal } from '../types.ts';
import { getLabel } from '../words.ts';
import type { Notice } from './feedback.ts';

const SKIP_REASONS: Record<Refusal | 'changed' | 'filteredOut' | 'formInDoubt' | 'imported', string> = {
  notFound: t('not found', '不存在'),
  disabled: t('subscription disabled or deleted', '订阅已停用或已删除'),
  deleted: t('subscription deleted', '订阅已删除'),
  arrived: t('arrived after the cancel', '取消后已送达'),
  notBackingOff: t('not waiting to retry', '不在等待重试'),
  pending: t('already waiting', '已在等待'),
  running: t('running now', '正在执行'),
  retrying: t('will retry by itself', '会自动重试'),
  success: t('already done', '已完成'),
  skipped: t('ended without sending', '已跳过'),
  cancelled: t('already cancelled', '已取消'),
  inFlight: t('may still be in flight', '可能仍在途中'),
  noConfirmUrl: t('no way to ask', '无法查询'),
  notUnconfirmed: t('not unconfirmed', '不是待确认状态'),
  notLatest: t('not the latest record', '不是最新记录'),
  triedSince: t('tried again meanwhile', '其间已再次执行'),
  paused: t('paused', '已暂停'),
  superseded: t('already redelivered', '已重新投递'),
  unconfirmed: t('may already have arrived', '可能已送达'),
  noHandler: t('still without a handler', '仍没有处理程序'),
  laterResultSent: t('overtaken by a later result', '已有更晚的结果发出'),
  formInDoubt: t('its form is in doubt', '表单内容存疑'),
  neverDelivered: t('never really delivered', '没有真实投递成功'),
  filteredOut: t('not passing the filter', '不满足过滤条件'),
  imported: t('imported', '为导入的事件'),
  changed: t('changed meanwhile', '状态已变化'),
};

export function summariseSkipped(skipped: Record<string, number>): string {
  return Object.entries(skipped)
    .map(([reason, count]) =>
      t(`${count} ${getLabel(SKIP_REASONS, reason)}`, `${count} 条${getLabel(SKIP_REASONS, reason)}`),
    )
    .join(t(', ', '，'));
}

export function summariseBatch({ count, skipped }: BatchResult): Notice {
  const skippedText = summariseSkipped(skipped);
  const done = count > 0 ? t(`${count} done.`, `已处理 ${count} 条。`) : t('Nothing was done.', '没有处理任何记录。');
  return count > 0 && !skippedText
    ? done
    : { warning: done + (skippedText && t(` Left alone: ${skippedText}.`, `未处理：${skippedText}。`)) };
}

export const SELECT_ROWS = t('Tick some rows first.', '请先勾选记录。');

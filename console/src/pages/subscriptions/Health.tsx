import type { ReactNode } from 'react';
import { TwoLines } from '../../components/display.tsx';
import { OnOff, Status } from '../../components/statuses.tsx';
import { formatCount, formatTime } from '../../format.ts';
import { t } from '../../language.ts';
import type { Subscription } from '../../types.ts';

export const HEALTH_STATES = { failing: t('Failing', '投递异常'), paused: t('Paused', '已暂停') };

export function Health({ of: { health, enabled, mode } }: { of: Subscription }): ReactNode {
  const { state, pausedByHand, pausedUntil, backlog, dead, lastSuccessAt } = health;
  // A feed's job succeeds when the event is put in the feed, whether or not anyone reads it.
  const success = mode === 'pull' ? t('Last added to its feed', '最近写入') : t('Last success', '最近成功');
  const below = pausedUntil
    ? t(`Checks again at ${formatTime(pausedUntil)}`, `${formatTime(pausedUntil)} 自动探测`)
    : lastSuccessAt && `${success} ${formatTime(lastSuccessAt)}`;
  const pause = pausedByHand
    ? t('Paused by hand', '已手动暂停')
    : t('Paused: the receiver is down', '接收方异常，已暂停');
  return (
    <TwoLines below={below}>
      <span className="row" style={{ gap: 4 }}>
        {state === 'ok' && enabled && dead + backlog === 0 && <Status tone="good">{t('Healthy', '正常')}</Status>}
        {state === 'ok' && !enabled && <OnOff on={false} />}
        {state !== 'ok' && <Status tone="warn">{state === 'paused' ? pause : HEALTH_STATES.failing}</Status>}
        {backlog > 0 && (
          <Status tone="quiet">{t(`${formatCount(backlog)} waiting`, `${formatCount(backlog)} 条等待`)}</Status>
        )}
        {dead > 0 && (
          <Status tone="bad">{t(`${formatCount(dead)} for a person`, `${formatCount(dead)} 条待处理`)}</Status>
        )}
      </span>
    </TwoLines>
  );
}

// How jobs and their repairs are put into words, on whichever page they appear.
import { t } from '../../language.ts';
import type { Action } from '../../parts/actions.tsx';
import type { Job } from '../../types.ts';
import { JOB_TYPES, wordFor } from '../../words.ts';

const REPAIRS = {
  retry: t('Sent again', '再次发送'),
  cancel: t('Cancelled', '取消'),
  resolve: t('Confirmed as arrived', '确认已送达'),
  redeliver: t('Made by redelivery', '由重新投递产生'),
};

export function targetOf({ jobType, targetName }: Pick<Job, 'jobType' | 'targetName'>): string {
  return [wordFor(JOB_TYPES, jobType), targetName].filter(Boolean).join(' · ');
}

export function repairSummary({ action, actor, note }: Job['repairs'][number]): string {
  return [wordFor(REPAIRS, action), actor, note].filter(Boolean).join(' · ');
}

/** What to ask before sending again something that may already have arrived. */
export function resendWarning(rows: { mayHaveArrived: boolean }[]): Action['confirm'] {
  return (
    rows.some((row) => row.mayHaveArrived) && {
      title: t('It may already have arrived', '请求可能已经送达'),
      content: t(
        'If the receiver already acted on it, sending again could make it act twice, such as paying twice. Check with the receiver first.',
        '如果接收方已经处理过，再次发送可能造成重复执行（例如重复付款）。请先与接收方核实。',
      ),
    }
  );
}

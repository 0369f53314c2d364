// The repairs that a person can make to one job or to several: resolve, retry, send now and cancel.

import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { type Action, ActionButton } from '../../components/actions.tsx';
import { SELECT_ROWS, summariseBatch } from '../../components/batches.ts';
import { useDialog } from '../../components/dialogs.tsx';
import type { Notice } from '../../components/feedback.ts';
import { Field } from '../../components/fields.tsx';
import type { DialogProps } from '../../components/forms.tsx';
import { FormModal } from '../../components/forms.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { BatchResult, Job } from '../../types.ts';
import { FROZEN_RULE_WARNING, resendWarning } from './words.ts';

export interface Repairs {
  dialog: ReactNode;
  actionsFor(jobs: Job[]): Action[];
  /** Renders the buttons for a table's selected rows. False if the caller may make no repair. */
  batch: false | ((jobs: Job[], clear: () => void) => ReactNode);
}

function buildResendConfirmation(jobs: Job[]): Action['confirm'] {
  const warning = resendWarning(jobs);
  if (!jobs.some(({ jobType }) => jobType === 'automation_action')) return warning;
  return warning ? { ...warning, content: `${warning.content} ${FROZEN_RULE_WARNING.content}` } : FROZEN_RULE_WARNING;
}

function isUnfinished({ status }: Job): boolean {
  return ['pending', 'running', 'retrying', 'dead'].includes(status);
}

export function confirmCancel(count: number): Action['confirm'] {
  return {
    title:
      count > 1
        ? t(`Give up on ${count} jobs?`, `放弃这 ${count} 个作业？`)
        : t('Give up on 1 job?', '放弃 1 个作业？'),
    content: t(
      'Nothing more will be sent. What has already left cannot be called back.',
      '之后不再发送；已经发出的请求无法撤回。',
    ),
  };
}

export function ResolveModal(dialog: Omit<DialogProps<object>, 'children'>): ReactNode {
  return (
    <FormModal<object> submitLabel={t('Confirm', '确认')} {...dialog}>
      <Field
        name="note"
        label={t('How do you know?', '核实依据')}
        extra={t(
          'Nothing is sent. The note is kept with your name.',
          '不会再发送请求；这条说明会连同你的身份一起记录。',
        )}
        required
      />
    </FormModal>
  );
}

export function useRepairs(): Repairs {
  const [dialog, open] = useDialog();
  const can = useCan();

  function actionsFor(jobs: Job[], onDone?: () => void): Action[] {
    const repair = async (verb: string, fields?: object): Promise<Notice> => {
      const [only, another] = jobs;
      // These rest on what the user saw of the last attempt, so another attempt since then makes them wrong.
      const isChecked = verb === 'retry' || verb === 'resolve';
      // One job goes to its own route, which gives the full reason for a refusal.
      const summary = another
        ? summariseBatch(
            await call<BatchResult>('POST', `${PATHS.jobs}/batch-${verb}`, {
              ids: jobs.map(({ id }) => id),
              attemptCounts: isChecked
                ? Object.fromEntries(jobs.map(({ id, attemptCount }) => [id, attemptCount]))
                : undefined,
              ...fields,
            }),
          )
        : await call('POST', `${PATHS.jobs}/${only?.id}/${verb}`, {
            ...fields,
            attemptCount: isChecked ? only?.attemptCount : undefined,
          }).then(() => t('Done.', '已处理。'));
      onDone?.();
      return summary;
    };
    const disabledUnless = (appliesTo: (job: Job) => boolean, reason: string): string | false =>
      jobs.length === 0 ? SELECT_ROWS : !jobs.some(appliesTo) && reason;

    return [
      {
        label: t('It arrived', '已送达'),
        needs: 'workflow:job:resolve',
        disabledReason: disabledUnless(
          (job) => job.deadReason === 'unconfirmed',
          t('Only for an unconfirmed outcome.', '仅适用于结果待确认的作业。'),
        ),
        run: () =>
          open((close) => (
            <ResolveModal
              title={t('Record that it arrived', '确认已送达')}
              submit={(note) => repair('resolve', note)}
              onClose={close}
            />
          )),
      },
      {
        label: t('Send again', '再次发送'),
        needs: 'workflow:job:retry',
        disabledReason:
          (jobs.length > 0 &&
            jobs.every((job) => job.hasArrived) &&
            t('It arrived after the cancel.', '取消之后请求已送达。')) ||
          disabledUnless(
            ({ status, jobType }) =>
              status === 'dead' || status === 'cancelled' || (status === 'skipped' && jobType === 'bridge_call'),
            t(
              'Only for a job that failed for good or was cancelled, or a skipped write-back.',
              '仅适用于已失败或已取消的作业，以及已跳过的业务回写。',
            ),
          ),
        confirm: buildResendConfirmation(jobs),
        run: () => repair('retry'),
      },
      {
        label: t('Send now', '立即发送'),
        needs: 'workflow:job:retry',
        disabledReason: disabledUnless(
          ({ status }) => status === 'retrying',
          t('Only for a job that waits to retry.', '仅适用于等待重试的作业。'),
        ),
        run: () => repair('send-now'),
      },
      {
        label: t('Give up', '取消作业'),
        needs: 'workflow:job:cancel',
        danger: true,
        disabledReason: disabledUnless(isUnfinished, t('It has already ended.', '作业已结束。')),
        confirm: confirmCancel(jobs.filter(isUnfinished).length),
        run: () => repair('cancel'),
      },
    ];
  }

  const batch = (jobs: Job[], clear: () => void): ReactNode =>
    actionsFor(jobs, clear).map((action) => <ActionButton key={action.label} type="default" {...action} />);
  return { dialog, actionsFor, batch: actionsFor([]).some(({ needs }) => needs && can(needs)) && batch };
}

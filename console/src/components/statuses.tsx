import type { ReactNode } from 'react';
import { describeCause } from '../causes.ts';
import { EMPTY_VALUE, formatTime } from '../format.ts';
import { t } from '../language.ts';
import type { AttemptStatus, Job, JobStatus } from '../types.ts';
import { ATTEMPT_STATUSES, DEAD_REASONS, JOB_STATUSES } from '../words.ts';
import { TwoLines } from './display.tsx';

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'quiet';

export function Status({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`status ${tone}`}>{children}</span>;
}

const TONES: Record<AttemptStatus | JobStatus, Tone> = {
  pending: 'quiet',
  running: 'busy',
  retrying: 'warn',
  failed: 'bad',
  dead: 'bad',
  success: 'good',
  skipped: 'quiet',
  cancelled: 'quiet',
};

export function AttemptStatusTag({ status }: { status: AttemptStatus }): ReactNode {
  return <Status tone={TONES[status]}>{ATTEMPT_STATUSES[status]}</Status>;
}

type JobState = Pick<Job, 'status'> &
  Partial<Pick<Job, 'deadReason' | 'nextRetryAt' | 'heldByJobId' | 'mayHaveArrived' | 'hasArrived' | 'holdsBack'>>;

export function JobStatusTag({ job: { status, deadReason } }: { job: JobState }): ReactNode {
  return <Status tone={TONES[status]}>{deadReason ? DEAD_REASONS[deadReason] : JOB_STATUSES[status]}</Status>;
}

/** Shows a job's status, and under it what happens next. */
export function JobStatusCell({ job }: { job: JobState }): ReactNode {
  const { nextRetryAt, heldByJobId, mayHaveArrived, hasArrived, holdsBack, deadReason } = job;
  const below =
    (hasArrived && t('Arrived after the cancel', '取消后已送达')) ||
    (heldByJobId && t(`Behind job ${heldByJobId}`, `等待作业 ${heldByJobId}`)) ||
    (nextRetryAt && t(`Next ${formatTime(nextRetryAt)}`, `下次 ${formatTime(nextRetryAt)}`)) ||
    (mayHaveArrived && deadReason !== 'unconfirmed' && t('May have arrived', '可能已送达')) ||
    (holdsBack ? t(`Holds back ${holdsBack}`, `阻塞 ${holdsBack} 项`) : undefined);
  return (
    <TwoLines below={below}>
      <JobStatusTag job={job} />
    </TwoLines>
  );
}

export function Cause({ of }: { of: { errorCode: string | null; errorMessage: string | null } }): ReactNode {
  return of.errorCode ? <span title={of.errorMessage ?? undefined}>{describeCause(of.errorCode)}</span> : EMPTY_VALUE;
}

export function OnOff({ on }: { on: boolean }): ReactNode {
  return <Status tone={on ? 'good' : 'quiet'}>{on ? t('Enabled', '已启用') : t('Disabled', '已停用')}</Status>;
}

export function formatAttemptNumber({ generation, attempt }: { generation: number; attempt: number }): string {
  if (generation === 1) return t(`Attempt ${attempt}`, `第 ${attempt} 次`);
  return t(`Generation ${generation}, attempt ${attempt}`, `第 ${generation} 代，第 ${attempt} 次`);
}

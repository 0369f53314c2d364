import { Timeline } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { Code, Copyable } from '../../components/code.tsx';
import { SideDrawer } from '../../components/dialogs.tsx';
import { DetailList, Time } from '../../components/display.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { AttemptStatusTag, Cause, formatAttemptNumber, JobStatusCell } from '../../components/statuses.tsx';
import { formatDuration } from '../../format.ts';
import { locale, t } from '../../language.ts';
import type { Attempt, JobDetail } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { EVENT_TYPES, getLabel } from '../../words.ts';
import { useRepairs } from './repairs.tsx';
import { describeDecision, describeHeldBack, describeRepair, describeTarget, HOLDS_BACK } from './words.ts';

export function JobDrawer(): ReactNode {
  const filters = useFilters();
  const id = filters.number('job');
  const { dialog, actionsFor } = useRepairs();
  const query = useApi<JobDetail>(id !== undefined && `${PATHS.jobs}/${id}`);
  if (!id) return null;
  return (
    <SideDrawer
      size={680}
      zIndex={1010}
      title={t(`Job ${id}`, `作业 ${id}`)}
      onClose={() => filters.set({ job: null }, { keepPage: true })}
    >
      <Loaded query={query}>
        {(job) => (
          <div className="stack">
            <DetailList
              items={[
                [t('What', '内容'), describeTarget(job)],
                [t('Decision', '审批操作'), describeDecision(job)],
                [t('Status', '状态'), <JobStatusCell key="status" job={job} />],
                [HOLDS_BACK, describeHeldBack(job)],
                [t('Event', '事件'), job.eventType && getLabel(EVENT_TYPES, job.eventType)],
                [t('Instance id', '实例 ID'), job.instanceId],
                [t('Event id', '事件 ID'), job.eventId && <Copyable>{job.eventId}</Copyable>],
                [t('Operation key', '操作键'), <Copyable key="key">{job.operationKey}</Copyable>],
              ]}
            />
            <div className="row">
              {actionsFor([job]).map((action) => (
                <ActionButton key={action.label} type="default" {...action} />
              ))}
            </div>
            <b>{t('History', '执行历史')}</b>
            <Timeline items={buildHistoryItems(job)} />
          </div>
        )}
      </Loaded>
      {dialog}
    </SideDrawer>
  );
}

function buildHistoryItems(job: JobDetail): { content: ReactNode }[] {
  const entries = [
    { at: job.createdAt, summary: t('Queued', '进入队列') },
    ...job.repairs.map((repair) => ({ at: repair.at, summary: describeRepair(repair) })),
    ...job.attempts.map((attempt) => ({ at: attempt.startedAt, summary: <AttemptEntry attempt={attempt} /> })),
  ];
  return entries
    .sort((a, b) => a.at.localeCompare(b.at))
    .map(({ at, summary }) => ({
      content: (
        <>
          <div className="faint">
            <Time at={at} />
          </div>
          {summary}
        </>
      ),
    }));
}

function AttemptEntry({ attempt }: { attempt: Attempt }): ReactNode {
  return (
    <div className="stack" style={{ gap: 4 }}>
      <div className="row">
        {formatAttemptNumber(attempt)}
        <AttemptStatusTag status={attempt.status} />
        {attempt.errorCode && <Cause of={attempt} />}
        {attempt.durationMs !== null && <span className="faint">{formatDuration(attempt.durationMs)}</span>}
      </div>
      {attempt.requestUrl && <div className="faint wrap">{attempt.requestUrl}</div>}
      {attempt.errorMessage && (
        <details className="faint" open={locale === 'en'}>
          <summary>{t('Technical detail', '技术细节（英文原文）')}</summary>
          <div className="wrap mono" lang="en">
            {attempt.errorMessage}
          </div>
        </details>
      )}
      {attempt.responseBody && <Code>{attempt.responseBody}</Code>}
    </div>
  );
}

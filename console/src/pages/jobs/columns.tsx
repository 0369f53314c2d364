import { Button } from 'antd';
import type { ReactNode } from 'react';
import { t } from '../../language.ts';
import { NOTHING, TwoLines } from '../../parts/display.tsx';
import { useOpened } from '../../parts/filters.tsx';
import type { Column } from '../../parts/ListTable.tsx';
import { Cause, JobStatusCell } from '../../parts/statuses.tsx';
import { useCan } from '../../session.ts';
import type { Job } from '../../types.ts';
import { EVENT_TYPES, JOB_TYPES, wordFor } from '../../words.ts';

/** Opens the job's drawer over whichever page is showing. */
export function JobLink({ id, children = id }: { id: number; children?: ReactNode }): ReactNode {
  const [[, open], can] = [useOpened('job'), useCan()];
  if (!can('workflow:job:view')) return children;
  return (
    <Button type="link" size="small" style={{ padding: 0 }} onClick={() => open(id)}>
      {children}
    </Button>
  );
}

export function targetOf({ jobType, targetName }: Pick<Job, 'jobType' | 'targetName'>): string {
  return [wordFor(JOB_TYPES, jobType), targetName].filter(Boolean).join(' · ');
}

export const JOB_COLUMNS = {
  id: [t('Job', '作业'), (job) => <JobLink id={job.id} />],
  event: [
    t('Event', '事件'),
    ({ eventType, instanceId }) =>
      eventType === null ? (
        NOTHING
      ) : (
        <TwoLines below={t(`Instance ${instanceId}`, `实例 ${instanceId}`)}>{wordFor(EVENT_TYPES, eventType)}</TwoLines>
      ),
  ],
  status: [t('Status', '状态'), (job) => <JobStatusCell job={job} />],
  cause: [t('Last failure', '失败原因'), (job) => <Cause of={job} />],
} satisfies Record<string, Column<Job>>;

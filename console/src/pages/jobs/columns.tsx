import { Time, TwoLines } from '../../components/display.tsx';
import type { Column } from '../../components/ListTable.tsx';
import { Cause, JobStatusCell } from '../../components/statuses.tsx';
import { EMPTY_VALUE } from '../../format.ts';
import { t } from '../../language.ts';
import type { Job } from '../../types.ts';
import { EVENT_TYPES, getLabel } from '../../words.ts';
import { JobLink } from './JobLink.tsx';

export const JOB_COLUMNS = {
  id: [t('Job', '作业'), (job) => <JobLink id={job.id} />],
  event: [
    t('Event', '事件'),
    ({ eventType, instanceId }: Pick<Job, 'eventType' | 'instanceId'>) =>
      eventType === null ? (
        EMPTY_VALUE
      ) : (
        <TwoLines below={t(`Instance ${instanceId}`, `实例 ${instanceId}`)}>
          {getLabel(EVENT_TYPES, eventType)}
        </TwoLines>
      ),
  ],
  status: [t('Status', '状态'), (job) => <JobStatusCell job={job} />],
  cause: [t('Last failure', '失败原因'), (job) => <Cause of={job} />],
  created: [t('Created', '创建时间'), (job) => <Time at={job.createdAt} />],
} satisfies Record<string, Column<Job>>;

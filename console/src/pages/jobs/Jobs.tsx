import { type ReactNode, useState } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { Heading } from '../../components/display.tsx';
import { ChoiceFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { t } from '../../language.ts';
import type { Job, JobCount } from '../../types.ts';
import { type Filters, useFilters } from '../../url-state.ts';
import { DEAD_REASONS, getLabel, JOB_STATUSES, JOB_TYPES } from '../../words.ts';
import { JOB_COLUMNS } from './columns.tsx';
import { useRepairs } from './repairs.tsx';
import { describeTarget } from './words.ts';

export function Jobs(): ReactNode {
  const filters = useFilters();
  const { dialog, batch } = useRepairs();
  return (
    <>
      <Heading
        title={t('Jobs', '作业')}
        about={t(
          'Everything that the bus has done or has yet to do, with each attempt.',
          '总线已完成和待完成的全部工作，以及每一次尝试。',
        )}
      />
      <div className="panel">
        <ListTable<Job>
          path={PATHS.jobs}
          filters={filters}
          query={filters.pick('jobType', 'status', 'deadReason', 'instanceId', 'eventId')}
          empty={t(
            'No jobs yet. Each published event makes at least one.',
            '还没有作业。每发布一个事件至少会产生一个作业。',
          )}
          batch={batch}
          toolbar={
            <>
              <TypeFilter filters={filters} />
              <ChoiceFilter
                filters={filters}
                name="status"
                label={t('Status', '状态')}
                words={JOB_STATUSES}
                width={140}
              />
              <ChoiceFilter
                filters={filters}
                name="deadReason"
                label={t('Why it stopped', '停止原因')}
                words={DEAD_REASONS}
              />
              <TextFilter filters={filters} name="instanceId" label={t('Instance id', '实例 ID')} width={120} />
              <TextFilter filters={filters} name="eventId" label={t('Event id', '事件 ID')} width={120} />
            </>
          }
          columns={[
            JOB_COLUMNS.id,
            [t('What', '内容'), describeTarget],
            JOB_COLUMNS.event,
            JOB_COLUMNS.status,
            [t('Attempts', '尝试次数'), (job) => `${job.attempt} / ${job.maxAttempts}`],
            JOB_COLUMNS.cause,
            JOB_COLUMNS.created,
          ]}
        />
      </div>
      {dialog}
    </>
  );
}

/**
 * Also offers job types that have no label. Finding them counts every job, so it happens only when the filter is
 * opened.
 */
function TypeFilter({ filters }: { filters: Filters }): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  const counts = useApi<JobCount[]>(isOpen && `${PATHS.jobs}/summary`, {}, { live: false }).data ?? [];
  const seen = Object.fromEntries(counts.map(({ jobType }) => [jobType, getLabel(JOB_TYPES, jobType)]));
  return (
    <ChoiceFilter
      filters={filters}
      name="jobType"
      label={t('Type', '类型')}
      words={{ ...JOB_TYPES, ...seen }}
      width={140}
      onOpenChange={setIsOpen}
    />
  );
}

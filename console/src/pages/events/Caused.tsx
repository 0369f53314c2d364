// What an event caused, folded away unless some of it has gone wrong.
import { Button } from 'antd';
import { type ReactNode, useState } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { Json } from '../../parts/code.tsx';
import { Loaded } from '../../parts/Loaded.tsx';
import { JobStatusTag } from '../../parts/statuses.tsx';
import type { EventDetail, Job, Timeline } from '../../types.ts';
import { NOTIFICATION_KINDS, wordFor } from '../../words.ts';
import { JobLink } from '../jobs/JobLink.tsx';
import { repairSummary, targetOf } from '../jobs/words.ts';
import type { TimelineEvent } from './story.ts';

export function Caused({ event, tenantId }: { event: TimelineEvent; tenantId: Timeline['tenantId'] }): ReactNode {
  const { eventId, notifications } = event;
  const jobs = event.jobs.filter((job) => job.jobType !== 'event_dispatch' || job.status !== 'success');
  const hasTrouble =
    jobs.some(({ status, repairs }) => status === 'dead' || status === 'retrying' || repairs.length > 0) ||
    notifications.some(({ userId }) => userId === null);
  const [chosen, choose] = useState<boolean>();
  const [showsPayload, setShowsPayload] = useState(false);
  const detail = useApi<EventDetail>(
    showsPayload && `${PATHS.events}/${encodeURIComponent(eventId)}`,
    { tenantId },
    { live: false },
  );
  const isOpen = chosen ?? hasTrouble;
  const counts = [
    jobs.length > 0 && t(`Jobs: ${jobs.length}`, `${jobs.length} 个作业`),
    notifications.length > 0 && t(`Notifications: ${notifications.length}`, `${notifications.length} 条通知`),
  ].filter(Boolean);

  return (
    <>
      <div className="row">
        {counts.length > 0 && (
          <Button type="link" size="small" aria-expanded={isOpen} onClick={() => choose(!isOpen)}>
            {counts.join(' · ')}
          </Button>
        )}
        <Button type="link" size="small" aria-expanded={showsPayload} onClick={() => setShowsPayload(!showsPayload)}>
          {t('Content', '事件内容')}
        </Button>
      </div>
      {showsPayload && <Loaded query={detail}>{({ payload }) => <Json value={payload} />}</Loaded>}
      {isOpen && jobs.map((job) => <JobLine key={job.id} job={job} />)}
      {isOpen &&
        notifications.map(({ id, kind, userName, userId, inApp }) => (
          <div key={id} className="faint">
            {[t('Notification', '通知'), wordFor(NOTIFICATION_KINDS, kind), userName ?? userId, inApp.reasonText]
              .filter((part) => part !== null)
              .join(' · ')}
          </div>
        ))}
    </>
  );
}

function JobLine({ job }: { job: Job }): ReactNode {
  const repair = job.repairs.at(-1);
  return (
    <div className="row">
      <JobStatusTag job={job} />
      <JobLink id={job.id}>{targetOf(job)}</JobLink>
      {repair && <span className="faint">{repairSummary(repair)}</span>}
    </div>
  );
}

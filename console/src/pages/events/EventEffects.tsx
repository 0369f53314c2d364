// The jobs and notifications that an event caused. They start collapsed, unless one of them has a problem.

import { Button } from 'antd';
import { type ReactNode, useState } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { Json } from '../../components/code.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { JobStatusTag } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { EventDetail, Job, Timeline } from '../../types.ts';
import { getLabel, NOTIFICATION_KINDS } from '../../words.ts';
import { JobLink } from '../jobs/JobLink.tsx';
import { describeRepair, describeTarget } from '../jobs/words.ts';
import { ActionBody, DeliveryBody } from './SentBody.tsx';
import type { TimelineEvent } from './timeline-items.ts';

export function EventEffects({ event, tenantId }: { event: TimelineEvent; tenantId: Timeline['tenantId'] }): ReactNode {
  const { eventId, notifications } = event;
  const jobs = event.jobs.filter((job) => job.jobType !== 'event_dispatch' || job.status !== 'success');
  const hasProblem =
    jobs.some(({ status, repairs }) => status === 'dead' || status === 'retrying' || repairs.length > 0) ||
    notifications.some(({ userId }) => userId === null);
  const [isExpanded, setIsExpanded] = useState<boolean>();
  const [showsPayload, setShowsPayload] = useState(false);
  const detail = useApi<EventDetail>(
    showsPayload && `${PATHS.events}/${encodeURIComponent(eventId)}`,
    { tenantId },
    { live: false },
  );
  const isOpen = isExpanded ?? hasProblem;
  const counts = [
    jobs.length > 0 && t(`Jobs: ${jobs.length}`, `${jobs.length} 个作业`),
    notifications.length > 0 && t(`Notifications: ${notifications.length}`, `${notifications.length} 条通知`),
  ].filter(Boolean);

  return (
    <>
      <div className="row">
        {counts.length > 0 && (
          <Button type="link" size="small" aria-expanded={isOpen} onClick={() => setIsExpanded(!isOpen)}>
            {counts.join(' · ')}
          </Button>
        )}
        <Button type="link" size="small" aria-expanded={showsPayload} onClick={() => setShowsPayload(!showsPayload)}>
          {t('The event', '事件内容')}
        </Button>
      </div>
      {showsPayload && <Loaded query={detail}>{({ payload }) => <Json value={payload} />}</Loaded>}
      {isOpen && jobs.map((job) => <JobRow key={job.id} job={job} />)}
      {isOpen &&
        notifications.map(({ id, kind, userName, userId, inApp }) => (
          <div key={id} className="faint">
            {[t('Notification', '通知'), getLabel(NOTIFICATION_KINDS, kind), userName ?? userId, inApp.reasonText]
              .filter((part) => part !== null)
              .join(' · ')}
          </div>
        ))}
    </>
  );
}

function JobRow({ job }: { job: Job }): ReactNode {
  const [can, [showsBody, setShowsBody]] = [useCan(), useState(false)];
  const repair = job.repairs.at(-1);
  const SentBody =
    job.jobType === 'webhook_delivery'
      ? can('workflow:event-delivery:view') && DeliveryBody
      : job.jobType === 'automation_action' && can('workflow:automation:view') && ActionBody;
  return (
    <>
      <div className="row">
        <JobStatusTag job={job} />
        <JobLink id={job.id}>{describeTarget(job)}</JobLink>
        {SentBody && (
          <Button type="link" size="small" aria-expanded={showsBody} onClick={() => setShowsBody(!showsBody)}>
            {t('What was sent', '已发送的内容')}
          </Button>
        )}
        {repair && <span className="faint">{describeRepair(repair)}</span>}
      </div>
      {showsBody && SentBody && <SentBody job={job} />}
    </>
  );
}

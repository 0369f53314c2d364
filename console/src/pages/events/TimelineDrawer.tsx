import { Button, Drawer, Empty, Timeline } from 'antd';
import { type ReactNode, useState } from 'react';
import { chosenTenant, useFilters, withQuery } from '../../address.ts';
import { MAX_PAGE_SIZE, PATHS, send, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { ActionButton } from '../../parts/actions.tsx';
import { Json } from '../../parts/code.tsx';
import { Time } from '../../parts/display.tsx';
import { Loaded } from '../../parts/Loaded.tsx';
import { JobStatusTag } from '../../parts/statuses.tsx';
import { useCan, useMe } from '../../session.ts';
import type { EventDetail, Job, LogEntry, Page, StoredEvent } from '../../types.ts';
import { EVENT_TYPES, NOTIFICATION_KINDS, wordFor } from '../../words.ts';
import { JobLink } from '../jobs/JobLink.tsx';
import { repairSummary, targetOf } from '../jobs/words.ts';

export const TIMELINE_FILTERS = 'timeline.';

export function TimelineDrawer(): ReactNode {
  const filters = useFilters(TIMELINE_FILTERS);
  const can = useCan();
  const me = useMe();
  const query = { ...filters.pick('instanceId', 'tenantId'), pageSize: MAX_PAGE_SIZE };
  const isOpen = filters.get('instanceId') !== undefined;
  const events = useApi<Page<StoredEvent>>(isOpen && PATHS.events, query);
  const notifications =
    useApi<Page<LogEntry>>(isOpen && can('workflow:notification:view') && PATHS.notifications, query).data?.list ?? [];
  if (!isOpen) return null;

  // The platform's list spans tenants, and the same id in another tenant is another approval.
  const tenant = filters.get('tenantId') ?? chosenTenant() ?? String(me.tenantId ?? '');
  const isOwn = ({ tenantId }: StoredEvent | LogEntry): boolean => String(tenantId ?? '') === tenant;
  const own = events.data?.list.filter(isOwn).toReversed() ?? [];
  const entryOf = (event: StoredEvent): { content: ReactNode } => ({
    content: (
      <EventEntry
        event={event}
        notifications={notifications.filter((entry) => isOwn(entry) && entry.eventId === event.eventId)}
      />
    ),
  });
  return (
    <Drawer
      open
      size={760}
      title={[own[0]?.title ?? `#${filters.get('instanceId')}`, own[0]?.serialNo].filter(Boolean).join(' · ')}
      onClose={filters.clear}
    >
      <Loaded query={events}>
        {({ total }) => (
          <>
            {total > MAX_PAGE_SIZE && (
              <p className="faint">
                {t(`Only the latest ${MAX_PAGE_SIZE} events are shown.`, `仅显示最近 ${MAX_PAGE_SIZE} 个事件。`)}
              </p>
            )}
            {own.length === 0 && <Empty description={t('No event has this instance ID.', '没有该实例 ID 的事件。')} />}
            <Timeline items={own.map(entryOf)} />
          </>
        )}
      </Loaded>
    </Drawer>
  );
}

function EventEntry({ event, notifications }: { event: StoredEvent; notifications: LogEntry[] }): ReactNode {
  const [showsPayload, setShowsPayload] = useState(false);
  const query = useApi<EventDetail>(`${PATHS.events}/${encodeURIComponent(event.eventId)}`, {
    tenantId: event.tenantId,
  });
  return (
    <div className="stack" style={{ gap: 4 }}>
      <div className="row">
        <b>{wordFor(EVENT_TYPES, event.type)}</b>
        <span className="faint">
          <Time at={event.occurredAt} />
        </span>
        <Button type="link" size="small" aria-expanded={showsPayload} onClick={() => setShowsPayload(!showsPayload)}>
          {t('Content', '事件内容')}
        </Button>
      </div>
      <Loaded query={query}>
        {({ jobs, payload }) => (
          <>
            {showsPayload && <Json value={payload} />}
            {jobs
              .filter((job) => job.jobType !== 'event_dispatch' || job.status !== 'success')
              .map((job) => (
                <JobLine key={job.id} job={job} />
              ))}
          </>
        )}
      </Loaded>
      {notifications.map(({ id, kind, userName, userId, inApp }) => (
        <div key={id} className="faint">
          {`${t('Notification', '通知')} · ${wordFor(NOTIFICATION_KINDS, kind)} · ${userName ?? userId} ${inApp.reasonText ?? ''}`}
        </div>
      ))}
    </div>
  );
}

function JobLine({ job }: { job: Job }): ReactNode {
  const repair = job.repairs.at(-1);
  return (
    <div className="row">
      <JobStatusTag job={job} />
      <JobLink id={job.id}>{targetOf(job)}</JobLink>
      {repair && <span className="faint">{repairSummary(repair)}</span>}
      {job.jobType === 'print_archive' && job.status === 'success' && (
        <ActionButton
          label={t('Download the PDF', '下载 PDF')}
          needs="workflow:archive:view"
          run={() => download(job)}
        />
      )}
    </div>
  );
}

async function download({ instanceId, tenantId }: Job): Promise<void> {
  const response = await send(
    'GET',
    withQuery(`${PATHS.instances}/${encodeURIComponent(instanceId ?? '')}/archive`, { tenantId }),
  );
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement('a'), { href, download: `approval-${instanceId}.pdf` }).click();
  URL.revokeObjectURL(href);
}

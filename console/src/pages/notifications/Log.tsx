import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { Time, TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { JobStatusTag, Status } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import type { LogEntry } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { CHANNELS, NOTIFICATION_KINDS } from '../../words.ts';
import { JobLink } from '../jobs/JobLink.tsx';

function Channel({ entry: { decision, reasonText, job } }: { entry: LogEntry['email'] }): ReactNode {
  const sent = decision === 'sent';
  return (
    <TwoLines below={reasonText}>
      {job ? (
        <JobLink id={job.id}>
          <JobStatusTag job={job} />
        </JobLink>
      ) : (
        <Status tone={sent ? 'good' : 'quiet'}>{sent ? t('Sent', '已发送') : t('Not sent', '未发送')}</Status>
      )}
    </TwoLines>
  );
}

export function Log(): ReactNode {
  const filters = useFilters();
  return (
    <ListTable<LogEntry>
      path={PATHS.notifications}
      filters={filters}
      query={filters.pick('userId', 'instanceId', 'kind')}
      empty={t('Nobody has been notified yet.', '还没有通知记录。')}
      toolbar={
        <>
          <TextFilter filters={filters} name="userId" label={t('User id', '用户 ID')} width={120} />
          <TextFilter filters={filters} name="instanceId" label={t('Instance id', '实例 ID')} width={120} />
          <ChoiceFilter filters={filters} name="kind" label={t('Kind', '通知类型')} words={NOTIFICATION_KINDS} />
        </>
      }
      columns={[
        [
          t('Notification', '通知'),
          (entry) => (
            <TwoLines below={<Time at={entry.createdAt} />}>
              <div className="clip">{entry.title}</div>
              {entry.templateError && (
                <div className="faint wrap">
                  {t('Its template was not used: ', '未使用模板：')}
                  {entry.templateError}
                </div>
              )}
            </TwoLines>
          ),
        ],
        [
          t('To', '接收人'),
          ({ userId, userName }) =>
            userId === null ? t('Nobody', '无人') : <TwoLines below={`ID ${userId}`}>{userName}</TwoLines>,
        ],
        [t('In-app', '站内'), (entry) => <Channel entry={entry.inApp} />],
        [CHANNELS.email, (entry) => <Channel entry={entry.email} />],
        [CHANNELS.sms, (entry) => <Channel entry={entry.sms} />],
        [CHANNELS.chat, (entry) => <Channel entry={entry.chat} />],
      ]}
    />
  );
}

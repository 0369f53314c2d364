import { Table } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { SideDrawer } from '../../components/dialogs.tsx';
import { Time, TwoLines } from '../../components/display.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { AttemptStatusTag } from '../../components/statuses.tsx';
import { formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import type { Connector, DailyStats, Invocation } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { getLabel, JOB_TYPES } from '../../words.ts';
import { JobLink } from '../jobs/JobLink.tsx';

export const CALL_FILTERS = 'calls.';

const SOURCES = {
  ...JOB_TYPES,
  probe: t('Probe', '恢复探测'),
  connector_test: t('Connector test', '连接器测试'),
  subscription_test: t('Subscription test', '订阅测试'),
};

export function CallsDrawer(): ReactNode {
  const filters = useFilters(CALL_FILTERS);
  const path = filters.number('of') !== undefined && `${PATHS.connectors}/${filters.number('of')}`;
  const name = useApi<Connector>(path, {}, { live: false }).data?.name;
  const stats = useApi<DailyStats[]>(path && `${path}/stats`, {}, { live: false });
  if (!path) return null;
  return (
    <SideDrawer size={900} title={[t('Calls', '调用记录'), name].filter(Boolean).join(' · ')} onClose={filters.clear}>
      <div className="stack">
        <Loaded query={stats}>
          {(days) =>
            days.length > 0 && (
              <Table<DailyStats>
                size="small"
                rowKey="day"
                dataSource={days}
                pagination={{ pageSize: 7, hideOnSinglePage: true }}
                columns={[
                  { title: t('Day', '日期'), dataIndex: 'day' },
                  { title: t('Calls', '调用次数'), dataIndex: 'calls', render: formatCount },
                  {
                    title: t('Failed', '失败率'),
                    dataIndex: 'failureRate',
                    render: (rate) => `${(100 * rate).toFixed(1)}%`,
                  },
                  { title: t('95% took under', 'P95 耗时'), dataIndex: 'p95Ms', render: formatDuration },
                ]}
              />
            )
          }
        </Loaded>
        <ListTable<Invocation>
          path={`${path}/invocations`}
          filters={filters}
          empty={t('No calls yet.', '还没有调用记录。')}
          columns={[
            [t('Time', '时间'), (row) => <Time at={row.finishedAt} />],
            [
              t('Source', '来源'),
              ({ jobId, source }) =>
                jobId ? <JobLink id={jobId}>{getLabel(SOURCES, source)}</JobLink> : getLabel(SOURCES, source),
            ],
            [t('Address', '请求地址'), (row) => <span className="wrap">{row.requestUrl}</span>],
            [
              t('Result', '结果'),
              (row) => (
                <TwoLines below={row.errorMessage}>
                  <AttemptStatusTag status={row.succeeded ? 'success' : 'failed'} />
                </TwoLines>
              ),
            ],
            [t('Took', '耗时'), (row) => <span className="nowrap">{formatDuration(row.durationMs)}</span>],
          ]}
        />
      </div>
    </SideDrawer>
  );
}

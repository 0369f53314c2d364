import { Tag } from 'antd';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ACTIONS_TITLE } from '../../components/actions.tsx';
import { DefinitionFilter, DefinitionName } from '../../components/definitions.tsx';
import { Heading, Time, TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, RangeFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { t } from '../../language.ts';
import type { Instance } from '../../types.ts';
import { type Filters, useFilters } from '../../url-state.ts';
import { getLabel, INSTANCE_STATUSES, OUTCOMES } from '../../words.ts';
import { OpenTasks } from './OpenTasks.tsx';
import { TimelineButton, TimelineDrawer } from './TimelineDrawer.tsx';

const WAITING_TIMES = {
  3600: t('Waiting for an hour', '等待超过 1 小时'),
  86400: t('Waiting for a day', '等待超过 1 天'),
  259200: t('Waiting for 3 days', '等待超过 3 天'),
  604800: t('Waiting for a week', '等待超过 1 周'),
  2592000: t('Waiting for 30 days', '等待超过 30 天'),
};
const OVERDUE = { true: t('Overdue', '已超期'), false: t('Not overdue', '未超期') };

const REPORT_FILTERS = ['outcome', 'nodeKey', 'heldById', 'unclaimed'];

/** The filters that a link from a report has set. */
function ReportFilter({ filters }: { filters: Filters }): ReactNode {
  const [outcome, nodeKey, heldById, unclaimed] = REPORT_FILTERS.map(filters.get);
  const parts = [
    nodeKey && t(`Step ${nodeKey}`, `节点 ${nodeKey}`),
    heldById && t(`Held by ${heldById}`, `经 ${heldById} 之手`),
    unclaimed && t('Not claimed', '无人认领'),
    outcome && getLabel(OUTCOMES, outcome),
  ].filter(Boolean);
  if (parts.length === 0) return null;
  const clear = (): void => filters.set(Object.fromEntries(REPORT_FILTERS.map((name) => [name, undefined])));
  return (
    <Tag closable onClose={clear}>
      {parts.join(' · ')}
    </Tag>
  );
}

export function Approvals(): ReactNode {
  const filters = useFilters();
  return (
    <>
      <Heading
        title={t('Approvals', '审批单')}
        about={t('Where is this approval, and who did what?', '这张审批单走到哪了，谁做了什么？')}
      />
      <div className="panel">
        <ListTable<Instance>
          path={PATHS.instances}
          filters={filters}
          query={filters.pick(
            'keyword',
            'status',
            'definitionId',
            'holderId',
            'waitingForSec',
            'overdue',
            'startAt',
            'endAt',
            ...REPORT_FILTERS,
          )}
          empty={t('Approvals appear here as their events arrive.', '收到事件后，对应的审批单会出现在这里。')}
          toolbar={
            <>
              <TextFilter
                filters={filters}
                name="keyword"
                label={t('Title or serial number', '标题或单号')}
                width={220}
              />
              <ChoiceFilter filters={filters} name="status" label={t('Status', '状态')} words={INSTANCE_STATUSES} />
              <DefinitionFilter filters={filters} />
              <TextFilter filters={filters} name="holderId" label={t("Holder's user id", '处理人 ID')} width={140} />
              <ChoiceFilter filters={filters} name="waitingForSec" label={t('Stuck', '停滞')} words={WAITING_TIMES} />
              <ChoiceFilter filters={filters} name="overdue" label={t('Due time', '时限')} words={OVERDUE} />
              <RangeFilter filters={filters} />
              <ReportFilter filters={filters} />
            </>
          }
          columns={[
            [
              t('Approval', '审批单'),
              ({ title, serialNo }) => (
                <TwoLines below={serialNo}>
                  <div className="clip">{title}</div>
                </TwoLines>
              ),
            ],
            [t('Status', '状态'), ({ status }) => getLabel(INSTANCE_STATUSES, status ?? '')],
            [t('Waiting for', '当前处理人'), ({ openTasks }) => <OpenTasks tasks={openTasks} limit={2} />],
            [
              t('Definition', '流程定义'),
              ({ definitionId, tenantId }) =>
                definitionId !== null && <DefinitionName id={definitionId} tenantId={tenantId} />,
            ],
            [t('Last event', '最近事件'), ({ lastEventAt }) => <Time at={lastEventAt} />],
            [ACTIONS_TITLE, ({ id, tenantId }) => <TimelineButton instanceId={id} tenantId={tenantId} />],
          ]}
        />
      </div>
      <TimelineDrawer />
    </>
  );
}

import type { UseQueryResult } from '@tanstack/react-query';
import { Segmented } from 'antd';
import type { ReactNode } from 'react';
import { sumOf } from '../../../../src/base/collections.ts';
import { MAX_PAGE_SIZE, PATHS, useApi } from '../../api.ts';
import { DefinitionFilter } from '../../components/definitions.tsx';
import { RowName } from '../../components/display.tsx';
import { type Column, ListTable } from '../../components/ListTable.tsx';
import { Tile } from '../../components/Tile.tsx';
import { t } from '../../language.ts';
import type { DurationRow, Page } from '../../types.ts';
import { type Query, useFilters } from '../../url-state.ts';
import { toOptions } from '../../words.ts';
import { Panel } from '../overview/panels.tsx';
import { ExportButtons, PeriodFilter, RemovedNote, readPeriod } from './controls.tsx';
import { FIGURES, type Figure, FigureLink, nameOfGroup, type Scope } from './figures.tsx';
import { CountTrend, Ranking, TimeTrend } from './panels.tsx';

const RANKED = 6;
const GROUPS: Record<string, string> = {
  definition: t('Definition', '流程'),
  node: t('Step', '节点'),
  holder: t('Holder', '处理人'),
  month: t('Month', '月份'),
};
const TILES: [Figure, label: string, note: string][] = [
  ['count', t('Submitted', '发起'), t('Begun in this period', '本期间发起的审批单')],
  ['approved', FIGURES.approved, t('Whenever they were decided', '不论何时审完')],
  ['open', FIGURES.open, t('With no result yet', '尚无结果')],
  ['overdue', FIGURES.overdue, t('A task is past its due time', '有任务已过时限')],
];

function useReport(query: Query): UseQueryResult<Page<DurationRow> & { removedUntil: string | null }> {
  return useApi(PATHS.durations, query, { live: false });
}

export function Durations(): ReactNode {
  const filters = useFilters();
  const period = readPeriod(filters, 'year');
  const scope: Scope = { ...period, definitionId: filters.get('definitionId') };
  const months = useReport({ ...scope, groupBy: 'month', pageSize: MAX_PAGE_SIZE });
  const steps = useReport({ ...scope, groupBy: 'node', sortBy: 'p50Sec', pageSize: RANKED });
  const queues = useReport({ ...scope, groupBy: 'holder', sortBy: 'open', pageSize: RANKED });
  const groupBy = filters.get('groupBy') ?? 'definition';

  return (
    <>
      <div className="row">
        <PeriodFilter filters={filters} period={period} />
        <DefinitionFilter filters={filters} />
      </div>
      <RemovedNote until={months.data?.removedUntil} />
      {months.data && (
        <div className="tiles">
          {TILES.map(([figure, label, note]) => {
            const total = sumOf(months.data.list, (row) => row[figure] ?? 0);
            const link = <FigureLink scope={scope} row={{ [figure]: total }} figure={figure} />;
            return <Tile key={figure} label={label} figure={link} note={note} tone={figure === 'overdue' && 'bad'} />;
          })}
        </div>
      )}
      <div className="halves">
        <Panel title={t('Approvals, by the month they began', '各月发起的审批单')} query={months}>
          {({ list }) => <CountTrend rows={list} scope={scope} />}
        </Panel>
        <Panel title={t('Hours from submission to result', '从发起到结果的小时数')} query={months}>
          {({ list }) => <TimeTrend rows={list} scope={scope} />}
        </Panel>
      </div>
      <div className="halves">
        <Panel title={t('Slowest steps, by median', '最慢的节点（中位数）')} query={steps}>
          {({ list }) => <Ranking rows={list} scope={scope} by="p50Sec" also="p90Sec" />}
        </Panel>
        <Panel title={t('Longest queues, in open tasks', '积压最多的处理人（待办数）')} query={queues}>
          {({ list }) => <Ranking rows={list} scope={scope} by="open" also="overdue" />}
        </Panel>
      </div>
      <div className="panel">
        <ListTable<DurationRow>
          path={PATHS.durations}
          query={{ ...scope, groupBy }}
          live={false}
          filters={filters}
          empty={t('No approval began in this period.', '这段时间没有发起审批。')}
          toolbar={
            <>
              <Segmented
                aria-label={t('Group by', '分组方式')}
                options={toOptions(GROUPS)}
                value={groupBy}
                style={{ marginRight: 'auto' }}
                onChange={(chosen) => filters.set({ groupBy: chosen })}
              />
              <ExportButtons path={PATHS.durations} query={{ ...scope, groupBy }} />
            </>
          }
          columns={[
            [
              GROUPS[groupBy] ?? '',
              (row) => <RowName name={nameOfGroup(row)} below={row.nodeKey && row.definitionName} />,
            ],
            ...(Object.keys(FIGURES) as Figure[]).map(
              (figure): Column<DurationRow> => [
                FIGURES[figure],
                (row) => <FigureLink scope={scope} row={row} figure={figure} />,
              ],
            ),
          ]}
        />
      </div>
    </>
  );
}

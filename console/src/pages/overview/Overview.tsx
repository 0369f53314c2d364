import { Segmented } from 'antd';
import type { ReactNode } from 'react';
import { useFilters } from '../../address.ts';
import { PATHS, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { Heading } from '../../parts/display.tsx';
import { Loaded } from '../../parts/Loaded.tsx';
import { useCan } from '../../session.ts';
import type { Page, RuntimeStatus, SeriesPoint } from '../../types.ts';
import { optionsOf } from '../../words.ts';
import { DeliveryChart, LatencyChart } from './charts.tsx';
import { FirstSteps } from './FirstSteps.tsx';
import { Panel } from './Panel.tsx';
import { Tiles } from './Tiles.tsx';
import { NeedsPerson, Paused } from './troubles.tsx';

const RANGES = { hour: t('1 hour', '1 小时'), day: t('24 hours', '24 小时'), week: t('7 days', '7 天') };

export function Overview(): ReactNode {
  const filters = useFilters();
  const can = useCan();
  const range = filters.get('range') ?? 'day';
  const seesDeliveries = can('workflow:event-delivery:view');
  const status = useApi<RuntimeStatus>(`${PATHS.jobs}/runtime-status`);
  const series = useApi<SeriesPoint[]>(seesDeliveries && PATHS.overview, { range });
  const anyJob = useApi<Page<unknown>>(PATHS.jobs, { pageSize: 1 }, { live: status.data?.failureRate === null });

  return (
    <>
      <Heading title={t('Overview', '概览')} about={t('Is everything arriving?', '事件都送到了吗？')}>
        <Segmented
          aria-label={t('Period', '时间范围')}
          options={optionsOf(RANGES)}
          value={range}
          onChange={(chosen) => filters.set({ range: chosen })}
        />
      </Heading>
      {anyJob.data?.total === 0 && <FirstSteps />}
      <Loaded query={status}>{(figures) => <Tiles status={figures} series={series.data} />}</Loaded>
      {seesDeliveries && (
        <div className="halves">
          <Panel title={t('Deliveries and failures', '投递量与失败')} query={series}>
            {(points) => <DeliveryChart points={points} range={range} />}
          </Panel>
          <Panel title={t('How long receivers take, on average', '接收方平均响应时间')} query={series}>
            {(points) => <LatencyChart points={points} range={range} />}
          </Panel>
        </div>
      )}
      <div className="halves">
        <NeedsPerson />
        {can('workflow:event-subscription:view') && <Paused />}
      </div>
    </>
  );
}

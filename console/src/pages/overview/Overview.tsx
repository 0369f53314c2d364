import { Segmented } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { Code } from '../../components/code.tsx';
import { Heading } from '../../components/display.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Page, RuntimeStatus, SeriesPoint } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { toOptions } from '../../words.ts';
import { DeliveryChart, LatencyChart } from './charts.tsx';
import { NeedsPerson, Panel, Paused } from './panels.tsx';
import { Tiles } from './Tiles.tsx';

const RANGES = { hour: t('1 hour', '1 小时'), day: t('24 hours', '24 小时'), week: t('7 days', '7 天') };

export function Overview(): ReactNode {
  const filters = useFilters();
  const can = useCan();
  const range = filters.get('range') ?? 'day';
  const canViewDeliveries = can('workflow:event-delivery:view');
  const status = useApi<RuntimeStatus>(`${PATHS.jobs}/runtime-status`);
  const series = useApi<SeriesPoint[]>(canViewDeliveries && PATHS.overview, { range });
  const anyJob = useApi<Page<unknown>>(PATHS.jobs, { pageSize: 1 }, { live: status.data?.failureRate === null });

  return (
    <>
      <Heading title={t('Overview', '概览')} about={t('Is everything arriving?', '事件都送到了吗？')}>
        <Segmented
          aria-label={t('Period', '时间范围')}
          options={toOptions(RANGES)}
          value={range}
          onChange={(chosen) => filters.set({ range: chosen })}
        />
      </Heading>
      {anyJob.data?.total === 0 && <FirstSteps />}
      <Loaded query={status}>{(figures) => <Tiles status={figures} series={series.data} />}</Loaded>
      {canViewDeliveries && (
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

function FirstSteps(): ReactNode {
  const url = location.origin + location.pathname.replace(/\/$/, '');
  const steps: [string, string][] = [
    [
      t(
        '1. In each of two terminals, point the command line at this service',
        '1. 打开两个终端，分别让命令行指向本服务',
      ),
      `export ZENITH_URL=${url} ZENITH_API_KEY=…`,
    ],
    [
      t(
        '2. Start a receiver (the service needs --allow 127.0.0.1 to reach it)',
        '2. 启动一个接收端（服务需以 --allow 127.0.0.1 启动）',
      ),
      'npx zenith-bus listen',
    ],
    [
      t('3. Publish a sample event, and watch it arrive', '3. 发布一个示例事件，看它送达'),
      'npx zenith-bus publish --sample task.approved',
    ],
  ];
  return (
    <section className="panel stack">
      <h2 style={{ margin: 0 }}>{t('Three steps to a first delivery', '三步完成第一次投递')}</h2>
      {steps.map(([step, command]) => (
        <div key={step} className="stack" style={{ gap: 4 }}>
          {step}
          <Code>{command}</Code>
        </div>
      ))}
    </section>
  );
}

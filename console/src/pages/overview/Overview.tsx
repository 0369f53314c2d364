import { Segmented } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { formatCount, formatDuration, Heading, Loaded, NOTHING, type Tone } from '../../parts/display.tsx';
import { PageLink, useFilters } from '../../parts/filters.tsx';
import { useCan } from '../../session.ts';
import type { FailureCluster, Page, RuntimeStatus, SeriesPoint, Subscription } from '../../types.ts';
import { optionsOf } from '../../words.ts';
import { ClusterLine, clusterKey } from '../Attention.tsx';
import { Health } from '../subscriptions/Subscriptions.tsx';
import { DeliveryChart, LatencyChart } from './charts.tsx';
import { FirstSteps } from './FirstSteps.tsx';

const RANGES = { hour: t('1 hour', '1 小时'), day: t('24 hours', '24 小时'), week: t('7 days', '7 天') };
const LISTED = 5;

export function Overview(): ReactNode {
  const [filters, can] = [useFilters(), useCan()];
  const range = filters.get('range') ?? 'day';
  const seesDeliveries = can('workflow:event-delivery:view');
  const status = useApi<RuntimeStatus>(`${PATHS.jobs}/runtime-status`);
  const series = useApi<SeriesPoint[]>(seesDeliveries && 'api/workflows/overview', { range });
  const anyJob = useApi<Page<unknown>>(PATHS.jobs, { pageSize: 1 }, status.data?.failureRate === null);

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
          <section className="panel">
            <h2>{t('Deliveries and failures', '投递量与失败')}</h2>
            <Loaded query={series}>{(points) => <DeliveryChart points={points} range={range} />}</Loaded>
          </section>
          <section className="panel">
            <h2>{t('How long receivers take, on average', '接收方平均响应时间')}</h2>
            <Loaded query={series}>{(points) => <LatencyChart points={points} range={range} />}</Loaded>
          </section>
        </div>
      )}
      <div className="halves">
        <NeedsPerson />
        {can('workflow:event-subscription:view') && <Paused />}
      </div>
    </>
  );
}

function Tile({
  label,
  figure,
  note,
  tone,
}: {
  label: string;
  figure: string;
  note: string;
  tone?: Tone | false;
}): ReactNode {
  return (
    <div className="panel">
      <div>{label}</div>
      <div className={`figure ${tone || ''}`}>{figure}</div>
      <div className="faint">{note}</div>
    </div>
  );
}

function Tiles({ status, series }: { status: RuntimeStatus; series: SeriesPoint[] | undefined }): ReactNode {
  const sum = (field: 'succeeded' | 'failed'): string =>
    series ? formatCount(series.reduce((total, point) => total + point[field], 0)) : NOTHING;
  const { backlog, oldestAgeSec, dead, liveWorkers, slotsInUse } = status;
  const oldest = formatDuration(1000 * (oldestAgeSec ?? 0));
  return (
    <div className="tiles">
      <Tile
        label={t('Delivered', '投递成功')}
        figure={sum('succeeded')}
        note={t(`${sum('failed')} attempts failed`, `失败 ${sum('failed')} 次`)}
      />
      <Tile
        label={t('Waiting', '等待中')}
        figure={formatCount(backlog)}
        note={backlog ? t(`The oldest for ${oldest}`, `最久已等待 ${oldest}`) : t('No backlog', '没有积压')}
      />
      <Tile
        label={t('Needs a person', '待人工处理')}
        figure={formatCount(dead)}
        tone={dead > 0 && 'bad'}
        note={dead ? t('These will not go on by themselves', '不会自动继续') : t('All clear', '一切正常')}
      />
      <Tile
        label={t('Workers', '工作进程')}
        figure={formatCount(liveWorkers)}
        tone={liveWorkers === 0 && 'bad'}
        note={
          liveWorkers
            ? t(`${slotsInUse} running now`, `正在执行 ${slotsInUse} 个作业`)
            : t('Nothing is being sent', '没有进程在发送')
        }
      />
    </div>
  );
}

function NeedsPerson(): ReactNode {
  const query = useApi<FailureCluster[]>(`${PATHS.jobs}/failure-clusters`);
  return (
    <section className="panel">
      <h2>{t('What needs a person', '需要人工处理')}</h2>
      <Loaded query={query}>
        {(clusters) => (
          <div className="stack">
            {clusters.length === 0 && <span className="faint">{t('Nothing.', '暂无。')}</span>}
            {clusters.slice(0, LISTED).map((cluster) => (
              <div key={clusterKey(cluster)} className="row spread">
                <ClusterLine cluster={cluster} />
                <PageLink to="/attention" query={{ cause: clusterKey(cluster) }}>
                  {t('Look', '查看')}
                </PageLink>
              </div>
            ))}
          </div>
        )}
      </Loaded>
    </section>
  );
}

function Paused(): ReactNode {
  const query = useApi<Page<Subscription>>(PATHS.subscriptions, { state: 'paused', pageSize: LISTED });
  return (
    <section className="panel">
      <h2>{t('Paused subscriptions', '已暂停的订阅')}</h2>
      <Loaded query={query}>
        {({ list }) => (
          <div className="stack">
            {list.length === 0 && <span className="faint">{t('None.', '暂无。')}</span>}
            {list.map((subscription) => (
              <div key={subscription.id} className="row spread">
                <div>
                  <b>{subscription.name}</b>
                  <Health of={subscription} />
                </div>
                <PageLink to="/subscriptions" query={{ state: 'paused' }}>
                  {t('Look', '查看')}
                </PageLink>
              </div>
            ))}
          </div>
        )}
      </Loaded>
    </section>
  );
}

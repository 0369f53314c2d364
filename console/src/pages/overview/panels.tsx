// The overview's panels. Those for dead jobs and paused subscriptions list the first few, each with a link to its page.
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { Loaded } from '../../components/Loaded.tsx';
import { PageLink } from '../../components/PageLink.tsx';
import { t } from '../../language.ts';
import type { FailureCluster, Page, Subscription } from '../../types.ts';
import { ClusterSummary, clusterKey } from '../attention/clusters.tsx';
import { Health } from '../subscriptions/Health.tsx';

interface Props<Data> {
  title: string;
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}

export function Panel<Data>({ title, query, children }: Props<Data>): ReactNode {
  return (
    <section className="panel">
      <h2>{title}</h2>
      <Loaded query={query}>{(data) => <div className="stack">{children(data)}</div>}</Loaded>
    </section>
  );
}

const MAX_LISTED = 5;

export function NeedsPerson(): ReactNode {
  const query = useApi<FailureCluster[]>(`${PATHS.jobs}/failure-clusters`);
  return (
    <Panel title={t('What needs a person', '需要人工处理')} query={query}>
      {(clusters) => (
        <>
          {clusters.length === 0 && <span className="faint">{t('Nothing.', '暂无。')}</span>}
          {clusters.slice(0, MAX_LISTED).map((cluster) => (
            <div key={clusterKey(cluster)} className="row spread">
              <ClusterSummary cluster={cluster} />
              <PageLink to="/attention" query={{ cause: clusterKey(cluster) }}>
                {t('Look', '查看')}
              </PageLink>
            </div>
          ))}
        </>
      )}
    </Panel>
  );
}

export function Paused(): ReactNode {
  const query = useApi<Page<Subscription>>(PATHS.subscriptions, { state: 'paused', pageSize: MAX_LISTED });
  return (
    <Panel title={t('Paused subscriptions', '已暂停的订阅')} query={query}>
      {({ list }) => (
        <>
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
        </>
      )}
    </Panel>
  );
}

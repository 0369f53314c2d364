import { Button, Result } from 'antd';
import { type ReactNode, useState } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { ACTIONS_TITLE, RowActions } from '../../components/actions.tsx';
import { Copyable } from '../../components/code.tsx';
import { Heading, Time } from '../../components/display.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { EMPTY_VALUE } from '../../format.ts';
import { t } from '../../language.ts';
import type { DeadReason, FailureCluster, Job } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { JOB_COLUMNS } from '../jobs/columns.tsx';
import { type Repairs, useRepairs } from '../jobs/repairs.tsx';
import { describeDecision, describeHeldBack, HOLDS_BACK } from '../jobs/words.ts';
import { ClusterActions } from './ClusterActions.tsx';
import { ClusterSummary, clusterKey } from './clusters.tsx';

const ADVICE: Record<DeadReason, string> = {
  unconfirmed: t(
    'The request left, but no clear answer came back, so it may or may not have taken effect. Ask the receiver whether it acted on this event id or operation key at this time. Then say that it arrived, or send it again.',
    '请求已经发出，但没有收到明确答复，可能生效了，也可能没有。请把事件 ID、操作键和时间提供给接收方核实，再选择“已送达”或“再次发送”。',
  ),
  exhausted: t(
    'Every attempt failed. Fix the cause, then send them again.',
    '所有尝试都失败了。排除故障后再次发送即可。',
  ),
  permanent: t(
    'Trying again cannot help until something is changed. Fix the cause, then send them again.',
    '在修改配置之前，重试不会成功。请先处理下面的原因，再次发送即可。',
  ),
};

export function Attention(): ReactNode {
  const query = useApi<FailureCluster[]>(`${PATHS.jobs}/failure-clusters`);
  const repairs = useRepairs();
  return (
    <>
      <Heading
        title={t('Needs attention', '待处理')}
        about={t(
          'Work that has stopped and will not go on without a person, grouped by cause.',
          '已经停止、需要人工决定的工作，按原因分组。',
        )}
      />
      <Loaded query={query}>{(clusters) => <Clusters clusters={clusters} repairs={repairs} />}</Loaded>
      {repairs.dialog}
    </>
  );
}

/** Clusters keep their order, and the open one stays open, while their counts change. */
function Clusters({ clusters, repairs }: { clusters: FailureCluster[]; repairs: Repairs }): ReactNode {
  const filters = useFilters();
  const [seen] = useState(() => new Map<string, FailureCluster>());
  if (clusters.length === 0) {
    seen.clear();
    return <Result className="panel" status="success" title={t('Nothing needs you', '没有需要处理的事项')} />;
  }
  for (const [key, cluster] of seen) seen.set(key, { ...cluster, count: 0 });
  for (const cluster of clusters) seen.set(clusterKey(cluster), cluster);
  const all = [...seen.values()];
  const opened = seen.get(filters.get('cause') ?? '') ?? all[0];
  return all.map((cluster) => (
    <section key={clusterKey(cluster)} className={`panel stack ${cluster.count === 0 ? 'greyed' : ''}`}>
      <div className="row spread">
        <ClusterSummary cluster={cluster} />
        {cluster !== opened && cluster.count > 0 && (
          <Button onClick={() => filters.set({ cause: clusterKey(cluster) })}>{t('Show', '展开')}</Button>
        )}
      </div>
      {cluster === opened && <ClusterJobs cluster={cluster} repairs={repairs} />}
    </section>
  ));
}

function ClusterJobs({ cluster, repairs }: { cluster: FailureCluster; repairs: Repairs }): ReactNode {
  const filters = useFilters();
  const [{ target, deadReason, errorCode }, { actionsFor, batch }] = [cluster, repairs];
  const unconfirmed = deadReason === 'unconfirmed';
  const renderIds = (job: Job): ReactNode => (
    <>
      {job.eventId && (
        <div>
          <span className="faint">{t('Event id', '事件 ID')}</span> <Copyable>{job.eventId}</Copyable>
        </div>
      )}
      <div>
        <span className="faint">{t('Operation key', '操作键')}</span> <Copyable>{job.operationKey}</Copyable>
      </div>
    </>
  );
  return (
    <>
      <div>{ADVICE[deadReason]}</div>
      {cluster.count > 0 && <ClusterActions cluster={cluster} />}
      <ListTable<Job>
        path={PATHS.jobs}
        filters={filters}
        query={{ target, deadReason, errorCode }}
        empty={t('All of these have been dealt with.', '已全部处理。')}
        batch={batch}
        columns={[
          JOB_COLUMNS.id,
          JOB_COLUMNS.event,
          cluster.jobType === 'task_decision' && [t('Decision', '审批操作'), describeDecision],
          unconfirmed
            ? [t('What to ask the receiver', '向接收方核实'), renderIds]
            : [t('Technical detail', '技术细节'), (job) => <span className="mono wrap">{job.errorMessage}</span>],
          [HOLDS_BACK, (job) => describeHeldBack(job) ?? EMPTY_VALUE],
          [t('Last tried', '最后尝试'), (job) => <Time at={job.lastAttemptAt} />],
          batch && [
            ACTIONS_TITLE,
            (job) => <RowActions actions={actionsFor([job]).filter(({ disabledReason }) => !disabledReason)} />,
          ],
        ]}
      />
    </>
  );
}

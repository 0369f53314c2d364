// A cluster is the dead jobs that share a target and a cause.
import type { ReactNode } from 'react';
import { TwoLines } from '../../components/display.tsx';
import { Cause, JobStatusTag } from '../../components/statuses.tsx';
import { formatCount } from '../../format.ts';
import type { FailureCluster } from '../../types.ts';
import { describeTarget } from '../jobs/words.ts';

export function clusterKey({ target, deadReason, errorCode }: FailureCluster): string {
  return [target, deadReason, errorCode].join(' ');
}

export function ClusterSummary({ cluster }: { cluster: FailureCluster }): ReactNode {
  return (
    <div>
      <TwoLines below={<Cause of={cluster} />}>
        <span className="row">
          <b>{describeTarget(cluster)}</b>
          <JobStatusTag job={{ status: 'dead', deadReason: cluster.deadReason }} />
          {`× ${formatCount(cluster.count)}`}
        </span>
      </TwoLines>
    </div>
  );
}

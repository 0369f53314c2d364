// Dead jobs that share a target and a cause.
import type { ReactNode } from 'react';
import { formatCount } from '../../format.ts';
import { TwoLines } from '../../parts/display.tsx';
import { Cause, JobStatusTag } from '../../parts/statuses.tsx';
import type { FailureCluster } from '../../types.ts';
import { targetOf } from '../jobs/words.ts';

export function clusterKey({ target, deadReason, errorCode }: FailureCluster): string {
  return [target, deadReason, errorCode].join(' ');
}

export function ClusterLine({ cluster }: { cluster: FailureCluster }): ReactNode {
  return (
    <div>
      <TwoLines below={<Cause of={cluster} />}>
        <span className="row">
          <b>{targetOf(cluster)}</b>
          <JobStatusTag job={{ status: 'dead', deadReason: cluster.deadReason }} />
          {`× ${formatCount(cluster.count)}`}
        </span>
      </TwoLines>
    </div>
  );
}

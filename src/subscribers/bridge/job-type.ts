// The bridge_call job: one result of one instance, to its handler or else to the host port.

import { showHostId } from '../../api/host-id.ts';
import type { Queryable } from '../../db/database.ts';
import { readBodies } from '../../events/bodies.ts';
import { hostQueues } from '../../host/gates.ts';
import type { HostPort } from '../../host/host.ts';
import type { JobType } from '../../jobs/job.ts';
import { parseExact } from '../../json/parse.ts';
import type { BridgeHandlers, Report } from './handlers.ts';

export function bridgeJobType(db: Queryable, handlers: BridgeHandlers, host: HostPort, timeoutMs: number): JobType {
  return {
    name: 'bridge_call',
    pool: 'sends',
    queues: () => [...hostQueues(host, 'workflowResult'), ...handlers.queues],
    async prepare(jobs) {
      const bodies = await readBodies(db, jobs);
      return async ({ payload, eventSeq, tenantId, operationKey }, mayStart) => {
        const report = payload as Report;
        const event = parseExact(bodies.get(eventSeq)?.body ?? 'null');
        const terms = { tenantId, operationKey, timeoutMs };
        if (!report.toHost) return handlers.call(report, event, terms);

        const { bizType, bizId, result } = report;
        const input = { bizType, bizId: bizId && showHostId(bizId), result, event };
        const { outcome } = await host.call({ operation: 'workflowResult', input, ...terms, mayStart });
        // Nobody serves it after all, which is no reason to call a person or to hold the instance's later results.
        return outcome.errorCode === 'host_not_offered' ? { ...outcome, kind: 'skipped' } : outcome;
      };
    },
  };
}

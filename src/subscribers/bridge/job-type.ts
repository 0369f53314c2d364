// The bridge_call job: one result of one instance, to its handler or else to the host port.

import { showHostId } from '../../api/host-id.ts';
import type { RecentEvents } from '../../events/recent.ts';
import { hostQueues } from '../../host/gates.ts';
import type { HostPort } from '../../host/host.ts';
import type { JobType } from '../../jobs/job.ts';
import { parseExact } from '../../json/parse.ts';
import { failure } from '../../outbound/outcome.ts';
import type { BridgeHandlers, Report } from './handlers.ts';
import { BRIDGE_JOB, reroute } from './routing.ts';

export function bridgeJobType(
  recent: RecentEvents,
  handlers: BridgeHandlers,
  host: HostPort,
  timeoutMs: number,
): JobType {
  return {
    name: BRIDGE_JOB,
    pool: 'sends',
    queues: () => [BRIDGE_JOB, ...hostQueues(host, 'workflowResult'), ...handlers.queues],
    reopen: reroute,
    async prepare(jobs) {
      const bodies = await recent.readBodies(jobs);
      return async ({ payload, eventSeq, tenantId, operationKey }, mayStart) => {
        const report = payload as Report;
        if (report.unhandled) {
          const why = `Not sent: no handler for the ${report.result} result of ${report.bizType}. Deploy one, then retry.`;
          return failure('skipped', 'no_handler', why);
        }
        const event = parseExact(bodies.get(eventSeq ?? 0)?.body.toString() ?? 'null');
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

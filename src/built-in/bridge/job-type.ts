// The bridge_call job: one result of one instance, to its handler or else to the host port.

import { LARGE_BYTES, nextSlice } from '../../base/event-loop.ts';
import { PARSED_PER_BYTE } from '../../base/memory.ts';
import type { RecentEvents } from '../../events/recent.ts';
import type { WorkflowEvent } from '../../events/schema.ts';
import { hostQueues } from '../../host/gates.ts';
import type { HostPort } from '../../host/host.ts';
import type { JobType } from '../../jobs/job.ts';
import { parseExact } from '../../json/parse.ts';
import { failure, leaseInDoubt } from '../../outbound/outcome.ts';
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
      // The event is parsed, and then copied for the host's code.
      const withBody = await recent.prepareBodies(jobs, 2 * PARSED_PER_BYTE);
      return (job, mayStart) =>
        withBody(job, async (stored) => {
          const { tenantId, operationKey } = job;
          const report = job.payload as Report;
          if (report.unhandled) {
            const why = `Not sent: no handler for the ${report.result} result of ${report.bizType}. Deploy one, then retry.`;
            return failure('skipped', 'no_handler', why);
          }
          if (!stored) return failure('permanent', 'event_missing', 'Not sent: the event is not stored');
          if (stored.body.length > LARGE_BYTES) await nextSlice(tenantId);
          if (!mayStart()) return leaseInDoubt();
          const event = parseExact(stored.body.toString()) as WorkflowEvent<'instance.approved'>;
          const terms = { tenantId: event.tenantId, operationKey, timeoutMs };
          if (!report.toHost) return handlers.call(report, event, terms);

          const { bizType, result } = report;
          const input = { bizType, bizId: event.instance.bizId ?? null, result, event };
          const { outcome } = await host.call({ operation: 'workflowResult', input, ...terms, mayStart });
          // Nobody serves it after all, which is no reason to call a person or to hold the instance's later results.
          return outcome.errorCode === 'host_not_offered' ? { ...outcome, kind: 'skipped' } : outcome;
        });
    },
  };
}

// The business bridge reports the results of an instance with a bizType to the module that owns that business. Each
// result is one bridge_call job, which calls a handler or else the host port.

import type { News } from '../approvals/news.ts';
import type { Subscriber } from '../approvals/subscriber.ts';
import { LARGE_BYTES, nextSlice } from '../base/event-loop.ts';
import { PARSED_PER_BYTE } from '../base/memory.ts';
import { cleanText } from '../db/sql.ts';
import { instanceKey } from '../events/opened.ts';
import type { RecentEvents } from '../events/recent.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import { resultOf } from '../events/types.ts';
import { hostQueues } from '../host/gates.ts';
import type { HostPort, InstanceResult } from '../host/host.ts';
import { enqueueJobs, firstSend } from '../jobs/enqueue.ts';
import type { JobType } from '../jobs/job.ts';
import { parseExact } from '../json/parse.ts';
import { failure, leaseInDoubt } from '../outbound/outcome.ts';
import type { BridgeHandlers, BridgePayload } from './handlers.ts';
import { BRIDGE_JOB, loadBridgeRouter, reroute } from './routing.ts';

export const bridgeSubscriber: Subscriber = {
  name: 'bridge',
  wants: (event) => Boolean(findReportedResult(event) && event.approval.bizType),

  async write(tx, events) {
    const findRoute = await loadBridgeRouter(tx, events.map(readBizType));
    const jobs = events.map((event) => {
      const [bizType, result] = [readBizType(event), findReportedResult(event) as InstanceResult];
      const route = findRoute({ bizType, result, instance: instanceKey(event), sourceId: event.source?.id });
      // A result may leave out what an earlier event has said.
      const payload = { ...route.payload, bizId: event.approval.bizId };
      return {
        jobType: BRIDGE_JOB,
        tenantId: event.tenantId,
        eventSeq: event.seq,
        idempotencyKey: 'bridge',
        ...route,
        payload,
        ...firstSend(event, `result ${bizType}`),
      };
    });
    await enqueueJobs(tx, jobs);
  },
};

function findReportedResult(event: News): InstanceResult | undefined {
  return event.type === 'instance.created' ? 'created' : resultOf(event);
}

function readBizType({ approval }: News): string {
  return cleanText(approval.bizType ?? '');
}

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
      // Twice the parsed size is reserved, because the event is parsed and then copied for the host's code.
      const withBody = await recent.prepareBodies(jobs, 2 * PARSED_PER_BYTE);
      return (job, mayStart) =>
        withBody(job, async (stored) => {
          const { tenantId, operationKey } = job;
          const payload = job.payload as BridgePayload;
          if (payload.unhandled) {
            const reason = `Not sent: no handler for the ${payload.result} result of ${payload.bizType}. Deploy one, then retry.`;
            return failure('skipped', 'no_handler', reason);
          }
          if (!stored) return failure('permanent', 'event_missing', 'Not sent: the event is not stored');
          if (stored.body.length > LARGE_BYTES) await nextSlice(tenantId);
          if (!mayStart()) return leaseInDoubt();
          const event = parseExact(stored.body.toString()) as WorkflowEvent<'instance.approved'>;
          if (payload.bizId)
            Object.assign(event.instance, { bizType: payload.bizType, bizId: event.instance.bizId ?? payload.bizId });
          const terms = { tenantId: event.tenantId, operationKey, timeoutMs };
          if (!payload.toHost) return handlers.call(payload, event, terms);

          const { bizType, result } = payload;
          const input = { bizType, bizId: event.instance.bizId ?? null, result, event };
          const { outcome } = await host.call({ operation: 'workflowResult', input, ...terms, mayStart });
          // The host does not offer the operation after all. Skipping the job avoids alerting an operator and holding
          // up the instance's later results.
          return outcome.errorCode === 'host_not_offered' ? { ...outcome, kind: 'skipped' } : outcome;
        });
    },
  };
}

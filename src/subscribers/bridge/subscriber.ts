// The business bridge: an instance with a bizType reports its results to the module that owns that business.

import { unique } from '../../base/collections.ts';
import { cleanText } from '../../db/sql.ts';
import type { DispatchedEvent } from '../../events/dispatched.ts';
import { instanceKey } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import { hostGate, isOfferedAnywhere } from '../../host/gates.ts';
import type { InstanceResult } from '../../host/host.ts';
import type { NewJob } from '../../jobs/enqueue.ts';
import { enqueueJobs } from '../../jobs/enqueue.ts';
import type { Subscriber } from '../subscriber.ts';
import type { Report } from './handlers.ts';
import { handlerGate, readHandled } from './handlers.ts';

export const bridgeSubscriber: Subscriber = {
  name: 'bridge',
  patient: true,
  wants: (event) => Boolean(reportedResult(event) && event.instance?.bizType),

  async write(tx, events) {
    const handled = await readHandled(tx, unique(events.map(bizTypeOf)));
    const hostServes = await isOfferedAnywhere(tx, 'workflowResult');

    const jobs = events.flatMap((event) => {
      const [bizType, result] = [bizTypeOf(event), reportedResult(event) as InstanceResult];
      // All of a bizType's results go one way, so that they stay in order.
      const own = handled.filter((row) => row.bizType === bizType);
      const toHost = own.length === 0;
      const served = toHost ? hostServes : own.some((row) => row.result === result);
      const bizId = event.instance?.bizId ?? null;
      return served ? jobOf(event, { bizType, bizId, result, toHost, instance: instanceKey(event) }) : [];
    });
    await enqueueJobs(tx, jobs);
  },
};

function reportedResult(event: DispatchedEvent): InstanceResult | undefined {
  return event.type === 'instance.created' ? 'created' : resultOf(event);
}

function bizTypeOf({ instance }: DispatchedEvent): string {
  return cleanText(instance?.bizType ?? '');
}

function jobOf({ tenantId, seq: eventSeq }: DispatchedEvent, payload: Report): NewJob {
  const gate = payload.toHost ? hostGate('workflowResult') : handlerGate(payload.bizType);
  const orderKey = `${gate} ${payload.instance}`;
  return { jobType: 'bridge_call', gate, tenantId, eventSeq, idempotencyKey: 'bridge', orderKey, payload };
}

// The business bridge: an instance with a bizType reports its results to the module that owns that business.

import { cleanText } from '../../db/sql.ts';
import { type DispatchedEvent, instanceKey } from '../../events/dispatched.ts';
import { resultOf } from '../../events/endings.ts';
import { firstSend } from '../../events/first-send.ts';
import type { InstanceResult } from '../../host/host.ts';
import { enqueueJobs } from '../../jobs/enqueue.ts';
import type { Subscriber } from '../subscriber.ts';
import { BRIDGE_JOB, readRoutes } from './routing.ts';

export const bridgeSubscriber: Subscriber = {
  name: 'bridge',
  wants: (event) => Boolean(reportedResult(event) && event.instance?.bizType),

  async write(tx, events) {
    const routeOf = await readRoutes(tx, events.map(bizTypeOf));
    const jobs = events.map((event) => {
      const [bizType, result] = [bizTypeOf(event), reportedResult(event) as InstanceResult];
      const route = routeOf({ bizType, result, instance: instanceKey(event) });
      return {
        jobType: BRIDGE_JOB,
        tenantId: event.tenantId,
        eventSeq: event.seq,
        idempotencyKey: 'bridge',
        ...route,
        ...firstSend(event, `result ${bizType}`),
      };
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

import type { Subscriber } from '../approvals/subscriber.ts';
import type { Chains } from '../automations/chain.ts';
import type { Core } from '../core.ts';
import { Publisher } from '../events/publish.ts';
import { eventRoutes } from '../events/routes.ts';
import type { Feature } from '../feature.ts';
import type { Router } from '../subscriptions/router.ts';
import { dispatchJobType } from './dispatcher.ts';
import { planAtPublish } from './fan-out.ts';
import { SubscriberCalls } from './subscriber-calls.ts';
import { SubscriberWrites } from './subscriber-writes.ts';
export interface Dispatch extends Feature {
  publisher: Publisher;
  writes: SubscriberWrites;
}

export function dispatchFeature(core: Core, router: Router, chains: Chains, subscribers: Subscriber[]): Dispatch {
  const { memory, metrics, log } = core;
  const publisher = new Publisher({
    ...core,
    planFanOut: planAtPublish({ router, chains }),
    db: core.intakeDb,
    requests: memory.requests,
    recent: core.settings.role === 'api' ? undefined : core.recent,
  });
  const writes = new SubscriberWrites(subscribers, core);
  const calls = new SubscriberCalls(subscribers, memory, metrics, log);
  return {
    publisher,
    writes,
    jobTypes: [dispatchJobType({ ...core, router, chains, writes, calls }), writes.jobType],
    routes: eventRoutes(core.apiDb, publisher, core.timeZone),
    stop: () => Promise.all([calls.stop(), publisher.settled()]),
  };
}

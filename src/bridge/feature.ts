import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { BridgeHandlers } from './handlers.ts';
import { bridgeJobType, bridgeSubscriber } from './job-type.ts';
export function bridgeFeature({ store, recent, host, settings }: Core): Feature & { handlers: BridgeHandlers } {
  const handlers = new BridgeHandlers(settings);
  return {
    handlers,
    subscribers: [bridgeSubscriber],
    jobTypes: [bridgeJobType(recent, handlers, host, settings.deliveryTimeoutMs)],
    start: () => handlers.record(store.db),
  };
}

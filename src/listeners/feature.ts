import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { EventHandlers } from './event-handlers.ts';
import { nodeListenerSubscriber } from './node-listeners.ts';
export function listenersFeature({ db, http, recent }: Core): Feature & { handlers: EventHandlers } {
  const handlers = new EventHandlers(recent);
  return { handlers, subscribers: [nodeListenerSubscriber(db, http), handlers] };
}

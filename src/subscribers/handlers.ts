import type { DispatchedEvent } from '../events/dispatched.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import type { EventType } from '../events/types.ts';
import { toPlain } from '../json/raw.ts';
import type { Subscriber } from './subscriber.ts';

export type EventHandler<Type extends EventType = EventType> = (event: WorkflowEvent<Type>) => unknown;

/** The functions given to `bus.on`. */
export class EventHandlers implements Subscriber {
  readonly name = 'handlers';
  readonly #handlers = new Map<EventType, Set<EventHandler>>();

  /** Gives the function that removes the handler again. */
  add(type: EventType, handler: EventHandler): () => void {
    const handlers = this.#handlers.get(type) ?? new Set();
    this.#handlers.set(type, handlers.add(handler));
    return () => handlers.delete(handler);
  }

  wants(event: DispatchedEvent): boolean {
    return this.#handlers.has(event.type);
  }

  /** Each handler gets a copy of its own. */
  calls({ type, value }: DispatchedEvent): (() => unknown)[] {
    return [...(this.#handlers.get(type) ?? [])].map((handler) => () => handler(toPlain(value) as WorkflowEvent));
  }
}

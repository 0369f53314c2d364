import type { Call, DispatchedEvent, Subscriber } from '../approvals/subscriber.ts';
import { LARGE_BYTES, nextSlice } from '../base/event-loop.ts';
import type { RecentEvents } from '../events/recent.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import type { EventType } from '../events/types.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact, toPlain } from '../json/raw.ts';

export type EventHandler<Type extends EventType = EventType> = (event: WorkflowEvent<Type>) => unknown;

/** The functions given to `bus.on`. */
export class EventHandlers implements Subscriber {
  readonly name = 'handlers';
  readonly #handlers = new Map<EventType, Set<EventHandler>>();

  constructor(private readonly recent: RecentEvents) {}

  /** Returns a function that removes the handler. */
  add(type: EventType, handler: EventHandler): () => void {
    const handlers = this.#handlers.get(type) ?? new Set();
    this.#handlers.set(type, handlers.add(handler));
    return () => handlers.delete(handler);
  }

  /**
   * Each handler gets its own copy of the event. To save memory, a large event is not kept while the call waits, and is
   * read again when the handler runs.
   */
  calls({ type, tenantId, seq, value, bytes, parsedBytes }: DispatchedEvent): Call[] {
    if (!this.#handlers.has(type)) return [];
    const keptJson = bytes > LARGE_BYTES ? undefined : stringifyExact(value);
    const memoryUse = { waitingBytes: keptJson ? bytes : 0, runningBytes: 2 * parsedBytes };
    return [...(this.#handlers.get(type) ?? [])].map((handler) => ({
      ...memoryUse,
      run: async () =>
        handler(toPlain(parseExact(keptJson ?? (await this.#readLarge(tenantId, seq)))) as WorkflowEvent),
    }));
  }

  async #readLarge(tenantId: string, seq: number): Promise<string> {
    const stored = await this.recent.readBody(seq);
    if (!stored) throw new Error('the event is no longer stored');
    await nextSlice(tenantId);
    return stored.body.toString();
  }
}

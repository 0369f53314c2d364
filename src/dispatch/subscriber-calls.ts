// Calls node listeners and `bus.on` handlers: once, with no job, and so that none can harm another or dispatch.

import pLimit, { type LimitFunction } from 'p-limit';
import { withDeadline } from '../base/deadline.ts';
import { messageOf } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import type { Log } from '../base/log.ts';
import type { Metrics } from '../base/metrics.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { LISTENER_DEADLINE_MS } from '../subscribers/node-listeners.ts';
import type { Subscriber } from '../subscribers/subscriber.ts';

/** A little longer than a listener's own deadline, which gives the better message. */
const CALL_DEADLINE_MS = LISTENER_DEADLINE_MS + 500;
const MAX_CALLS_RUNNING = 128;
const MAX_CALLS_WAITING = 10_000;

export class SubscriberCalls {
  readonly #limits: Map<Subscriber, LimitFunction>;
  readonly #calls = new InFlight();

  constructor(
    subscribers: Subscriber[],
    private readonly metrics: Metrics,
    private readonly log: Log,
  ) {
    this.#limits = new Map(subscribers.map((subscriber) => [subscriber, pLimit(MAX_CALLS_RUNNING)]));
  }

  /** Call after the commit. It does not wait for the calls. */
  start(events: DispatchedEvent[]): void {
    for (const [subscriber, limit] of this.#limits) {
      for (const event of subscriber.calls ? events.filter((candidate) => subscriber.wants(candidate)) : []) {
        const { eventId } = event;
        for (const call of subscriber.calls?.(event) ?? []) {
          const started =
            limit.pendingCount < MAX_CALLS_WAITING
              ? limit(() => withDeadline(CALL_DEADLINE_MS, call))
              : Promise.reject(new Error('dropped, because too many calls are waiting'));
          void this.#calls.track(started.catch((error) => this.#report(subscriber, eventId, error)));
        }
      }
    }
  }

  /** Gives the calls one more deadline, and drops those that have not started by then. */
  async stop(): Promise<void> {
    await withDeadline(CALL_DEADLINE_MS, () => this.#calls.settled()).catch(() => {
      this.log.warn({ count: this.#calls.size }, 'Stopped with listener or handler calls unfinished');
      for (const limit of this.#limits.values()) limit.clearQueue();
    });
  }

  #report({ name: subscriber }: Subscriber, eventId: string, error: unknown): void {
    this.metrics.subscriberFailures.inc({ subscriber });
    this.log.warn({ subscriber, eventId, error: messageOf(error) }, 'A subscriber failed');
  }
}

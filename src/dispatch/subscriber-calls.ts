// Calls node listeners and `bus.on` handlers: once, with no job, and so that none can harm another or dispatch.

import { context } from '@opentelemetry/api';
import type { Call, DispatchedEvent, Subscriber } from '../approvals/subscriber.ts';
import { indexBy } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import type { Log } from '../base/log.ts';
import type { MemoryBudget } from '../base/memory.ts';
import type { Metrics } from '../base/metrics.ts';
import { withDeadline } from '../base/time.ts';
import { LISTENER_DEADLINE_MS } from '../listeners/node-listeners.ts';
import type { OpenedJob } from './open.ts';

/** A little longer than a listener's own deadline, which gives the better message. */
const CALL_DEADLINE_MS = LISTENER_DEADLINE_MS + 500;
/** Each call counts for at least this much, which lets a tenant have 128 running and about 10,000 waiting. */
const MIN_RUNNING_BYTES = 192 * 1024;
const MIN_WAITING_BYTES = 4 * 1024;

export class SubscriberCalls {
  readonly #calls = new InFlight();
  #stopped = false;

  constructor(
    private readonly subscribers: Subscriber[],
    private readonly memory: MemoryBudget,
    private readonly metrics: Metrics,
    private readonly log: Log,
  ) {}

  /** Call after the commit. It does not wait for the calls, which run in the trace of their event's job. */
  start(events: DispatchedEvent[], jobs: OpenedJob[]): void {
    let jobsBySeq: Map<number, OpenedJob> | undefined;
    for (const subscriber of this.subscribers) {
      for (const event of subscriber.calls ? events : []) {
        const calls = (!event.fact.imported && subscriber.calls?.(event)) || [];
        if (calls.length === 0) continue;
        jobsBySeq ??= indexBy(jobs, (job) => job.event.seq);
        context.with((jobsBySeq.get(event.seq) as OpenedJob).traceContext, () =>
          this.#startAll(subscriber.name, event.tenantId, event.eventId, calls),
        );
      }
    }
  }

  /** Gives the calls one more deadline, and drops those that have not started by then. */
  async stop(): Promise<void> {
    await withDeadline(CALL_DEADLINE_MS, () => this.#calls.settled()).catch(() => {
      this.log.warn({ count: this.#calls.size }, 'Stopped with listener or handler calls unfinished');
    });
    this.#stopped = true;
  }

  #startAll(subscriber: string, tenantId: string, eventId: string, calls: Call[]): void {
    const { waitingCalls, runningCalls } = this.memory;
    const holder = `${subscriber} ${tenantId}`;
    const report = (error: unknown, count = 1): void => {
      this.metrics.subscriberFailures.inc({ subscriber }, count);
      // The fault is the host's or a listener's, and its causes may hold their secrets.
      this.log.warn({ subscriber, eventId, error: messageOf(error) }, 'A subscriber failed');
    };
    for (const [index, { waitingBytes, runningBytes, run }] of calls.entries()) {
      const started = waitingCalls.tryRun(holder, Math.max(waitingBytes, MIN_WAITING_BYTES), () =>
        runningCalls.run(holder, Math.max(runningBytes, MIN_RUNNING_BYTES), async () => {
          if (!this.#stopped) await withDeadline(CALL_DEADLINE_MS, run);
        }),
      );
      if (started) {
        void this.#calls.track(started.catch(report));
      } else {
        report('dropped, because too many calls are waiting', calls.length - index);
        return;
      }
    }
  }
}

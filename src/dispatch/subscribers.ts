// Runs the best-effort subscribers so that none can harm another, or dispatch.

import pLimit, { type LimitFunction } from 'p-limit';
import { withDeadline } from '../base/deadline.ts';
import { codeOf, messageOf } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import type { Log } from '../base/log.ts';
import type { Metrics } from '../base/metrics.ts';
import { DatabaseUnavailable, LOCK_NOT_AVAILABLE, type Queryable } from '../db/database.ts';
import { raw, sql } from '../db/sql.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { LISTENER_DEADLINE_MS } from '../subscribers/node-listeners.ts';
import type { Subscriber } from '../subscribers/subscriber.ts';

/**
 * A writer of rows can hang only on a lock.
 * A limit on its whole time would drop work whenever the database is slow.
 */
const LOCK_TIMEOUT_MS = 2_000;
/** A little longer than a listener's own deadline, which gives the better message. */
const CALL_DEADLINE_MS = LISTENER_DEADLINE_MS + 500;
const MAX_CALLS_RUNNING = 128;
const MAX_CALLS_WAITING = 10_000;

/** What went wrong for each event, by its `seq`. */
export type Notes = Map<number, string[]>;

export class Subscribers {
  readonly #limits: Map<Subscriber, LimitFunction>;
  readonly #calls = new InFlight();

  constructor(
    private readonly subscribers: Subscriber[],
    private readonly metrics: Metrics,
    private readonly log: Log,
  ) {
    this.#limits = new Map(subscribers.map((subscriber) => [subscriber, pLimit(MAX_CALLS_RUNNING)]));
  }

  async write(tx: Queryable, events: DispatchedEvent[]): Promise<Notes> {
    const notes: Notes = new Map();
    for (const subscriber of this.subscribers) {
      const wanted = subscriber.write ? events.filter((event) => subscriber.wants(event)) : [];
      if (wanted.length > 0) await this.#writeSafely(tx, subscriber, wanted, notes);
    }
    return notes;
  }

  /** Call after the commit. It does not wait for the calls. */
  startCalls(events: DispatchedEvent[]): void {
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

  async #writeSafely(tx: Queryable, subscriber: Subscriber, events: DispatchedEvent[], notes: Notes): Promise<void> {
    await tx.query(raw(`savepoint subscriber; set local lock_timeout = ${subscriber.patient ? 0 : LOCK_TIMEOUT_MS}`));
    try {
      await subscriber.write?.(tx, events);
    } catch (error) {
      if (error instanceof DatabaseUnavailable) throw error;
      await tx.query(sql`rollback to savepoint subscriber`);
      if (events.length > 1 && codeOf(error) !== LOCK_NOT_AVAILABLE) {
        for (const event of events) await this.#writeSafely(tx, subscriber, [event], notes);
        return;
      }
      for (const { seq, eventId } of events) {
        this.#report(subscriber, eventId, error);
        notes.set(seq, [...(notes.get(seq) ?? []), `${subscriber.name}: ${messageOf(error)}`]);
      }
    }
  }

  #report({ name: subscriber }: Subscriber, eventId: string, error: unknown): void {
    this.metrics.subscriberFailures.inc({ subscriber });
    this.log.warn({ subscriber, eventId, error: messageOf(error) }, 'A subscriber failed');
  }
}

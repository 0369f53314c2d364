import type { Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import type { Queryable } from '../../db/database.ts';
import { POLL_MS, type Signals } from '../../db/signals.ts';
import { sql } from '../../db/sql.ts';
import { FEEDS_TOPIC } from './writer.ts';

interface Waiter {
  subscriptionId: number;
  position: number;
  end(): void;
}

/** Requests that wait for a feed to grow. One query looks for them all, and none of them holds a connection. */
export class FeedWaiters {
  readonly #waiters = new Set<Waiter>();
  readonly #loop: Loop;
  #isStopped = false;

  constructor(
    private readonly db: Queryable,
    signals: Signals,
    log: Log,
  ) {
    this.#loop = new Loop('Watching feeds', POLL_MS, log, () => this.#look());
    signals.on(FEEDS_TOPIC, () => this.#loop.wake());
  }

  /** Resolves once the feed has gone past this position, the time is up, the caller has left, or the bus stops. */
  wait(subscriptionId: number, position: number, timeoutMs: number, left: AbortSignal): Promise<void> {
    if (this.#isStopped || left.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve();
      };
      const [timer, waiter] = [setTimeout(end, timeoutMs), { subscriptionId, position, end }];
      left.addEventListener('abort', end);
      this.#waiters.add(waiter);
      // Here, since the API works before the bus has been started.
      this.#loop.start();
      this.#loop.wake();
    });
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    for (const { end } of this.#waiters) end();
    return this.#loop.stop();
  }

  async #look(): Promise<void> {
    const waiters = [...this.#waiters];
    if (waiters.length === 0) return;
    const feeds = await this.db.query<{ subscriptionId: number; last: number }>(sql`
      select subscription_id, last from zenith_bus.feeds
      where subscription_id = any (${waiters.map((waiter) => waiter.subscriptionId)})`);
    const lasts = new Map(feeds.map(({ subscriptionId, last }) => [subscriptionId, last]));
    for (const { subscriptionId, position, end } of waiters) if (lasts.get(subscriptionId) !== position) end();
  }
}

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

/** The long polls that wait for new feed entries. One query checks them all, so none holds a database connection. */
export class FeedWaiters {
  readonly #waiters = new Set<Waiter>();
  readonly #loop: Loop;
  #isStopped = false;

  constructor(
    private readonly db: Queryable,
    signals: Signals,
    log: Log,
  ) {
    this.#loop = new Loop('Watching feeds', POLL_MS, log, () => this.#checkFeeds());
    signals.on(FEEDS_TOPIC, () => this.#loop.wake());
  }

  /** Resolves when the feed passes `position`, the timeout ends, the caller disconnects, or the bus stops. */
  wait(subscriptionId: number, position: number, timeoutMs: number, disconnected: AbortSignal): Promise<void> {
    if (this.#isStopped || disconnected.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve();
      };
      const [timer, waiter] = [setTimeout(end, timeoutMs), { subscriptionId, position, end }];
      disconnected.addEventListener('abort', end);
      this.#waiters.add(waiter);
      // The loop starts here, since the API can be used before the bus has been started.
      this.#loop.start();
      this.#loop.wake();
    });
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    for (const { end } of this.#waiters) end();
    return this.#loop.stop();
  }

  async #checkFeeds(): Promise<void> {
    const waiters = [...this.#waiters];
    if (waiters.length === 0) return;
    const feeds = await this.db.query<{ subscriptionId: number; last: number }>(sql`
      select subscription_id, last from zenith_bus.feeds
      where subscription_id = any (${waiters.map((waiter) => waiter.subscriptionId)})`);
    const lastPositions = new Map(feeds.map(({ subscriptionId, last }) => [subscriptionId, last]));
    for (const { subscriptionId, position, end } of waiters) if (lastPositions.get(subscriptionId) !== position) end();
  }
}

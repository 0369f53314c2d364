import type { Queryable, Writable } from '../db/database.ts';
import type { OpenedEvent } from '../events/opened.ts';
import type { Applied } from './cache.ts';
import type { News } from './news.ts';

export type DispatchedEvent = Applied['events'][number];

/** Work that runs after the commit. A call may wait for a long time, so it must not hold a reference to the event. */
export interface Call {
  /** The memory that the call holds while it waits. */
  waitingBytes: number;
  /** The memory that the call needs while it runs. */
  runningBytes: number;
  run(): unknown;
}

/** A consumer of events inside the bus. A subscriber that fails stops no other, and does not fail the dispatch. */
export interface Subscriber {
  name: string;
  /** Which news it writes for. */
  wants?(news: News): boolean;
  /** It is also told of imported events, and must then disturb nobody. */
  hearsImports?: boolean;
  /** Writes rows, once for each fact and in each instance's order. If it throws, a separate job retries the write. */
  write?(tx: Writable, news: News[]): Promise<void>;
  /**
   * For a subscriber whose write can be far larger than the event. Returns a function that estimates the write's bytes.
   */
  weigh?(db: Queryable, events: OpenedEvent[]): Promise<(event: OpenedEvent) => number>;
  /** Work to do after the commit, in this process only. It is never retried. */
  calls?(event: DispatchedEvent): Call[];
}

import type { Queryable, Writable } from '../db/database.ts';
import type { DispatchedEvent, OpenedEvent } from '../events/dispatched.ts';

/** It may wait long for its turn, so it must not keep the event itself. */
export interface Call {
  /** The memory that it keeps while it waits, and that it takes to run. */
  waitingBytes: number;
  runningBytes: number;
  run(): unknown;
}

/** A consumer of events inside the bus. One that fails stops no other, and does not fail dispatch. */
export interface Subscriber {
  name: string;
  wants(event: DispatchedEvent): boolean;
  /** Writes rows, once for each event and in each instance's order. If it throws, a job of its own retries it. */
  write?(tx: Writable, events: DispatchedEvent[]): Promise<void>;
  /** For one that may write far more than an event's own size: gives the function that says about how many bytes. */
  weigh?(db: Queryable, events: OpenedEvent[]): Promise<(event: OpenedEvent) => number>;
  /** Work to do after the commit, in this process only. It gets one try. */
  calls?(event: DispatchedEvent): Call[];
}

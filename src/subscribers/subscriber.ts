import type { Writable } from '../db/database.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';

/** A consumer of events inside the bus. One that fails stops no other, and does not fail dispatch. */
export interface Subscriber {
  name: string;
  wants(event: DispatchedEvent): boolean;
  /** Writes rows, once for each event and in each instance's order. If it throws, a job of its own retries it. */
  write?(tx: Writable, events: DispatchedEvent[]): Promise<void>;
  /** Work to do after the commit, in this process only. It gets one try. */
  calls?(event: DispatchedEvent): (() => unknown)[];
}

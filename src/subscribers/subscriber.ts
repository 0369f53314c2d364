import type { Queryable } from '../db/database.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';

/** A best-effort consumer of events: one that fails stops no other, and does not fail dispatch. */
export interface Subscriber {
  name: string;
  wants(event: DispatchedEvent): boolean;
  /** Writes rows, under a savepoint in a transaction that a crash cannot lose. Must be idempotent by event. */
  write?(tx: Queryable, events: DispatchedEvent[]): Promise<void>;
  /** Its writes only make jobs that must not be lost, so it waits for a lock where others would give up. */
  patient?: boolean;
  /** Work to do after the commit, in this process only. */
  calls?(event: DispatchedEvent): (() => unknown)[];
}

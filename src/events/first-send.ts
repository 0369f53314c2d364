// An event's first write to a target has a key that a restore does not change. A redelivery gets a random one.
import type { NewJob } from '../jobs/enqueue.ts';

export interface Origin {
  tenantId: string;
  eventId: string;
  /** Set if it may have been delivered before a restore: see migrations/015_restores.sql. */
  sameKeysBefore: Date | null;
}

/**
 * `target` must tell this write from every other that the event could cause, and so cannot be a position, or an id
 * that might be given out again. For one that a person made, `targetCreatedAt` is that time in milliseconds.
 */
export function firstSend(event: Origin, target: string, targetCreatedAt = 0): Pick<NewJob, 'keySource' | 'doubt'> {
  const { tenantId, eventId, sameKeysBefore } = event;
  const keySource = `${tenantId.length} ${tenantId}${eventId} ${target} ${targetCreatedAt}`;
  if (!sameKeysBefore) return { keySource };
  return { keySource, doubt: targetCreatedAt < sameKeysBefore.getTime() ? 'same_key' : 'other_key' };
}

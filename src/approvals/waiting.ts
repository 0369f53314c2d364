// When a filter or a template must wait for its instance. One that reads none never does.
import { bitOf } from '../events/facts.ts';
import type { Owner } from '../host/host.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { VersionAtEvent } from './instances.ts';

/** Usually enough for a reading, or for an instance that was published beside its task. */
export const FIRST_WAIT_MS = 250;

/** An engine's restart, and the pause of its readings that follows, are over well within this. */
const MAX_READING_WAIT_MS = 60 * 60 * 1000;
/** The first retries of a reading come this much later than their gaps say, since a loop starts them. */
const READING_SLACK_MS = 3_000;

export interface WaitRules {
  retryBaseMs: number;
  isReadable(owner: Owner): boolean;
}

/** How long something that reads these parts should wait before it looks again. Zero if it may go on. */
export function msToWait(version: VersionAtEvent | undefined, parts: number, rules: WaitRules): number {
  if (!version || (parts & ~version.carries) === 0) return 0;
  const { sources, isSubmitted, isDispatching, nextReadingInMs, ageMs } = version;
  const lacksForm = (parts & bitOf('formData')) !== 0 && !sources.formData && !isSubmitted;
  const limitMs = Math.max(!sources.rest || lacksForm ? 2 * rules.retryBaseMs : 0, limitForReading(version, rules));
  // After an outage the event is old, and yet its reading is near.
  const waitMs = Math.min(ageMs / 2, Math.max(rules.retryBaseMs, isDispatching ? 0 : (nextReadingInMs ?? 0)));
  return limitMs > ageMs ? Math.ceil(Math.min(Math.max(FIRST_WAIT_MS, waitMs), limitMs - ageMs)) : 0;
}

/** Up to what age an event waits for a reading. Without that, the form that is known may be one that was changed. */
function limitForReading(version: VersionAtEvent, rules: WaitRules): number {
  const { needsReading, isDispatching, dispatchedAfterMs, nextReadingInMs, ageMs } = version;
  if (!needsReading || !rules.isReadable(version)) return 0;
  if (isDispatching) return Infinity;
  // The gaps of a failing reading double, so its next try is never further off than the event is old.
  const isRetried = nextReadingInMs !== null && nextReadingInMs <= ageMs + READING_SLACK_MS;
  // The wait counts from the first try, which after an outage of the bus comes long after the event.
  return Math.max(2 * rules.retryBaseMs, isRetried ? dispatchedAfterMs + MAX_READING_WAIT_MS : 0);
}

export function waitsForInstance(retryAfterMs: number): Outcome {
  return {
    ...failure('released', 'waiting_for_instance', 'Not sent yet: waits for the instance that it reads'),
    retryAfterMs,
  };
}

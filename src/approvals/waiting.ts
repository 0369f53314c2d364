// When a filter or a template must wait for its instance. One that reads none never does.
import { bitOf } from '../events/facts.ts';
import type { Owner } from '../host/host.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { VersionAtEvent } from './instances.ts';

/** Usually enough for a reading, or for an instance that was published beside its task. */
export const FIRST_WAIT_MS = 250;

export interface WaitRules {
  retryBaseMs: number;
  isReadable(owner: Owner): boolean;
}

/** How long something that reads these parts should wait before it looks again. Zero if it may go on. */
export function msToWait(version: VersionAtEvent | undefined, parts: number, rules: WaitRules): number {
  if (!version || (parts & ~version.carries) === 0) return 0;
  const { sources, carries, isSubmitted, isRead, ageMs } = version;
  const lacksForm = (parts & bitOf('formData')) !== 0 && !sources.formData && !isSubmitted;
  const isAwaited = !sources.rest || lacksForm || (carries === 0 && !isRead && rules.isReadable(version));
  const leftMs = 2 * rules.retryBaseMs - ageMs;
  return isAwaited && leftMs > 0 ? Math.ceil(Math.min(Math.max(FIRST_WAIT_MS, ageMs / 2), leftMs)) : 0;
}

export function waitsForInstance(retryAfterMs: number): Outcome {
  return {
    ...failure('released', 'waiting_for_instance', 'Not sent yet: waits for the instance that it reads'),
    retryAfterMs,
  };
}

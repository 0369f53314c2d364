// A result stops an instance, and a resubmission resumes it in a new round. Dispatch and the history both ask here.
import type { EventType, Result } from './types.ts';

/** An instance's latest result, and the resubmission that followed it. */
export interface Rounds {
  stoppedBy: Result | null;
  stoppedAt: Date | null;
  resumedAt: Date | null;
  /** The `seq` of the latest resubmission, even once another result has followed. */
  resumedSeq: number;
}

export const FIRST_ROUND: Rounds = { stoppedBy: null, stoppedAt: null, resumedAt: null, resumedSeq: 0 };

export interface RoundEvent {
  type: EventType;
  occurredAt: Date;
  timeSupplied: boolean;
  /** It is about a cc task. Engines create those after a result too, so it starts no round. */
  isCc?: boolean | null;
}

/** A time that ties with the result counts as before it, unless a resubmission has that time too. */
export function isOutdated({ stoppedAt, resumedAt }: Rounds, { occurredAt, timeSupplied }: RoundEvent): boolean {
  if (!stoppedAt || timeSupplied) return false;
  return occurredAt < stoppedAt || (occurredAt <= stoppedAt && !(resumedAt && resumedAt <= stoppedAt));
}

/** Some engines publish no second `instance.created`, and go straight on to the next task. */
export function isResubmission(rounds: Rounds, event: RoundEvent): boolean {
  const { stoppedBy, stoppedAt, resumedAt } = rounds;
  if (!stoppedAt || event.isCc) return false;
  if (event.type === 'instance.created') return event.timeSupplied || event.occurredAt >= (resumedAt ?? stoppedAt);
  if (event.type !== 'task.created' || resumedAt || isOutdated(rounds, event)) return false;
  return stoppedBy === 'returned' || (stoppedBy === 'rejected' && !event.timeSupplied);
}

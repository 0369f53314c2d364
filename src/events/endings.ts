// Which events end an instance or a task, and how.
import type { EventType } from './types.ts';

/** How an instance can end, or for `returned`, stop for now. */
export const RESULTS = ['approved', 'rejected', 'withdrawn', 'returned'] as const;
export type Result = (typeof RESULTS)[number];

export function resultOf({ type }: { type: EventType }): Result | undefined {
  return RESULTS.find((result) => type === `instance.${result}`);
}

export const TASK_ENDINGS: Partial<Record<EventType, 'approved' | 'rejected' | 'skipped'>> = {
  'task.approved': 'approved',
  'task.rejected': 'rejected',
  'task.skipped': 'skipped',
  'task.reduceSigned': 'skipped',
};

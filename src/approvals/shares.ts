// How a task's time divides among those who held it. Only time in which it waited for a decision counts.
import { isOpen } from '../events/facts.ts';
import { isEndingGuessed, type Share, type Task } from './task.ts';

/** A task remembers this many holders, and as many from before its id came back. */
const MAX_SHARES = 100;

/** A withdrawn or skipped task says nothing of how long a decision takes. */
export const TIMED_OUTCOMES = ['approved', 'rejected', 'returned'];

/** Gives `task`, which has just replaced `known`, the time that had passed until `at`. */
export function carryTime(known: Task | undefined, task: Task, at: number): void {
  if (!known) return;
  [task.held, task.earlierShares] = [known.held, known.earlierShares];
  if (known.ending && isOpen(task)) {
    task.held = undefined;
    if (!isEndingGuessed(known)) task.earlierShares = sharesOf(known).slice(-MAX_SHARES);
  } else if (known.status === 'pending' && (task.status !== 'pending' || task.assigneeId !== known.assigneeId)) {
    const [holderId, held] = [known.assigneeId ?? '', known.held ?? []];
    const ms = Math.max(0, at - known.since) + (held.find(([id]) => id === holderId)?.[1] ?? 0);
    task.held = held.filter(([id]) => id !== holderId).slice(1 - MAX_SHARES);
    task.held.push(known.assigneeName ? [holderId, ms, known.assigneeName] : [holderId, ms]);
  }
}

/** One share for each holder, the last holder's last. A cc, and a task that nobody was ever asked to decide, have none. */
export function sharesOf({ held = [], earlierShares = [], ...task }: Task): Share[] {
  const outcome = task.status === 'pending' ? 'open' : task.ending?.stoppedBy === 'returned' ? 'returned' : task.status;
  const isDecided = outcome === 'approved' || outcome === 'rejected';
  if (task.isCc || (held.length === 0 && outcome !== 'open' && !isDecided)) return earlierShares;

  const shares = [...earlierShares];
  const last: Share = { holderId: task.assigneeId ?? undefined, name: task.assigneeName, outcome };
  for (const [holderId, ms, name] of held) {
    const isLast = holderId === (last.holderId ?? '');
    // An engine often makes a task and assigns it in one step.
    if (!isLast && (holderId || ms > 0))
      shares.push({ holderId: holderId || undefined, name, outcome: 'passedOn', ms });
    if (!TIMED_OUTCOMES.includes(outcome)) continue;
    last.taskMs = (last.taskMs ?? 0) + ms;
    if (isLast) last.ms = ms;
  }
  shares.push(last);
  return shares;
}

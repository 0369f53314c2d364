// Who has been told that a task is theirs, and what they must be told when the model's task changes.
import { unique } from '../base/collections.ts';
import type { Fact, Person } from '../events/facts.ts';
import { RESULTS } from '../events/types.ts';
import { type Task, usersWhoMayAct } from './task.ts';

/** Why a user no longer has a task to do. */
export const ENDINGS = [
  'approved',
  'rejected',
  'skipped',
  'transferred',
  'claimed',
  'released',
  ...RESULTS.map((result) => `instance.${result}` as const),
  'instance.cancelled',
] as const;
export type Ending = (typeof ENDINGS)[number];

/** A user who has been told that it is their turn, and the `id` of the fact that told them. */
export type Offer = [userId: string, seq: number];

export interface OfferedTask {
  task: Task;
  offers: Offer[];
}

/** What messages show of a task. */
export type TaskBrief = Pick<
  Task,
  'taskId' | 'status' | 'nodeKey' | 'nodeName' | 'isCc' | 'assigneeId' | 'assigneeName' | 'dueAt' | 'linkOnly'
>;

export type TaskChange = { task: TaskBrief; userIds: string[] } & (
  | { kind: 'offered' }
  /**
   * These users no longer have it to do, by the offers with these numbers. `takenBy` has it now, or has decided it. If
   * `corrected`, it had been taken for skipped or stopped, and now its real ending is known.
   */
  | { kind: 'withdrawn' | 'corrected'; offerSeqs: number[]; ending: Ending; takenBy?: Person }
);

export function briefOf(task: TaskBrief): TaskBrief {
  const { taskId, status, nodeKey, nodeName, isCc, assigneeId, assigneeName, dueAt, linkOnly } = task;
  return { taskId, status, nodeKey, nodeName, isCc, assigneeId, assigneeName, dueAt, linkOnly };
}

/** Whether a user still has a task to do: by one offer, or without `seq` by any. */
export function isHeldBy(known: OfferedTask | undefined, userId: string, seq?: number): boolean {
  if (known && seq === undefined) return usersWhoMayAct(known.task).includes(userId);
  return Boolean(known?.offers.some((offer) => offer[0] === userId && offer[1] === seq));
}

/** Takes the task from those who may no longer act on it, and offers it to those who now may. */
export function moveOffers(
  known: OfferedTask | undefined,
  task: Task,
  fact: Fact,
  mayOffer: boolean,
): { offers: Offer[]; changes: TaskChange[] } {
  const { task: before, offers: earlier = [] } = known ?? {};
  const mayAct = new Set(usersWhoMayAct(task));
  const isReleased = Boolean(before?.assigneeId) && !task.assigneeId;
  const kept = isReleased ? [] : earlier.filter(([userId]) => mayAct.has(userId));
  const isKept = new Set(kept.map(([userId]) => userId));
  const isAnnounced = mayOffer && (task.isAnnounced || earlier.length > 0);
  const added = isAnnounced ? [...mayAct].filter((userId) => !isKept.has(userId)) : [];
  const dropped = earlier.filter(([userId]) => !isKept.has(userId));

  const userIds = new Set(dropped.map(([userId]) => userId));
  // The host may have shown it to its holder without the bus.
  if (fact.task?.taskId === task.taskId && !before?.ending && !task.isCc) {
    const holder =
      task.ending?.id === fact.id ? task.assigneeId : before?.assigneeId !== task.assigneeId && before?.assigneeId;
    if (holder) userIds.add(holder);
  }

  const changes: TaskChange[] = [];
  const isCorrected = before?.ending?.source === 'inferred' && task.ending?.decider && task.status !== 'skipped';
  if (userIds.size > 0 || isCorrected) {
    const [ending, takenBy, brief] = [endingOf(before, task, fact), takerOf(task), briefOf(task)];
    const offerSeqs = unique(dropped.map(([, seq]) => seq));
    changes.push({
      kind: isCorrected ? 'corrected' : 'withdrawn',
      task: brief,
      userIds: [...userIds],
      offerSeqs,
      ending,
      takenBy,
    });
  }
  if (added.length > 0) changes.push({ kind: 'offered', task: briefOf(task), userIds: added });
  return { offers: [...kept, ...added.map((userId): Offer => [userId, fact.id])], changes };
}

function endingOf(before: Task | undefined, { status, ending, assigneeId }: Task, { type }: Fact): Ending {
  if (ending) return ending.stoppedBy ? `instance.${ending.stoppedBy}` : (status as Ending);
  if (before?.assigneeId && !assigneeId) return 'released';
  if (!assigneeId || assigneeId === before?.assigneeId) return 'skipped';
  return before?.assigneeId || type === 'task.transferred' ? 'transferred' : 'claimed';
}

function takerOf({ status, ending, assigneeId, assigneeName }: Task): Person | undefined {
  if (ending) return status === 'skipped' ? undefined : ending.decider;
  return assigneeId ? { id: assigneeId, name: assigneeName } : undefined;
}

// What an event does to tasks. Pushes, notifications and cards all read the answer, which is worked out only here.
import type { EventWithInstance } from './dispatched.ts';
import { versionOf } from './dispatched.ts';
import {
  applyMention,
  candidatesOf,
  hasEnded,
  isEndedBy,
  laterOf,
  MAX_CANDIDATES,
  type Task,
  type TaskCopy,
  type TaskMention,
  type TaskOffer,
} from './task-copy.ts';
import type { EventType } from './types.ts';
import { RESULTS, resultOf, TASK_ENDINGS } from './types.ts';

const HANDOVERS: EventType[] = ['task.created', 'task.assigned', 'task.transferred', 'task.addSigned'];

/** Why a user no longer has a task to do. */
export const ENDINGS = [
  'approved',
  'rejected',
  'skipped',
  'transferred',
  'claimed',
  'released',
  ...RESULTS.map((result) => `instance.${result}` as const),
] as const;
export type Ending = (typeof ENDINGS)[number];

export interface Person {
  id: string;
  name?: string | null;
}

export type TaskChange =
  /** It is these users' turn, and they have yet to be told. */
  | { kind: 'offered'; task: Task; userIds: string[] }
  /** These users no longer have it to do. `takenBy` has it now, or has decided it. */
  | { kind: 'withdrawn'; task: Task; userIds: string[]; ending: Ending; takenBy?: Person };

export interface TaskEffects {
  /** For a task event: its task, as the bus knows it afterwards. */
  task: Task | undefined;
  /** Who has that task: its assignee, or else its candidates. Nobody, if the bus knows that it has ended or moved on. */
  holders: TaskOffer[];
  /** Why that task, though it is pending, is nobody's to do. */
  unoffered?: 'nobody_to_tell' | 'too_many_candidates';
  changes: TaskChange[];
}

/** `known` holds the copies of the instance's tasks by id. `updated` are those that the event replaces. */
export function changeTasks(
  known: ReadonlyMap<string, TaskCopy>,
  given: EventWithInstance,
  mentions: TaskMention[],
): TaskEffects & { updated: Map<string, TaskCopy> } {
  const own = mentions.find((mention) => mention.isOwn);
  // An engine returns an instance and makes its next task, such as the initiator's revision, in the same second.
  const isNextTask = given.tiesWithReturn && own && !known.has(own.taskId);
  const event = isNextTask ? { ...given, outdated: false } : given;
  const updated = new Map<string, TaskCopy>();
  const changes: TaskChange[] = [];
  function update(before: TaskCopy | undefined, after: TaskCopy, isOwn: boolean): void {
    if (after === before) return;
    const moved = moveOffers(before, after, event, isOwn);
    updated.set(after.taskId, { ...after, offers: moved.offers.length > 0 ? moved.offers : null });
    changes.push(...moved.changes);
  }

  for (const mention of mentions) {
    const before = known.get(mention.taskId);
    update(before, applyMention(before, mention, event), mention.isOwn);
  }
  for (const open of resultOf(event) ? new Map([...known, ...updated]).values() : []) {
    if (hasEnded(open) || !isEndedBy(open, event)) continue;
    const version = { ...laterOf(versionOf(event), open), timeSupplied: event.timeSupplied };
    update(open, { ...open, ...version, status: 'stopped' }, false);
  }

  const copy = own && (updated.get(own.taskId) ?? known.get(own.taskId));
  if (!own || !copy) return { task: undefined, holders: [], changes, updated };
  const isHeld = !hasEnded(copy) && !event.outdated && (own.assigneeId ?? copy.assigneeId) === copy.assigneeId;
  const holders = isHeld ? (copy.offers ?? usersWhoMayAct(copy).map((id): TaskOffer => [id, event.seq])) : [];
  const isUnoffered = isHeld && holders.length === 0 && copy.status === 'pending';
  const unoffered = candidatesOf(copy).length > 0 ? 'too_many_candidates' : 'nobody_to_tell';
  return { task: taskOf(copy), holders, unoffered: isUnoffered ? unoffered : undefined, changes, updated };
}

/** Whether a user still has a task to do: by one offer, or without `seq` by any. */
export function isHeldBy(task: TaskCopy | undefined, userId: string, seq?: number): boolean {
  if (task?.status !== 'pending') return false;
  if (!task.offers) return seq === undefined && usersWhoMayAct(task).includes(userId);
  return task.offers.some((offer) => offer[0] === userId && (seq === undefined || offer[1] === seq));
}

function usersWhoMayAct(task: TaskCopy): string[] {
  if (task.assigneeId) return [task.assigneeId];
  const candidates = candidatesOf(task);
  return candidates.length > MAX_CANDIDATES ? [] : candidates;
}

/** Takes the task from those who may no longer act on it, and offers it to those who now may. */
function moveOffers(
  before: TaskCopy | undefined,
  after: TaskCopy,
  event: EventWithInstance,
  isOwn: boolean,
): { offers: TaskOffer[]; changes: TaskChange[] } {
  const mayAct = new Set(after.status === 'pending' ? usersWhoMayAct(after) : []);
  const isReleased = Boolean(before?.assigneeId) && !after.assigneeId;
  const earlier = before?.offers ?? [];
  const kept = isReleased ? [] : earlier.filter(([userId]) => mayAct.has(userId));
  const isKept = new Set(kept.map(([userId]) => userId));

  // A task that is only listed waits for its own event.
  const isAnnounced = earlier.length > 0 || (isOwn && !event.outdated && HANDOVERS.includes(event.type));
  const added = isAnnounced ? [...mayAct].filter((userId) => !isKept.has(userId)) : [];
  const dropped = new Set(earlier.map(([userId]) => userId).filter((userId) => !isKept.has(userId)));
  // The host may have shown it to its holder without the bus.
  if (isOwn && !(before && hasEnded(before))) {
    const holder = TASK_ENDINGS[event.type]
      ? after.assigneeId
      : before?.assigneeId !== after.assigneeId && before?.assigneeId;
    if (holder) dropped.add(holder);
  }

  const changes: TaskChange[] = [];
  if (dropped.size > 0) {
    const reason = { ending: endingOf(before, after, event), takenBy: whoTookIt(after, event, isOwn) };
    changes.push({ kind: 'withdrawn', task: taskOf(after), userIds: [...dropped], ...reason });
  }
  if (added.length > 0) changes.push({ kind: 'offered', task: taskOf(after), userIds: added });
  return { offers: [...kept, ...added.map((userId): TaskOffer => [userId, event.seq])], changes };
}

function endingOf(before: TaskCopy | undefined, after: TaskCopy, { type }: EventWithInstance): Ending {
  if (hasEnded(after)) return (after.status === 'stopped' ? type : after.status) as Ending;
  if (before?.assigneeId && !after.assigneeId) return 'released';
  if (!after.assigneeId || after.assigneeId === before?.assigneeId) return 'skipped';
  return before?.assigneeId || type === 'task.transferred' ? 'transferred' : 'claimed';
}

function whoTookIt(
  { assigneeId, assigneeName, status }: TaskCopy,
  { event }: EventWithInstance,
  isOwn: boolean,
): Person | undefined {
  if (status === 'stopped' || status === 'skipped') return undefined;
  const actor = isOwn ? event.actor : undefined;
  const id = assigneeId ?? (hasEnded({ status }) ? actor?.userId : undefined);
  return id ? { id, name: assigneeName ?? (actor?.userId === id ? actor.name : undefined) } : undefined;
}

function taskOf({ taskId, nodeName, nodeType, status, assigneeId, assigneeName }: TaskCopy): Task {
  return { taskId, nodeName, nodeType, status, assigneeId, assigneeName };
}

// One task of an approval, and what a mention of it changes.
import { groupBy } from '../base/collections.ts';
import { candidatesOf, type Fact, isOpen, MAX_CANDIDATES, type Mention, type Person } from '../events/facts.ts';
import type { Result } from '../events/types.ts';

/** The fact at which something happened. */
export type Mark = Pick<Fact, 'id' | 'at' | 'timeSupplied'>;

/** Only a reading can say that an instance was cancelled. */
export type Stop = Result | 'cancelled';

export interface Task extends Omit<Mention, 'comment' | 'actionAt'> {
  /** As in events, or `stopped` if its instance reached a result first. */
  status: string;
  round: number;
  createdAt: number;
  /** Its id had ended before, and the host's clock says when it came back. */
  hasComeBack?: boolean;
  /** Since when its present holders have had it. */
  since: number;
  /** Its holders are to be told. A task that an event only lists waits for its own. */
  isAnnounced?: boolean;
  /** A fact has said who holds it, or that nobody does. A `task.created` after that is a repeat. */
  wasAssigned?: boolean;
  /** A reading has changed it, and may have been ahead of its events. */
  wasRead?: boolean;
  /** Its first event, unless that was its `task.created`. */
  uncreated?: Mark;
  ending?: TaskEnding;
  /** How long each holder has had it, but for the time since `since`. An empty id is nobody. See shares.ts. */
  held?: [holderId: string, ms: number, name?: string][];
  /** Those from before its id came back. */
  earlierShares?: Share[];
}

/** One holder's part in a task. */
export interface Share {
  holderId?: string;
  name?: string;
  /** How it ended in their hands: as the task did, or `passedOn`. It is `open` while it waits for them. */
  outcome: string;
  /** How long they had it, and for its last holder how long all did. Absent until that is known. */
  ms?: number;
  taskMs?: number;
}

export interface TaskEnding extends Mark {
  /** What says that it has ended: its own event, a list of tasks, or only that its node or instance has. */
  source: 'event' | 'list' | 'inferred';
  stoppedBy?: Stop;
  decider?: Person;
}

export const HANDOVERS: Fact['type'][] = ['task.created', 'task.assigned', 'task.transferred', 'task.addSigned'];
/** The events of one action may straddle two seconds. */
export const ACTION_MS = 2_000;
/** Engines act under this id when no person does. */
export const SYSTEM_USER = '0';

export function markOf({ id, at, timeSupplied }: Mark): Mark {
  return { id, at, timeSupplied };
}

/** By the host's own clock. A time that the bus supplied says only when the event arrived. */
export function isSurelyAfter(fact: Mark, mark: Mark): boolean {
  return !fact.timeSupplied && !mark.timeSupplied && fact.at > mark.at;
}

export function usersWhoMayAct(task: Task): string[] {
  if (task.status !== 'pending') return [];
  if (task.assigneeId) return [task.assigneeId];
  const candidates = candidatesOf(task);
  return candidates.length > MAX_CANDIDATES ? [] : candidates;
}

/** A task whose id has come back may be listed once for each time. It is left out if nothing says how it last ended. */
export function latestOfEach(listed: Mention[]): Mention[] {
  return [...groupBy(listed, ({ taskId }) => taskId).values()].flatMap((same) => {
    const open = same.findLast(isOpen);
    if (open) return open;
    const lastAt = same.reduce((last, { actionAt = 0 }) => Math.max(last, actionAt), 0);
    const [latest, ...tied] = same.filter(({ actionAt = lastAt }) => actionAt === lastAt) as [Mention, ...Mention[]];
    const isAlike = (each: Mention): boolean => each.status === latest.status && each.assigneeId === latest.assigneeId;
    return latest.isCc || tied.every(isAlike) ? latest : [];
  });
}

/** The tasks that a fact lists, in the order in which they ended, and then its own. */
export function mentionsIn({ listed = [], task }: Fact): Mention[] {
  if (listed.length === 0) return task ? [task] : [];
  const others = latestOfEach(listed).filter(({ taskId }) => taskId !== task?.taskId);
  const ended = others.filter((each) => !isOpen(each)).sort((a, b) => (a.actionAt ?? 0) - (b.actionAt ?? 0));
  return [...ended, ...others.filter(isOpen), ...(task ? [task] : [])];
}

/** The task after a mention, or `known` itself if the mention cannot change it. */
export function applyMention(
  known: Task | undefined,
  mention: Mention,
  fact: Fact,
  { round, roundStart }: { round: number; roundStart?: Mark },
): Task {
  const isOwn = mention === fact.task;
  const blank: Task = { taskId: mention.taskId, nodeName: '', status: '', round, createdAt: fact.at, since: fact.at };
  if (!isOpen(mention)) {
    if (known && !isOwn && !isNewEnding(known, mention)) return known;
    const task = merge(known ?? blank, mention, fact);
    const actor = isOwn && fact.actor?.id !== SYSTEM_USER ? fact.actor : undefined;
    const isHolder = task.assigneeId && (!actor || actor.id === task.assigneeId);
    const decider = isHolder ? { id: task.assigneeId as string, name: task.assigneeName ?? actor?.name } : actor;
    if (!known?.ending || endsAgain(known.ending, mention, fact, roundStart)) task.round = round;
    return end(task, mention.status, endingAt(fact, isOwn ? 'event' : 'list', decider));
  }

  if (known?.ending && !reopens(known, known.ending, fact, round)) return known;
  const isNew = !known || known.ending;
  const before = isNew ? blank : known;
  const isRepeat = isOwn && fact.type === 'task.created' && before.wasAssigned;
  const task = isRepeat ? { ...merge(before, mention, fact), ...holderOf(before) } : merge(before, mention, fact);
  if (known?.ending && !fact.timeSupplied) task.hasComeBack = true;
  if (isRepeat && before.status === 'pending') task.status = 'pending';
  if (task.status !== before.status || task.assigneeId !== before.assigneeId) task.since = fact.at;
  if (isOwn ? HANDOVERS.includes(fact.type) : fact.type === 'reading' && !task.isCc) task.isAnnounced = true;
  if (isOwn && fact.type === 'task.created') task.uncreated = undefined;
  else if (isOwn && isNew) task.uncreated = markOf(fact);
  return task;
}

export function endingAt(
  { id, at, timeSupplied }: Mark,
  source: TaskEnding['source'],
  decider?: Person,
  stoppedBy?: Stop,
): TaskEnding {
  return { id, at, timeSupplied, source, decider, stoppedBy };
}

export function end(task: Task, status: string, ending: TaskEnding): Task {
  return { ...task, status, ending, publishedIds: undefined };
}

/** Instances list their ended tasks again and again, also those of earlier rounds whose ids have come back. */
function isNewEnding({ ending, hasComeBack, createdAt }: Task, { actionAt = Infinity }: Mention): boolean {
  return (!ending || ending.source === 'inferred') && !(hasComeBack && actionAt < createdAt);
}

/** Whether it is a new ending in this round, and not a better account of the known one. */
function endsAgain(known: Mark, mention: Mention, fact: Fact, roundStart?: Mark): boolean {
  if (mention === fact.task) return fact.timeSupplied === true || fact.at > known.at;
  const { status, actionAt = 0 } = mention;
  // An engine may skip what is left of a round only when the next begins.
  return status !== 'skipped' && actionAt > known.at && actionAt >= (roundStart?.at ?? 0);
}

function reopens(task: Task, ending: Mark, fact: Fact, round: number): boolean {
  return fact.type === 'reading' ? isEndingGuessed(task) : task.round < round || isSurelyAfter(fact, ending);
}

/** It was made in the second in which its node or round ended, so it may as well belong to the next. */
export function isEndingGuessed({ ending, createdAt }: Task): boolean {
  return ending?.source === 'inferred' && !ending.timeSupplied && ending.at === createdAt;
}

/** One mention of a task often says less than another. */
function merge(task: Task, mention: Mention, { type, task: own }: Fact): Task {
  const isOwn = mention === own;
  const isReleased = isOwn && type === 'task.assigned' && mention.assigneeId === null;
  const isSame = !mention.assigneeId || mention.assigneeId === task.assigneeId;
  const assigneeId = isReleased ? undefined : (mention.assigneeId ?? task.assigneeId ?? undefined);
  const isHandover = isOwn ? type === 'task.assigned' || type === 'task.transferred' : type === 'reading';
  return {
    taskId: task.taskId,
    status: mention.status,
    round: task.round,
    createdAt: task.createdAt,
    hasComeBack: task.hasComeBack,
    since: task.since,
    nodeKey: mention.nodeKey ?? task.nodeKey,
    nodeName: mention.nodeName === mention.nodeKey ? task.nodeName || mention.nodeName : mention.nodeName,
    isCc: mention.isCc ?? task.isCc,
    assigneeId,
    assigneeName: isReleased ? undefined : (mention.assigneeName ?? (isSame ? task.assigneeName : undefined)),
    candidates: mention.candidates ?? task.candidates,
    publishedIds: assigneeId && !mention.assigneeId ? task.publishedIds : mention.publishedIds,
    dueAt: mention.dueAt ?? task.dueAt,
    linkOnly: mention.linkOnly ?? task.linkOnly,
    isAnnounced: task.isAnnounced,
    wasAssigned: task.wasAssigned || isReleased || (isHandover && Boolean(mention.assigneeId)) || undefined,
    wasRead: task.wasRead || type === 'reading' || undefined,
    uncreated: task.uncreated,
    ending: undefined,
    held: undefined,
    earlierShares: undefined,
  };
}

function holderOf({ assigneeId, assigneeName, publishedIds }: Task): Partial<Task> {
  return { assigneeId, assigneeName, publishedIds };
}

// The one model of an approval: `approvalOf` turns facts, in any order, into what is true of it. Nothing here is async.

import {
  bitOf,
  type Description,
  type Fact,
  isOpen,
  type Mention,
  PARTS,
  type Part,
  type Person,
} from '../events/facts.ts';
import { resultOf } from '../events/types.ts';
import { placeReadings } from './foretold.ts';
import { carryTime } from './shares.ts';
import {
  applyMention,
  end,
  endingAt,
  isEndingGuessed,
  isSurelyAfter,
  type Mark,
  markOf,
  mentionsIn,
  type Stop,
  type Task,
} from './task.ts';

/** Hosts that never publish `node.left` leave every visit open. */
const MAX_VISITS = 20;
const DESCRIBED = [
  'title',
  'initiatorId',
  'initiatorName',
  'definitionName',
  'serialNo',
  'bizType',
  'bizId',
  'formHash',
  'settings',
  'hiddenFields',
] as const;
export const FINAL_STATUSES: Stop[] = ['approved', 'rejected', 'withdrawn', 'cancelled'];

/** An approval without its tasks. The newest fact that gives a field decides it. */
export interface State extends Omit<Description, 'carries' | 'bytes'> {
  status?: string;
  /** For each part of the instance, the fact that has it, and the size of that fact's JSON. */
  sources: Partial<Record<Part, [id: number, bytes: number]>>;
  /** The latest time, and the latest place in the order of publishing, of its facts. */
  at: number;
  seq: number;
  /** The times of its first fact and of its latest event. */
  startedAt?: number;
  eventAt?: number;
  /** The newest event that had a snapshot. */
  snapshotId?: number;
  round: number;
  roundStart?: Mark;
  /** While it is stopped, the first of the facts that have the latest time. */
  firstAtTime?: Mark;
  /** This round has had its `instance.created`. */
  isSubmitted?: boolean;
  /** Its first round ended without one. */
  wasBegunUnseen?: boolean;
  /** The result that ended this round. `firstAt` is the time of an approval that was later published again. */
  stop?: Mark & { result: Stop; comment?: string; firstAt?: number };
  /** A reading has ended a round, and may have been ahead of its events. */
  wasStoppedByReading?: boolean;
  /** Who held the task of the last decision published. A result's event often has only their login. */
  decider?: Person & { factId: number };
  /** The comment of the rejection that a result would now be due to. */
  rejection?: string;
  /** The nodes that it is in, and since when. `isLeft` marks one that it left before it was seen to enter. */
  visits: { nodeKey?: string; at: number; isLeft?: boolean }[];
}

/** Is told of each step, to keep a history. */
export interface Witness {
  resubmitted(fact: Fact): void;
  /** Called for every fact, before what the fact does. */
  saw(fact: Fact, before: State): void;
  mentioned(fact: Fact, mention: Mention | undefined, before: Task | undefined, after: Task): void;
  stopped(fact: Fact, result: Stop): void;
}

export function approvalOf(facts: Fact[], witness?: Witness): Approval {
  const approval = new Approval(undefined, [], witness);
  for (const fact of inOrder(facts)) approval.apply(fact);
  return approval;
}

/** The approval as it was just after one fact. A result that was published before it, at its time, counts too. */
export function approvalAt(facts: Fact[], id: number): Approval {
  const [ordered, approval] = [inOrder(facts), new Approval()];
  const own = ordered.find((fact) => fact.id === id) as Fact;
  const last = ordered.findLastIndex((fact) => fact.seq <= own.seq && (own.timeSupplied || fact.at === own.at));
  for (const fact of ordered.slice(0, last + 1)) approval.apply(fact);
  return approval;
}

/** By the host's time, and then in the order of publishing, unless that would make no sense. */
export function inOrder(facts: Fact[]): Fact[] {
  let latest = -Infinity;
  const byTime = facts
    .toSorted((a, b) => a.seq - b.seq || a.id - b.id)
    .map((fact) => {
      latest = Math.max(latest, fact.at);
      return notBefore(latest, fact);
    })
    .sort((a, b) => a.at - b.at);

  const trial = new Approval();
  const places = new Map<number, Fact[]>();
  for (const fact of placeReadings(byTime, new Approval())) {
    const successor = trial.findSuccessor(fact);
    const place = (successor && places.get(successor.id)) ?? [];
    place.push(fact);
    places.set(fact.id, place);
    if (!successor || trial.isLaterResubmission(fact)) trial.apply(fact);
    else if (fact.type === 'instance.created') trial.state.isSubmitted = true;
  }
  return [...new Set(places.values())].flatMap(([fact, ...earlier]) => [
    ...earlier.sort((a, b) => rankOf(a) - rankOf(b)),
    fact as Fact,
  ]);
}

/** A time that the bus supplied, or a whole second, stays after what was published before it in that second. */
function notBefore(latest: number, fact: Fact): Fact {
  const isImprecise = fact.timeSupplied || fact.at === latest - (latest % 1000);
  return isImprecise && fact.at < latest ? { ...fact, at: latest } : fact;
}

function rankOf({ type, task }: Fact): number {
  if (!task) return type === 'node.left' ? 4 : 0;
  return type === 'task.created' ? 1 : isOpen(task) ? 2 : 3;
}

/** It names the fields that every approval comes to have, so that all states share a shape. That makes a step much faster. */
function blankState(): State {
  return {
    sources: {},
    visits: [],
    at: Number.MIN_SAFE_INTEGER,
    seq: 0,
    round: 1,
    startedAt: undefined,
    eventAt: undefined,
    firstAtTime: undefined,
    roundStart: undefined,
    status: undefined,
    rejection: undefined,
    decider: undefined,
    title: undefined,
    initiatorId: undefined,
    initiatorName: undefined,
    serialNo: undefined,
    formHash: undefined,
  };
}

export function hasEnded({ stop }: State): boolean {
  return stop !== undefined && stop.result !== 'returned';
}

export class Approval {
  readonly tasks = new Map<string, Task>();
  readonly #open = new Set<string>();
  /** The ids of the tasks that have changed since somebody last cleared this. */
  readonly changed = new Set<string>();

  /** To go on from a stored state, it needs the tasks that the next facts name, and for `endsTasks` the open ones. */
  constructor(
    public state = blankState(),
    tasks: Task[] = [],
    private readonly witness?: Witness,
  ) {
    for (const task of tasks) this.#set(task);
    this.changed.clear();
  }

  get openTasks(): Task[] {
    return [...this.#open].map((taskId) => this.tasks.get(taskId) as Task);
  }

  /** Applies a new fact if it belongs after all the others, and says whether it did. */
  append(given: Fact): boolean {
    const fact = notBefore(this.state.at, given);
    const isRepeat = fact.id <= this.state.seq;
    if (isRepeat || fact.seq < this.state.seq || fact.at < this.state.at || this.findSuccessor(fact)) return false;
    if (this.#mayBeForetold(fact)) return false;
    this.apply(fact);
    return true;
  }

  #mayBeForetold(fact: Fact): boolean {
    if (fact.task) return fact.type !== 'task.urged' && this.tasks.get(fact.task.taskId)?.wasRead === true;
    return this.state.wasStoppedByReading === true && resultOf(fact) !== undefined;
  }

  /** The fact that this one must come before, though no time says so. */
  findSuccessor(fact: Fact): Mark | undefined {
    const { stop, round, roundStart, firstAtTime, isSubmitted } = this.state;
    const ifTied = (mark?: Mark): Mark | undefined => (fact.timeSupplied || mark?.at === fact.at ? mark : undefined);
    if (this.isLaterResubmission(fact)) return ifTied(firstAtTime);
    if (fact.type === 'instance.created') {
      return isSubmitted || (stop && fact.timeSupplied) ? undefined : ifTied(roundStart);
    }
    if (fact.type === 'node.left' && !fact.timeSupplied) return ifTied(stop);
    if (!fact.task || fact.task.isCc || this.#isResubmission(fact)) return undefined;

    const known = this.tasks.get(fact.task.taskId);
    const { uncreated, ending } = known?.round === round ? known : ({} as Partial<Task>);
    return (
      (fact.type === 'task.created' ? ifTied(uncreated) : undefined) ??
      (isOpen(fact.task) || ending?.source !== 'event' ? ifTied(ending) : undefined) ??
      (isOpen(fact.task) && fact.timeSupplied ? undefined : ifTied(stop))
    );
  }

  /** One step. It replaces `state` and tasks, and changes neither, so that a caller can keep the earlier ones. */
  apply(fact: Fact): void {
    const before = this.state;
    const state = Object.assign(blankState(), before);
    [state.at, state.seq] = [Math.max(before.at, fact.at), Math.max(before.seq, fact.seq)];
    if (this.#isResubmission(fact)) {
      if (state.round === 1 && !state.isSubmitted) state.wasBegunUnseen = true;
      Object.assign(state, { round: state.round + 1, status: 'running', isSubmitted: false });
      state.stop = state.roundStart = state.rejection = undefined;
      this.witness?.resubmitted(fact);
    }
    this.state = state;
    this.witness?.saw(fact, before);
    if (fact.type !== 'reading') state.eventAt = fact.at;
    if (fact.type !== 'reading' && (fact.instance?.settings || fact.instance?.hiddenFields)) state.snapshotId = fact.id;
    if (!state.stop || fact.at > before.at) state.firstAtTime = state.stop && markOf(fact);
    state.startedAt ??= fact.at;
    state.roundStart ??= markOf(fact);
    if (fact.type === 'instance.created') state.isSubmitted = true;

    const result = stopOf(fact);
    if (fact.instance) this.#describe(fact.id, fact.instance);
    if (fact.type !== 'reading' || result || !state.stop) state.status = fact.status ?? state.status;
    for (const mention of mentionsIn(fact)) this.#mention(fact, mention);
    if (fact.type === 'node.entered') this.#enter(fact.node?.key, fact);
    if (fact.type === 'node.left') this.#leave(fact.node?.key, fact);
    if (result) this.#stop(fact, result);
  }

  /** It begins a round at a later time than the result's, and so comes before all else of that time. */
  isLaterResubmission(fact: Fact): boolean {
    const { stop } = this.state;
    return (
      stop !== undefined &&
      fact.at > stop.at &&
      !fact.timeSupplied &&
      fact.type !== 'reading' &&
      this.#isResubmission(fact)
    );
  }

  /** Some engines publish no second `instance.created`, and go straight on to the next task. */
  #isResubmission(fact: Fact): boolean {
    const { stop } = this.state;
    if (!stop) return false;
    const isNew = (task: Mention): boolean => isOpen(task) && !task.isCc && !this.tasks.has(task.taskId);
    if (fact.type === 'reading') {
      const isBack = (task: Mention, known = this.tasks.get(task.taskId)): boolean =>
        isOpen(task) && Boolean(known && isEndingGuessed(known));
      return stop.result === 'returned' && Boolean(fact.listed?.some((task) => isNew(task) || isBack(task)));
    }
    if (fact.type !== 'task.created' || !fact.task || fact.task.isCc) return fact.type === 'instance.created';
    const isLater = !fact.timeSupplied && fact.at > stop.at;
    // An engine may return an instance and make its next task, such as the initiator's revision, in one second.
    if (stop.result === 'returned') return isLater || fact.timeSupplied || isNew(fact.task);
    return stop.result === 'rejected' && (isLater || (Boolean(fact.timeSupplied) && isNew(fact.task)));
  }

  #describe(id: number, given: Description): void {
    const { state } = this;
    const source: [number, number] = [id, given.bytes];
    state.sources = Object.assign({}, state.sources);
    for (const part of PARTS) if (given.carries & bitOf(part)) state.sources[part] = source;
    for (const field of DESCRIBED) if (given[field] != null) (state[field] as unknown) = given[field];
  }

  #mention(fact: Fact, mention: Mention): void {
    const { state } = this;
    const known = this.tasks.get(mention.taskId);
    if (fact.type === 'reading' && isOpen(mention) && hasEnded(state)) return;
    let task = applyMention(known, mention, fact, state);
    if (task === known) return;
    this.witness?.mentioned(fact, mention, known, task);

    if (isOpen(task) && !(known && isOpen(known)) && !task.isCc) {
      const isLeft = state.visits.some(
        (visit) => visit.isLeft && visit.nodeKey === task.nodeKey && visit.at === fact.at,
      );
      if (isLeft && fact.type !== 'reading') task = end(task, 'skipped', endingAt(fact, 'inferred'));
      else this.#enter(task.nodeKey, fact);
    }
    const isDecision = mention === fact.task && (mention.status === 'approved' || mention.status === 'rejected');
    if (isDecision && mention.assigneeId && mention.assigneeName && fact.id > (state.decider?.factId ?? 0))
      state.decider = { id: mention.assigneeId, name: mention.assigneeName, factId: fact.id };
    if (task.status === 'approved') state.rejection = undefined;
    if (task.status === 'rejected') state.rejection = (mention === fact.task && fact.comment) || mention.comment;
    // A list may tell of an ending long after it.
    const { actionAt = fact.at } = mention;
    carryTime(known, task, known && task.ending && actionAt >= known.since ? Math.min(actionAt, fact.at) : fact.at);
    this.#set(task);
  }

  #enter(nodeKey: string | undefined, { at }: Fact): void {
    const { visits } = this.state;
    if (visits.some((visit) => visit.nodeKey === nodeKey && (!visit.isLeft || visit.at === at))) return;
    this.state.visits = [...visits.filter((visit) => visit.nodeKey !== nodeKey).slice(1 - MAX_VISITS), { nodeKey, at }];
  }

  #leave(nodeKey: string | undefined, fact: Fact): void {
    const visit = this.state.visits.find((each) => each.nodeKey === nodeKey && !each.isLeft);
    const others = this.state.visits.filter((each) => each.nodeKey !== nodeKey).slice(1 - MAX_VISITS);
    this.state.visits = visit || fact.timeSupplied ? others : [...others, { nodeKey, at: fact.at, isLeft: true }];
    for (const task of this.openTasks.filter((open) => open.nodeKey === nodeKey && !open.isCc)) {
      // A loop leaves a node and enters it again in one second, and the new visit's tasks may be published first.
      const isOfNextVisit = visit && isSurelyAfter(fact, { ...visit, id: 0 }) && task.createdAt === fact.at;
      if (isOfNextVisit) this.#enter(nodeKey, fact);
      else this.#infer(fact, task);
    }
  }

  #stop(fact: Fact, result: Stop): void {
    for (const task of this.openTasks) this.#infer(fact, task, result);
    const { state } = this;
    if (fact.type === 'reading' && state.stop?.result === result) return;
    if (fact.type === 'reading') state.wasStoppedByReading = true;
    const isRefusal = result === 'rejected' || result === 'returned';
    // A second refusal may end a round that the bus never saw, but nothing is approved twice.
    const firstAt = state.stop?.result === 'approved' ? (state.stop.firstAt ?? state.stop.at) : fact.at;
    state.stop = { ...markOf(fact), result, comment: fact.comment ?? (isRefusal ? state.rejection : undefined) };
    if (result === 'approved' && firstAt < fact.at) state.stop.firstAt = firstAt;
    state.visits = [];
    this.witness?.stopped(fact, result);
  }

  #infer(fact: Fact, open: Task, stoppedBy?: Stop): void {
    const task = end(open, stoppedBy ? 'stopped' : 'skipped', endingAt(fact, 'inferred', undefined, stoppedBy));
    this.witness?.mentioned(fact, undefined, open, task);
    carryTime(open, task, fact.at);
    this.#set(task);
  }

  #set(task: Task): void {
    this.tasks.set(task.taskId, task);
    this.changed.add(task.taskId);
    if (isOpen(task)) this.#open.add(task.taskId);
    else this.#open.delete(task.taskId);
  }
}

function stopOf(fact: Fact): Stop | undefined {
  if (fact.type !== 'reading') return resultOf(fact);
  return fact.instance ? undefined : FINAL_STATUSES.find((status) => status === fact.status);
}

/** Whether a fact can end tasks that it does not name. */
export function endsTasks(fact: Fact): boolean {
  return fact.type === 'node.left' || stopOf(fact) !== undefined;
}

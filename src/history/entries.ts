// Turns an instance's steps, given in the order they happened, into the entries of its history.

import { FIRST_ROUND, isResubmission, type Rounds } from '../events/rounds.ts';
import type { Person } from '../events/task-changes.ts';
import { type Result, resultOf, TASK_ENDINGS } from '../events/types.ts';
import type { HistoryAction } from './actions.ts';
import type { Step, StepTask } from './parts.ts';

export interface Entry {
  round: number;
  at: Date;
  /** `copied` is a cc, which only the sheet shows. */
  action: HistoryAction | 'copied';
  seq: number;
  eventId?: string;
  taskId?: string;
  nodeName?: string;
  user?: Person;
  /** The person who received a transfer, or was added, removed or urged. */
  to?: Person;
  /** The task's holder, if somebody else acted for them. */
  onBehalfOf?: Person;
  comment?: string | null;
  /** Set only when the action is `finished`. */
  result?: Result;
  /** The key of the part that holds the form at that time. */
  form?: string;
}

type EntryAction = Pick<Entry, 'action' | 'user' | 'to' | 'onBehalfOf' | 'result'>;

/** What is known about a task since it was last created. */
interface TaskState {
  holder?: Person;
  latest?: Entry;
  ending?: Entry;
  endedAt?: number;
}

export class EntryBuilder {
  readonly #entries: Entry[] = [];
  /** Entries that arrived late, keyed by the entry that they must be shown before. */
  readonly #lateEntries = new Map<Entry, Entry[]>();
  readonly #tasks = new Map<string, TaskState>();
  readonly #names = new Map<string, string>();
  readonly #taskIdsWithCandidates = new Set<string>();
  #rounds: Rounds = FIRST_ROUND;
  #round = 1;
  #submittedRound = 0;
  /** The entry of the result that ended the current round, if it has ended. */
  #result: Entry | undefined;
  #form: string | undefined;

  constructor(steps: Step[]) {
    for (const { actor, initiator, task } of steps) {
      for (const person of [actor, initiator, task?.assignee]) {
        if (person?.id && person.name) this.#names.set(person.id, person.name);
      }
      if (task?.hasCandidates) this.#taskIdsWithCandidates.add(task.id);
    }
  }

  get entries(): Entry[] {
    const withLateEntries = (entry: Entry): Entry[] => [
      ...(this.#lateEntries.get(entry) ?? []).flatMap(withLateEntries),
      entry,
    ];
    return this.#entries.flatMap(withLateEntries);
  }

  addStep(step: Step): void {
    const { type, task, timeSupplied = false } = step;
    const occurredAt = new Date(step.at);
    if (type !== 'listed' && isResubmission(this.#rounds, { type, occurredAt, timeSupplied, isCc: task?.isCc })) {
      this.#startNextRound(occurredAt);
    }
    this.#form = step.form ?? this.#form;
    const result = type === 'listed' ? undefined : resultOf({ type });
    if (task) this.#addTaskStep(step, task);
    else if (result) this.#addResult(step, result);
    else if (type === 'instance.created' && this.#submittedRound < this.#round) {
      this.#submittedRound = this.#round;
      this.#addEntry(step, {
        action: this.#round === 1 ? 'submitted' : 'resubmitted',
        user: step.actor ?? step.initiator,
      });
    }
  }

  #startNextRound(resumedAt: Date): void {
    this.#rounds = { ...this.#rounds, resumedAt };
    if (!this.#result) return;
    this.#round += 1;
    this.#result = undefined;
    this.#tasks.clear();
  }

  /** Appends an entry, or with `before` places it in front of that earlier entry. */
  #addEntry(step: Step, entryAction: EntryAction, before?: Entry): Entry {
    const { seq, eventId, comment, task } = step;
    const withName = (person: Person | undefined): Person | undefined =>
      person && { id: person.id, name: person.name ?? this.#names.get(person.id) };
    const entry: Entry = {
      round: this.#round,
      at: new Date(step.at),
      seq,
      eventId,
      comment,
      taskId: task?.id,
      nodeName: task?.nodeName,
      form: before && !step.form ? before.form : this.#form,
      ...entryAction,
      user: withName(entryAction.user),
      to: withName(entryAction.to),
      onBehalfOf: withName(entryAction.onBehalfOf),
    };
    if (before && !this.#lateEntries.has(before)) this.#lateEntries.set(before, []);
    ((before && this.#lateEntries.get(before)) ?? this.#entries).push(entry);
    return entry;
  }

  #addResult(step: Step, result: Result): void {
    const last = this.#entries.findLast((entry) => entry.action !== 'copied');
    const isRepeated = last && last === this.#result && this.#rounds.stoppedBy === result && last.form === this.#form;
    if (isRepeated) return;
    const user = step.actor ?? (result === 'withdrawn' ? step.initiator : undefined);
    const isFinal = result === 'approved' || result === 'rejected';
    this.#result = this.#addEntry(step, isFinal ? { action: 'finished', result, user } : { action: result, user });
    this.#rounds = { ...this.#rounds, stoppedBy: result, stoppedAt: this.#result.at, resumedAt: null };
  }

  #addTaskStep(step: Step, task: StepTask): void {
    const ending = findEndingAction(step, task);
    const known = this.#tasks.get(task.id);
    const isRecreated = !ending && known?.endedAt !== undefined && isSurelyAfter(step, known.endedAt);
    const state = known && !isRecreated ? known : {};
    this.#tasks.set(task.id, state);
    // A task's event may arrive after the result that it led to. Its entry then goes before the result's.
    const result = this.#result && !isSurelyAfter(step, this.#result.at.getTime()) ? this.#result : undefined;

    if (task.isCc) {
      state.latest ??= this.#addEntry(step, { action: 'copied', user: task.assignee ?? undefined });
    } else if (ending) {
      this.#addTaskEnding(step, ending, task.assignee ?? state.holder, state, result);
    } else {
      const entryAction = describeHandover(step, task, state, this.#taskIdsWithCandidates.has(task.id));
      if (entryAction) state.latest = this.#addEntry(step, entryAction, state.ending ?? result);
      // Some engines publish both a task.assigned and a task.transferred for one transfer.
      else if (step.type === 'task.transferred' && state.latest) state.latest.comment ??= step.comment;

      if (step.type === 'task.assigned' && task.assignee === null) state.holder = undefined;
      else if (task.assignee && !(step.type === 'task.created' && state.holder)) state.holder = task.assignee;
    }
  }

  #addTaskEnding(
    step: Step,
    action: HistoryAction,
    holder: Person | undefined,
    state: TaskState,
    before: Entry | undefined,
  ): void {
    const { ending } = state;
    const people =
      action === 'reduceSigned'
        ? { user: step.actor, to: holder }
        : attributeAction(action === 'skipped' ? undefined : step.actor, holder);
    const isRepeated = ending?.action === action && ending.user?.id === (people.user ?? ending.user)?.id;
    if (isRepeated && (ending.comment ?? step.comment) === (step.comment ?? ending.comment)) {
      ending.comment ??= step.comment;
      return;
    }
    state.ending = this.#addEntry(step, { action, ...people }, before);
    state.ending.at = new Date(step.task?.actionAt ?? step.at);
    state.endedAt = step.at;
  }
}

/** True only by the host's own clock: a time that the bus supplied says only when the event arrived. */
function isSurelyAfter({ at, timeSupplied }: Step, time: number): boolean {
  return !timeSupplied && at > time;
}

function findEndingAction({ type }: Step, { status }: StepTask): HistoryAction | undefined {
  if (type === 'listed') return status as HistoryAction;
  return type === 'task.reduceSigned' ? 'reduceSigned' : TASK_ENDINGS[type];
}

function attributeAction(actor: Person | undefined, holder: Person | undefined): Pick<Entry, 'user' | 'onBehalfOf'> {
  if (!actor || !holder) return { user: actor ?? holder };
  if (!holder.id || actor.id === holder.id) return { user: { id: actor.id, name: holder.name ?? actor.name } };
  return { user: actor, onBehalfOf: holder };
}

/**
 * Describes a step that urges a task or changes its holder. Returns undefined for a duplicate, and for the engine's own
 * assignment of a new task, which is no person's action.
 */
function describeHandover(
  { type, actor }: Step,
  task: StepTask,
  { holder, latest }: TaskState,
  hasCandidates: boolean,
): EntryAction | undefined {
  const to = task.assignee ?? undefined;
  const isNewHolder = to !== undefined && to.id !== holder?.id;
  if (type === 'task.urged') return { action: 'urged', user: actor, to: to ?? holder };
  if (type === 'task.addSigned')
    return latest?.action === 'addSigned' ? undefined : { action: 'addSigned', user: actor, to };
  if (type === 'task.transferred') {
    if (!isNewHolder && latest?.action === 'transferred') return undefined;
    return { action: 'transferred', ...attributeAction(actor, isNewHolder ? holder : undefined), to };
  }
  if (type !== 'task.assigned') return undefined;

  if (task.assignee === null) return holder && { action: 'released', ...attributeAction(actor, holder) };
  if (!isNewHolder) return undefined;
  if (holder) return { action: 'transferred', ...attributeAction(actor, holder), to };
  const isClaim = hasCandidates || latest?.action === 'released' || actor?.id === to.id;
  return isClaim ? { action: 'claimed', ...attributeAction(actor, to) } : undefined;
}

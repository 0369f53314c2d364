// Tells an instance's steps, in the order they happened, as the entries of its history.
import { type Result, resultOf, TASK_ENDINGS } from '../events/endings.ts';
import { FIRST_ROUND, isResubmission, type Rounds } from '../events/rounds.ts';
import type { Person } from '../events/task-changes.ts';
import type { Action } from './actions.ts';
import type { Step, StepTask } from './parts.ts';

export interface Entry {
  round: number;
  at: Date;
  /** `copied` is a cc, which only the sheet shows. */
  action: Action | 'copied';
  seq: number;
  eventId?: string;
  taskId?: string;
  nodeName?: string;
  user?: Person;
  /** Who got a transfer, was added or removed, or was urged. */
  to?: Person;
  /** The task's holder, where somebody else acted for them. */
  onBehalfOf?: Person;
  comment?: string | null;
  /** Of `finished`. */
  result?: Result;
  /** The key of the form as it then was. */
  form?: string;
}

type Told = Pick<Entry, 'action' | 'user' | 'to' | 'onBehalfOf' | 'result'>;

/** What is known of a task since it last appeared. */
interface TaskState {
  holder?: Person;
  latest?: Entry;
  ending?: Entry;
  endedAt?: number;
}

export class Story {
  readonly #entries: Entry[] = [];
  /** By the entry that they belong before, those that arrived after it. */
  readonly #late = new Map<Entry, Entry[]>();
  readonly #tasks = new Map<string, TaskState>();
  readonly #names = new Map<string, string>();
  readonly #withCandidates = new Set<string>();
  #rounds: Rounds = FIRST_ROUND;
  #round = 1;
  #submittedRound = 0;
  /** The result that has ended this round, if one has. */
  #result: Entry | undefined;
  #form: string | undefined;

  constructor(steps: Step[]) {
    for (const { actor, initiator, task } of steps) {
      for (const person of [actor, initiator, task?.assignee]) {
        if (person?.id && person.name) this.#names.set(person.id, person.name);
      }
      if (task?.hasCandidates) this.#withCandidates.add(task.id);
    }
  }

  get entries(): Entry[] {
    const withLate = (entry: Entry): Entry[] => [...(this.#late.get(entry) ?? []).flatMap(withLate), entry];
    return this.#entries.flatMap(withLate);
  }

  tell(step: Step): void {
    const { type, task, timeSupplied = false } = step;
    const occurredAt = new Date(step.at);
    if (type !== 'listed' && isResubmission(this.#rounds, { type, occurredAt, timeSupplied, isCopy: task?.isCopy })) {
      this.#resume(occurredAt);
    }
    this.#form = step.form ?? this.#form;
    const result = type === 'listed' ? undefined : resultOf({ type });
    if (task) this.#tellTask(step, task);
    else if (result) this.#tellResult(step, result);
    else if (type === 'instance.created' && this.#submittedRound < this.#round) {
      this.#submittedRound = this.#round;
      this.#add(step, { action: this.#round === 1 ? 'submitted' : 'resubmitted', user: step.actor ?? step.initiator });
    }
  }

  #resume(resumedAt: Date): void {
    this.#rounds = { ...this.#rounds, resumedAt };
    if (!this.#result) return;
    this.#round += 1;
    this.#result = undefined;
    this.#tasks.clear();
  }

  #add(step: Step, told: Told, before?: Entry): Entry {
    const { seq, eventId, comment, task } = step;
    const named = (person: Person | undefined): Person | undefined =>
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
      ...told,
      user: named(told.user),
      to: named(told.to),
      onBehalfOf: named(told.onBehalfOf),
    };
    if (before && !this.#late.has(before)) this.#late.set(before, []);
    ((before && this.#late.get(before)) ?? this.#entries).push(entry);
    return entry;
  }

  #tellResult(step: Step, result: Result): void {
    const last = this.#entries.findLast((entry) => entry.action !== 'copied');
    const isRepeated = last && last === this.#result && this.#rounds.stoppedBy === result && last.form === this.#form;
    if (isRepeated) return;
    const user = step.actor ?? (result === 'withdrawn' ? step.initiator : undefined);
    const isFinal = result === 'approved' || result === 'rejected';
    this.#result = this.#add(step, isFinal ? { action: 'finished', result, user } : { action: result, user });
    this.#rounds = { ...this.#rounds, stoppedBy: result, stoppedAt: this.#result.at, resumedAt: null };
  }

  #tellTask(step: Step, task: StepTask): void {
    const ending = endingOf(step, task);
    const known = this.#tasks.get(task.id);
    const comesBack = !ending && known?.endedAt !== undefined && isSurelyAfter(step, known.endedAt);
    const state = known && !comesBack ? known : {};
    this.#tasks.set(task.id, state);
    const result = this.#result && !isSurelyAfter(step, this.#result.at.getTime()) ? this.#result : undefined;

    if (task.isCopy) {
      state.latest ??= this.#add(step, { action: 'copied', user: task.assignee ?? undefined });
    } else if (ending) {
      this.#tellEnding(step, ending, task.assignee ?? state.holder, state, result);
    } else {
      const told = handoverOf(step, task, state, this.#withCandidates.has(task.id));
      if (told) state.latest = this.#add(step, told, state.ending ?? result);
      // Some engines publish both a task.assigned and a task.transferred for one transfer.
      else if (step.type === 'task.transferred' && state.latest) state.latest.comment ??= step.comment;

      if (step.type === 'task.assigned' && task.assignee === null) state.holder = undefined;
      else if (task.assignee && !(step.type === 'task.created' && state.holder)) state.holder = task.assignee;
    }
  }

  #tellEnding(
    step: Step,
    action: Action,
    holder: Person | undefined,
    state: TaskState,
    before: Entry | undefined,
  ): void {
    const { ending } = state;
    const people =
      action === 'reduceSigned'
        ? { user: step.actor, to: holder }
        : actedFor(action === 'skipped' ? undefined : step.actor, holder);
    const isRepeated = ending?.action === action && ending.user?.id === (people.user ?? ending.user)?.id;
    if (isRepeated && (ending.comment ?? step.comment) === (step.comment ?? ending.comment)) {
      ending.comment ??= step.comment;
      return;
    }
    state.ending = this.#add(step, { action, ...people }, before);
    state.ending.at = new Date(step.task?.actionAt ?? step.at);
    state.endedAt = step.at;
  }
}

/** By the host's own clock. A time that the bus supplied says only when the event arrived. */
function isSurelyAfter({ at, timeSupplied }: Step, time: number): boolean {
  return !timeSupplied && at > time;
}

function endingOf({ type }: Step, { status }: StepTask): Action | undefined {
  if (type === 'listed') return status as Action;
  return type === 'task.reduceSigned' ? 'reduceSigned' : TASK_ENDINGS[type];
}

function actedFor(actor: Person | undefined, holder: Person | undefined): Pick<Entry, 'user' | 'onBehalfOf'> {
  if (!actor || !holder) return { user: actor ?? holder };
  if (!holder.id || actor.id === holder.id) return { user: { id: actor.id, name: holder.name ?? actor.name } };
  return { user: actor, onBehalfOf: holder };
}

/** An engine's own assignment of a new task is nobody's action, and so is no entry. */
function handoverOf(
  { type, actor }: Step,
  task: StepTask,
  { holder, latest }: TaskState,
  hasCandidates: boolean,
): Told | undefined {
  const to = task.assignee ?? undefined;
  const isNewHolder = to !== undefined && to.id !== holder?.id;
  if (type === 'task.urged') return { action: 'urged', user: actor, to: to ?? holder };
  if (type === 'task.addSigned')
    return latest?.action === 'addSigned' ? undefined : { action: 'addSigned', user: actor, to };
  if (type === 'task.transferred') {
    if (!isNewHolder && latest?.action === 'transferred') return undefined;
    return { action: 'transferred', ...actedFor(actor, isNewHolder ? holder : undefined), to };
  }
  if (type !== 'task.assigned') return undefined;

  if (task.assignee === null) return holder && { action: 'released', ...actedFor(actor, holder) };
  if (!isNewHolder) return undefined;
  if (holder) return { action: 'transferred', ...actedFor(actor, holder), to };
  const isClaim = hasCandidates || latest?.action === 'released' || actor?.id === to.id;
  return isClaim ? { action: 'claimed', ...actedFor(actor, to) } : undefined;
}

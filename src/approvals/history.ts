// An approval's history: an entry for each step of the model that a person would want to know of.
import type { Fact, Mention, Person } from '../events/facts.ts';
import { isOpen } from '../events/facts.ts';
import { resultOf } from '../events/types.ts';
import type { HistoryAction } from './actions.ts';
import { type Approval, approvalOf, type State, type Witness } from './approval.ts';
import { ACTION_MS, type Stop, SYSTEM_USER, type Task } from './task.ts';

export interface Entry {
  round: number;
  at: Date;
  /** `copied` is a cc, which only the sheet shows. `stopped` is a task that a result cut short, which nothing shows. */
  action: HistoryAction | 'copied' | 'stopped';
  /** The `id` and `seq` of its fact. */
  id: number;
  seq: number;
  eventId?: string;
  taskId?: string;
  nodeName?: string;
  user?: Person;
  /** The person who received a transfer, or was added, removed or urged. */
  to?: Person;
  /** The task's holder, if somebody else acted for them. */
  onBehalfOf?: Person;
  /** No person did this. `setOffBy` did something else, which led to it. */
  automatic?: boolean;
  setOffBy?: Person;
  comment?: string;
  /** Set only when the action is `finished`. */
  result?: Stop;
  /** No fact says that the task ended: its node or its instance did. */
  isInferred?: boolean;
  /** The hash of the form at that time, and of the one before if this entry changed it. */
  form?: string;
  formBefore?: string;
  /** The form changed unseen around this time, so `form` may not be what was decided on. */
  isFormInDoubt?: boolean;
  /** For a change that was only noticed later. */
  between?: [Date, Date];
}

type Deed = Pick<Entry, 'action'> & Partial<Entry>;

export function historyOf(facts: Fact[]): { approval: Approval; entries: Entry[] } {
  const recorder = new Recorder(facts);
  return { approval: approvalOf(facts, recorder), entries: recorder.entries };
}

class Recorder implements Witness {
  readonly entries: Entry[] = [];
  /** The tasks that some fact gives a holder, and those that it gives candidates. */
  readonly #held = new Set<string>();
  readonly #pooled = new Set<string>();
  /** By task, its latest entry since it was last created. */
  readonly #latest = new Map<string, Entry>();
  /** For an inferred ending, when the form had last changed. */
  readonly #changedBefore = new Map<Entry, number>();
  #changedAt = -Infinity;
  #initiatorId: string | undefined;
  #round = 1;
  #roundStart = 0;
  #submission: Entry | undefined;
  #result: Entry | undefined;
  #form: string | undefined;
  /** The change that the current fact carries, for its own entry to take. */
  #formBefore: string | undefined;
  /** The last fact that showed the form, and those after it that did not. */
  #shownAt = 0;
  #unshown: Fact[] = [];
  #doubtUntilSeq = 0;

  constructor(facts: Fact[]) {
    for (const { task, listed = [], instance } of facts) {
      this.#initiatorId ??= instance?.initiatorId;
      for (const { taskId, assigneeId, assigneeName, candidates } of task ? [task, ...listed] : listed) {
        if (assigneeId || assigneeName) this.#held.add(taskId);
        if (candidates) this.#pooled.add(taskId);
      }
    }
  }

  resubmitted(fact: Fact): void {
    [this.#round, this.#roundStart, this.#result] = [this.#round + 1, this.entries.length, undefined];
    // The actor of a new task may be whoever returned the instance.
    const user = fact.actor?.id === this.#initiatorId ? fact.actor : undefined;
    this.#submission = this.#add(fact, { action: 'resubmitted', user, comment: undefined });
  }

  saw(fact: Fact, before: State): void {
    const form = fact.instance?.formHash;
    const formBefore = form && form !== before.formHash ? before.formHash : undefined;
    const isSubmission = fact.type === 'instance.created' && (!before.isSubmitted || before.stop !== undefined);
    const isDecision = fact.type === 'task.approved' || fact.type === 'task.rejected';
    const { sameUntilSeq = 0 } = fact;
    const isCovered = ({ seq }: Fact): boolean => seq <= sameUntilSeq || (fact.type === 'reading' && seq > fact.seq);
    const unshown = formBefore ? this.#unshown.filter((each) => !isCovered(each)) : [];
    if (formBefore && !isSubmission) this.#doubt(new Set(unshown.map(({ id }) => id)));
    if (formBefore) [this.#changedAt, this.#doubtUntilSeq] = [fact.at, fact.doubtUntilSeq ?? 0];
    this.#form = form ?? this.#form;
    this.#formBefore = isDecision ? formBefore : undefined;

    if (isSubmission) this.#submit(fact, formBefore);
    else if (formBefore && !isDecision) {
      const isNoticed = fact.type === 'reading' || (resultOf(fact) && unshown.some(({ task }) => task));
      const from = new Date(this.#unshown.findLast(({ seq }) => seq <= sameUntilSeq)?.at ?? this.#shownAt);
      const at = new Date(fact.readAt ?? fact.at);
      const origin = isNoticed ? { at, between: [from, at] as [Date, Date] } : { user: fact.actor };
      this.#add(fact, { action: 'formChanged', formBefore, comment: undefined, ...origin });
    }
    if (form) [this.#shownAt, this.#unshown] = [fact.at, []];
    else this.#unshown.push(fact);
  }

  #doubt(factIds: Set<number>): void {
    for (let index = this.entries.length - 1; index >= 0; index -= 1) {
      const entry = this.entries[index] as Entry;
      if (entry.at.getTime() < this.#shownAt - 1000) return;
      if (factIds.has(entry.id)) entry.isFormInDoubt = true;
    }
  }

  #submit(fact: Fact, formBefore: string | undefined): void {
    const initiatorId = fact.instance?.initiatorId;
    const user = fact.actor ?? (initiatorId ? { id: initiatorId } : undefined);
    const entry = this.#entry(fact, { action: this.#round > 1 ? 'resubmitted' : 'submitted', user, formBefore });
    this.entries.splice(this.#roundStart, this.#submission ? 1 : 0, entry);
    this.#submission = entry;
  }

  mentioned(fact: Fact, mention: Mention | undefined, known: Task | undefined, task: Task): void {
    const isOwn = mention !== undefined && mention === fact.task;
    const isNew = known?.round !== task.round || (known.ending && isOpen(task));
    if (isNew) this.#latest.delete(task.taskId);
    const latest = this.#latest.get(task.taskId);
    const comment = mention?.comment ?? (isOwn ? fact.comment : undefined);
    const about = { taskId: task.taskId, nodeName: task.nodeName, comment, eventId: isOwn ? fact.eventId : undefined };

    let deed: Deed | undefined;
    if (task.isCc) deed = !latest && (isOwn || task.ending) ? { action: 'copied', user: holderOf(task) } : undefined;
    else if (task.ending) deed = this.#describeEnding(fact, mention, task);
    else if (isOwn)
      deed = describeHandover(fact, isNew ? undefined : known, task, latest, this.#pooled.has(task.taskId));
    // Some engines publish both a task.assigned and a task.transferred for one transfer.
    if (!deed && latest && fact.type === 'task.transferred' && isOwn) latest.comment ??= comment;
    if (!deed) return;

    const entry = this.#entry(fact, { ...about, ...deed });
    if (entry.isInferred) this.#changedBefore.set(entry, this.#changedAt);
    if (isOwn && this.#formBefore) entry.formBefore = this.#formBefore;
    if (!latest || !known?.ending) this.entries.push(entry);
    else if (known.ending.source !== 'event' || mention !== fact.task || isUpgrade(latest, entry)) {
      // The better account takes the place of the first, which is where the task ended.
      const { round, at, form, isFormInDoubt } = latest;
      Object.assign(
        latest,
        entry,
        { round, comment: entry.comment ?? latest.comment },
        !isOwn && mention?.actionAt === undefined && { at },
        (!fact.instance || round < entry.round) && { form, isFormInDoubt },
      );
      // That place may be later than the decision, and have a form that came after it.
      const mayBeEarlier = (mention?.actionAt ?? task.createdAt) < (this.#changedBefore.get(latest) ?? -Infinity);
      if (!isOwn && task.status !== 'skipped' && mayBeEarlier) latest.isFormInDoubt = true;
      return;
    } else if (isRepeat(latest, entry)) {
      latest.comment ??= entry.comment;
      return;
    } else this.entries.push(entry);
    this.#latest.set(task.taskId, entry);
  }

  #describeEnding(fact: Fact, mention: Mention | undefined, task: Task): Deed {
    const [holder, action] = [holderOf(task), task.status as Entry['action']];
    if (!mention) return { action, user: holder, isInferred: true };
    const actor = mention === fact.task && fact.type !== 'task.created' ? fact.actor : undefined;
    const [actionAt, submittedAt] = [mention.actionAt ?? fact.at, this.#submission?.at.getTime() ?? 0];
    // An engine may date an automatic step just before it dates the submission.
    const at = new Date(submittedAt - actionAt < ACTION_MS ? Math.max(actionAt, submittedAt) : actionAt);
    // A list says only that the task ended since the form was last shown.
    const isFormInDoubt = mention === fact.task ? fact.seq <= this.#doubtUntilSeq : this.#hasJustChanged(at);
    const common = { action, at, isInferred: false, isFormInDoubt };
    if (actor && fact.type === 'task.reduceSigned')
      return { ...common, action: 'reduceSigned', user: actor, to: holder };
    if (fact.type === 'task.reduceSigned' && mention === fact.task)
      return { ...common, action: 'reduceSigned', to: holder };
    if (action === 'skipped') return { ...common, user: holder };
    const isNobodys = mention.assigneeId === null && !this.#held.has(task.taskId) && !this.#pooled.has(task.taskId);
    return isNobodys ? { ...common, automatic: true, setOffBy: actor } : { ...common, ...attribute(actor, holder) };
  }

  #hasJustChanged(endedAt: Date): boolean {
    const change = this.entries.findLast(({ formBefore, at }) => formBefore || at.getTime() < this.#shownAt);
    return Boolean(change?.formBefore) && endedAt.getTime() <= this.#shownAt;
  }

  stopped(fact: Fact, result: Stop): void {
    const isFinal = result === 'approved' || result === 'rejected';
    const initiator =
      result === 'withdrawn' && fact.instance?.initiatorId ? { id: fact.instance.initiatorId } : undefined;
    const recent = this.entries.slice(this.entries.findLastIndex(({ at }) => at.getTime() < fact.at - ACTION_MS) + 1);
    const decisions = recent.filter(({ action }) => action === 'approved' || action === 'rejected');
    const isBy = (person?: Person): boolean => person !== undefined && person.id === fact.actor?.id;
    const isSetOff =
      isFinal && decisions.some(({ setOffBy }) => isBy(setOffBy)) && !decisions.some(({ user }) => isBy(user));
    // Nobody is named beside a form that they may not have seen.
    const isUnseen = isFinal && recent.some(({ id, between }) => between && id === fact.id);
    const who = isSetOff
      ? { automatic: true, setOffBy: fact.actor }
      : { user: isUnseen ? undefined : (fact.actor ?? initiator) };
    const entry = this.#entry(fact, isFinal ? { action: 'finished', result, ...who } : { action: result, ...who });

    const known = this.#result;
    const isSame = known?.action === entry.action && known.result === entry.result && known.form === entry.form;
    if (isSame && !known.eventId) Object.assign(known, entry);
    if (isSame) return;
    this.entries.push(entry);
    this.#result = entry;
  }

  #add(fact: Fact, deed: Deed): Entry {
    const entry = this.#entry(fact, deed);
    this.entries.push(entry);
    return entry;
  }

  #entry({ id, seq, at, eventId, comment }: Fact, deed: Deed): Entry {
    const entry = { round: this.#round, at: new Date(at), id, seq, eventId, comment, form: this.#form, ...deed };
    if (entry.user?.id !== SYSTEM_USER) return { user: undefined, automatic: undefined, ...entry };
    return { ...entry, user: undefined, automatic: true, setOffBy: entry.user };
  }
}

function holderOf({ assigneeId, assigneeName: name }: Task): Person | undefined {
  return assigneeId || name ? { id: assigneeId ?? '', name } : undefined;
}

function attribute(actor: Person | undefined, holder: Person | undefined): Pick<Entry, 'user' | 'onBehalfOf'> {
  if (!actor || !holder) return { user: actor ?? holder };
  if (!holder.id || actor.id === holder.id) return { user: { id: actor.id, name: holder.name ?? actor.name } };
  return { user: actor, onBehalfOf: holder };
}

/** An engine may publish one ending twice: as the task's creation or a skip, and by its own name. */
function isUpgrade(first: Entry, second: Entry): boolean {
  const isRemoval = first.action === 'skipped' && second.action === 'reduceSigned';
  return isRemoval || (first.action === second.action && !first.setOffBy && second.setOffBy !== undefined);
}

function isRepeat(first: Entry, second: Entry): boolean {
  if (first.action === 'reduceSigned' && second.action === 'skipped') return true;
  const agree = (a: unknown, b: unknown): boolean => (a ?? b) === (b ?? a);
  return (
    first.action === second.action && agree(first.user?.id, second.user?.id) && agree(first.comment, second.comment)
  );
}

/** Undefined for a repeat, and for the engine's own assignment of a new task, which is no person's action. */
function describeHandover(
  { type, actor }: Fact,
  before: Task | undefined,
  task: Task,
  latest: Entry | undefined,
  isPooled: boolean,
): Deed | undefined {
  const [from, to] = [before && holderOf(before), holderOf(task)];
  const hasMoved = to?.id !== from?.id;
  if (type === 'task.urged') return { action: 'urged', user: actor, to };
  if (type === 'task.addSigned')
    return latest?.action === 'addSigned' ? undefined : { action: 'addSigned', user: actor, to };
  if (type === 'task.transferred') {
    if (!hasMoved && latest?.action === 'transferred') return undefined;
    return { action: 'transferred', ...attribute(actor, hasMoved ? from : undefined), to };
  }
  if (type !== 'task.assigned' || !hasMoved) return undefined;
  if (!to) return { action: 'released', ...attribute(actor, from) };
  if (from) return { action: 'transferred', ...attribute(actor, from), to };
  const isClaim = isPooled || latest?.action === 'released' || actor?.id === to.id;
  return isClaim ? { action: 'claimed', ...attribute(actor, to) } : undefined;
}

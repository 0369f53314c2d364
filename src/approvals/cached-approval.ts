// One instance's rows while new facts are applied to them. A fact that comes in order costs one step of the model. After
// a late one, the model runs again from the first fact.
import { candidatesOf, type Fact, isOpen, type Person } from '../events/facts.ts';
import type { DefinitionSettings } from '../events/schema.ts';
import { Approval, approvalOf, type State } from './approval.ts';
import { briefOfApproval, commentOf, findRepair, type News, settingsOf, showsOtherwise } from './news.ts';
import { briefOf, moveOffers, type Offer, type OfferedTask, type TaskChange } from './offers.ts';
import type { InstanceRow } from './rows.ts';
import { applyMention, type Task, usersWhoMayAct } from './task.ts';

/** Up to this many facts, each late one is worked out at once. In a longer history they are gathered first. */
export const SHORT_HISTORY = 100;

export type Cause = Pick<News, 'eventId' | 'eventSeq' | 'sameKeysBefore' | 'imported'>;

export class CachedApproval {
  approval: Approval;
  readonly tasks = new Map<string, OfferedTask>();
  readonly changedTasks = new Set<string>();
  readonly news: News[] = [];
  /** The readings that changed something, and so are to be stored. */
  readonly readings: Fact[] = [];
  /** Its stored facts, once a late one has needed them. Null if they can wait for a later batch. */
  history: Fact[] | null | undefined;
  /** A reading that is about to be applied. Nobody is offered a task that it ends. */
  ahead: Fact | undefined;
  readonly #stored: DefinitionSettings;

  constructor(
    readonly row: InstanceRow,
    tasks: OfferedTask[],
  ) {
    this.addTasks(tasks);
    const state = row.state ? (JSON.parse(row.state) as State) : undefined;
    this.approval = new Approval(
      state,
      tasks.map(({ task }) => task),
    );
    this.#stored = JSON.parse(row.settings);
  }

  addTasks(tasks: OfferedTask[]): void {
    for (const each of tasks) if (!this.tasks.has(each.task.taskId)) this.tasks.set(each.task.taskId, each);
  }

  /** False if nothing was done, because `history` must be loaded first. */
  add(fact: Fact, cause: Cause): boolean {
    const { row } = this;
    const before = this.approval.state;
    const isAppended = row.unapplied === 0 && this.approval.append(fact);
    if (!isAppended && this.history === undefined) return false;

    row.factCount += 1;
    if (fact.type === 'reading') this.readings.push(fact);
    else row.eventSeq = Math.max(row.eventSeq, fact.seq);
    if (!isAppended) row.unapplied += 1;
    if (!isAppended && row.factCount <= SHORT_HISTORY) this.#startOver();
    this.#report(fact, cause, before);
    return true;
  }

  /** Works out the facts that were gathered. `id` numbers the offers that this makes. */
  catchUp(id: number, cause: Cause): void {
    const before = this.approval.state;
    if (this.row.unapplied > 0 && this.#startOver())
      this.#report({ type: 'listed', id, seq: id, at: 0 }, cause, before);
  }

  #startOver(): boolean {
    const { history, row } = this;
    if (!history) return false;
    const dispatched = history.filter(({ type, id }) => type === 'reading' || id <= row.eventSeq);
    this.approval = approvalOf([...dispatched, ...this.readings]);
    Object.assign(row, { factCount: dispatched.length + this.readings.length, unapplied: 0 });
    return true;
  }

  #report(fact: Fact, cause: Cause, before: State): void {
    const { state, changed } = this.approval;
    const repair = findRepair(before, state);
    const isRevised = this.row.factCount > 1 && (repair || showsOtherwise(before, state));
    const changes = [...changed].flatMap((taskId) => this.#moveOffers(this.approval.tasks.get(taskId) as Task, fact));
    changed.clear();

    const { tenantId, instanceId, definitionId } = this.row;
    const task = fact.task && (this.tasks.get(fact.task.taskId)?.task ?? fact.task);
    const { holders, unoffered } = this.#findHolders(fact);
    this.news.push({
      tenantId,
      instanceId,
      definitionId: definitionId ?? '',
      eventId: cause.eventId,
      eventSeq: cause.eventSeq,
      sameKeysBefore: cause.sameKeysBefore,
      imported: cause.imported,
      source: this.row.source,
      type: fact.type,
      seq: fact.id,
      approval: briefOfApproval(state, fact),
      settings: settingsOf(this.#stored, state),
      actor: fact.actor && this.#withBestName(fact.actor, changes),
      nodeName: fact.node?.name,
      task: task && briefOf(task),
      comment: commentOf(fact, state),
      changes,
      holders,
      unoffered,
      revision: isRevised ? { before: briefOfApproval(before), offered: this.#listOffersBefore(fact) } : undefined,
      repair:
        isRevised && repair ? { ...repair, hadReminders: Boolean(settingsOf(this.#stored, before).remind) } : undefined,
    });
  }

  #withBestName(actor: Person, changes: TaskChange[]): Person {
    const { decider } = this.approval.state;
    const held = changes.find(({ task }) => task.assigneeId === actor.id)?.task.assigneeName;
    return { id: actor.id, name: (decider?.id === actor.id && decider.name) || held || actor.name };
  }

  #moveOffers(task: Task, fact: Fact): TaskChange[] {
    const known = this.tasks.get(task.taskId);
    if (known && JSON.stringify(known.task) === JSON.stringify(task)) return [];
    const { offers, changes } = moveOffers(known, task, fact, !this.#isAboutToEnd(task));
    this.tasks.set(task.taskId, { task, offers });
    this.changedTasks.add(task.taskId);
    return changes;
  }

  #isAboutToEnd(task: Task): boolean {
    const { ahead } = this;
    const listed = ahead?.listed?.findLast(({ taskId }) => taskId === task.taskId);
    return Boolean(ahead && listed && !isOpen(applyMention(task, listed, ahead, task)));
  }

  #findHolders({ id, task: mention }: Fact): Pick<News, 'holders' | 'unoffered'> {
    const known = mention && this.tasks.get(mention.taskId);
    if (!mention || known?.task.status !== 'pending') return { holders: [] };
    const { task, offers } = known;
    if ((mention.assigneeId ?? task.assigneeId) !== task.assigneeId) return { holders: [] };
    if (offers.length === 0 && this.#isAboutToEnd(task)) return { holders: [] };
    const holders = offers.length > 0 ? offers : usersWhoMayAct(task).map((userId): Offer => [userId, id]);
    if (holders.length > 0) return { holders };
    return { holders, unoffered: candidatesOf(task).length > 0 ? 'too_many_candidates' : 'nobody_to_tell' };
  }

  #listOffersBefore({ id }: Fact): NonNullable<News['revision']>['offered'] {
    return this.approval.openTasks.flatMap((task) => {
      const offers = this.tasks.get(task.taskId)?.offers.filter(([, seq]) => seq !== id) ?? [];
      return offers.length > 0 && !this.#isAboutToEnd(task) ? [{ task: briefOf(task), offers }] : [];
    });
  }
}

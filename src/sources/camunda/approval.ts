// One instance's record as an approval: its events, each with the instance as it was then, and how it stands now.

import { groupBy, unique } from '../../base/collections.ts';
import { toText } from '../../json/raw.ts';
import type { History, PastEvent } from '../type.ts';
import type { Mapping, Variables } from './mapping.ts';
import type { People } from './people.ts';
import type { InstanceRecord, RecordedTask, VariableUpdate } from './record.ts';
import { type ActivityRow, parseDate } from './rest.ts';
import { type Handover, listHandovers, listVisits } from './tasks.ts';

/** The engine keeps no history of its groups, so today's members are not named for an older offer that has ended. */
const MAX_GROUP_AGE_MS = 24 * 60 * 60 * 1000;
/** In one millisecond, what was under way ends before the next step begins. What began in it ends last. */
const ENDINGS = ['task.approved', 'task.rejected', 'task.skipped', 'node.left'];
const ORDER = ['instance.created', ...ENDINGS, 'node.entered', 'task.created'];

/** Half a millisecond, which puts something after the endings of its own. */
const LATER_IN_MS = 0.5;

/** `isInstant` marks an ending in the millisecond of its own beginning. */
type Step = PastEvent & { isInstant?: boolean };

const NO_VERDICT =
  'Nothing says whether a task was approved or rejected. Give its definition approve and reject, or ignore it';
const NO_RESULT =
  'It has ended, but nothing says whether it was approved or rejected. Give its definition approvedWhen, or ignore it';

export class CamundaApproval {
  readonly #setIn: Map<string | null, VariableUpdate[]>;
  readonly #startOf: Map<string | null, number>;

  constructor(
    private readonly record: InstanceRecord,
    private readonly mapping: Mapping,
    private readonly people: People,
  ) {
    this.#setIn = groupBy(record.updates, ({ activityInstanceId }) => activityInstanceId);
    this.#startOf = new Map(record.activities.map(({ id, startTime }) => [id, parseDate(startTime)]));
  }

  async toHistory(): Promise<History> {
    const { process, activities, tasks } = this.record;
    const [startedAt, result] = [parseDate(process.startTime), this.#findResult()];
    const steps: Step[] = [{ key: 'created', at: startedAt, type: 'instance.created' }];
    for (const { id, nodeKey, nodeName, enteredAt, leftAt } of listVisits(activities)) {
      const node = { nodeKey, nodeName: nodeName ?? nodeKey };
      steps.push({ key: `entered ${id}`, at: enteredAt, type: 'node.entered', ...node });
      if (leftAt)
        steps.push({ key: `left ${id}`, at: leftAt, type: 'node.left', ...node, isInstant: leftAt === enteredAt });
    }
    for (const task of tasks) steps.push(...(await this.#listTaskEvents(task)));
    const rank = ({ type, isInstant }: Step): number =>
      (ORDER.includes(type) ? ORDER.indexOf(type) : ORDER.length) + (isInstant ? ORDER.length : 0);
    steps.sort((a, b) => a.at - b.at || rank(a) - rank(b));
    if (result)
      steps.push({
        key: 'result',
        at: Math.max(parseDate(process.endTime ?? ''), steps.at(-1)?.at ?? 0),
        type: `instance.${result}`,
      });

    // Nothing is told from a decision on that cannot be read, though a reading keeps the cards true meanwhile.
    const unclearAt = this.#findUnclearAt();
    const common = { instanceId: process.id, definitionId: process.processDefinitionKey, tenantId: process.tenantId };
    const [events, variablesAt]: [PastEvent[], (at: number) => Variables] = [[], this.#replayVariables()];
    for (const { isInstant, ...step } of steps.filter(({ at }) => at < unclearAt)) {
      const isResult = step.key === 'result';
      const at = ENDINGS.includes(step.type) && !isInstant ? step.at : step.at + LATER_IN_MS;
      const instance = await this.#describe(variablesAt(isResult ? Infinity : at), (isResult && result) || 'running');
      const actor = step.key === 'created' ? { userId: instance.initiatorId, name: instance.initiatorName } : undefined;
      events.push({ actor, ...step, ...common, instance });
    }
    const changedAt = Math.max(steps.at(-1)?.at ?? 0, this.record.updates.at(-1)?.at ?? 0);
    if (unclearAt < Infinity) return { events, isAhead: true, changedAt, problem: NO_VERDICT };
    // No type of event says that a variable has changed, and an edit that commits late may be in none that was published.
    const isEdit = ({ name, value, at, isGlobal }: VariableUpdate): boolean =>
      isGlobal && at > startedAt && name in this.mapping.formOf({ [name]: value });
    const isAhead = !process.endTime && this.record.updates.some(isEdit);
    return { events, isAhead, changedAt, problem: process.endTime && !result ? NO_RESULT : undefined };
  }

  /** As `getInstance` answers. */
  async toInstance(): Promise<object> {
    const { process, tasks, updates } = this.record;
    const status = this.#findResult() ?? (process.state === 'ACTIVE' ? 'running' : process.state.toLowerCase());
    const [listed, times] = [[], [parseDate(process.endTime ?? process.startTime), updates.at(-1)?.at ?? 0]] as [
      object[],
      number[],
    ];
    for (const task of tasks) {
      const last = listHandovers(task).at(-1) as Handover;
      listed.push(task.endTime ? await this.#describeEnded(task) : await this.#describeOpen(task, last));
      times.push(task.endTime ? parseDate(task.endTime) : last.at);
    }
    const updatedAt = new Date(times.reduce((a, b) => Math.max(a, b))).toISOString();
    return { ...(await this.#describe(this.#replayVariables()(Infinity), status)), tasks: listed, updatedAt };
  }

  #listCompleted(): (RecordedTask & { endedAt: number })[] {
    return this.record.tasks.flatMap((task) =>
      task.deleteReason === 'completed' && task.endTime ? { ...task, endedAt: parseDate(task.endTime) } : [],
    );
  }

  #findUnclearAt(): number {
    return Math.min(...this.#listCompleted().map((task) => (this.#verdictOf(task) ? Infinity : task.endedAt)));
  }

  #findResult(): string | undefined {
    const { process, activities } = this.record;
    if (!process.endTime) return undefined;
    const event = activities
      .filter((each) => /EndEvent$/.test(each.activityType) && each.parentActivityInstanceId === process.id)
      .sort((a, b) => parseDate(a.startTime) - parseDate(b.startTime))
      .at(-1);
    // A called process that ends by throwing to its caller is recorded as terminated.
    const hasThrown = /^(error|escalation)EndEvent$/.test(event?.activityType ?? '');
    if (process.state !== 'COMPLETED' && !(hasThrown && process.state === 'INTERNALLY_TERMINATED')) return 'withdrawn';
    if (this.#findUnclearAt() < Infinity) return undefined;

    const decidedAt = Math.max(...this.#listCompleted().map(({ endedAt }) => endedAt));
    const cutsIn = ({ activityType: type, parentActivityInstanceId: parentId, startTime }: ActivityRow): boolean =>
      parseDate(startTime) >= decidedAt &&
      (/boundary/i.test(type) || (/.StartEvent$|^startTimer/.test(type) && parentId !== process.id));
    const isInterrupted = hasThrown || activities.some(cutsIn);
    return this.mapping.verdictOfInstance(process, this.#replayVariables()(Infinity), { event, isInterrupted });
  }

  /** Gives the function that gives the variables at a time. Its times must not go back. */
  #replayVariables(): (at: number) => Variables {
    // What the next step sets in the millisecond of a decision is no part of what was decided.
    const timeOf = ({ at, activityInstanceId }: VariableUpdate): number =>
      at === this.#startOf.get(activityInstanceId) ? at + LATER_IN_MS : at;
    const pending = this.record.updates
      .flatMap((update) => (update.isGlobal ? { ...update, at: timeOf(update) } : []))
      .sort((a, b) => a.at - b.at)
      .reverse();
    const variables = new Map<string, unknown>();
    return (at) => {
      while (pending.length > 0 && (pending.at(-1) as VariableUpdate).at <= at) {
        const { name, value } = pending.pop() as VariableUpdate;
        if (value === null) variables.delete(name);
        else variables.set(name, value);
      }
      return Object.fromEntries(variables);
    };
  }

  async #describe(variables: Variables, status: string): Promise<{ initiatorId: string; initiatorName?: string }> {
    const [{ process }, { mapping }] = [this.record, this];
    const initiatorId = mapping.initiatorOf(process, variables);
    const instance = {
      id: process.id,
      title: mapping.titleOf(process, variables),
      status,
      initiatorId,
      initiatorName: await this.people.nameOf(initiatorId),
      definitionName: process.processDefinitionName,
      serialNo: process.businessKey,
      bizId: process.businessKey,
      formData: mapping.formOf(variables),
    };
    return instance;
  }

  async #listTaskEvents(task: RecordedTask): Promise<Step[]> {
    const events: PastEvent[] = [];
    const endedAt = task.endTime ? parseDate(task.endTime) : Infinity;
    for (const handover of listHandovers(task).filter(({ at, type }) => at < endedAt || type === 'task.created')) {
      const { key, at, type } = handover;
      events.push({ key, at, type, task: await this.#describeOpen(task, handover) });
    }
    if (!task.endTime) return events;
    const ended = await this.#describeEnded(task);
    const actor =
      ended.status !== 'skipped' && task.assignee ? { userId: task.assignee, name: ended.assigneeName } : undefined;
    return [
      ...events,
      {
        key: `ended ${task.id}`,
        at: endedAt,
        type: `task.${ended.status}`,
        task: ended,
        actor,
        comment: ended.comment,
        isInstant: endedAt === parseDate(task.startTime),
      },
    ];
  }

  async #describeOpen(task: RecordedTask, { at, assignee, users, groups }: Handover): Promise<object> {
    const knowsMembers = !task.endTime || at > Date.now() - MAX_GROUP_AGE_MS;
    const members = knowsMembers ? await Promise.all(groups.map((group) => this.people.membersOf(group))) : [];
    return {
      ...(await this.#describeTask(task, assignee)),
      status: 'pending',
      assigneeId: assignee,
      candidateIds: unique([...users, ...members.flat()]),
      dueAt: task.due && new Date(parseDate(task.due)).toISOString(),
      linkOnly: !this.mapping.canDecide(task.taskDefinitionKey) || undefined,
    };
  }

  /** Camunda does not record who completed a task, but only who held it. */
  async #describeEnded(task: RecordedTask): Promise<{ status: string; assigneeName?: string; comment?: string }> {
    // A comment from before the last handover is an earlier holder's, such as a delegate's.
    const handedOverAt = listHandovers(task).findLast(({ type }) => type === 'task.transferred')?.at;
    const set = this.#variablesSetBy(task, handedOverAt);
    const isCompleted = task.deleteReason === 'completed';
    const ended = {
      ...(await this.#describeTask(task, task.assignee)),
      status: (isCompleted && this.#verdictOf(task)) || 'skipped',
      assigneeId: task.assignee ?? undefined,
      comment: (isCompleted && toText(set[this.mapping.commentVariable] ?? '')) || undefined,
      actionAt: new Date(parseDate(task.endTime ?? '')).toISOString(),
    };
    return ended;
  }

  #variablesSetBy({ activityInstanceId }: RecordedTask, after = -Infinity): Variables {
    const updates = this.#setIn.get(activityInstanceId)?.filter(({ at }) => at > after) ?? [];
    return Object.fromEntries(updates.map(({ name, value }) => [name, value]));
  }

  #verdictOf(task: RecordedTask): string | undefined {
    const standing = (): Variables => this.#replayVariables()(parseDate(task.endTime ?? ''));
    return this.mapping.verdictOfTask(task.taskDefinitionKey, this.#variablesSetBy(task), standing);
  }

  async #describeTask({ id, taskDefinitionKey, name }: RecordedTask, assignee: string | null): Promise<object> {
    const assigneeName = assignee ? await this.people.nameOf(assignee) : undefined;
    return { id, nodeKey: taskDefinitionKey, nodeName: name ?? taskDefinitionKey, assigneeName };
  }
}

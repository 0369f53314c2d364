// Turns the engine's answer to `getInstance` into facts. It makes two, since the form that it shows counts from the
// events that prompted it, while the statuses that it shows hold only after them.

import { hostIdText } from '../api/host-id.ts';
import { parseTime } from '../api/time.ts';
import { validate } from '../api/validate.ts';
import {
  bitOf,
  describe,
  type Fact,
  isOpen,
  isPrompt,
  listTasks,
  type Mention,
  PARTS,
  type Person,
  type Position,
} from '../events/facts.ts';
import type { OpenedEvent } from '../events/opened.ts';
import { storedInstance, storedTask } from '../events/schema.ts';
import { resultOf } from '../events/types.ts';
import { Approval, FINAL_STATUSES, hasEnded } from './approval.ts';
import type { CachedApproval, Cause } from './cached-approval.ts';
import type { Written } from './instances.ts';
import { showsOtherwise } from './news.ts';
import { ACTION_MS, latestOfEach, SYSTEM_USER, type Task } from './task.ts';

export interface ReadingRules {
  timeZone: string;
  retryBaseMs: number;
}

/** How far behind its events a host's answer may be. After that, the answer is believed. */
const MAX_LAG_MS = 10_000;
const SAME_ACTION_MS = 1_000;
const RETRY_GAP_MS = 1_000;
export const QUIET_GAP_MS = 60_000;
export const MAX_GAP_MS = 24 * 60 * 60 * 1000;

/** What was stored of an instance just before its engine was asked. */
export interface Question {
  /** Two numbers for the facts that the answer may make. */
  ids: [number, number];
  /** The latest time and the latest `seq` of its facts. */
  last: Omit<Position, 'id'>;
  /** The newest fact that carried a form. */
  lastForm: AgedFact | undefined;
  /** The events since the last reading that carried no form, in the order of publishing. */
  prompts: AgedFact[];
  cause: Cause;
}

/** `ageMs` is how long ago its event was published. It is huge for a reading, or if the event is gone. */
export type AgedFact = Fact & { ageMs: number };

/** Without `written`, the host could not say. */
export interface Reading extends Question {
  written?: Written;
  description?: Fact;
  tasks?: Fact;
  /** The latest time that the answer gives for anything. */
  movedAt?: number;
  /** How old an event may be for the reading to count for it. */
  maxAgeMs?: number;
}

/** `answer` has the `tenantId`, `instanceId` and `instance` as the host writes them. Throws if that is not valid. */
export function toReading(question: Question, answer: Written, bytes: number, rules: ReadingRules): Reading {
  const { timeZone: zone, retryBaseMs } = rules;
  const written = answer.instance as Written;
  // A task that cannot be read is left out, which ends none.
  if (Array.isArray(written.tasks)) written.tasks = written.tasks.filter((task) => storedTask.safeParse(task).success);
  const instance = validate(storedInstance, written, ['instance']);
  if (instance.id && instance.id !== hostIdText(answer.instanceId))
    throw new Error(`The answer is instance ${instance.id}`);
  const listed = latestOfEach(listTasks(instance, answer, zone) ?? []);
  const times = [written.updatedAt, ...(instance.tasks ?? []).flatMap((task) => [task.actionAt, task.createdAt])]
    .map((time) =>
      typeof time === 'string' || typeof time === 'number' ? parseTime(time, zone)?.getTime() : undefined,
    )
    .filter((time) => time !== undefined);
  const { ids, last } = question;
  const movedAt = times.length > 0 ? times.reduce((a, b) => Math.max(a, b)) : undefined;
  // A time in the future, as from a wrong zone, would put every later event before this reading.
  const at = last.timeSupplied ? last.at : Math.max(last.at, Math.min(movedAt ?? last.at, Date.now()));
  const position = {
    type: 'reading',
    seq: last.seq,
    at,
    timeSupplied: last.timeSupplied,
    status: instance.status,
  } as const;
  const description = { ...position, id: ids[0], instance: describe(instance, bytes) };
  const isNewer = (fact: AgedFact): boolean => fact.ageMs <= MAX_LAG_MS && (movedAt ?? Infinity) < fact.at - ACTION_MS;
  if (written.updatedAt && listContradicted(question, description, listed).some(isNewer))
    throw new Error("The answer's updatedAt is older than an event that it contradicts");
  // Without `updatedAt`, nothing shows whether the form changed after an event.
  const maxAgeMs = written.updatedAt ? Infinity : Math.max(ACTION_MS, 2 * retryBaseMs);
  return { ...question, written, movedAt, maxAgeMs, description, tasks: { ...position, id: ids[1], listed } };
}

/** A replica or a cache may answer with what was true before a submission, decision, result or form. */
function listContradicted({ lastForm, prompts }: Question, { instance, status }: Fact, listed: Mention[]): AgedFact[] {
  const open = new Set(listed.filter(isOpen).map(({ taskId }) => taskId));
  const unseen = prompts.filter((fact) => {
    if (fact.task) return isDecision(fact.task) && open.has(fact.task.taskId);
    return status === 'running' ? resultOf(fact) : fact.type === 'instance.created';
  });
  if (!lastForm || lastForm.timeSupplied) return unseen;
  const isOtherForm = instance?.formHash !== undefined && instance.formHash !== lastForm.instance?.formHash;
  const isOtherEnding = status !== lastForm.status && FINAL_STATUSES.some((final) => final === status);
  return isOtherForm || isOtherEnding ? [lastForm, ...unseen] : unseen;
}

/** The fact that describes the instance, unless it would change nothing. */
export function describeChanges(reading: Reading, cached: CachedApproval): Fact | undefined {
  const { description, last, lastForm } = reading;
  const { state } = cached.approval;
  if (!description?.instance || cached.row.readSeq > last.seq) return undefined;
  const trial = new Approval(state);
  trial.apply(description);
  const { carries } = description.instance;
  const addsPart = PARTS.some((part) => carries & bitOf(part) && !state.sources[part]);
  const isAhead = hasUntoldDecision(reading, cached);
  const first = findFirstCovered(reading, isAhead);
  // A later event may have brought the form, which the events just before it still need.
  const comesSooner = first && lastForm && lastForm.id === state.sources.formData?.[0] && isAfter(lastForm, first);
  if (!addsPart && !comesSooner && !showsOtherwise(state, trial.state) && state.bizId === trial.state.bizId)
    return undefined;

  const isLate = first && first.ageMs > ACTION_MS && !reading.written?.updatedAt;
  const doubt = isLate && { readAt: Date.now(), doubtUntilSeq: last.seq };
  const position = first
    ? { seq: first.seq - 1, at: first.at, timeSupplied: first.timeSupplied, ...doubt }
    : { readAt: Date.now(), at: isOfSameAction(last.at, description.at, isAhead) ? last.at : description.at };
  // While it is ahead of the events that it covers, its status would be too.
  return {
    ...description,
    ...position,
    status: state.status ? undefined : description.status,
    sameUntilSeq: cached.row.readSeq,
  };
}

function isAfter(fact: Fact, other: Fact): boolean {
  return fact.at > other.at || (fact.at === other.at && fact.seq > other.seq);
}

function isDecision({ status }: Mention): boolean {
  return status === 'approved' || status === 'rejected';
}

/** An automatic step edits no form. */
function isPersonsDecision(task: Mention, actor?: Person): boolean {
  const deciderId = actor ? actor.id : task.assigneeId;
  return isDecision(task) && deciderId !== null && deciderId !== SYSTEM_USER;
}

/** Whether the engine shows a person's decision whose event is still on its way. */
function hasUntoldDecision({ prompts, tasks }: Reading, { approval }: CachedApproval): boolean {
  const decided = new Set(tasks?.listed?.filter((task) => isPersonsDecision(task)).map(({ taskId }) => taskId));
  for (const { task } of prompts) if (task && !isOpen(task)) decided.delete(task.taskId);
  return [...decided].some((taskId) => !approval.tasks.get(taskId)?.ending);
}

/** An engine may date an action's `updatedAt`, next task and result a moment after its event. */
function isOfSameAction(eventAt: number, laterAt: number, isAhead: boolean): boolean {
  return isAhead ? eventAt >= laterAt : eventAt > laterAt - SAME_ACTION_MS;
}

/** The first event since which, for all that anything shows, the instance has not moved on. */
function findFirstCovered(
  { prompts, last, lastForm, movedAt, maxAgeMs = 0, description }: Reading,
  isAhead: boolean,
): AgedFact | undefined {
  if (isAhead && (movedAt === undefined || last.timeSupplied)) return undefined;
  const lastDecision = prompts.findLast(({ task, actor }) => task && isPersonsDecision(task, actor));
  const isOtherForm = lastForm?.instance?.formHash !== description?.instance?.formHash;
  const followsAction = lastForm && !isOtherForm && (resultOf(lastForm) || /^(task.created|node)/.test(lastForm.type));
  const isOfLastAction = ({ at, ageMs }: AgedFact): boolean => at > last.at - ACTION_MS && ageMs <= maxAgeMs;
  const isAfterLastMove = ({ seq, at, timeSupplied }: Fact): boolean =>
    timeSupplied
      ? seq >= (lastDecision?.seq ?? 0)
      : isOfSameAction(at, movedAt ?? at, isAhead) && at >= (lastDecision?.at ?? at);
  const isAfterLastForm = (prompt: Fact): boolean => {
    if (!lastForm) return true;
    if (followsAction) return isOfSameAction(prompt.at, lastForm.at, isAhead);
    return isOtherForm ? isAfter(prompt, lastForm) : prompt.at >= lastForm.at;
  };
  const isCovered = (prompt: AgedFact): boolean =>
    isOfLastAction(prompt) && isAfterLastMove(prompt) && isAfterLastForm(prompt);
  return prompts.filter(isCovered).sort((a, b) => a.at - b.at)[0];
}

/** The events that a reading is the first for, with its form, unless that is known from before them. */
export function listFormsRead(
  { prompts, lastForm, description }: Reading,
  readSeq: number,
): { id: number; form: string }[] {
  const form = description?.instance?.formHash;
  if (!form || !lastForm) return [];
  const isKnownBefore = ({ at }: Fact): boolean => form === lastForm.instance?.formHash && lastForm.at <= at;
  return prompts
    .filter((prompt) => prompt.seq > readSeq && !prompt.formWhenRead && !isKnownBefore(prompt))
    .map(({ id }) => ({ id, form }));
}

/** The fact that gives the status and the tasks, with only those that it changes. Undefined if it changes nothing. */
export function listChanges({ tasks, last, prompts }: Reading, { approval, row }: CachedApproval): Fact | undefined {
  if (!tasks || row.readSeq > last.seq) return undefined;
  // The answer may be from just before a handover that prompted it. If it is not, the next reading says so.
  const handedOver = new Set(
    prompts.flatMap(({ type, task }) =>
      type === 'task.transferred' || type === 'task.assigned' ? [task?.taskId] : [],
    ),
  );
  const undoesHandover = (task: Mention): boolean =>
    isOpen(task) &&
    handedOver.has(task.taskId) &&
    (task.assigneeId ?? undefined) !== approval.tasks.get(task.taskId)?.assigneeId;
  const fact = { ...tasks, listed: tasks.listed?.filter((task) => !undoesHandover(task)) };
  const trial = new Approval(approval.state, [...approval.tasks.values()]);
  trial.apply(fact);
  const show = (task: Task | undefined): string => JSON.stringify({ ...task, wasRead: undefined });
  const isChanged = (taskId: string): boolean => show(trial.tasks.get(taskId)) !== show(approval.tasks.get(taskId));
  const isSame = trial.state.status === approval.state.status && trial.state.stop === approval.state.stop;
  if (isSame && ![...trial.changed].some(isChanged)) return undefined;
  return { ...fact, listed: fact.listed?.filter(({ taskId }) => isChanged(taskId)) };
}

/** A reading that is owed is due at once, and before all others. A quiet instance is read ever more rarely. */
export function scheduleReading(
  { row, approval, readings }: CachedApproval,
  { events, reading }: { events: OpenedEvent[]; reading?: Reading },
  isStillOwed: boolean,
): void {
  const isOwed = events.some(({ fact }) => isPrompt(fact) && fact.seq > row.readSeq);
  // An earlier batch may owe one still.
  const isRetrying = isStillOwed || (row.readAt !== null && row.readGapMs < QUIET_GAP_MS);
  const isActive = events.length > 0 || readings.length > 0;
  if (isOwed) Object.assign(row, { readAt: new Date(0), readGapMs: RETRY_GAP_MS });
  else if (isRetrying && !reading) return;
  else if (hasEnded(approval.state)) row.readAt = null;
  else if (isActive || isRetrying) {
    Object.assign(row, { readAt: new Date(Date.now() + QUIET_GAP_MS), readGapMs: 2 * QUIET_GAP_MS });
  }
}

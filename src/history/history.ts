// Reads an instance's history. The API, the timeline, the sheet and the export all use this, so they cannot disagree.
import { groupBy, unique } from '../base/collections.ts';
import { Slice } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import type { InstanceKey } from '../events/dispatched.ts';
import { resultOf, TASK_ENDINGS } from '../events/types.ts';
import { hashJsonValue } from '../json/canonical.ts';
import { parseExact } from '../json/parse.ts';
import { type Entry, EntryBuilder } from './entries.ts';
import { FORM_KEY_PREFIX, type Form, type Step } from './parts.ts';
import { historyTooLarge, MAX_HISTORY_BYTES, readParts } from './store.ts';

/** `from` and `to` are JSON as it was published, or null where the form lacks the field. */
export interface Change {
  field: string;
  from: string | null;
  to: string | null;
}

export interface HistoryEntry extends Entry {
  /** How the form differs from the previous entry's form. */
  changes: Change[];
}

export interface History {
  entries: HistoryEntry[];
  getForm(entry: Entry): Form;
}

export async function readHistory(db: Queryable, instance: InstanceKey, zone: string): Promise<History> {
  const parts = await readParts(db, instance, zone);
  const slice = new Slice();
  const steps: Step[] = [];
  for (const [key, body] of parts) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    if (!key.startsWith(FORM_KEY_PREFIX)) steps.push(JSON.parse(body));
  }
  const builder = new EntryBuilder(steps);
  for (const step of sortSteps(mergeListedEndings(steps))) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    builder.addStep(step);
  }

  const getForm = ({ form }: Entry): Form => JSON.parse(parts.get(form ?? '') ?? '[]');
  const entries: HistoryEntry[] = [];
  let [bytes, before]: [number, Entry | undefined] = [0, undefined];
  for (const entry of builder.entries) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    const differs = before?.form && entry.form && entry.form !== before.form;
    const changes = before && differs ? diffForms(getForm(before), getForm(entry)) : [];
    // Each distinct form is stored once, but a form that alternates is reported at every change. So the changes need a
    // size limit of their own.
    for (const { field, from, to } of changes) bytes += field.length + (from?.length ?? 0) + (to?.length ?? 0);
    if (bytes > MAX_HISTORY_BYTES) throw historyTooLarge();
    entries.push({ ...entry, changes });
    if (entry.action !== 'copied') before = entry;
  }
  return { entries, getForm };
}

/**
 * An event's list of tasks can report an ending that another step also reports. This drops such `listed` steps, after
 * copying to the remaining step any comment or assignee that it lacks.
 */
function mergeListedEndings(steps: Step[]): Step[] {
  const endingStatus = ({ type, task }: Step): string | undefined =>
    type === 'listed' ? task?.status : TASK_ENDINGS[type];
  const merged = new Set<Step>();
  const recreations = countRecreations(steps);
  const endings = groupBy(
    steps.filter(endingStatus),
    (step) => `${endingStatus(step)} ${recreations.get(step)} ${step.task?.id}`,
  );
  for (const duplicates of endings.values()) {
    const reported = duplicates.filter(({ type }) => type !== 'listed');
    const listed = duplicates.filter(({ type }) => type === 'listed').sort((a, b) => a.seq - b.seq);
    let kept = reported.length === 1 ? reported[0] : undefined;
    for (const step of listed) {
      if (reported.length === 0 && (!kept || isDifferentEnding(step, kept))) {
        kept = step;
        continue;
      }
      merged.add(step);
      if (!kept?.task) continue;
      kept.comment ??= step.comment;
      kept.task.assignee ??= step.task?.assignee;
    }
  }
  return steps.filter((step) => !merged.has(step));
}

/**
 * Returns, for each step of a task, how often the task had been created again after a result of the instance. Hosts may
 * reuse a task's id in a later round, and endings from different rounds must not be merged.
 */
function countRecreations(steps: Step[]): Map<Step, number> {
  const recreations = new Map<Step, number>();
  const latest = new Map<string, { count: number; results: number; at: number }>();
  let results = 0;
  for (const step of steps.toSorted((a, b) => a.seq - b.seq)) {
    const { type, task, at, timeSupplied } = step;
    if (type !== 'listed' && resultOf({ type })) results += 1;
    if (!task) continue;
    let known = latest.get(task.id) ?? { count: 0, results, at: -Infinity };
    if (type === 'task.created' && known.results < results) {
      known = { count: known.count + 1, results, at: timeSupplied ? -Infinity : at };
    }
    latest.set(task.id, known);
    // An ending that is dated before the task was created again belongs to the previous round.
    recreations.set(step, (task.actionAt ?? Infinity) < known.at ? known.count - 1 : known.count);
  }
  return recreations;
}

/** True if both steps give a time, an assignee or a comment, and the two differ. */
function isDifferentEnding(a: Step, b: Step): boolean {
  const details = ({ task, comment }: Step): unknown[] => [task?.actionAt, task?.assignee?.id, comment];
  const other = details(b);
  return details(a).some((value, index) => value && other[index] && value !== other[index]);
}

/**
 * Sorts steps by time, and then in the order they were published. Two kinds of imprecise time are moved up to the
 * latest time published before them: one that the bus supplied, and a whole second that falls in the same second as
 * that latest time, since engines store some times only to the second.
 */
function sortSteps(steps: Step[]): Step[] {
  // The endings that an event lists happened before the event itself.
  const rank = ({ type, task }: Step): number => (type === 'listed' ? (task?.actionAt ?? 0) : Number.MAX_SAFE_INTEGER);
  let latest = -Infinity;
  return steps
    .toSorted((a, b) => a.seq - b.seq || rank(a) - rank(b))
    .map((step) => {
      latest = Math.max(latest, step.at);
      const isImprecise = step.timeSupplied || step.at === latest - (latest % 1000);
      return isImprecise && step.at < latest ? { ...step, at: latest } : step;
    })
    .sort((a, b) => a.at - b.at);
}

export function diffForms(before: Form, after: Form): Change[] {
  const [old, current] = [new Map(before), new Map(after)];
  const hashJson = (json: string | null): string => hashJsonValue(parseExact(json ?? 'null'));
  return unique([...current.keys(), ...old.keys()])
    .map((field) => ({ field, from: old.get(field) ?? null, to: current.get(field) ?? null }))
    .filter(({ from, to }) => from !== to && hashJson(from) !== hashJson(to));
}

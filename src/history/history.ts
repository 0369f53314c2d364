// An instance's history. The API, the timeline, the sheet and the export all read this, so they cannot disagree.
import { groupBy, unique } from '../base/collections.ts';
import { Slice } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import type { InstanceKey } from '../events/dispatched.ts';
import { resultOf, TASK_ENDINGS } from '../events/endings.ts';
import { hashOfValue } from '../json/canonical.ts';
import { parseExact } from '../json/parse.ts';
import { FORM_KEY, type Form, type Step } from './parts.ts';
import { historyTooLarge, MAX_HISTORY_BYTES, readParts } from './store.ts';
import { type Entry, Story } from './story.ts';

/** `from` and `to` are JSON as it was published, or null where the form lacks the field. */
export interface Change {
  field: string;
  from: string | null;
  to: string | null;
}

export interface HistoryEntry extends Entry {
  /** How the form differs from that of the entry before. */
  changes: Change[];
}

export interface History {
  entries: HistoryEntry[];
  formOf(entry: Entry): Form;
}

export async function readHistory(db: Queryable, instance: InstanceKey, zone: string): Promise<History> {
  const parts = await readParts(db, instance, zone);
  const slice = new Slice();
  const steps: Step[] = [];
  for (const [key, body] of parts) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    if (!key.startsWith(FORM_KEY)) steps.push(JSON.parse(body));
  }
  const story = new Story(steps);
  for (const step of inOrder(withListsMerged(steps))) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    story.tell(step);
  }

  const formOf = ({ form }: Entry): Form => JSON.parse(parts.get(form ?? '') ?? '[]');
  const entries: HistoryEntry[] = [];
  let [bytes, before]: [number, Entry | undefined] = [0, undefined];
  for (const entry of story.entries) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    const differs = before?.form && entry.form && entry.form !== before.form;
    const changes = before && differs ? changesBetween(formOf(before), formOf(entry)) : [];
    // A form that goes back and forth is stored once, but told each time.
    for (const { field, from, to } of changes) bytes += field.length + (from?.length ?? 0) + (to?.length ?? 0);
    if (bytes > MAX_HISTORY_BYTES) throw historyTooLarge();
    entries.push({ ...entry, changes });
    if (entry.action !== 'copied') before = entry;
  }
  return { entries, formOf };
}

/** Leaves out the listed endings that another step also tells, once that has taken what only the list said. */
function withListsMerged(steps: Step[]): Step[] {
  const statusOf = ({ type, task }: Step): string | undefined =>
    type === 'listed' ? task?.status : TASK_ENDINGS[type];
  const merged = new Set<Step>();
  const lives = livesOf(steps);
  const endings = groupBy(steps.filter(statusOf), (step) => `${statusOf(step)} ${lives.get(step)} ${step.task?.id}`);
  for (const same of endings.values()) {
    const own = same.filter(({ type }) => type !== 'listed');
    const listed = same.filter(({ type }) => type === 'listed').sort((a, b) => a.seq - b.seq);
    let kept = own.length === 1 ? own[0] : undefined;
    for (const step of listed) {
      if (own.length === 0 && (!kept || isAnotherEnding(step, kept))) {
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

/** For each step of a task, how often that task had come back after a result. */
function livesOf(steps: Step[]): Map<Step, number> {
  const lives = new Map<Step, number>();
  const latest = new Map<string, { life: number; results: number; at: number }>();
  let results = 0;
  for (const step of steps.toSorted((a, b) => a.seq - b.seq)) {
    const { type, task, at, timeSupplied } = step;
    if (type !== 'listed' && resultOf({ type })) results += 1;
    if (!task) continue;
    let known = latest.get(task.id) ?? { life: 0, results, at: -Infinity };
    if (type === 'task.created' && known.results < results) {
      known = { life: known.life + 1, results, at: timeSupplied ? -Infinity : at };
    }
    latest.set(task.id, known);
    lives.set(step, (task.actionAt ?? Infinity) < known.at ? known.life - 1 : known.life);
  }
  return lives;
}

function isAnotherEnding(a: Step, b: Step): boolean {
  const telling = ({ task, comment }: Step): unknown[] => [task?.actionAt, task?.assignee?.id, comment];
  const other = telling(b);
  return telling(a).some((value, index) => value && other[index] && value !== other[index]);
}

/**
 * By time, and then as they were published. A time that the bus supplied is never before an earlier event's.
 * Nor is a whole second before a fraction of that second, since engines keep some of their times only to the second.
 */
function inOrder(steps: Step[]): Step[] {
  // What an event lists happened before the event.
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

export function changesBetween(before: Form, after: Form): Change[] {
  const [old, current] = [new Map(before), new Map(after)];
  const hashOf = (json: string | null): string => hashOfValue(parseExact(json ?? 'null'));
  return unique([...current.keys(), ...old.keys()])
    .map((field) => ({ field, from: old.get(field) ?? null, to: current.get(field) ?? null }))
    .filter(({ from, to }) => from !== to && hashOf(from) !== hashOf(to));
}

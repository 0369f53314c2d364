// A reading is often ahead of the events that are on their way, and its answer may not say by how much. So it takes its
// place after the last event whose news it already had.
import { type Fact, isOpen, type Mention } from '../events/facts.ts';
import { resultOf } from '../events/types.ts';
import { ACTION_MS, HANDOVERS, mentionsIn, type Stop, type Task } from './task.ts';

/** The approval as its events alone tell it. */
interface Told {
  state: { stop?: { result: Stop } };
  tasks: Map<string, Task>;
  apply(event: Fact): void;
}

/** `facts` are in the order of their times. The events among them are applied to `told`, which must be blank. */
export function placeReadings(facts: Fact[], told: Told): Fact[] {
  if (!facts.some(givesStatuses)) return facts;
  const places = facts.map((_fact, index) => index);
  /** By news, the readings that have it and wait for its event. */
  const waiting = new Map<string, { reading: number; task?: Mention }[]>();
  /** By task, the event with which its id last came back. */
  const comebacks = new Map<string, number>();

  /** Whether the task had ended before its id came back. Many skips have neither an event nor a time. */
  function isOfEarlierVisit(reading: number, { taskId, status, actionAt = Infinity }: Mention): boolean {
    const comeback = comebacks.get(taskId) ?? -1;
    return comeback > reading && (status === 'skipped' || actionAt <= (facts[comeback] as Fact).at - ACTION_MS);
  }

  for (const [index, fact] of facts.entries()) {
    for (const [news, task] of givesStatuses(fact) ? newsOfReading(fact, told) : []) {
      if (!waiting.has(news)) waiting.set(news, []);
      waiting.get(news)?.push({ reading: index, task });
    }
    if (fact.type === 'reading') continue;
    if (fact.type === 'task.created' && fact.task && told.tasks.has(fact.task.taskId))
      comebacks.set(fact.task.taskId, index);
    for (const { reading, task } of newsOfEvent(fact).flatMap((news) => waiting.get(news)?.splice(0) ?? [])) {
      if (task && isOfEarlierVisit(reading, task)) continue;
      // Its form goes with it, unless that was found to count for earlier events.
      const before = facts[reading - 1];
      const hasForm = before?.readAt && before.seq === facts[reading]?.seq;
      places.fill(index + 0.5, hasForm ? reading - 1 : reading, reading + 1);
    }
    told.apply(fact);
  }
  return facts
    .map((fact, index) => ({ fact, place: places[index] as number }))
    .sort((a, b) => a.place - b.place)
    .map(({ fact, place }) => {
      const { at, timeSupplied } = facts[Math.floor(place)] as Fact;
      return Number.isInteger(place) ? fact : { ...fact, at, timeSupplied };
    });
}

function givesStatuses({ type, instance }: Fact): boolean {
  return type === 'reading' && !instance;
}

function stateOf(task: Mention): string {
  return JSON.stringify([task.taskId, task.status, isOpen(task) && (task.assigneeId ?? null)]);
}

function newsOfEvent(fact: Fact): string[] {
  const { type, task } = fact;
  const result = resultOf(fact);
  // An engine may still say `returned` in the next round, while the initiator revises.
  if (!task) return result && result !== 'returned' ? [result] : [];
  if (isOpen(task) && !HANDOVERS.includes(type)) return [];
  return type === 'task.created' ? [stateOf(task), `created ${task.taskId}`] : [stateOf(task)];
}

/** What it shows that the events before it do not. */
function newsOfReading(reading: Fact, { state, tasks }: Told): [news: string, task?: Mention][] {
  const { status = '' } = reading;
  const news: [string, Mention?][] = status === state.stop?.result ? [] : [[status]];
  for (const task of mentionsIn(reading)) {
    const known = tasks.get(task.taskId);
    if (!known || stateOf(known) !== stateOf(task)) news.push([stateOf(task), task]);
    if (!known && !isOpen(task)) news.push([`created ${task.taskId}`]);
  }
  return news;
}

// A reading is often ahead of the events that are on their way, and its answer may not say by how much. So it takes its
// place after the last event whose news it already had.
import { type Fact, isOpen, type Mention } from '../events/facts.ts';
import { resultOf } from '../events/types.ts';
import { HANDOVERS } from './task.ts';

/** `facts` are in the order of their times. */
export function placeReadings(facts: Fact[]): Fact[] {
  if (!facts.some(({ type }) => type === 'reading')) return facts;
  // Only the first event with some news counts, since tasks and results come back in later rounds.
  const firstTold = new Map<string, number>();
  for (const [index, fact] of facts.entries()) {
    for (const news of newsOfEvent(fact)) if (!firstTold.has(news)) firstTold.set(news, index);
  }
  const places = facts.map((_fact, index) => index);
  for (const [index, fact] of facts.entries()) {
    if (fact.type !== 'reading' || fact.instance) continue;
    const place = newsOfReading(fact).reduce((last, news) => Math.max(last, firstTold.get(news) ?? 0), index);
    if (place === index) continue;
    // Its form goes with it, unless that was found to count for earlier events.
    const before = facts[index - 1];
    places.fill(place + 0.5, before?.readAt && before.seq === fact.seq ? index - 1 : index, index + 1);
  }
  return facts
    .map((fact, index) => ({ fact, place: places[index] as number }))
    .sort((a, b) => a.place - b.place)
    .map(({ fact, place }) => {
      const { at, timeSupplied } = facts[Math.floor(place)] as Fact;
      return Number.isInteger(place) ? fact : { ...fact, at, timeSupplied };
    });
}

function stateOf(task: Mention): string {
  return JSON.stringify([task.taskId, task.status, isOpen(task) && (task.assigneeId ?? null)]);
}

function newsOfEvent(fact: Fact): string[] {
  const { type, task } = fact;
  const result = resultOf(fact);
  if (!task) return result ? [result] : [];
  if (isOpen(task) && !HANDOVERS.includes(type)) return [];
  return type === 'task.created' ? [stateOf(task), `created ${task.taskId}`] : [stateOf(task)];
}

function newsOfReading({ status = '', listed = [] }: Fact): string[] {
  return [status, ...listed.map(stateOf), ...listed.flatMap((task) => (isOpen(task) ? [] : `created ${task.taskId}`))];
}

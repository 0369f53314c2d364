// A reading is often ahead of the events that are on their way, and its answer may not say by how much. So it takes its
// place after the last event whose news it already had.
import { type Fact, isOpen, type Mention } from '../events/facts.ts';
import { resultOf } from '../events/types.ts';
import type { Approval } from './approval.ts';
import { HANDOVERS, mentionsIn } from './task.ts';

/** The id of a task, or null for the instance, and what has become of it. */
type Change = [taskId: string | null, state: string];

/** `facts` are in the order of their times. `told` is blank, and follows the events alone. */
export function placeReadings(facts: Fact[], told: Approval): Fact[] {
  if (!facts.some(givesStatuses)) return facts;
  const places = facts.map((_fact, index) => index);
  /** By change, the readings that show it while no event has. */
  const waiting = new Map<Change[0], Map<Change[1], number[]>>();
  for (const [index, fact] of facts.entries()) {
    for (const [taskId, state] of givesStatuses(fact) ? listUntold(fact, told) : []) {
      const states = waiting.get(taskId) ?? new Map<string, number[]>();
      waiting.set(taskId, states.set(state, states.get(state) ?? []));
      states.get(state)?.push(index);
    }
    if (fact.type === 'reading') continue;
    // Many skips have no event. One that comes after the task's id has come back is another skip.
    const createdId = fact.type === 'task.created' && fact.task?.taskId;
    if (createdId && told.tasks.get(createdId)?.ending) waiting.get(createdId)?.delete('skipped');
    for (const [taskId, state] of listTold(fact)) {
      for (const reading of waiting.get(taskId)?.get(state)?.splice(0) ?? []) {
        // Its form goes with it, unless that was found to count for earlier events.
        const before = facts[reading - 1];
        const hasForm = before?.readAt && before.seq === facts[reading]?.seq;
        places.fill(index + 0.5, hasForm ? reading - 1 : reading, reading + 1);
      }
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
  return isOpen(task) ? `${task.status} ${task.assigneeId ?? ''}` : task.status;
}

function listTold(event: Fact): Change[] {
  const { type, task } = event;
  const result = resultOf(event);
  if (!task) return result && result !== 'returned' ? [[null, result]] : [];
  if (isOpen(task) && !HANDOVERS.includes(type)) return [];
  const states = type === 'task.created' ? [stateOf(task), 'created'] : [stateOf(task)];
  return states.map((state) => [task.taskId, state]);
}

function listUntold(reading: Fact, { state, tasks }: Approval): Change[] {
  const { status = '' } = reading;
  const changes: Change[] = status === state.stop?.result ? [] : [[null, status]];
  for (const task of mentionsIn(reading)) {
    const known = tasks.get(task.taskId);
    if (!known || stateOf(known) !== stateOf(task)) changes.push([task.taskId, stateOf(task)]);
    if (!known && !isOpen(task)) changes.push([task.taskId, 'created']);
  }
  return changes;
}

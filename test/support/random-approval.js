// An engine that plays an approval at random, and publishes it as badly as real ones do.
import { approval } from './approval.js';

export const USERS = [11, 12, 13, 14];

/** `random` gives numbers from 0 to 1. Without `hasClock`, events carry no time. */
export function randomApproval(random, hasClock) {
  const flow = approval();
  const pick = (items) => items[Math.floor(random() * items.length)];
  const tasks = new Map();
  const published = [];
  let [second, round, isRunning, isOver] = [0, 0, false, false];

  function stamp(event, task) {
    const occurredAt = hasClock ? 1_773_018_930_000 + 1000 * second : undefined;
    const stamped = { ...event, occurredAt, eventId: `${flow.instanceId}-${published.length}` };
    if (task) task.second = second;
    published.push({ event: stamped, task, second, round });
    return stamped;
  }
  const ofTask = (verb, task, more) => stamp(flow.task(verb, task.id, task.assignee, more), task);
  const openTasks = () => [...tasks.values()].filter((task) => task.isOpen);

  function create() {
    const task = { id: tasks.size + 1, isOpen: true, assignee: null, candidates: USERS.filter(() => random() < 0.6) };
    tasks.set(task.id, task);
    const created = ofTask('created', task, { candidateIds: task.candidates });
    if (random() < 0.5) return [created];
    task.assignee = pick(USERS);
    const assigned = ofTask('assigned', task);
    return random() < 0.5 ? [created, assigned] : [assigned, created];
  }

  function act(task) {
    const verb = pick(['assigned', 'assigned', 'released', 'transferred', 'urged', 'approved', 'rejected', 'skipped']);
    if (verb === 'released') task.assignee = null;
    if (verb === 'assigned' || verb === 'transferred') task.assignee = pick(USERS);
    task.isOpen = !['approved', 'rejected', 'skipped'].includes(verb);
    return [ofTask(verb === 'released' ? 'assigned' : verb, task)];
  }

  function stop() {
    const result = pick(['returned', 'returned', 'rejected', 'withdrawn', 'approved']);
    for (const task of tasks.values()) task.isOpen = false;
    [isRunning, isOver] = [false, result === 'approved'];
    return [stamp(flow.ended(result))];
  }

  /** Task ids start again. */
  function submit() {
    tasks.clear();
    [isRunning, round] = [true, round + 1];
    return [stamp(flow.created())];
  }

  /** An earlier event again. Under a new id, only one that could be known for late. */
  function repeat() {
    const { event, task, ...then } = pick(published);
    const isResult = event.instance && event.type !== 'instance.created';
    const later = then.round === round ? task : isResult ? firstOf(then.round + 1) : lastOf(then.round);
    const isOlder = hasClock && then.second < (later?.second ?? 0);
    const isOfEnded = task && !task.isOpen && then.round === round && (hasClock || isRunning);
    return [isOlder || isOfEnded ? { ...event, eventId: undefined } : event];
  }
  const firstOf = (number) => published.find((each) => each.round === number);
  const lastOf = (number) => published.findLast((each) => each.round === number);

  return {
    instanceId: flow.instanceId,
    get round() {
      return round;
    },
    next() {
      if (random() < 0.4) second += 1;
      const roll = random();
      if (published.length > 0 && (roll < 0.25 || isOver)) return repeat();
      if (!isRunning) return submit();
      if (roll > 0.93) return stop();
      return roll < 0.4 || openTasks().length === 0 ? create() : act(pick(openTasks()));
    },
    /** Each is `instance task user`. */
    mayAct: () =>
      openTasks().flatMap(({ id, assignee, candidates }) =>
        (assignee ? [assignee] : candidates).map((user) => `${flow.instanceId} ${id} ${user}`),
      ),
  };
}

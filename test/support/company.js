// A company whose approvals are played at random. It keeps its own books, with which the reports are compared.

/** Around the night in which Berlin's clocks go forward, and the end of that month. */
const FIRST_MS = Date.parse('2026-03-27T00:00:00Z');
const HOUR_MS = 3_600_000;
const NEVER_DUE = '2999-01-01T00:00:00Z';

/** Cents, as a form holds them. Some have more digits than a double. */
export const showCents = (cents) =>
  `${cents < 0n ? '-' : ''}${String(cents < 0n ? -cents : cents)
    .padStart(3, '0')
    .replace(/..$/, '.$&')}`;

/** Amounts travel as JSON numbers with all their digits, or as text. */
export const toBody = (events) => JSON.stringify(events).replace(/"#(-?[\d.]+)"/g, '$1');

export function playApproval(instanceId, random) {
  const pick = (items) => items[Math.floor(random() * items.length)];
  const definitionId = pick(['purchase', 'payment']);
  let at = FIRST_MS + Math.floor(random() * 7 * 24) * HOUR_MS;
  const books = { instanceId, definitionId, startedAt: at, outcome: 'open', events: [], tasks: [] };
  let [cents, written] = [];
  const wait = () => {
    const ms = 3_000 + Math.floor(random() * 20 * HOUR_MS);
    at += ms;
    return ms;
  };
  function publish(type, fields) {
    const eventId = `${instanceId}-${books.events.length}`;
    const event = { eventId, type, instanceId, definitionId, occurredAt: new Date(at).toISOString(), ...fields };
    books.events.push({ event, at, cents });
  }
  const publishInstance = (type, status, hasForm) =>
    publish(type, {
      instance: {
        title: `单据 ${instanceId}`,
        status,
        initiatorId: 1,
        ...(hasForm && { serialNo: `S${instanceId}`, formData: { 金额: written } }),
      },
    });

  /** Gives how the task ended. */
  function playTask(id) {
    const task = { nodeKey: `step${id}`, isLate: random() < 0.5, outcome: 'open', msByHolder: new Map() };
    const dueAt = task.isLate ? new Date(at).toISOString() : NEVER_DUE;
    const tell = (verb, status = 'pending') =>
      publish(`task.${verb}`, {
        task: { id, nodeKey: task.nodeKey, status, assigneeId: task.holderId, candidateIds: [11, 12], dueAt },
      });
    const hold = () => task.msByHolder.set(task.holderId, (task.msByHolder.get(task.holderId) ?? 0) + wait());
    books.tasks.push(task);
    task.holderId = pick([null, 11, 12, 13]);
    tell('created');
    if (random() < 0.05) return task.outcome;
    while (task.holderId === null || random() < 0.35) {
      hold();
      const verb = task.holderId === null ? 'assigned' : 'transferred';
      task.holderId = pick([11, 12, 13].filter((other) => other !== task.holderId));
      tell(verb);
    }
    task.outcome = pick([
      'approved',
      'approved',
      'approved',
      'approved',
      'rejected',
      'returned',
      'returned',
      'withdrawn',
      'open',
    ]);
    if (task.outcome !== 'open') hold();
    if (task.outcome === 'approved' || task.outcome === 'rejected') tell(task.outcome, task.outcome);
    return task.outcome;
  }

  // Task ids start again in each round.
  do {
    if (books.outcome !== 'open') wait();
    cents = pick([1n, 1n, -1n]) * (BigInt(Math.floor(random() * 1e6)) + pick([0n, 900719925474099300n]));
    written = pick(['#', '']) + showCents(cents);
    publishInstance('instance.created', 'running', true);
    books.outcome = playTask(1);
    if (books.outcome === 'approved') books.outcome = playTask(2);
    if (books.outcome !== 'open') publishInstance(`instance.${books.outcome}`, books.outcome, random() < 0.5);
  } while (books.outcome === 'returned' && random() < 0.7);
  books.ms = at - books.startedAt;
  return books;
}

const IS_TIMED = ['approved', 'rejected', 'returned'];

/** What each row of a report counts: its group, its approval, how it ended, and how long it took. */
export function listCounted(approvals, groupBy) {
  return approvals.flatMap(({ instanceId, definitionId, startedAt, outcome, ms, tasks }) => {
    const item = (group, ending, time, isLate) => ({
      group,
      instanceId,
      outcomes: [ending, ...(ending === 'open' && isLate ? ['overdue'] : [])],
      ms: IS_TIMED.includes(ending) || ending === 'passedOn' ? time : undefined,
    });
    const month = new Date(startedAt).toLocaleDateString('sv', { timeZone: 'Europe/Berlin' }).slice(0, 7);
    if (groupBy === 'month') return item({ month }, outcome, ms, tasks.at(-1).isLate);
    if (groupBy === 'definition') return item({ definitionId }, outcome, ms, tasks.at(-1).isLate);
    return tasks.flatMap(({ nodeKey, holderId: last, outcome: ending, msByHolder, isLate }) => {
      const total = [...msByHolder.values()].reduce((sum, each) => sum + each, 0);
      if (groupBy === 'node') return item({ definitionId, nodeKey }, ending, total, isLate);
      return [...new Set([...msByHolder.keys(), last])].map((holderId) =>
        item({ holderId }, holderId === last ? ending : 'passedOn', msByHolder.get(holderId), isLate),
      );
    });
  });
}

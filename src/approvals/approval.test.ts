import { expect, it } from 'vitest';
import { chance } from '../../test/chaos/random.js';
import { Engine } from '../../test/support/engine.js';
import { statementOf } from '../events/facts.ts';
import { eventSchema } from '../events/schema.ts';
import { Approval, approvalOf } from './approval.ts';
import { historyOf } from './history.ts';

function factsOf(events) {
  return events.map((event, index) => ({
    ...statementOf(eventSchema.parse(event), event, 0, 'UTC'),
    ...{ id: index + 1, seq: index + 1, at: event.occurredAt },
  }));
}

function* randomApprovals(gaps) {
  for (let seed = 1; seed <= 300; seed += 1) {
    let draws = 0;
    const engine = new Engine(seed, () => chance(seed, draws++), gaps);
    for (let steps = seed % 12; steps > 0; steps -= 1) engine.step();
    yield [engine, [...new Set(engine.takeEvents())]];
  }
}

/** What is said of an approval, without the order of what nothing orders. */
function said(events) {
  const { approval, entries } = historyOf(factsOf(events));
  const { status, round, formHash, stop } = approval.state;
  return {
    ...{ status, round, formHash, result: stop?.result },
    tasks: [...approval.tasks.values()].map((task) => `${task.taskId} ${task.status} ${task.assigneeId}`).sort(),
    entries: entries.map((each) => JSON.stringify([each.round, each.action, each.taskId, each.user, each.form])).sort(),
  };
}

it('any order of arrival ends in the same approval', () => {
  for (const [engine, events] of randomApprovals([1, 5])) {
    const inOrder = events.toSorted((a, b) => a.eventId.localeCompare(b.eventId, 'en', { numeric: true }));
    expect(said(events), `seed ${engine.id}`).toEqual(said(inOrder));
  }
});

it('a fact that is appended gives what starting over would', () => {
  let appended = 0;
  for (const [engine, events] of randomApprovals([0, 1])) {
    const facts = factsOf(events.toSorted((a, b) => a.occurredAt - b.occurredAt));
    let approval = new Approval();
    for (const [index, fact] of facts.entries()) {
      const whole = approvalOf(facts.slice(0, index + 1));
      if (approval.append(fact)) appended += 1;
      else approval = whole;
      expect([approval.state, approval.tasks], `seed ${engine.id}, fact ${fact.id}`).toEqual([
        whole.state,
        whole.tasks,
      ]);
    }
  }
  expect(appended).toBeGreaterThan(2_000);
});

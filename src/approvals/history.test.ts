// What the history makes of the tasks that events list.
import { expect, it } from 'vitest';
import { statementOf } from '../events/facts.ts';
import { eventSchema } from '../events/schema.ts';
import { historyOf } from './history.ts';

const timeOf = (second) => second && 1_773_018_930_000 + 1000 * second;
const task = (status, assigneeId, second) => ({ id: 1, nodeKey: 'n', status, assigneeId, actionAt: timeOf(second) });
const instance = (amount, tasks) => ({
  title: 'Purchase',
  status: 'running',
  initiatorId: 3,
  formData: { amount },
  tasks,
});

/** Each event is `[second, type, fields]`. They follow a submission of 100, whose task is user 11's. */
function approvalsAfter(...events) {
  const first = [
    [1, 'instance.created', { instance: instance(100) }],
    [1, 'task.created', { task: task('pending', 11) }],
  ];
  const facts = [...first, ...events].map(([second, type, fields], index) => {
    const event = { type, eventId: `${index}`, instanceId: 1, definitionId: 'purchase', ...fields };
    return {
      ...statementOf(eventSchema.parse(event), event, 0, 'UTC'),
      id: index + 1,
      seq: index + 1,
      at: timeOf(second),
    };
  });
  return historyOf(facts)
    .entries.filter(({ action }) => action === 'approved')
    .map(({ round, user, isFormInDoubt = false }) => ({ round, userId: user?.id, isFormInDoubt }));
}

it.each([
  [100, 10, false],
  [900, 10, true],
  [900, undefined, true],
  [900, 17, false],
  [100, 25, false],
])(
  'a later list corrects the round before: edited to %i at 15, approved at %s, in doubt: %s',
  (amount, second, isFormInDoubt) => {
    const approvals = approvalsAfter(
      [15, 'task.urged', { task: task('pending', 11), instance: instance(amount) }],
      [20, 'instance.returned', { instance: instance(amount) }],
      [30, 'instance.created', { instance: instance(200, [task('approved', 11, second)]) }],
    );
    expect(approvals).toEqual([{ round: 1, userId: '11', isFormInDoubt }]);
  },
);

it('a listed decision from after the resubmission is of the new round', () => {
  const approvals = approvalsAfter(
    [20, 'instance.returned', { instance: instance(100) }],
    [21, 'instance.created', { instance: instance(200) }],
    [21, 'instance.approved', { instance: instance(200, [task('approved', 11, 21)]) }],
  );
  expect(approvals).toMatchObject([{ round: 2 }]);
});

it.each([1, -1])("a decision's event finds its decider among the rows of its id, in order %i", (order) => {
  const rows = [task('rejected', 11), task('approved', 12)].sort((a, b) => order * (a.assigneeId - b.assigneeId));
  const approvals = approvalsAfter([20, 'task.approved', { task: task('approved'), instance: instance(100, rows) }]);
  expect(approvals).toMatchObject([{ userId: '12' }]);
});

it.each([1, -1])('two endings of one id at one time name no decider, in order %i', (order) => {
  const rows = [task('skipped', 11, 20), task('approved', 12, 20)].sort(
    (a, b) => order * (a.assigneeId - b.assigneeId),
  );
  expect(approvalsAfter([20, 'instance.approved', { instance: instance(100, rows) }])).toEqual([]);
});

// Cases that depend on what falls in one millisecond, which a real engine cannot be made to repeat.
import { expect, it } from 'vitest';
import { RawJson, stringifyExact } from '../../json/raw.ts';
import { CamundaApproval } from './approval.ts';
import { Mapping } from './mapping.ts';
import { Model } from './model.ts';
import { formatDate } from './rest.ts';
import { listHandovers } from './tasks.ts';
import { toTypedValues } from './writes.ts';

const span = (from, to) => ({ startTime: formatDate(from), endTime: to ? formatDate(to) : null });
const link = (at, operationType, userId) => ({
  id: userId,
  time: formatDate(at),
  type: 'assignee',
  operationType,
  userId,
});
const update = (at, activityInstanceId, name, value) => ({ at, activityInstanceId, name, value, isGlobal: true });
const task = (id, from, to, more) => ({
  id,
  activityInstanceId: id,
  taskDefinitionKey: id,
  links: [],
  ...span(from, to),
  ...more,
});
const VERDICTS = { approve: { verdict: 'yes' }, reject: { verdict: 'no', again: true } };

async function eventsOf(tasks, updates = [], others = []) {
  const activities = [
    ...tasks.map((each) => ({
      ...each,
      activityId: each.id,
      activityName: null,
      parentActivityInstanceId: 'p',
      activityType: 'userTask',
    })),
    ...others,
  ];
  const record = { process: { id: 'p', ...span(1) }, activities, tasks, updates };
  const people = { nameOf: async () => undefined };
  return (await new CamundaApproval(record, new Mapping(VERDICTS, undefined), people).toHistory()).events;
}

it('finds the holder of a task that changed hands within a millisecond, in whatever order the rows come', () => {
  const links = [link(5, 'delete', 'away'), link(5, 'add', 'mia'), link(5, 'add', 'away')];
  for (const each of [links, links.toReversed()])
    expect(listHandovers(task('a', 5, 0, { links: each }))).toMatchObject([{ assignee: 'mia' }]);
});

it('gives a decision the amount that was decided, though the next step changes it in the same millisecond', async () => {
  const events = await eventsOf(
    [task('a', 5, 9, { deleteReason: 'completed' }), task('b', 9)],
    [update(1, 'p', 'amount', 100), update(9, 'fee', 'amount', 130)],
    [{ id: 'fee', activityId: 'fee', activityType: 'serviceTask', ...span(9, 9) }],
  );
  expect(events.map(({ instance }) => instance.formData.amount)).toEqual([100, 100, 100, 100, 100, 130, 130]);
});

it('begins a task before it ends it', async () => {
  const types = (await eventsOf([task('a', 5, 5)])).map(({ type }) => type);
  expect(types).toEqual(['instance.created', 'node.entered', 'task.created', 'task.skipped', 'node.left']);
});

it("does not give a delegate's comment as the decider's", async () => {
  const links = [link(5, 'add', 'del'), link(50, 'delete', 'del'), link(50, 'add', 'mia')];
  const decided = task('a', 5, 90, { deleteReason: 'completed', assignee: 'mia', links });
  const events = await eventsOf([decided], [update(50, 'a', 'comment', 'I would not')]);
  expect(events.at(-2)).toMatchObject({ type: 'task.approved', comment: undefined });
});

it('takes neither a third answer, a part of a rejection nor one that was left standing for an approval', () => {
  const model = new Model(
    `<userTask id="a"/><sequenceFlow sourceRef="a" targetRef="b">#{verdict == 'yes'}</sequenceFlow>`,
    'p',
  );
  const verdictOf = (set, standing = {}) => new Mapping(VERDICTS, model).verdictOfTask('a', set, () => standing);
  expect([{ verdict: 'rework' }, { verdict: 'no' }, {}].map((set) => verdictOf(set))).toEqual([
    'skipped',
    'rejected',
    'approved',
  ]);
  expect(verdictOf({}, { verdict: 'no' })).toBe('skipped');
});

it('writes a number as text only if the engine would lose a digit of it', () => {
  const written = ['10.50', '9007199254740993', '12345678901234567.89', '99999999999999999999'].map((digits) =>
    stringifyExact(toTypedValues({ amount: new RawJson(digits) }).amount.value),
  );
  expect(written).toEqual(['10.50', '9007199254740993', '"12345678901234567.89"', '"99999999999999999999"']);
});

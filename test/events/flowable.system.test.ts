// The Flowable adapter, between the real engine and a real bus.
import { beforeAll, describe, expect, it } from 'vitest';
import { signatureOf, unixNow } from '../../src/outbound/signature.ts';
import { ownBus } from '../support/bus.js';
import { ADMIN_KEY, EVENTS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import {
  buildHost,
  HOST_SECRET,
  launchHost,
  newJdbcUrl,
  outline,
  purchase,
  startHost,
  TENANT,
  useFlowable,
} from '../support/flowable.js';
import { describeWith } from '../support/needs.js';
import { owned, ownServe } from '../support/processes.js';
import { freePort, until } from '../support/wait.js';

const JAVA = ['java', 'javac', 'mvn'];
const STARTED = ['instance.created', 'node.entered manager', 'task.created manager mia'];
const MANAGER_REJECTS = ['task.rejected manager mia', 'node.left manager', 'instance.rejected'];

const ofType = (events, type) => events.filter((event) => event.type === type);
const story = (history) => history.map(({ round, action, userId }) => [round, action, userId].join(' ').trim());

function approvals(world) {
  it('carries a purchase through a countersign and a candidate group, from cards', async () => {
    const { host, api } = world;
    await api.put('/api/workflows/definitions/purchase', { settings: { cardFields: ['amount'] } });
    const id = await host.startPurchase();
    expect(await world.openCard('mia', id)).toMatchObject({
      title: '笔记本电脑 (PO-7)',
      nodeName: '经理审批',
      fields: [{ name: 'amount', value: '25800' }],
    });
    const managerTask = await host.task(id, 'mia');
    expect(await world.press('mia', id, 'approve', '同意')).toMatchObject({ status: 200 });
    expect(await host.step('comments', { id: managerTask })).toEqual(['mia: 同意']);
    for (const user of ['sam', 'sue']) expect(await world.press(user, id, 'approve')).toMatchObject({ status: 200 });
    expect(await world.openCard('finn', id)).toMatchObject({ nodeName: '财务审批' });
    expect(await world.press('fay', id, 'approve')).toMatchObject({ status: 200 });
    expect(await world.cards('finn', id)).toMatchObject([{ state: 'closed' }]);

    const events = await world.events(id);
    expect(outline(events)).toEqual([
      ...STARTED,
      'task.approved manager mia',
      'node.left manager',
      'node.entered countersign',
      'task.created countersign sam',
      'task.created countersign sue',
      'task.approved countersign sam',
      'task.approved countersign sue',
      'node.left countersign',
      'node.entered finance',
      'task.created finance',
      'task.assigned finance fay',
      'task.approved finance fay',
      'node.left finance',
      'instance.approved',
    ]);
    expect(events[3]).toMatchObject({ actor: { userId: 'mia', name: '米娅' }, comment: '同意' });
    expect(events.at(-1)).toMatchObject({
      tenantId: TENANT,
      definitionId: 'purchase',
      instance: { status: 'approved', initiatorId: 'ivy', definitionName: '采购申请', bizId: 'PO-7' },
    });
    for (const { instance } of events) expect(instance.formData).toEqual({ amount: 25800 });
    expect(story(await world.history(id))).toEqual([
      '1 submitted ivy',
      '1 approved mia',
      '1 approved sam',
      '1 approved sue',
      '1 claimed fay',
      '1 approved fay',
      '1 finished fay',
    ]);
  });

  it('adds and drops signers, and skips the rest when one rejects', async () => {
    const { host } = world;
    const id = await host.startPurchase();
    await host.decide(id, 'mia', 'approved');
    await host.step('addSigner', { id, user: 'sam', value: 'sid' });
    await host.step('dropSigner', { id: await host.task(id, 'sue'), user: 'sam' });
    expect(await world.cards('sue', id)).toMatchObject([{ state: 'closed' }]);
    expect(await world.press('sid', id, 'reject', '太贵')).toMatchObject({ status: 200 });

    expect(await world.cards('sam', id)).toMatchObject([{ state: 'closed', ending: 'skipped' }]);
    expect(outline(await world.events(id)).slice(8)).toEqual([
      'task.addSigned countersign sid',
      'task.reduceSigned countersign sue',
      'task.rejected countersign sid',
      'task.skipped countersign sam',
      'node.left countersign',
      'instance.rejected',
    ]);
  });

  it('follows a claim, an unclaim and transfers', async () => {
    const { host } = world;
    const { instanceId, taskId: id } = await host.purchaseAtFinance();
    const holders = async () => {
      const users = ['fay', 'finn', 'tia', 'ted'];
      const cards = await Promise.all(users.map((user) => world.openCard(user, instanceId)));
      return users.filter((_, index) => cards[index]);
    };
    expect(await holders()).toEqual(['fay', 'finn']);
    await host.step('claim', { id, user: 'fay' });
    expect(await holders()).toEqual(['fay']);
    await host.step('unclaim', { id, user: 'fay' });
    expect(await holders()).toEqual(['fay', 'finn']);
    await host.step('claim', { id, user: 'finn' });
    await host.step('comment', { id, user: 'finn', value: '请代办' });
    await host.step('assign', { id, user: 'finn', value: 'tia' });
    expect(await holders()).toEqual(['tia']);
    await host.step('saveAssignee', { id, user: 'admin', value: 'ted' });
    expect(await holders()).toEqual(['ted']);
    await host.decide(instanceId, 'ted', 'approved');

    const events = (await world.events(instanceId)).filter(({ task }) => task?.id === id);
    expect(events).toMatchObject([
      { type: 'task.created', task: { assigneeId: null, candidateIds: ['fay', 'finn'] } },
      { type: 'task.assigned', task: { assigneeId: 'fay' } },
      { type: 'task.assigned', task: { assigneeId: null, candidateIds: ['fay', 'finn'] }, actor: { userId: 'fay' } },
      { type: 'task.assigned', task: { assigneeId: 'finn' } },
      { type: 'task.transferred', task: { assigneeId: 'tia' }, actor: { userId: 'finn' }, comment: '请代办' },
      { type: 'task.transferred', task: { assigneeId: 'ted' }, actor: { userId: 'tia' } },
      { type: 'task.approved', actor: { userId: 'ted' } },
    ]);
    expect(events.at(-1)).not.toHaveProperty('comment');
    expect(story(await world.history(instanceId)).slice(3, -2)).toEqual([
      '1 claimed fay',
      '1 released fay',
      '1 claimed finn',
      '1 transferred finn',
      '1 transferred tia',
    ]);
  });

  it("hands a delegated task back to its owner from the delegate's card", async () => {
    const { host } = world;
    const id = await host.startPurchase();
    await host.step('delegate', { id: await host.task(id, 'mia'), user: 'mia', value: 'dan' });
    expect(await world.openCard('mia', id)).toBeUndefined();
    expect(await world.press('dan', id, 'reject', '建议驳回')).toMatchObject({ status: 200 });
    expect(await world.openCard('dan', id)).toBeUndefined();
    expect(await world.press('mia', id, 'approve')).toMatchObject({ status: 200 });

    expect((await world.events(id)).slice(3, 6)).toMatchObject([
      { type: 'task.transferred', actor: { userId: 'mia' }, task: { assigneeId: 'dan', delegation: 'pending' } },
      { type: 'task.transferred', comment: '建议驳回', task: { assigneeId: 'mia', delegation: 'resolved' } },
      { type: 'task.approved', actor: { userId: 'mia' } },
    ]);
  });

  it('starts a new round after a return and a resubmission', async () => {
    const { host } = world;
    const id = await host.startPurchase();
    await host.decide(id, 'mia', 'approved');
    await host.decide(id, 'sam', 'returned', '请降价');
    expect(await world.openCard('sue', id)).toBeUndefined();
    expect(await host.call('getInstance', { instanceId: id })).toMatchObject({
      instance: { status: 'returned', tasks: [] },
    });
    await host.step('complete', { id: await host.task(id, 'revise'), user: 'ivy', variables: { amount: 19800 } });
    expect(await world.press('mia', id, 'reject', '仍然太贵')).toMatchObject({ status: 200 });

    const events = await world.events(id);
    expect(outline(events).slice(8)).toEqual([
      'task.skipped countersign sam',
      'task.skipped countersign sue',
      'node.left countersign',
      'instance.returned',
      ...STARTED,
      ...MANAGER_REJECTS,
    ]);
    expect(ofType(events, 'instance.created').map(({ instance }) => instance.formData.amount)).toEqual([25800, 19800]);
    const history = await world.history(id);
    expect(history.filter(({ action }) => /^re(turned|submitted|jected)$/.test(action))).toMatchObject([
      { round: 1, action: 'returned', userId: 'sam', comment: '请降价' },
      { round: 2, action: 'resubmitted', userId: 'ivy', changes: [{ field: 'amount', from: 25800, to: 19800 }] },
      { round: 2, action: 'rejected', userId: 'mia' },
    ]);
  });

  it('takes a jump to the revision task as a return, and giving up there as a withdrawal', async () => {
    const { host } = world;
    const id = await host.startPurchase();
    await host.step('comment', { id: await host.task(id, 'mia'), user: 'mia', value: '缺发票' });
    await host.step('moveToRevise', { id, user: 'mia', value: 'manager' });
    await host.decide(id, 'ivy', 'withdrawn');

    const events = await world.events(id);
    expect(outline(events).slice(3)).toEqual([
      'task.skipped manager mia',
      'node.left manager',
      'instance.returned',
      'instance.withdrawn',
    ]);
    expect(events.at(-2)).toMatchObject({ actor: { userId: 'mia' }, comment: '缺发票' });
  });

  it('skips the open tasks of a cancelled instance, and keeps its form', async () => {
    const { host } = world;
    const id = await host.startPurchase({ lines: [{ price: 1 }] });
    await host.decide(id, 'mia', 'approved');
    await host.step('cancel', { id, user: 'ivy', value: '不买了' });

    const events = (await world.events(id)).slice(8);
    expect(outline(events.slice(0, 2)).sort()).toEqual([
      'task.skipped countersign sam',
      'task.skipped countersign sue',
    ]);
    expect(events.slice(2)).toMatchObject([
      { type: 'node.left', nodeKey: 'countersign' },
      { type: 'instance.withdrawn', actor: { userId: 'ivy' }, comment: '不买了' },
    ]);
    for (const { instance } of events) expect(instance.formData).toEqual({ amount: 25800, lines: [{ price: 1 }] });
    expect(await world.cards('sam', id)).toMatchObject([{ state: 'closed' }]);
  });

  it('leaves a node once and after its tasks, when a cancellation, a jump or a deadline ends it', async () => {
    const { host } = world;
    const after = async (id, count) => outline(await world.events(id)).slice(count);
    const cancelled = await host.startPurchase();
    await host.step('cancel', { id: cancelled });
    expect(await after(cancelled, 3)).toEqual(['task.skipped manager mia', 'node.left manager', 'instance.withdrawn']);

    const moved = await host.startPurchase({ _signers: ['sam'] });
    await host.decide(moved, 'mia', 'approved');
    await host.step('moveToRevise', { id: moved, user: 'sam', value: 'countersign' });
    expect(await after(moved, 7)).toEqual([
      'task.skipped countersign sam',
      'node.left countersign',
      'instance.returned',
    ]);

    const late = await host.step('start', { id: 'visit' });
    await host.step('fireTimer', { id: late });
    await host.decide(late, 'gus', 'approved');
    await host.decide(late, 'gil', 'approved');
    expect(await after(late, 3)).toEqual([
      'task.skipped desk dot',
      'node.left desk',
      'node.entered guards',
      'task.created guards gus',
      'task.approved guards gus',
      'task.created guards gil',
      'task.approved guards gil',
      'node.left guards',
      'instance.approved',
    ]);
  });

  it("counts a called process's tasks as the caller's, and a first visit to the initiator as no return", async () => {
    const { host } = world;
    const id = await host.step('start', { id: 'leave' });
    await host.step('complete', { id: await host.task(id, 'fillIn'), variables: { days: [1, 2] } });
    await host.step('removeCandidate', { id: await host.task(id, 'hr'), value: 'hana' });
    expect(await world.press('100234', id, 'approve')).toMatchObject({ status: 200 });

    const events = await world.events(id);
    expect(events).toMatchObject([
      { type: 'instance.created', tenantId: TENANT, instance: { title: 'leave', initiatorId: 'system' } },
      { type: 'node.entered', nodeName: 'hr' },
      { type: 'task.created', definitionId: 'leave', task: { candidateIds: ['100234', 'hana'] } },
      { type: 'task.assigned', task: { candidateIds: ['100234'] } },
      { type: 'task.assigned', task: { assigneeId: '100234' } },
      { type: 'task.approved' },
      { type: 'node.left' },
      { type: 'instance.approved', instance: { formData: { days: [1, 2] } } },
    ]);
  });

  it('offers a task to 500 of its candidates, and lets any of them act', async () => {
    const { host } = world;
    const { instanceId, taskId } = await host.purchaseAtFinance();
    await host.step('addGroup', { id: taskId, value: 'everyone' });
    const { candidateIds } = (await world.events(instanceId)).at(-1).task;
    expect(candidateIds).toHaveLength(500);
    expect(candidateIds).not.toContain('user-99');
    const input = { instanceId, taskId, userId: 'user-99', decision: 'approve' };
    expect(await host.call('actOnTask', input)).toMatchObject({ status: 200 });
  });

  it("writes numbers exactly, and leaves out the engine's variables and the host's objects", async () => {
    const { host, api } = world;
    const id = await host.startPurchase();
    await host.step('setJavaValues', { id });
    await host.decide(id, 'mia', false);
    const { type, eventId } = (await world.events(id)).at(-1);
    expect(type).toBe('instance.rejected');
    expect((await api.request('GET', `${EVENTS}/${eventId}`)).text).toContain(
      '"formData":{"account":9007199254740993,"address":{"city":"上海\\uD83D\\uDE00"},' +
        '"amount":12345678901234567890.10,"due":"2026-03-09","lines":[{"price":10.50}],"note":null,' +
        '"ratio":"NaN","round":1000,"sent":"1970-01-01T00:00:00Z"}',
    );
  });

  it('never guesses an outcome, and ignores a process that is no approval', async () => {
    const { host } = world;
    const id = await host.step('start', { id: 'contract' });
    await expect(host.decide(id, 'lee', 'maybe')).rejects.toThrow(/outcome.* is .*maybe.* at .*legal/);
    await host.step('complete', { id: await host.task(id, 'lee') });
    await expect(host.step('complete', { id: await host.task(id, 'tom') })).rejects.toThrow(/is not set at .*signed/);
    expect(outline(await world.events(id)).slice(5)).toEqual(['task.approved legal lee', 'node.left legal']);

    const chore = await host.step('start', { id: 'chore' });
    await host.decide(chore, 'mia', 'swept');
    expect(await world.events(chore)).toEqual([]);
  });
}

function changedForms(world) {
  beforeAll(async () => {
    for (const key of ['purchase', 'leave', 'contract']) {
      await world.api.put(`/api/workflows/definitions/${key}`, { settings: { cardFields: ['amount'] } });
    }
  });
  const set = (id, variables) => ({ action: 'set', id, variables });
  const run = (...steps) => world.host.step('transaction', { steps });

  async function eventsAfter(id, change) {
    const { length } = await world.events(id);
    await change();
    return (await world.events(id)).slice(length);
  }

  /** `change` must set the amount to 99000. Gives its one event. */
  async function expectNewCards(id, users, change) {
    const old = await Promise.all(users.map((user) => world.openCard(user, id)));
    const [history, notifications] = [await world.history(id), await world.notifications(id)];
    expect(notifications).not.toEqual([]);
    const events = await eventsAfter(id, change);
    expect(events).toMatchObject([{ type: 'task.assigned', instance: { formData: { amount: 99000 } } }]);

    for (const [index, user] of users.entries()) {
      expect((await world.cards(user, id)).slice(0, 2)).toMatchObject([
        { state: 'open', fields: [{ name: 'amount', value: '99000' }] },
        { id: old[index].id, state: 'closed', ending: 'revised', fields: [{ name: 'amount', value: '25800' }] },
      ]);
      expect(await world.pressCard(user, old[index], 'approve')).toMatchObject({ status: 409 });
    }
    const changes = expect.arrayContaining([{ field: 'amount', from: 25800, to: 99000 }]);
    expect(await world.history(id)).toEqual([...history, expect.objectContaining({ action: 'formChanged', changes })]);
    // The cards show the amount, so each holder gets one more to-do.
    expect(await world.notifications(id)).toHaveLength(notifications.length + users.length);
    expect(await world.press(users[0], id, 'approve')).toMatchObject({ status: 200 });
    return events[0];
  }

  it('replaces the card of a held task', async () => {
    const id = await world.host.startPurchase();
    const change = () => world.host.step('set', { id, user: 'mia', variables: { amount: 99000 } });
    expect(await expectNewCards(id, ['mia'], change)).toMatchObject({ task: { assigneeId: 'mia' } });
  });

  it('replaces the cards of an unclaimed task, after updateField', async () => {
    const { instanceId } = await world.host.purchaseAtFinance();
    const change = () => world.host.call('updateField', { instanceId, fields: { amount: 99000 } });
    const { task } = await expectNewCards(instanceId, ['fay', 'finn'], change);
    expect(task).toMatchObject({ assigneeId: null, candidateIds: ['fay', 'finn'] });
  });

  it('replaces the card of a claimed task', async () => {
    const { instanceId, taskId } = await world.host.purchaseAtFinance();
    await world.host.step('claim', { id: taskId, user: 'fay' });
    await expectNewCards(instanceId, ['fay'], () => run(set(instanceId, { amount: 99000 })));
  });

  async function transferredPurchase() {
    const id = await world.host.startPurchase();
    await world.host.step('assign', { id: await world.host.task(id, 'mia'), user: 'mia', value: 'tia' });
    return id;
  }

  it('replaces the card of a transferred task', async () => {
    const id = await transferredPurchase();
    const history = await world.history(id);
    await run(set(id, { amount: 99000 }));
    expect(await world.cards('tia', id)).toMatchObject([
      { state: 'open', fields: [{ name: 'amount', value: '99000' }] },
      { state: 'closed', ending: 'revised' },
    ]);
    expect(await world.history(id)).toEqual([...history, expect.objectContaining({ action: 'formChanged' })]);
  });

  it('does not tell the holder of a transferred task of the transfer again', async () => {
    const id = await transferredPurchase();
    await expectNewCards(id, ['tia'], () => run(set(id, { amount: 99000 })));
  });

  it("replaces every signer's card with one event for two changes", async () => {
    const id = await world.host.startPurchase();
    await world.host.decide(id, 'mia', 'approved');
    await expectNewCards(id, ['sam', 'sue'], () => run(set(id, { amount: 1 }), set(id, { amount: 99000, note: 'x' })));
  });

  it("replaces the cards of a called process's task", async () => {
    const { host } = world;
    const id = await host.step('start', { id: 'leave', variables: { amount: 25800 } });
    await host.step('complete', { id: await host.task(id, 'fillIn') });
    await expectNewCards(id, ['hana', '100234'], () => run(set(id, { amount: 99000 })));
  });

  it('publishes a new field and a removed one', async () => {
    const id = await world.host.startPurchase();
    const events = await eventsAfter(id, async () => {
      await run(set(id, { note: 'urgent' }));
      await run({ action: 'remove', id, value: 'amount' });
    });
    expect(events.map(({ instance }) => instance.formData)).toEqual([
      { amount: 25800, note: 'urgent' },
      { note: 'urgent' },
    ]);
  });

  it('publishes nothing for the same values, or for what is no form data', async () => {
    const { host } = world;
    const id = await host.startPurchase({ address: { city: '上海', floor: 3 } });
    const events = await eventsAfter(id, async () => {
      await run(set(id, { amount: 25800, address: { floor: 3, city: '上海' } }));
      await host.http.post('/steps', `{"action":"set","id":"${id}","variables":{"amount":25800.00}}`);
      await run(set(id, { amount: 1 }), set(id, { amount: 25800 }));
      await run(set(id, { password: 'secret', _switch: true, outcome: 'approved' }));
      await host.step('setOnTask', { id: await host.task(id, 'mia'), variables: { amount: 1 } });
    });
    expect(events).toEqual([]);
    const twice = async () => {
      for (const _time of [1, 2]) await host.step('setJavaValues', { id });
    };
    expect(await eventsAfter(id, twice)).toHaveLength(1);
  });

  it("publishes nothing while only the initiator has a task, or at the instance's end or after it", async () => {
    const { host } = world;
    const id = await host.startPurchase();
    await host.decide(id, 'mia', 'returned');
    expect(await eventsAfter(id, () => run(set(id, { amount: 1 })))).toEqual([]);

    const ending = await host.startPurchase();
    const events = await eventsAfter(ending, async () => {
      await run(set(ending, { amount: 1 }), { action: 'cancel', id: ending });
      await expect(run(set(ending, { amount: 2 }))).rejects.toThrow(/doesn't exist/);
    });
    expect(outline(events)).toEqual(['task.skipped manager mia', 'node.left manager', 'instance.withdrawn']);
  });

  it("adds an event only if the command's others lack the new form", async () => {
    const { instanceId: id, taskId } = await world.host.purchaseAtFinance();
    const amountsAfter = async (...steps) =>
      (await eventsAfter(id, () => run(...steps))).map(({ instance }) => instance.formData.amount);
    expect(await amountsAfter(set(id, { amount: 1 }), { action: 'addGroup', id: taskId, value: 'none' })).toEqual([1]);
    expect(await amountsAfter(set(id, { amount: 2 }), { action: 'claim', id: taskId, user: 'fay' })).toEqual([2]);
    expect(await amountsAfter({ action: 'unclaim', id: taskId }, set(id, { amount: 3 }))).toEqual([2, 3]);
    expect(await world.openCard('finn', id)).toMatchObject({ fields: [{ name: 'amount', value: '3' }] });
  });

  it('fails a decision that was under way when the form changed', async () => {
    const { host } = world;
    const id = await host.step('start', { id: 'contract', variables: { amount: 25800, outcome: 'approved' } });
    const decision = run({ action: 'complete', id: await host.task(id, 'tom') }, { action: 'hold' }).catch(String);
    await until(() => host.step('isHolding'));
    await run(set(id, { amount: 99000 })).finally(() => host.step('release'));

    expect(await decision).toMatch(/OptimisticLocking/);
    for (const user of ['lee', 'tom']) {
      expect(await world.openCard(user, id)).toMatchObject({ fields: [{ name: 'amount', value: '99000' }] });
    }
  });
}

function outbox(world) {
  it('publishes nothing from a transaction that rolls back', async () => {
    const { host, gateway } = world;
    const id = await host.startPurchase();
    await host.untilRelayed();
    const before = gateway.stored.length;
    const approve = { action: 'complete', id: await host.task(id, 'mia'), variables: { outcome: 'approved' } };
    const failing = host.step('transaction', { value: 'fail', steps: [approve, purchase()] });
    await expect(failing).rejects.toThrow('Failed before the commit');

    await host.decide(id, 'mia', 'rejected');
    await host.untilRelayed();
    expect(outline(gateway.stored.slice(before))).toEqual(MANAGER_REJECTS);
  });

  it('sends a transaction that commits after a later one', async () => {
    const { host } = world;
    const slow = host.step('transaction', { value: 'hold', steps: [purchase()] });
    await until(() => host.step('isHolding'));
    const [quick] = await world.events(await host.startPurchase());
    await host.step('release');

    const events = await world.events((await slow)[0]);
    expect(outline(events)).toEqual(STARTED);
    expect(events[0].occurredAt <= quick.occurredAt).toBe(true);
  });

  it("keeps an instance's order when the clock goes back", async () => {
    const { host, gateway } = world;
    gateway.intercept = () => 503;
    const id = await host.startPurchase();
    await host.step('setClock', { value: String(Date.now() - 3_600_000) });
    await host.decide(id, 'mia', 'rejected');
    await host.step('setClock');
    gateway.reset();

    const events = await world.events(id);
    expect(outline(events)).toEqual([...STARTED, ...MANAGER_REJECTS]);
    const times = events.map(({ occurredAt }) => Date.parse(occurredAt));
    expect(times).toEqual([...new Set(times)].sort());
  });

  it.each([429, 503])('waits as a %i asks', async (status) => {
    const { host, gateway } = world;
    await host.untilRelayed();
    const first = gateway.requests.length;
    gateway.intercept = () => {
      gateway.reset();
      return { status, headers: { 'Retry-After': '1' } };
    };
    expect(outline(await world.events(await host.startPurchase()))).toEqual(STARTED);
    expect(gateway.requests[first + 1].at - gateway.requests[first].at).toBeGreaterThan(990);
  });

  it('sends the same ids again when a reply is lost', async () => {
    const { host, gateway, api } = world;
    gateway.intercept = async (_request, forward, response) => {
      gateway.reset();
      await forward();
      response.socket.destroy();
    };
    const instanceId = await host.startPurchase();
    const [{ eventId }] = await world.events(instanceId);
    expect(gateway.requests.filter(({ body }) => body.includes(eventId))).toHaveLength(2);
    expect(await api.total(EVENTS, { instanceId })).toBe(STARTED.length);
  });

  it.each([
    ['a 200 from something else', () => ({ body: '<html>' }), /without the bus's receipt/],
    ['a 403 for the key', () => ({ status: 403, body: { message: 'No permission' } }), /403: No permission/],
  ])('keeps its events after %s, and says why', async (_, answer, failure) => {
    const { host, gateway } = world;
    await host.untilRelayed();
    gateway.intercept = answer;
    const id = await host.startPurchase();
    await expect
      .poll(() => host.step('backlog'))
      .toEqual({
        events: STARTED.length,
        refused: [],
        lastFailure: expect.stringMatching(failure),
      });
    gateway.reset();
    expect(outline(await world.events(id))).toEqual(STARTED);
  });

  it('splits a batch that is too large', async () => {
    const { host, gateway } = world;
    gateway.intercept = (request, forward) => (request.json.length > 2 ? 413 : forward());
    const ids = await host.step('transaction', { steps: [purchase(), purchase(), purchase()] });
    for (const id of ids) expect(outline(await world.events(id))).toEqual(STARTED);
  });

  it('keeps a refused event, holds back only its instance, and sends it again when told to', async () => {
    const { host, gateway } = world;
    gateway.intercept = (request, forward) =>
      request.body.includes('unwelcome') ? { status: 400, body: { message: 'Not today' } } : forward();
    const [held, other] = await host.step('transaction', { steps: [purchase({ note: 'unwelcome' }), purchase()] });
    await host.decide(held, 'mia', 'rejected');
    await expect.poll(() => outline(world.storedOf(other))).toEqual(STARTED);
    const { refused } = await until(async () => {
      const backlog = await host.step('backlog');
      return backlog.refused.length > 0 && backlog;
    });
    expect(refused).toMatchObject([{ instanceId: held, reason: 'HTTP 400: Not today' }]);
    await host.untilPrinted(new RegExp(`ERROR.*refused event ${refused[0].eventId}`));
    expect(world.storedOf(held)).toEqual([]);

    gateway.reset();
    expect(await host.step('retry', { id: refused[0].eventId })).toBe(true);
    const events = await world.events(held);
    expect(outline(events)).toEqual([...STARTED, ...MANAGER_REJECTS]);
    expect(events[0].eventId).toBe(refused[0].eventId);
    expect(await host.step('retry', { id: refused[0].eventId })).toBe(false);
  });

  it.each([
    ["another tenant's", {}, { tenant: 'globex' }, /403: tenantId names another tenant/],
    ['an oversized', { scan: 'x'.repeat(2 ** 20) }, {}, /at most 1 MiB/],
  ])('names the cause for %s event, which can be discarded', async (_, variables, fields, reason) => {
    const { host } = world;
    const id = await host.startPurchase(variables, fields);
    for (const _event of STARTED) {
      const refused = await until(async () => (await host.step('backlog')).refused[0]);
      expect(refused).toMatchObject({ instanceId: id, reason: expect.stringMatching(reason) });
      expect(await host.step('discard', { id: refused.eventId })).toBe(true);
    }
    expect(await world.events(id)).toEqual([]);
  });
}

function hostPort(world) {
  it('acts once for an operation key, also when its requests arrive together', async () => {
    const { host } = world;
    const { instanceId, taskId } = await host.purchaseAtFinance();
    const input = { instanceId, taskId, userId: 'fay', decision: 'approve', comment: null };
    const call = () => host.call('actOnTask', input, { operationKey: 'press' });
    const replies = [...(await Promise.all([call(), call(), call()])), await call()];

    expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
    expect(await host.step('bookings', { id: instanceId })).toBe(1);
    expect(ofType(await world.events(instanceId), 'instance.approved')).toHaveLength(1);
    expect(await host.call('actOnTask', input)).toMatchObject({ status: 404 });
  });

  it('rolls back the key, the claim and the events when the process fails', async () => {
    const { host } = world;
    const { instanceId, taskId } = await host.purchaseAtFinance({ frozen: true });
    const input = { instanceId, taskId, userId: 'fay', decision: 'approve' };
    const call = () => host.call('actOnTask', input, { operationKey: 'frozen' });
    expect(await call()).toMatchObject({ status: 422, message: expect.stringContaining('nothing was changed') });
    expect(outline(await world.events(instanceId)).at(-1)).toBe('task.created finance');

    await host.step('set', { id: instanceId, variables: { frozen: false } });
    expect(await call()).toMatchObject({ status: 200 });
    expect(await host.step('bookings', { id: instanceId })).toBe(1);
  });

  it('refuses a request that is unsigned, wrongly signed, changed or old', async () => {
    const { host } = world;
    const instanceId = await host.startPurchase();
    const input = { instanceId, taskId: await host.task(instanceId, 'mia'), userId: 'mia', decision: 'reject' };
    const body = JSON.stringify({ operation: 'actOnTask', operationKey: 'signed', tenantId: TENANT, input });
    for (const [signature, words] of [
      [undefined, 'no X-Zenith-Signature'],
      ['v1=abc', 'not of the form'],
      [signatureOf(body, ['wrong']), 'does not match'],
      [signatureOf(`${body} `, [HOST_SECRET]), 'does not match'],
      [signatureOf(body, [HOST_SECRET], unixNow() - 600), 'tolerance'],
      [signatureOf(body, [HOST_SECRET], unixNow() + 600), 'tolerance'],
    ]) {
      expect(await host.post(body, signature)).toMatchObject({ status: 401, message: expect.stringContaining(words) });
    }
    expect(outline(await world.events(instanceId))).toEqual(STARTED);
    expect(await host.post(body, signatureOf(body, ['old', HOST_SECRET]))).toMatchObject({ status: 200 });
  });

  it('refuses a decision on a form that is no longer the instance’s', async () => {
    const { host } = world;
    const { instanceId, taskId } = await host.purchaseAtFinance();
    const readForm = async () => (await host.call('getInstance', { instanceId })).instance.formData;
    const act = (formData) =>
      host.call('actOnTask', { instanceId, taskId, userId: 'fay', decision: 'approve', formData });
    const seen = await readForm();
    await host.step('set', { id: instanceId, variables: { amount: 88000 } });
    expect(await act(seen)).toMatchObject({ status: 409, message: 'The form has changed since you saw it.' });
    expect(await act(await readForm())).toMatchObject({ status: 200 });
  });

  it('lets only the holder or a candidate act, in their own tenant', async () => {
    const { host } = world;
    const { instanceId, taskId } = await host.purchaseAtFinance();
    const act = (changes, fields) =>
      host.call('actOnTask', { instanceId, taskId, userId: 'fay', decision: 'approve', ...changes }, fields);
    expect(await act({ userId: 'mia' })).toMatchObject({ status: 403 });
    expect(await act({}, { tenantId: 'globex' })).toMatchObject({ status: 404 });
    expect(await act({}, { tenantId: null })).toMatchObject({ status: 404 });
    expect(await act({ instanceId: await host.startPurchase() })).toMatchObject({ status: 409 });
    expect(await act({ decision: 'yes' })).toMatchObject({ message: 'input.decision must be approve or reject.' });
    expect(await act({ userId: null })).toMatchObject({ status: 400, message: expect.stringMatching(/^input.userId/) });
    await host.step('claim', { id: taskId, user: 'finn' });
    // A refusal records nothing, so the same key is refused again.
    for (const _try of [1, 2]) expect(await act({}, { operationKey: 'refused' })).toMatchObject({ status: 403 });

    await host.step('suspend', { id: instanceId });
    expect(await world.press('finn', instanceId, 'approve')).toMatchObject({
      status: 409,
      message: 'This approval is suspended.',
    });
    expect(await host.step('bookings', { id: instanceId })).toBe(0);
  });

  it('describes a running instance, and offers no workflowResult', async () => {
    const { host } = world;
    const { instanceId, taskId } = await host.purchaseAtFinance();
    expect((await host.call('getInstance', { instanceId })).instance).toMatchObject({
      title: '笔记本电脑',
      status: 'running',
      formData: { amount: 25800 },
      tasks: [{ id: taskId, status: 'pending', candidateIds: ['fay', 'finn'] }],
    });
    expect(await host.call('getInstance', { instanceId: 'unknown' })).toMatchObject({ status: 200, instance: null });
    expect(await host.call('getInstance', { instanceId }, { tenantId: 'globex' })).toMatchObject({ instance: null });
    expect(await host.call('workflowResult', {})).toMatchObject({ status: 501 });
  });

  it("starts a workflow and updates a field for the bus's automations", async () => {
    const { host, api } = world;
    const actions = [
      { type: 'startWorkflow', definitionId: 'contract', formMapping: { amount: '{{formData.amount}}' } },
      { type: 'updateField', fields: { contractId: '{{steps.0.instanceId}}' } },
    ];
    const rule = { name: 'contract', definitionId: 'leave', trigger: 'created', actions };
    const { id: ruleId } = await api.post('/api/workflows/automations', rule);
    const id = await host.http.post(
      '/steps',
      '{"action":"start","id":"leave","user":"ivy","value":"年假","variables":{"amount":12345678901234567890.10}}',
    );
    const contractId = await until(async () => {
      const value = await host.step('variable', { id, value: 'contractId' });
      return value !== 'null' && value;
    });
    await api.delete(`/api/workflows/automations/${ruleId}`);

    expect(await host.step('variable', { id: contractId, value: 'amount' })).toBe('12345678901234567890.10');
    expect((await world.events(contractId))[0]).toMatchObject({ instance: { title: '年假', initiatorId: 'ivy' } });
  });

  it('starts one instance for a repeated key, and lets no automation set the outcome', async () => {
    const { host } = world;
    const input = { definitionId: 'purchase', title: '长'.repeat(300), formData: {}, initiatorId: 'ivy' };
    const start = () => host.call('startWorkflow', input, { operationKey: 'start' });
    const { instanceId } = await start();
    expect(await start()).toMatchObject({ status: 200, instanceId });
    expect(outline(await world.events(instanceId))).toEqual(STARTED);

    expect(await host.call('startWorkflow', { ...input, definitionId: 'chore' })).toMatchObject({ status: 404 });
    expect(await host.call('startWorkflow', input, { tenantId: 'initech' })).toMatchObject({ status: 404 });
    expect(await host.call('updateField', { instanceId, fields: { outcome: 'approved' } })).toMatchObject({
      status: 400,
      message: 'input.fields.outcome is not a form field.',
    });
  });
}

function onDatabase(database) {
  const world = useFlowable(database);
  describe('approvals', () => approvals(world));
  describe('a changed form', () => changedForms(world));
  describe('the outbox', () => outbox(world));
  describe('the host port', () => hostPort(world));
  return world;
}

describeWith(JAVA, 'Flowable on H2', () => {
  onDatabase('H2');
});

describeWith([...JAVA, 'initdb'], 'Flowable on PostgreSQL', () => {
  const world = onDatabase('PostgreSQL');

  it('relays from two nodes, one request at a time and in order', async () => {
    const { host, gateway } = world;
    const second = owned(await startHost({ ...world.env, PORT: undefined, UUIDS: 'true' }));
    await host.untilRelayed();
    gateway.mostOpen = 0;
    const ids = await Promise.all(
      Array.from({ length: 20 }, async (_, index) => {
        const [starter, decider] = index % 2 ? [host, second] : [second, host];
        const id = await starter.startPurchase();
        await decider.decide(id, 'mia', 'rejected');
        return id;
      }),
    );
    for (const id of ids) expect(outline(await world.events(id))).toEqual([...STARTED, ...MANAGER_REJECTS]);
    expect(gateway.mostOpen).toBe(1);
    await second.kill('SIGTERM');
  });
});

describeWith(JAVA, 'Flowable across restarts', () => {
  beforeAll(buildHost, 600_000);
  const typesAt = async (api, instanceId) => (await api.list(EVENTS, { instanceId })).map(({ type }) => type).reverse();

  it('loses nothing when the bus is down and the host is killed', { timeout: 180_000 }, async () => {
    const [database, ZENITH_PORT] = [await newDatabase(), await freePort()];
    const bus = await ownServe(database, { ZENITH_PORT });
    const env = { JDBC_URL: await newJdbcUrl('H2'), BUS_URL: bus.url, API_KEY: ADMIN_KEY };
    const host = owned(await startHost(env));
    const id = await host.startPurchase();
    await host.untilRelayed();

    await bus.kill('SIGTERM');
    await host.decide(id, 'mia', 'rejected');
    await expect
      .poll(() => host.step('backlog'))
      .toMatchObject({
        events: MANAGER_REJECTS.length,
        lastFailure: expect.stringContaining('could not be reached'),
      });
    await host.kill();

    const restarted = owned(await startHost(env));
    await restarted.untilPrinted(/Events wait in the outbox/, 60_000);
    const { api } = await ownServe(database, { ZENITH_PORT });
    await restarted.untilRelayed();
    expect(await typesAt(api, id)).toEqual([...STARTED, ...MANAGER_REJECTS].map((line) => line.split(' ')[0]));
  });

  it("joins an engine that is in use, with the host's own outcomes", { timeout: 180_000 }, async () => {
    const JDBC_URL = await newJdbcUrl('H2');
    const before = owned(await startHost({ JDBC_URL }));
    const instanceId = await before.step('start', { id: 'contract' });
    await before.kill('SIGTERM');

    const bus = await ownBus();
    const env = { JDBC_URL, BUS_URL: bus.url, API_KEY: ADMIN_KEY, OWN_OUTCOMES: 'true' };
    const forbidden = await owned(launchHost({ ...env, SCHEMA_UPDATE: 'false' })).exited;
    expect(forbidden.stderr).toMatch(/databaseSchemaUpdate is off. Run:\ncreate table ZENITH_OUTBOX/);

    const host = owned(await startHost(env));
    for (const [userId, decision] of Object.entries({ lee: 'reject', tom: 'approve' })) {
      const input = { instanceId, taskId: await host.task(instanceId, userId), userId, decision };
      expect(await host.call('actOnTask', input, { tenantId: null })).toMatchObject({ status: 200 });
    }
    await host.untilRelayed();
    expect(await typesAt(bus.admin, instanceId)).toEqual([
      'task.rejected',
      'node.left',
      'task.approved',
      'node.left',
      'instance.approved',
    ]);
  });

  it.each([
    [{ BUS_URL: '127.0.0.1:1' }, 'busUrl must be an http or https URL'],
    [{ API_KEY: 'key\n' }, 'apiKey must be visible ASCII'],
    [{ HOST_SECRET: '' }, 'hostSecret is empty'],
  ])('does not start with %j', async (wrong, words) => {
    const env = { JDBC_URL: await newJdbcUrl('H2'), BUS_URL: `http://127.0.0.1:${await freePort()}`, API_KEY: 'key' };
    expect((await owned(launchHost({ ...env, ...wrong })).exited).stderr).toContain(words);
  });
});

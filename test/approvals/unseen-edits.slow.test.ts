// An approver edits the amount, and no event says so. A template, filter or automation gets the new one, or waits for a person.

import { expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { DELIVERIES, INSTANCES, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';

const { manager, finance } = PEOPLE;
const [SUBMITTED, EDITED] = [{ amount: 25800 }, { amount: 88000 }];
const TEMPLATE = { bodyTemplate: { amount: '{{formData.amount}}' } };
const FILTER = { filter: 'instance.formData.amount < 50000' };
const down = () => Promise.reject(new Error('down'));

/** Submitted an hour ago. The manager has task 1, and finance waits with task 2. */
async function setUp() {
  const start = Date.now();
  const ago = (minutes, plusMs = 0) => new Date(start - minutes * 60_000 + plusMs).toISOString();
  const flow = approval({ formData: SUBMITTED });
  const created = [flow.task('created', 1, manager), flow.task('created', 2, finance, { status: 'waiting' })];
  const engine = { ...flow.created().instance, updatedAt: ago(60), tasks: created.map(({ task }) => ({ ...task })) };
  const host = { answer: () => ({ instance: engine }) };
  const updateField = ({ fields }) => void Object.assign(engine, { formData: { ...engine.formData, ...fields } });
  const { admin, sql } = await ownBus({ host: { getInstance: () => host.answer(), updateField } });

  const owed = `select from zenith_bus.instances where read_gap_ms < 60000 and read_at is not null`;
  async function play(...events) {
    await admin.publish(events);
    await admin.untilDispatched();
    await until(async () => (await sql(owed)).length === 0);
    await admin.untilIdle();
  }
  await play(...[flow.created(), ...created].map((event) => ({ ...event, occurredAt: ago(60) })));

  function approve(taskId, occurredAt, formData = engine.formData) {
    engine.tasks[taskId - 1].status = 'approved';
    if (taskId === 1) engine.tasks[1].status = 'pending';
    Object.assign(engine, { formData, updatedAt: occurredAt });
    return { ...flow.task('approved', taskId, taskId === 1 ? manager : finance), occurredAt };
  }
  function finish(occurredAt, formData) {
    Object.assign(engine, { status: 'approved', updatedAt: occurredAt });
    const ended = flow.ended('approved');
    return { ...ended, occurredAt, instance: { ...ended.instance, formData } };
  }
  /** Gives the subscription's id, and the function that lists what it was sent. */
  async function subscribe(fields) {
    const server = await receiver();
    const { id } = await admin.subscribe(server.url, fields);
    return Object.assign(() => server.requests.map(({ json }) => json), { id });
  }
  /** A rule that calls a receiver when the instance is approved. Gives the requests that it made. */
  async function automate({ query = '', ...fields }) {
    const server = await receiver();
    const actions = [{ type: 'webhook', url: server.url + query, ...fields }];
    await admin.post('/api/workflows/automations', {
      name: 'Pay',
      definitionId: 'purchase',
      trigger: 'approved',
      actions,
    });
    return server.requests;
  }
  const deadJobs = () => admin.jobs({ status: 'dead' });
  async function retryDead() {
    for (const { id } of await deadJobs()) await admin.post(`${JOBS}/${id}/retry`, {});
  }
  return { admin, sql, flow, engine, host, ago, play, approve, finish, subscribe, automate, deadJobs, retryDead };
}

describeStore('an edit that a reading can place', () => {
  it.each([5, 999])("is sent although the engine's updatedAt is %i ms after its event", async (ms) => {
    const { engine, ago, play, approve, subscribe } = await setUp();
    const [sent, event] = [await subscribe(TEMPLATE), approve(1, ago(1), EDITED)];
    engine.updatedAt = ago(1, ms);
    await play(event);
    expect(sent()).toEqual([EDITED]);
  });

  it('is sent with an event whose instance has no form', async () => {
    const { flow, ago, play, approve, subscribe } = await setUp();
    const sent = await subscribe(TEMPLATE);
    await play({ ...approve(1, ago(0), EDITED), instance: { ...flow.created().instance, formData: undefined } });
    expect(sent()).toEqual([EDITED]);
  });

  it('is sent with a result without a form that is published before its decision', async () => {
    const { ago, play, approve, finish, subscribe } = await setUp();
    const sent = await subscribe({ ...TEMPLATE, events: ['instance.approved'] });
    approve(1, ago(0), EDITED);
    await play(finish(ago(0, 5), undefined));
    expect(sent()).toEqual([EDITED]);
  });

  it('is sent with a resubmission without a form, although the first answer lags', async () => {
    const { admin, flow, engine, host, ago, play, subscribe } = await setUp();
    await play({ ...flow.ended('returned'), occurredAt: ago(10) });
    const [sent, created] = [await subscribe({ ...TEMPLATE, events: ['instance.created'] }), flow.created()];
    const lagging = [{ ...engine, status: 'returned' }];
    host.answer = () => ({ instance: lagging.pop() ?? engine });
    Object.assign(engine, { formData: EDITED, updatedAt: ago(0), tasks: [] });
    await play({ ...created, occurredAt: ago(0), instance: { ...created.instance, formData: undefined } });
    expect(sent()).toEqual([EDITED]);
    const { history } = await admin.get(`${INSTANCES}/${created.instanceId}`);
    expect(history.map(({ action, round }) => `${round} ${action}`)).toEqual([
      '1 submitted',
      '1 returned',
      '2 resubmitted',
      '2 formChanged',
    ]);
  });

  it.each(['task.approved', 'instance.approved'])('is sent with %s although the first answer lags', async (type) => {
    const { engine, host, ago, play, approve, finish, subscribe } = await setUp();
    const [sent, lagging] = [await subscribe({ ...TEMPLATE, events: [type] }), [structuredClone(engine)]];
    host.answer = () => ({ instance: lagging.pop() ?? engine });
    const events = [approve(1, ago(0), EDITED), finish(ago(0), undefined)];
    await play(events.find((event) => event.type === type));
    expect(sent()).toEqual([EDITED]);
  });

  it('is sent although an automatic approval follows it without an event', async () => {
    const { engine, ago, play, approve, subscribe } = await setUp();
    const [sent, edit] = [await subscribe(TEMPLATE), approve(1, ago(0), EDITED)];
    approve(2, ago(0, 5));
    engine.tasks[1].assigneeId = null;
    await play(edit);
    expect(sent()).toEqual([EDITED]);
  });

  it("is sent when its node's end brings the form a moment later", async () => {
    const { flow, ago, play, approve, subscribe } = await setUp();
    const [sent, { instance, ...ids }] = [await subscribe(TEMPLATE), flow.created()];
    const left = { ...ids, type: 'node.left', nodeKey: 'other', instance: { ...instance, formData: EDITED } };
    await play(approve(1, ago(0), EDITED), { ...left, occurredAt: ago(0, 5) });
    expect(sent()).toEqual([EDITED]);
  });

  it.each([
    ['has the form', EDITED],
    ['has no form', undefined],
  ])('is sent with the last decision, and with a result a moment later that %s', async (_which, form) => {
    const { ago, play, approve, finish, subscribe } = await setUp();
    await play(approve(1, ago(10)));
    const sent = await subscribe({ ...TEMPLATE, events: ['task.approved', 'instance.approved'] });
    await play(approve(2, ago(0), EDITED), finish(ago(0, 5), form));
    expect(sent()).toEqual([EDITED, EDITED]);
  });

  it('is sent when its result was applied before the engine could be read', async () => {
    const { admin, host, ago, play, approve, finish, subscribe } = await setUp();
    await play(approve(1, ago(10)));
    const [sent, { answer }] = [await subscribe(TEMPLATE), host];
    host.answer = down;
    await admin.publish([approve(2, ago(0), EDITED), finish(ago(0, 5), EDITED)]);
    await admin.untilDispatched();
    host.answer = answer;
    await admin.untilIdle();
    expect(sent()).toEqual([EDITED]);
  });

  it('is sent with the automatic approval that follows it', async () => {
    const { ago, play, approve, subscribe } = await setUp();
    const [sent, edit, { task, actor, ...next }] = [
      await subscribe(TEMPLATE),
      approve(1, ago(0), EDITED),
      approve(2, ago(0, 5)),
    ];
    await play(edit, { ...next, task: { ...task, assigneeId: null } });
    expect(sent()).toEqual([EDITED, EDITED]);
  });

  it("is not given to the approver just before, whose event is read ahead of the editor's", async () => {
    const { admin, ago, play, approve, subscribe } = await setUp();
    const [sent, first] = [await subscribe(TEMPLATE), approve(1, ago(1))];
    approve(2, ago(1, 600), EDITED);
    await play(first);
    expect([sent(), await admin.jobs({ status: 'dead' })]).toMatchObject([[], [{ errorCode: 'form_in_doubt' }]]);
  });

  it('is sent with a result without a form, minutes later, if both are read at once', async () => {
    const { engine, ago, play, approve, finish, subscribe } = await setUp();
    const sent = await subscribe({ ...TEMPLATE, events: ['instance.approved'] });
    const events = [approve(1, ago(10), EDITED), finish(ago(5), undefined)];
    engine.updatedAt = ago(5, 5);
    await play(...events);
    expect(sent()).toEqual([EDITED]);
  });

  it('casts no doubt on an event after which another still showed the earlier form', async () => {
    const { flow, engine, ago, play, approve, subscribe } = await setUp();
    const [sent, decision] = [await subscribe(TEMPLATE), approve(1, ago(10))];
    const resubmitted = { ...flow.created(), occurredAt: ago(5) };
    resubmitted.instance = { ...resubmitted.instance, formData: EDITED };
    Object.assign(engine, { formData: EDITED, updatedAt: ago(5) });
    await play(decision, { ...flow.ended('returned'), occurredAt: ago(8) }, resubmitted);
    expect(sent()).toEqual([SUBMITTED]);
  });

  it('casts no doubt on an earlier event that was read in time', async () => {
    const { admin, ago, play, approve, finish, subscribe } = await setUp();
    const sent = await subscribe(TEMPLATE);
    await play(approve(1, ago(10)));
    await play(approve(2, ago(5), EDITED), finish(ago(5), EDITED));
    await admin.post(`${DELIVERIES}/replay`, { status: 'success' });
    await admin.untilIdle();
    expect(sent().sort((a, b) => a.amount - b.amount)).toEqual([SUBMITTED, SUBMITTED, EDITED, EDITED]);
  });
});

describeStore('an edit that is first seen after a later action', () => {
  it.each([
    ['decision', ({ approve, ago }) => approve(2, ago(5)), [EDITED]],
    ['result', ({ finish, ago }) => finish(ago(5), EDITED), []],
  ])('is left to a person, who may accept the earlier form (a %s)', async (_action, later, known) => {
    const world = await setUp();
    const { admin, ago, play, approve, subscribe, deadJobs, retryDead } = world;
    const [templated, filtered] = [await subscribe(TEMPLATE), await subscribe(FILTER)];
    const titled = await subscribe({ bodyTemplate: { title: '{{instance.title}}' } });
    await play(approve(1, ago(10), EDITED), later(world));
    expect([templated(), filtered(), titled().length]).toEqual([known, [], known.length + 1]);
    expect(await deadJobs()).toMatchObject(Array(2).fill({ errorCode: 'form_in_doubt', deadReason: 'permanent' }));

    expect(await admin.post(`${DELIVERIES}/replay`, {})).toMatchObject({ count: 0, skipped: { formInDoubt: 2 } });
    await retryDead();
    await admin.untilIdle();
    expect([templated(), filtered().length]).toEqual([[...known, SUBMITTED], 1]);
  });

  it('is left to a person by an automation, whose result has no form', async () => {
    const { admin, engine, ago, play, approve, finish, automate, deadJobs, retryDead } = await setUp();
    const paid = await automate(TEMPLATE);
    const events = [approve(1, ago(10), EDITED), finish(ago(10), undefined)];
    engine.updatedAt = ago(5);
    await play(...events);
    expect([paid, await deadJobs()]).toMatchObject([[], [{ errorCode: 'form_in_doubt' }]]);
    await retryDead();
    await admin.untilIdle();
    expect(paid).toMatchObject([{ json: SUBMITTED }]);
  });

  it('is left to a person by a backfill too', async () => {
    const { admin, ago, play, approve, subscribe, deadJobs } = await setUp();
    await play(approve(1, ago(10), EDITED), approve(2, ago(5)));
    const sent = await subscribe(FILTER);
    await admin.post(`${SUBSCRIPTIONS}/${sent.id}/backfill`, { startAt: ago(120), endAt: ago(-5) });
    await admin.untilIdle();
    expect([sent(), await deadJobs()]).toMatchObject([[], [{ errorCode: 'form_in_doubt' }]]);
  });
});

describeStore('an edit while the engine cannot be read', () => {
  /** Leaves a templated delivery waiting. */
  async function editUnread() {
    const world = await setUp();
    const { admin, sql, host, ago, approve, subscribe } = world;
    const [sent, { answer }] = [await subscribe({ ...TEMPLATE, events: ['task.approved', 'instance.approved'] }), host];
    host.answer = down;
    await admin.publish(approve(1, ago(1), EDITED));
    await admin.untilDispatched();
    await admin.untilJobs({ errorCode: 'waiting_for_instance' });

    const putOffReading = () =>
      sql(`update zenith_bus.instances set read_at = now() + interval '1 hour', read_gap_ms = 7200000`);
    const hurryJobs = () =>
      sql(`update zenith_bus.job_queue set run_at = now() where status in ('pending', 'retrying')`);
    /** Skips the waits of jobs and readings until `check` passes. */
    const hurryUntil = (check) =>
      until(async () => {
        await putOffReading();
        await hurryJobs();
        return check();
      });
    async function passTwoHours() {
      await putOffReading();
      await sql(`
        with aged as (update zenith_bus.events set created_at = created_at - interval '2 hours')
        update zenith_bus.job_history set finished_at = finished_at - interval '2 hours'`);
    }
    const untilDead = (errorCode) => hurryUntil(() => admin.total(JOBS, { status: 'dead', errorCode }));
    const recover = () => Object.assign(host, { answer });
    /** Ends the outage, and skips the waits of jobs until `check` passes. */
    async function readUntil(check) {
      recover();
      await sql('update zenith_bus.instances set read_at = now(), read_gap_ms = 1000');
      await until(() => hurryJobs().then(check));
    }
    return { ...world, readUntil, sent, putOffReading, hurryUntil, passTwoHours, untilDead, recover };
  }

  it('is still waited for after a result that has no form', async () => {
    const { admin, ago, finish, sent, putOffReading, hurryUntil, readUntil } = await editUnread();
    await putOffReading();
    await admin.publish(finish(ago(1), undefined));
    await admin.untilDispatched();
    await hurryUntil(async () => (await admin.total(JOBS, { errorCode: 'waiting_for_instance' })) === 2);
    await readUntil(() => sent().length === 2);
    expect(sent()).toEqual([EDITED, EDITED]);
  });

  it.each([
    ['body', TEMPLATE, { json: EDITED }],
    ['masked query', { query: '/pay?sum=CNY{{formData.amount}}' }, { url: expect.stringContaining('sum=CNY88000') }],
  ])('is waited for by an action that has the form in its %s, and by no other', async (_where, action, request) => {
    const { admin, ago, finish, automate, hurryUntil, readUntil } = await editUnread();
    const titled = await automate({ bodyTemplate: { title: '{{title}}' } });
    const paid = await automate(action);
    await admin.publish(finish(ago(1), undefined));
    await admin.untilDispatched();
    await hurryUntil(() => admin.total(JOBS, { jobType: 'automation_action', errorCode: 'waiting_for_instance' }));
    expect([titled.length, paid.length]).toEqual([1, 0]);
    await readUntil(() => paid.length > 0);
    expect(paid).toMatchObject([request]);
  });

  it('is read before an action writes into the form, which is no part of what was approved', async () => {
    const { admin, engine, ago, finish, sent, hurryUntil, readUntil } = await editUnread();
    const actions = [{ type: 'updateField', fields: { amount: 0 } }];
    await admin.post('/api/workflows/automations', {
      name: 'Clear',
      definitionId: 'purchase',
      trigger: 'approved',
      actions,
    });
    await admin.publish(finish(ago(1), undefined));
    await admin.untilDispatched();
    await hurryUntil(() => admin.total(JOBS, { jobType: 'automation_action', errorCode: 'waiting_for_instance' }));
    await readUntil(() => sent().length === 2 && engine.formData.amount === 0);
    expect(sent()).toEqual([EDITED, EDITED]);
  });

  it('is a dead job after an hour, whose retry has the engine read', async () => {
    const { admin, sent, passTwoHours, untilDead, recover, retryDead } = await editUnread();
    await passTwoHours();
    await untilDead('instance_unread');
    expect(sent()).toEqual([]);
    recover();
    await retryDead();
    await admin.untilIdle();
    expect(sent()).toEqual([EDITED]);
  });

  it('goes with the earlier form only at a retry after one that was told of the doubt', async () => {
    const { sent, passTwoHours, untilDead, hurryUntil, retryDead } = await editUnread();
    await passTwoHours();
    for (const errorCode of ['instance_unread', 'form_in_doubt']) {
      await untilDead(errorCode);
      expect(sent()).toEqual([]);
      await retryDead();
    }
    await hurryUntil(() => sent().length > 0);
    expect(sent()).toEqual([SUBMITTED]);
  });
});

// What the bus learns from the host's getInstance.

import { expect, it } from 'vitest';
import { deleteOldReadingJobs } from '../../src/approvals/reading-job.ts';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { INSTANCES } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { expectRowsToFollowFromFacts } from '../support/rebuild.js';
import { deferred, until } from '../support/wait.js';

const { manager, finance } = PEOPLE;
const [CARDS, INBOX] = ['/api/me/cards', '/api/me/notifications'];
const roundsOf = ({ history }) => history.map(({ round, action }) => `${round} ${action}`);

describeStore('a reading', () => {
  /** The manager has task 1, and finance waits with task 2. `engine` is what the host answers. */
  async function setUp(settings = { cardFields: ['amount'] }, options = {}) {
    const flow = approval({ formData: { amount: 25800 }, settings });
    const created = [flow.task('created', 1, manager), flow.task('created', 2, finance, { status: 'waiting' })];
    const engine = { ...flow.created().instance, tasks: created.map(({ task }) => ({ ...task })) };
    const host = { decisions: [], answer: () => ({ instance: engine }) };
    const bus = await ownBus({
      host: { getInstance: () => host.answer(), actOnTask: (input) => void host.decisions.push(input) },
      ...options,
    });
    const play = (...events) => bus.admin.publish(events).then(bus.admin.untilIdle);
    await play(flow.created(), ...created);
    const listOf = async (sub, path) => (await bus.asUser({ sub })).list(path);
    const press = async (sub, card) => (await bus.asUser({ sub })).request('POST', `${CARDS}/${card.id}/approve`, {});
    async function readWhenQuiet() {
      await bus.sql('update zenith_bus.instances set read_at = now()');
      await until(async () => (await bus.sql('select from zenith_bus.instances where read_at <= now()')).length === 0);
      await bus.admin.untilIdle();
    }
    const detail = () => bus.admin.get(`${INSTANCES}/${flow.instanceId}`);
    return { bus, flow, engine, host, play, listOf, press, readWhenQuiet, detail };
  }
  function approveAndEdit({ engine, flow }) {
    [engine.tasks[0].status, engine.tasks[1].status, engine.formData] = ['approved', 'pending', { amount: 88000 }];
    return flow.task('approved', 1, manager);
  }

  it('offers the next signer their task, with the form as the last one left it', async () => {
    const world = await setUp(undefined, { retryBaseMs: 10_000 });
    const server = await receiver();
    await world.bus.admin.subscribe(server.url, { bodyTemplate: { amount: '{{formData.amount}}' } });
    await world.play(approveAndEdit(world));
    expect(await world.listOf(finance, CARDS)).toMatchObject([{ state: 'open', fields: [{ value: '88000' }] }]);
    expect(await world.listOf(finance, INBOX)).toMatchObject([{ kind: 'todo' }]);
    expect(await world.listOf(manager, INBOX)).toHaveLength(1);
    expect(server.requests.map(({ json }) => json)).toEqual([{ amount: 88000 }]);
    expect((await world.detail()).history.slice(1)).toMatchObject([
      { action: 'formChanged', userId: null, changes: [{ from: 25800, to: 88000 }] },
      { action: 'approved', userId: manager, formInDoubt: false },
    ]);
  });

  it('comes before each decision, which it stops if any of the form has changed', async () => {
    const { engine, host, listOf, press } = await setUp({});
    const [card] = await listOf(manager, CARDS);
    engine.formData = { amount: 88000 };
    expect([await press(manager, card), host.decisions]).toMatchObject([{ status: 409, error: 'form_changed' }, []]);
    const [next] = await listOf(manager, CARDS);
    expect(next).toMatchObject({ state: 'open', changedFields: ['amount'] });
    expect((await listOf(manager, INBOX)).filter(({ kind }) => kind === 'todo')).toHaveLength(1);
    expect([await press(manager, card), await press(manager, next)]).toMatchObject([{ status: 409 }, { status: 200 }]);
    expect(host.decisions).toMatchObject([{ formData: { amount: 88000 } }]);
  });

  it('that fails refuses a decision, delays no delivery, and is tried again', async () => {
    const world = await setUp();
    const { bus, host, listOf, press } = world;
    const [answer, server, stuck] = [host.answer, await receiver(), deferred()];
    await bus.admin.subscribe(server.url);
    host.answer = () => Promise.reject(new Error('down'));
    expect(await press(manager, (await listOf(manager, CARDS))[0])).toMatchObject({
      status: 502,
      error: 'host_unavailable',
    });
    expect([host.decisions, await bus.admin.jobs({ status: 'dead' })]).toEqual([[], []]);

    host.answer = () => stuck.promise.then(answer);
    await bus.admin.publish(approveAndEdit(world));
    await server.untilRequests(1);
    await bus.admin.untilDispatched();
    expect(await listOf(finance, CARDS)).toEqual([]);
    stuck.resolve();
    await expect.poll(() => listOf(finance, CARDS)).toMatchObject([{ fields: [{ value: '88000' }] }]);
  });

  it.each([
    ['the engine', '10 minutes'],
    ['the bus', '1 day'],
    ['each of them', '1 day'],
  ])('gives a template and a filter their amount after %s was down for %s', async (down, outage) => {
    const world = await setUp();
    const [{ bus, host, engine }, server] = [world, await receiver()];
    await bus.admin.subscribe(server.url, { bodyTemplate: { amount: '{{formData.amount}}' } });
    await bus.admin.subscribe(server.url, { filter: 'instance.formData.amount < 50000' });
    const { answer } = host;
    if (down !== 'the bus') host.answer = () => Promise.reject(new Error('down'));
    await bus.stop();

    const options = { database: bus.database, host: { getInstance: () => host.answer() } };
    const withoutWorker = await ownBus({ ...options, role: 'api' });
    await withoutWorker.admin.publish(approveAndEdit(world));
    engine.updatedAt = new Date(Date.now() - 1000).toISOString();
    await withoutWorker.sql(`update zenith_bus.events set created_at = created_at - interval '${outage}'`);
    await withoutWorker.stop();

    const { admin } = await ownBus(options);
    await admin.untilDispatched();
    if (down !== 'the bus') await admin.untilJobs({ errorCode: 'waiting_for_instance' }, 2);
    host.answer = answer;
    await admin.untilIdle();
    expect(server.requests.map(({ json }) => json)).toEqual([{ amount: 88000 }]);
  });

  it('that fails after a parked decision is tried again soon, however quiet the instance was', async () => {
    const { bus, host, listOf, press } = await setUp();
    await bus.sql(`update zenith_bus.instances set read_at = now() + interval '1 day', read_gap_ms = 86400000`);
    host.decisions.push = () => {
      host.answer = () => Promise.reject(new Error('down'));
      throw new Error('down');
    };
    expect(await press(manager, (await listOf(manager, CARDS))[0])).toMatchObject({ error: 'card_unconfirmed' });
    await until(async () => (await bus.admin.jobs({ jobType: 'instance_read' })).length > 0);
    // This gap is all that brings the next reading once the decision is no longer hurried.
    const [{ gap }] = await bus.sql('select read_gap_ms as gap from zenith_bus.instances');
    expect(gap).toBeLessThan(60_000);
  });

  it('of a quiet instance comes ever more rarely, stores only a change, and can end it', async () => {
    const { bus, engine, listOf, readWhenQuiet, detail } = await setUp();
    const stored = async () =>
      (
        await bus.sql(
          'select read_gap_ms as gap, (select count(*) from zenith_bus.facts) as facts from zenith_bus.instances',
        )
      )[0];
    const before = await stored();
    await readWhenQuiet();
    expect(await stored()).toEqual({ gap: 2 * before.gap, facts: before.facts });

    Object.assign(engine, { status: 'cancelled', tasks: null });
    await readWhenQuiet();
    expect(await detail()).toMatchObject({
      status: 'cancelled',
      ended: true,
      openTasks: [],
      history: [{}, { action: 'cancelled' }],
    });
    expect(await listOf(manager, CARDS)).toMatchObject([{ ending: 'instance.cancelled' }]);
    expect(await bus.sql('select read_at from zenith_bus.instances')).toEqual([{ readAt: null }]);
  });

  it('reopens no ended task, ends none that it leaves out, and may say nothing', async () => {
    const { flow, engine, host, play, detail } = await setUp();
    await play(flow.task('approved', 1, manager), flow.task('created', 3, finance));
    for (const instance of [engine, null, {}]) {
      host.answer = () => ({ instance });
      await play(flow.task('urged', 3, finance));
      expect((await detail()).openTasks).toMatchObject([{ taskId: 3 }]);
    }
  });

  it('that comes late does not say that a decision was made on its form', async () => {
    const world = await setUp(undefined, { retryBaseMs: 10_000 });
    const { answer } = world.host;
    world.host.answer = () => Promise.reject(new Error('down'));
    await world.play(approveAndEdit(world));
    await world.bus.sql(`update zenith_bus.events set created_at = created_at - interval '5 seconds'`);
    world.host.answer = answer;
    await world.readWhenQuiet();
    await expect
      .poll(async () => (await world.detail()).history.at(-1))
      .toMatchObject({ action: 'approved', formInDoubt: true });
  });

  it('that is ahead of the events takes its place after them', async () => {
    const { flow, engine, play, detail, bus } = await setUp();
    const again = approval({ instanceId: flow.instanceId, formData: { amount: 50 } });
    const [rejected, approved] = [flow.task('rejected', 1, manager), flow.task('approved', 3, finance)];
    Object.assign(engine, { status: 'approved', formData: { amount: 50 }, tasks: [rejected.task, approved.task] });
    const rest = [
      flow.ended('returned'),
      again.created(),
      flow.task('created', 3, finance),
      approved,
      again.ended('approved'),
    ];
    for (const event of [rejected, ...rest]) await play(event);
    expect(roundsOf(await detail())).toEqual([
      ...['1 submitted', '1 rejected', '1 returned'],
      ...['2 resubmitted', '2 approved', '2 finished'],
    ]);
    await expectRowsToFollowFromFacts(bus.sql);
  });

  it('that is ahead of a second rejection makes no third round', async () => {
    const { flow, engine, play, detail, bus } = await setUp();
    await play(flow.task('rejected', 1, manager), flow.ended('rejected'), flow.created());
    const rejected = flow.task('rejected', 1, manager);
    Object.assign(engine, { status: 'rejected', tasks: [rejected.task] });
    const rest = [flow.task('created', 1, manager), flow.task('created', 3, finance), rejected, flow.ended('rejected')];
    for (const event of rest) await play(event);
    expect(roundsOf(await detail())).toEqual([
      ...['1 submitted', '1 rejected', '1 finished'],
      ...['2 resubmitted', '2 rejected', '2 finished'],
    ]);
    await expectRowsToFollowFromFacts(bus.sql);
  });

  it.each([
    ['oldest first', (tasks) => tasks, ['2 skipped']],
    ['newest first', (tasks) => tasks.toReversed(), ['2 skipped']],
    ['oldest first, with no times', (tasks) => tasks.map(({ actionAt: _, ...task }) => task), []],
    ['newest first, with no times', (tasks) => tasks.map(({ actionAt: _, ...task }) => task).toReversed(), []],
  ])('that lists a task for each round, %s, does not repeat its approval', async (_name, arrange, ending) => {
    const { flow, engine, play, detail } = await setUp();
    const approved = flow.task('approved', 1, manager, { actionAt: Date.now() });
    await play(approved, flow.ended('returned'), flow.created(), flow.task('created', 1, manager));
    const skipped = flow.task('skipped', 1, manager, { actionAt: Date.now() });
    Object.assign(engine, { status: 'withdrawn', tasks: arrange([approved.task, skipped.task]) });
    await play(approval({ instanceId: flow.instanceId }).ended('withdrawn'));
    expect(roundsOf(await detail())).toEqual([
      ...['1 submitted', '1 approved', '1 returned'],
      ...['2 resubmitted', ...ending, '2 withdrawn'],
    ]);
  });

  it('keeps a decision that had no event when its task comes back and is decided again', async () => {
    const { flow, engine, play, detail, readWhenQuiet } = await setUp();
    const actionAt = Date.now() + 5_000;
    await play({ ...flow.task('urged', 1, manager), occurredAt: actionAt });
    Object.assign(engine.tasks[0], { status: 'approved', actionAt });
    await readWhenQuiet();
    engine.tasks = [];
    await play({ ...flow.task('created', 1, finance), occurredAt: actionAt + 60_000 });
    await play({ ...flow.task('approved', 1, finance), occurredAt: actionAt + 120_000 });
    const approvals = (await detail()).history.filter(({ action }) => action === 'approved');
    expect(approvals).toMatchObject([{ userId: manager }, { userId: finance }]);
  });

  it('leaves the tasks of a withdrawn round in that round, with its form', async () => {
    const { flow, engine, play, detail, bus } = await setUp();
    const again = approval({ instanceId: flow.instanceId, formData: { amount: 90000 } });
    await play(flow.ended('withdrawn'), again.created());
    const created = flow.task('created', 3, manager);
    const tasks = [flow.task('approved', 1, manager), flow.task('skipped', 2, finance), created].map(
      ({ task }) => task,
    );
    Object.assign(engine, { formData: { amount: 90000 }, tasks });
    await play(created);
    const found = await detail();
    expect(roundsOf(found)).toEqual(['1 submitted', '1 approved', '1 skipped', '1 withdrawn', '2 resubmitted']);
    const times = found.history.map(({ at }) => at);
    expect(times).toEqual(times.toSorted());
    await expectRowsToFollowFromFacts(bus.sql);
  });

  it.each([
    ['one instance, again and again', false, 1, 'running', 500],
    ['five that have ended', false, 5, 'approved', 500],
    ['five that are open', true, 5, 'running', 500],
    ['five that have ended, with a 503', true, 5, 'approved', 503],
  ])('that fails for %s pauses the others: %s', async (_name, pauses, count, status, answer) => {
    const server = await receiver(() => answer);
    const { admin, sql, parts } = await ownBus({
      hostUrl: server.url,
      hostSecret: 's',
      retryBaseMs: 60_000,
    });
    const flows = Array.from({ length: count }, () => approval());
    await admin.publish(flows.map((flow) => (status === 'running' ? flow.created() : flow.ended(status))));
    const failed = new Set();
    await until(async () => {
      await sql('update zenith_bus.instances set read_at = now()');
      for (const { id } of await admin.jobs({ jobType: 'instance_read', status: 'skipped' })) failed.add(id);
      // The gaps between an instance's readings grow longer than their jobs are kept.
      await sql(`update zenith_bus.job_history set finished_at = now() - interval '1 hour' where id = any ($1)`, [
        ...failed,
      ]);
      await deleteOldReadingJobs(parts.db);
      return failed.size >= 5;
    });
    const paused = await sql(`select from zenith_bus.gates where key = 'host:getInstance' and paused_until > now()`);
    expect(paused.length > 0).toBe(pauses);
  });

  it('leaves a handover that it saw first to its event', async () => {
    const { flow, engine, play, detail, readWhenQuiet } = await setUp();
    engine.tasks[0].assigneeId = finance;
    await readWhenQuiet();
    await play({ ...flow.task('assigned', 1, finance), actor: { userId: manager } });
    expect((await detail()).history.at(-1)).toMatchObject({
      action: 'transferred',
      userId: manager,
      toUserId: finance,
    });
  });

  it('that is stale undoes no transfer, withdrawal or resubmission', async () => {
    const { flow, engine, play, detail, bus } = await setUp();
    await play(flow.task('transferred', 1, finance));
    expect((await detail()).openTasks).toMatchObject([{ holderId: finance }]);

    engine.tasks.push(flow.task('created', 3, manager).task);
    await play(flow.ended('withdrawn'), flow.task('skipped', 1, finance));
    expect(await detail()).toMatchObject({ status: 'withdrawn', openTasks: [] });

    Object.assign(engine, { status: 'withdrawn', updatedAt: new Date() });
    const occurredAt = new Date(Date.now() + 10_000);
    const created = approval({ instanceId: flow.instanceId, formData: { amount: 90000 } }).created();
    await bus.admin.publish([created, flow.task('created', 4, manager)].map((event) => ({ ...event, occurredAt })));
    await bus.admin.untilDispatched();
    expect(await detail()).toMatchObject({ ended: false, formData: { amount: 90000 }, openTasks: [{ taskId: 4 }] });
  });

  it('passes over a task that it cannot read, and refuses another instance', async () => {
    const { engine, press, listOf } = await setUp();
    const [card] = await listOf(manager, CARDS);
    engine.tasks.push({ id: 9, nodeKey: 'n', status: 'cancelled' });
    engine.id = 'another';
    expect((await press(manager, card)).status).toBe(502);
    engine.id = undefined;
    expect((await press(manager, card)).status).toBe(200);
  });

  it('that ends an instance whose events are gone leaves it to retention', async () => {
    const { bus, engine, readWhenQuiet } = await setUp(undefined, { retentionDays: 1 / 86_400 });
    const count = async (table) => (await bus.sql(`select from zenith_bus.${table}`)).length;
    await expect.poll(() => count('events')).toBe(0);
    expect(await count('cards')).toBe(1);
    engine.status = 'cancelled';
    await readWhenQuiet();
    await expect
      .poll(async () => [await count('instances'), await count('cards'), await count('facts')])
      .toEqual([0, 0, 0]);
  });

  it("is still made for one tenant when the host cannot say for another's", async () => {
    const instance = { ...approval({ formData: { amount: 88000 } }).created().instance, definitionSnapshot: undefined };
    const host = await receiver(({ json }) => (json.tenantId === 'other' ? 501 : { body: { instance } }));
    const { admin } = await ownBus({ hostUrl: host.url, hostSecret: 's' });
    const flow = approval({ formData: { amount: 100 } });
    for (const tenantId of ['other', null]) {
      await admin.publish([flow.created(), flow.task('created', 1, manager)].map((event) => ({ ...event, tenantId })));
      await admin.untilDispatched();
    }
    await expect
      .poll(() => admin.get(`${INSTANCES}/${flow.instanceId}`))
      .toMatchObject({ formData: { amount: 88000 } });
  });

  it('holds the reminders of a suspended instance', async () => {
    const { bus, engine, listOf, readWhenQuiet } = await setUp({ remind: { afterSec: 3600 } });
    const remindNow = async () => {
      await bus.sql('update zenith_bus.reminders set due_at = now()');
      await until(async () => (await bus.sql('select from zenith_bus.reminders where due_at <= now()')).length === 0);
      return (await listOf(manager, INBOX)).map(({ kind }) => kind);
    };
    for (const [status, kinds] of [
      ['suspended', ['todo']],
      ['running', ['reminder', 'todo']],
    ]) {
      engine.status = status;
      await readWhenQuiet();
      expect(await remindNow()).toEqual(kinds);
    }
  });
});

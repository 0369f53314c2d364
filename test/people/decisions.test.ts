// A press of Approve or Reject is a job.
import { expect, it } from 'vitest';
import { HostRefusal } from '../../src/index.ts';
import { approval } from '../support/approval.js';
import { ownBus } from '../support/bus.js';
import { JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { deferred, freePort, until } from '../support/wait.js';

const CARDS = '/api/me/cards';
/** Otherwise the bus settles a parked decision by itself, two seconds after its card has closed. */
const POSTDATE_CARDS = `do $$ begin
  create function zenith_bus.postdate() returns trigger language plpgsql
    as 'begin new.updated_at := now() + make_interval(hours => 1); return new; end';
  create trigger postdate before update on zenith_bus.cards for each row execute function zenith_bus.postdate();
end $$`;

describeStore('decisions', () => {
  /** One task with the candidates 11 and "12". `host.answer` is what the host does when it is asked. */
  async function setUp(options = {}) {
    const host = { calls: [], answer: () => {} };
    const actOnTask = (input, { operationKey }) => host.calls.push({ ...input, operationKey }) && host.answer();
    const settings = options.hostUrl ? options : { host: { actOnTask }, ...options };
    const bus = await ownBus(settings);
    const flow = approval({ instanceId: '100234', formData: { amount: 100 } });
    const play = (...events) => bus.admin.publish(events).then(bus.admin.untilDispatched);
    await play(flow.created(), flow.task('created', 7, null, { candidateIds: [11, '12'] }));
    const cardOf = async (sub, at = bus) => (await (await at.asUser({ sub })).list(CARDS))[0];
    const press = async (sub, at = bus) =>
      (await at.asUser({ sub })).request('POST', `${CARDS}/${(await cardOf(sub, at)).id}/approve`, {});
    const decisions = () => bus.admin.jobs({ jobType: 'task_decision' });
    return { bus, settings, host, flow, play, cardOf, press, decisions };
  }
  const crash = () => Promise.reject(new Error('connection lost'));

  it('of two candidates at once reach the host as one, with ids as it published them', async () => {
    const { bus, host, press, cardOf, decisions } = await setUp();
    const slow = deferred();
    host.answer = () => slow.promise;
    const presses = [press(11), press(12)];
    expect(await Promise.race(presses)).toMatchObject({ status: 409, error: 'decision_in_progress' });
    slow.resolve();
    expect((await Promise.all(presses)).map(({ status }) => status).sort()).toEqual([200, 409]);

    expect(host.calls).toMatchObject([{ instanceId: '100234', taskId: 7, userId: expect.toBeOneOf([11, '12']) }]);
    const [winner, other] = host.calls[0].userId === 11 ? [11, 12] : [12, 11];
    expect(await cardOf(other)).toMatchObject({ state: 'closed', ending: 'approved', takenById: winner });
    expect(await decisions()).toMatchObject([
      { status: 'success', instanceId: 100234, operationKey: host.calls[0].operationKey },
    ]);
    expect(await bus.admin.list('/api/access/audit', { action: 'card.approve' })).toHaveLength(1);
  });

  it('that are refused end there, and the reason reaches the card and the inbox', async () => {
    const { bus, host, press, cardOf, decisions } = await setUp({ hostDeduplicates: true });
    host.answer = () => Promise.reject(new HostRefusal('预算已冻结'));
    expect(await press(12)).toMatchObject({ status: 409, error: 'host_refused', message: '预算已冻结' });
    expect(await cardOf(12)).toMatchObject({ state: 'open', refusal: '预算已冻结' });
    expect((await (await bus.asUser({ sub: 12 })).list('/api/me/notifications'))[0]).toMatchObject({
      kind: 'decision',
      content: '预算已冻结',
    });
    const [{ id, status }] = await decisions();
    expect([status, (await bus.admin.request('POST', `${JOBS}/${id}/retry`)).status]).toEqual(['skipped', 409]);

    host.answer = () => {};
    expect((await press(12)).data).toMatchObject({ ending: 'approved', refusal: null });
    expect(host.calls.map(({ userId }) => userId)).toEqual(['12', '12']);
    expect(host.calls[0].operationKey).not.toBe(host.calls[1].operationKey);
  });

  it('that cannot be sent end there too, even once that has paused the host', async () => {
    const { press, cardOf, decisions } = await setUp({
      hostUrl: `http://127.0.0.1:${await freePort()}`,
      hostSecret: 'secret',
    });
    for (let count = 0; count < 7; count += 1)
      expect(await press(11)).toMatchObject({ status: 502, error: 'host_unavailable' });
    expect((await decisions()).map(({ status }) => status)).toEqual(Array(7).fill('skipped'));
    expect((await cardOf(11)).state).toBe('open');
  });

  it.each([
    ['retry', 'closed', 2],
    ['resolve', 'closed', 1],
    ['cancel', 'open', 1],
  ])('with an unknown outcome hold the task until an operator chooses to %s', async (repair, state, calls) => {
    const { bus, host, press, cardOf, decisions } = await setUp();
    host.answer = crash;
    expect([(await press(11)).error, (await press(12)).error]).toEqual(['card_unconfirmed', 'decision_in_progress']);
    const [parked] = await decisions();
    expect(parked.deadReason).toBe('unconfirmed');
    host.answer = () => {};
    await bus.admin.post(`${JOBS}/${parked.id}/${repair}`, repair === 'resolve' ? { note: 'checked' } : undefined);
    await bus.admin.untilIdle();
    expect([(await cardOf(11)).state, (await cardOf(12)).state]).toEqual([state, state]);
    expect(host.calls.map(({ operationKey }) => operationKey)).toEqual(Array(calls).fill(parked.operationKey));
  });

  it.each([
    ['its own ending', (flow) => flow.task('approved', 7, 11), 'success'],
    ["another's", (flow) => flow.task('approved', 7, '12'), 'skipped'],
    ['a withdrawal', (flow) => flow.ended('withdrawn'), 'skipped'],
  ])('that are parked are settled by %s, and the user is not told that they failed', async (_name, ending, status) => {
    const { bus, host, flow, play, press, decisions } = await setUp();
    host.answer = crash;
    await press(11);
    expect(await decisions()).toMatchObject([
      { status: 'dead', decision: { userId: 11, taskId: 7, choice: 'approve' } },
    ]);
    await play(ending(flow));
    await expect
      .poll(decisions)
      .toMatchObject([{ status, mayHaveArrived: status === 'skipped', repairs: [{ actor: 'the engine' }] }]);
    expect((await (await bus.asUser({ sub: 11 })).list('/api/me/notifications')).map(({ kind }) => kind)).not.toContain(
      'decision',
    );
    expect(host.calls).toHaveLength(1);
  });

  it('that fail after their task has ended are settled too', async () => {
    const { host, flow, play, press, decisions } = await setUp();
    host.answer = () => play(flow.task('approved', 7, 11)).then(crash);
    await press(11);
    await expect.poll(decisions).toMatchObject([{ status: 'success' }]);
  });

  it('that are cancelled while in doubt are not said to have failed', async () => {
    const { bus, host, press, decisions } = await setUp();
    host.answer = crash;
    await press(11);
    await bus.admin.post(`${JOBS}/${(await decisions())[0].id}/cancel`);
    expect((await (await bus.asUser({ sub: 11 })).list('/api/me/notifications'))[0].title).toContain('未得到确认');
  });

  it('are retried under the same key if the host deduplicates', async () => {
    const { host, press, cardOf } = await setUp({ hostDeduplicates: true });
    host.answer = () => (host.calls.length === 1 ? crash() : undefined);
    expect((await press(11)).error).toBe('card_unconfirmed');
    await until(async () => (await cardOf(11)).ending === 'approved');
    expect(host.calls).toEqual([host.calls[0], host.calls[0]]);
  });

  it.each([
    ['round', 'task_moved', (flow) => [flow.ended('returned'), flow.created(), flow.task('created', 7, 11)]],
    ['holder', 'task_moved', (flow) => [flow.task('assigned', 7, 12)]],
    [
      'form',
      'form_changed',
      (flow) => [{ ...flow.task('urged', 7), instance: { ...flow.created().instance, formData: { amount: 900 } } }],
    ],
  ])(
    "are skipped at an operator's retry once the %s has changed, and leave the task free",
    async (what, errorCode, change) => {
      const { bus, host, flow, play, press, decisions } = await setUp();
      await bus.sql(POSTDATE_CARDS);
      host.answer = crash;
      await press(11);
      await play(...change(flow));
      host.answer = () => {};
      await bus.admin.post(`${JOBS}/${(await decisions())[0].id}/retry`);
      await bus.admin.untilIdle();
      expect(await decisions()).toMatchObject([{ status: 'skipped', errorCode }]);
      expect(host.calls).toHaveLength(1);
      expect((await press(what === 'holder' ? 12 : 11)).status).toBe(200);
    },
  );

  it('run in an api process, which keeps the lease while the host takes its time', async () => {
    const { bus, settings, host, press } = await setUp();
    await bus.stop();
    // A call starts only in the first half of a lease, which must outlast a stall.
    const api = await ownBus({ ...settings, database: bus.database, role: 'api', leaseMs: 8000 });
    const renewed = `select from zenith_bus.workflow_jobs where status = 'running' and lease_until > started_at + interval '8.2 s'`;
    host.answer = () => until(async () => (await api.sql(renewed)).length > 0);
    expect((await press(11, api)).data).toMatchObject({ ending: 'approved' });
  });

  it('have the same ids as every other call of the host', async () => {
    const calls = {};
    const note =
      (name, reply) =>
      (input, { tenantId }) =>
        Object.assign(calls, { [name]: { ...input, tenantId } }) && reply;
    const { admin, bus } = await ownBus({
      host: {
        getInstance: note('get'),
        workflowResult: note('result'),
        updateField: note('update'),
        startWorkflow: note('start', { instanceId: 1 }),
      },
    });
    const actions = [
      { type: 'updateField', fields: { a: 'b' } },
      { type: 'startWorkflow', definitionId: 'next' },
    ];
    await admin.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 'purchase',
      trigger: 'approved',
      actions,
      tenantId: '42',
    });
    const flow = approval({ instanceId: '100234', initiatorId: '7', bizType: 'leave', bizId: '12', formData: {} });
    await bus.publish([
      approval({ instanceId: 9007199254740993n }).task('created', 1, 1),
      { ...flow.ended('approved'), tenantId: '42' },
    ]);
    await admin.untilIdle();
    expect(calls).toMatchObject({
      get: { instanceId: 9007199254740993n, tenantId: null },
      result: { bizId: '12', tenantId: '42' },
      update: { instanceId: '100234', tenantId: '42' },
      start: { sourceInstanceId: '100234', initiatorId: '7' },
    });
  });

  it('cannot be cancelled while they are out, and their refusal is told though the card has closed', async () => {
    const { bus, host, flow, play, press, decisions } = await setUp();
    const slow = deferred();
    host.answer = () => slow.promise.then(() => Promise.reject(new HostRefusal('已被认领')));
    const pressed = press(11);
    await until(() => host.calls.length === 1);
    const [{ id }] = await decisions();
    expect(await bus.admin.request('POST', `${JOBS}/${id}/cancel`)).toMatchObject({ error: 'job_running' });
    await play(flow.task('assigned', 7, '12'));
    slow.resolve();
    await pressed;
    expect((await (await bus.asUser({ sub: 11 })).list('/api/me/notifications'))[0].content).toBe('已被认领');
  });

  it('are refused from a card whose update is still waiting after the form has changed', async () => {
    const { bus, host, flow, play, press } = await setUp();
    await bus.sql(
      "alter table zenith_bus.cards add constraint frozen check (form_hash is null or state <> 'open') not valid",
    );
    const { instance } = flow.created();
    await play({ ...flow.task('urged', 7), instance: { ...instance, formData: { amount: 90000 } } });
    expect(await press(11)).toMatchObject({ status: 409, error: 'card_closed' });
    await bus.sql('alter table zenith_bus.cards drop constraint frozen');
    await bus.admin.untilIdle();
    expect(host.calls).toEqual([]);
  });
});

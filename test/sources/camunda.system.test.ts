import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { EVENT_TYPES } from '../../src/events/types.ts';
import { formatDate, parseDate } from '../../src/sources/camunda/rest.ts';
import { approval } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { startCamunda } from '../support/camunda.js';
import { EVENTS, INSTANCES, SOURCES } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { ownServe } from '../support/processes.js';
import { reset } from '../support/server.js';
import { cardsOf, itIsASource, press, untilCard } from '../support/source-contract.js';
import { deferred, until } from '../support/wait.js';
import { startZenithAdmin } from '../support/zenith-admin.js';

const YES = { approved: true };
const HOUR_MS = 60 * 60 * 1000;

describeWith(['java', 'mvn', 'initdb'], 'Camunda 7', () => {
  let engine: Awaited<ReturnType<typeof startCamunda>>;
  beforeAll(async () => {
    engine = await startCamunda();
  }, 600_000);
  afterAll(() => engine?.stop());

  const purchase = (variables) => engine.start('purchase', { amount: 25_800, initiator: 'ivy', ...variables }, 'CG-1');
  const startBus = async (options) => ownBus({ database: await newDatabase('postgres'), ...options });

  /** `story` gives what a receiver has had of an instance, once its result has come. */
  async function watch(api, fields) {
    const [gateway, server] = [await receiver(engine.forward), await receiver()];
    await api.subscribe(server.url, { events: EVENT_TYPES, ordering: 'instance', receiverDeduplicates: true });
    const source = await engine.connect(api, fields, gateway.url);
    const eventsOf = (id) =>
      [...new Map(server.requests.map(({ json }) => [json.eventId, json])).values()].filter(
        ({ instanceId }) => instanceId === id,
      );
    async function story(id, result) {
      await until(() => eventsOf(id).some(({ type }) => type === `instance.${result}`));
      await api.untilIdle();
      return eventsOf(id).map(({ type, task, nodeKey }) =>
        [type, task?.assigneeId ?? task?.nodeKey ?? nodeKey].join(' ').trim(),
      );
    }
    return {
      gateway,
      server,
      eventsOf,
      story,
      path: `${SOURCES}/${source.id}`,
      health: async () => (await api.get(`${SOURCES}/${source.id}`)).health,
    };
  }
  async function setUp(fields, options) {
    const bus = await startBus(options);
    const api = await bus.tenant();
    return { bus, api, ...(await watch(api, fields)) };
  }
  const visit = (node, ...tasks) => [`node.entered ${node}`, ...tasks, `node.left ${node}`];
  const byMia = (verdict) => visit('manager', 'task.created mia', `task.${verdict} mia`);
  const PLAIN = [
    'instance.created',
    ...byMia('approved'),
    ...visit('finance', 'task.created finance', 'task.approved finance'),
    'instance.approved',
  ];

  describe('as a source', () => {
    async function start() {
      const gateway = await receiver(engine.forward);
      return {
        approver: 'mia',
        pastMs: 0,
        connect: (api, fields) => engine.connect(api, fields, gateway.url),
        submit: (amount) => purchase({ amount }),
        async finish(id) {
          while ((await engine.tasks(id)).length > 0) await engine.complete(id, YES);
        },
        decisionOn: async (id) =>
          (await engine.tasks(id))[0].taskDefinitionKey === 'finance' ? 'approved' : 'not approved',
        breakDown: () => Object.assign(gateway, { answer: () => 502 }),
      };
    }
    itIsASource(start, async () => ({ database: await newDatabase('postgres') }));
  });

  it('tells a loop back, a changed variable, a candidate group, a claim and a handover, each with the form of its time', async () => {
    const { bus, api, eventsOf, story } = await setUp({ config: { appUrl: 'https://bpm.example.com/camunda' } });
    await api.put('/api/workflows/definitions/purchase', { settings: { cardFields: ['amount'] } });
    const id = await purchase();
    const first = await untilCard(bus, api, 'mia', id);
    expect(first).toMatchObject({
      title: '采购申请 CG-1 (CG-1)',
      link: expect.stringContaining(`#/?task=${first.taskId}`),
    });
    await press(bus, api, 'mia', first, 'reject', '太贵');
    await engine.complete(id, { amount: 19_000 });
    const stale = await untilCard(bus, api, 'mia', id);
    await engine.set(id, { amount: 88_000 });
    const revised = await untilCard(bus, api, 'mia', id, ({ changedFields }) => changedFields.length > 0);
    expect([(await press(bus, api, 'mia', stale)).status, revised.fields[0].value]).toEqual([
      409,
      expect.stringMatching(/88,?000/),
    ]);
    await press(bus, api, 'mia', revised);

    for (const user of ['fay', 'fred', 'cfo']) await untilCard(bus, api, user, id);
    await engine.act(id, 'claim', { userId: 'fay' });
    await until(async () => (await cardsOf(bus, api, 'fred', 'closed'))[0].takenByName === '财务甲');
    await engine.act(id, 'assignee', { userId: 'fred' });
    await press(bus, api, 'fred', await untilCard(bus, api, 'fred', id));

    // On a busy machine the two halves of a handover may be far enough apart to be told as two.
    const told = (await story(id, 'approved'))
      .join()
      .replace('task.assigned finance,task.assigned fred', 'task.transferred fred');
    expect(told.split(',')).toEqual([
      'instance.created',
      ...byMia('rejected'),
      ...visit('revise', 'task.created ivy', 'task.approved ivy'),
      ...byMia('approved'),
      ...visit('finance', 'task.created finance', 'task.assigned fay', 'task.transferred fred', 'task.approved fred'),
      'instance.approved',
    ]);
    const decisions = eventsOf(id).filter(({ type }) => /approved|rejected/.test(type));
    expect(decisions.map(({ instance, comment }) => [instance.formData.amount, comment])).toEqual([
      [25_800, '太贵'],
      [19_000, undefined],
      ...Array(3).fill([88_000, undefined]),
    ]);
  });

  it('tells a multi-instance task with an exact amount, a rejection by a terminating end, and a termination', async () => {
    const { bus, api, server, story } = await setUp();
    const signed = await engine.start('countersign', { signers: ['a', 'b', 'c'] });
    const [cardOfB] = [await untilCard(bus, api, 'b', signed), await engine.complete(signed, YES, 'a')];
    expect((await press(bus, api, 'b', cardOfB, 'reject', 'no')).status).toBe(200);
    expect((await story(signed, 'rejected')).filter((step) => !step.startsWith('task.created'))).toEqual([
      'instance.created',
      ...visit('sign', 'task.approved a', 'task.rejected b', 'task.skipped c'),
      'instance.rejected',
    ]);
    expect(server.requests.at(-1).body).toContain('"formData":{"signers":["a","b","c"],"amount":12345678901234567.89}');

    const [refused, deleted] = [await purchase(), await purchase()];
    await engine.complete(refused, YES);
    await press(bus, api, 'fay', await untilCard(bus, api, 'fay', refused), 'reject', 'no');
    await engine.call('DELETE', `/process-instance/${deleted}`);
    expect((await story(refused, 'rejected')).slice(-4, -2)).toEqual(['task.assigned fay', 'task.rejected fay']);
    expect(await story(deleted, 'withdrawn')).toEqual(['instance.created', ...byMia('skipped'), 'instance.withdrawn']);
    expect(await cardsOf(bus, api, 'mia')).toEqual([]);
  });

  it('never guesses a result or a button for a model that it does not know, and goes on once that is mapped', async () => {
    const { bus, api, path, health, story } = await setUp();
    await engine.start('cleanup', {});
    const id = await engine.start('travel', { city: '杭州' });
    expect(await untilCard(bus, api, 'mia', id)).toMatchObject({ actionable: false });
    await engine.complete(id, { verdict: 'no' });
    await expect
      .poll(health)
      .toMatchObject({ state: 'failing', problems: 1, lastError: expect.stringContaining('approve and reject') });
    expect(await api.list(INSTANCES)).toMatchObject([{ id, status: 'completed' }]);
    expect([await api.total(EVENTS), await cardsOf(bus, api, 'mia')]).toEqual([3, []]);

    const config = {
      definitions: { travel: { title: '去{{formData.city}}', approve: { verdict: 'yes' }, reject: { verdict: 'no' } } },
    };
    expect((await api.post(`${path}/preview`, { config })).slice(0, 2)).toMatchObject([
      { instance: { title: '去杭州', status: 'rejected' } },
      { events: [] },
    ]);
    await api.put(path, { config });
    expect(await story(id, 'rejected')).toEqual([
      'instance.created',
      ...visit('boss', 'task.created mia', 'task.rejected mia'),
      'instance.rejected',
    ]);
    await expect.poll(health).toMatchObject({ state: 'ok', problems: 0 });
  });

  it('takes no earlier approval for the result of one that was called off, or refused by a variable of its own', async () => {
    const { api, path, health, story, eventsOf } = await setUp();
    const [calledOff, refused] = [await engine.start('refund', {}), await engine.start('refund', {})];
    for (const id of [calledOff, refused]) await engine.complete(id, YES);
    await engine.call('POST', '/message', { messageName: 'callOff', processInstanceId: calledOff });
    await engine.complete(refused, { audited: false });
    await expect.poll(health).toMatchObject({ problems: 2 });
    await expect.poll(() => api.get(`${INSTANCES}/${refused}`)).toMatchObject({ status: 'completed' });

    const [approve, reject] = [true, false].map((value) => ({ approved: value, audited: value }));
    const refund = { approve, reject, approvedWhen: "instance.endEvent.id == 'paid'" };
    await api.put(path, { config: { definitions: { refund } } });
    expect((await story(calledOff, 'rejected')).at(-3)).toBe('task.skipped al');
    expect((await story(refused, 'rejected')).at(-3)).toBe('task.rejected al');
    expect(eventsOf(refused).find(({ type }) => type === 'task.approved').actor.userId).toBe('mia');
  });

  it('has buttons only where the model reads what they set, and tells of a called process that refuses by an error', async () => {
    const { bus, api, story } = await setUp();
    const [lettered, returned] = [await engine.start('lettered', {}), await purchase()];
    await engine.complete(returned, { approved: false });
    expect(await untilCard(bus, api, 'mia', lettered)).toMatchObject({ actionable: false });
    expect(await untilCard(bus, api, 'ivy', returned)).toMatchObject({ actionable: false });

    const order = await engine.start('order', {});
    const [{ id }] = await engine.call('GET', `/process-instance?superProcessInstance=${order}&maxResults=1`);
    await press(bus, api, 'mia', await untilCard(bus, api, 'mia', id), 'reject', 'no');
    expect((await story(id, 'rejected')).at(-3)).toBe('task.rejected mia');
    expect(await api.total(EVENTS, { instanceId: order })).toBe(0);
  });

  it('imports an instance that was edited after its last event with its present form, and tells nobody', async () => {
    const importSince = new Date().toISOString();
    await engine.set(await purchase(), { title: 'Edited' });
    const { bus, api, health } = await setUp({ importSince });
    await expect.poll(health).toMatchObject({ problems: 0, import: { state: 'finished' } });
    expect(await cardsOf(bus, api, 'mia')).toMatchObject([{ title: 'Edited (CG-1)' }]);
    expect(await bus.sql('select from zenith_bus.notifications union all select from zenith_bus.pushes')).toEqual([]);
    expect(await bus.sql('select read_gap_ms from zenith_bus.instances')).toEqual([{ readGapMs: 24 * HOUR_MS }]);
  });

  it('misses nothing of an engine whose clock is an hour behind', async () => {
    const shift = (text, ms) =>
      text.replace(/\d{4}-\d\d-\d\dT[\d:.]+\+\d{4}/g, (date) => formatDate(parseDate(date) + ms));
    const gateway = await receiver(async ({ method, headers, url: given }) => {
      const url = shift(decodeURIComponent(given), HOUR_MS).replaceAll('+', '%2B');
      const { status, body } = await engine.forward({ method, headers, url });
      return { status, body: shift(body, -HOUR_MS), headers: { Date: new Date(Date.now() - HOUR_MS).toUTCString() } };
    });
    const [api, server] = [await (await startBus()).tenant(), await receiver()];
    await api.subscribe(server.url, { events: ['instance.created'] });
    await engine.connect(api, {}, gateway.url);
    const id = await purchase();
    await until(() => server.requests.some(({ json }) => json.instanceId === id));
  });

  it('finds a transaction that commits long after later ones, and is idle with six requests', async () => {
    const [{ api, gateway, story }, commit] = [await setUp(), deferred()];
    const hook = await receiver(() => commit.promise);
    const late = await purchase({ _hook: hook.url });
    await until(async () => (await api.total(EVENTS)) === 3);
    const completing = engine.complete(late, YES);
    await hook.untilRequests(1);
    // The cursor must move further past the open transaction than the watcher looks back at first.
    await sleep(5500);
    const later = await purchase();
    await until(async () => (await api.total(EVENTS, { instanceId: later })) === 3);
    commit.resolve(200);
    await completing;
    await until(async () => (await api.total(EVENTS, { instanceId: late })) === 7);
    await engine.complete(late, YES);
    expect(await story(late, 'approved')).toEqual(PLAIN);

    const isCount = ({ url }) => url.includes('/count?');
    await until(() => gateway.requests.slice(-30).every(isCount));
    expect(new Set(gateway.requests.slice(-30).map(({ url }) => url)).size).toBe(6);
  });

  it('catches up with an engine that was down, even in the middle of reading an instance', async () => {
    const { api, path, gateway, health, story } = await setUp();
    gateway.answer = () => 502;
    const id = await purchase();
    await expect.poll(health).toMatchObject({ state: 'failing' });
    for (const _task of [1, 2]) await engine.complete(id, YES);
    gateway.answer = (request) => (request.url.includes('activity-instance') ? 502 : engine.forward(request));
    await expect.poll(health).toMatchObject({ problems: 1 });
    // Its server answers 404 while it starts, which must not pass for the instance being gone.
    gateway.answer = () => 404;
    await expect.poll(() => api.list(`${path}/problems`)).toMatchObject([{ message: expect.stringContaining('404') }]);
    gateway.answer = engine.forward;
    expect(await story(id, 'approved')).toEqual(PLAIN);
    await expect.poll(health).toMatchObject({ state: 'ok' });
  });

  it('misses and doubles nothing among two workers, as each poller is killed', async () => {
    const database = await newDatabase('postgres');
    const { admin, sql } = await ownBus({ database, role: 'api' });
    const startWorker = () =>
      ownServe(database, { ZENITH_ROLE: 'worker', ZENITH_LEASE_MS: '1500', ZENITH_RETRY_BASE_MS: '50' });
    const workers = [await startWorker()];
    const { story } = await watch(admin);
    const holder = async () => (await sql('select holder from zenith_bus.source_states'))[0].holder;
    const ids = [];
    for (const _round of [1, 2]) {
      const killed = await until(holder);
      workers.push(await startWorker());
      const started = await Promise.all(Array.from({ length: 10 }, purchase));
      await until(() => admin.total(EVENTS, { instanceId: started[0] }));
      const working = Promise.all(started.map((id) => engine.complete(id, YES).then(() => engine.complete(id, YES))));
      await workers.shift().kill();
      await Promise.all([working, until(async () => (await holder()) !== killed)]);
      ids.push(...started);
    }
    for (const id of ids) expect(await story(id, 'approved')).toEqual(PLAIN);
    expect(await admin.total(EVENTS)).toBe(ids.length * PLAIN.length);
  });

  it('settles a press whose answer is lost by reading the task, and tells of a rollback', async () => {
    const { bus, api, gateway } = await setUp();
    const hook = await receiver(() => 500);
    const [lost, dark, failing] = [await purchase(), await purchase(), await purchase({ _hook: hook.url })];
    const pressOn = async (id) => press(bus, api, 'mia', await untilCard(bus, api, 'mia', id));
    expect(await pressOn(failing)).toMatchObject({ status: 409, error: 'host_refused' });

    const loseAnswer = (afterwards) => async (request, response) => {
      const answer = await engine.forward(request);
      if (request.method !== 'POST') return answer;
      gateway.answer = afterwards;
      return reset(request, response);
    };
    gateway.answer = loseAnswer(engine.forward);
    expect(await pressOn(lost)).toMatchObject({ data: { ending: 'approved' } });
    gateway.answer = loseAnswer(() => 502);
    expect(await pressOn(dark)).toMatchObject({ status: 502, error: 'card_unconfirmed' });
    gateway.answer = engine.forward;
    await api.untilJobs({ jobType: 'task_decision', status: 'success' }, 2);
    expect(gateway.requests.filter(({ url }) => url.endsWith('/complete'))).toHaveLength(3);
  });

  it('shares a tenant with Zenith Admin and a host, and each press and action goes to its own engine', async () => {
    const [hostCalls, oa] = [[], await startZenithAdmin(receiver, { firstId: 900_000 })];
    const note = ({ instanceId }) => void hostCalls.push(instanceId);
    const { bus, api } = await setUp({}, { host: { actOnTask: note, updateField: note } });
    await oa.connect(api);
    await api.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 'purchase',
      trigger: 'created',
      actions: [{ type: 'updateField', fields: { _seen: true } }],
    });
    const [own, { id, tasks }, signed, bought] = [
      approval(),
      await oa.submit({}, [4]),
      await engine.start('countersign', { signers: ['4'] }),
      await purchase(),
    ];
    await api.publish([own.created(), own.task('created', 1, 4)]);
    const cards = await Promise.all(
      [own.instanceId, id, signed].map((instanceId) => untilCard(bus, api, 4, instanceId)),
    );

    // Zenith Admin's word for who its user 4 is does not reach the other engines.
    expect((await bus.as(await oa.signIn(4)).request('POST', `/api/me/cards/${cards[0].id}/approve`, {})).status).toBe(
      403,
    );
    for (const card of cards) expect((await press(bus, api, 4, card)).status).toBe(200);
    await api.untilJobs({ jobType: 'automation_action', status: 'success' }, 2);
    expect([hostCalls, tasks[0].status, await engine.tasks(signed)]).toEqual([
      [own.instanceId, own.instanceId],
      'approved',
      [],
    ]);
    expect(await engine.call('GET', `/process-instance/${bought}/variables/_seen`)).toMatchObject({ value: true });
  });
});

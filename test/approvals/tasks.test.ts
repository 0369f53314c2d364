// Who is offered a task, as engines really publish them.

import { expect, it } from 'vitest';
import { PERSON_BYTES, weighEvents } from '../../src/approvals/rows.ts';
import { chance } from '../chaos/random.js';
import { approval } from '../support/approval.js';
import { signToken, subscribed, useBus } from '../support/bus.js';
import { EVENTS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { randomApproval, USERS } from '../support/random-approval.js';
import { connectAs } from '../support/socket.js';

const [CARDS, LOG, DEFINITION] = [
  '/api/me/cards',
  '/api/workflows/notifications',
  '/api/workflows/definitions/purchase',
];

describeStore('tasks', () => {
  const bus = useBus();
  async function setUp() {
    const api = await bus.tenant();
    const users = Object.fromEntries(
      await Promise.all(USERS.map(async (sub) => [sub, await bus.asUser({ sub, tenantId: api.tenantId })])),
    );
    const play = (...events) => api.publish(events).then(api.untilIdle);
    return { api, users, play };
  }

  it('go to each candidate, then to the one who claims, and back to all', async () => {
    const { api, users, play } = await setUp();
    const socket = await connectAs(bus.url, await signToken({ sub: 12, tenantId: api.tenantId }));
    const flow = approval();
    const cardsOf = async (user) =>
      (await users[user].list(CARDS)).map((card) => [card.ending ?? card.state, card.takenByName]);
    const kindsOf = async (user) => (await users[user].list('/api/me/notifications')).map(({ kind }) => kind);

    await play(
      flow.created(),
      flow.task('created', 1, null, { candidateIds: [11, 12, '12'] }),
      flow.task('assigned', 1, 11, { assigneeName: '会计' }),
    );
    expect([await cardsOf(11), await cardsOf(12)]).toEqual([[['open', null]], [['claimed', '会计']]]);
    await play(flow.task('assigned', 1, null), flow.task('urged', 1, null), {
      ...flow.task('approved', 1),
      actor: { userId: 11, name: '会计' },
    });
    expect(await cardsOf(11)).toEqual([
      ['approved', null],
      ['released', null],
    ]);
    expect(await cardsOf(12)).toEqual([
      ['approved', '会计'],
      ['claimed', '会计'],
    ]);
    for (const user of [11, 12]) expect(await kindsOf(user)).toEqual(['urge', 'todo', 'todo']);
    expect((await socket.until('workflow:taskFinished', 2)).map(({ decision }) => decision)).toEqual([
      'claimed',
      'approved',
    ]);
    expect(socket.payloads('workflow:taskCreated')).toHaveLength(2);
  });

  it('reach 500 candidates, and are logged with the reason when they reach nobody', async () => {
    const { api, play } = await setUp();
    const [many, flow] = [(length) => Array.from({ length }, (_item, index) => index + 1), approval()];
    await play(flow.task('created', 1), flow.task('created', 2, null, { candidateIds: many(501) }));
    expect((await api.list(LOG)).map(({ userId, taskId, inApp }) => [userId, taskId, inApp.reason])).toEqual([
      [null, 2, 'too_many_candidates'],
      [null, 1, 'nobody_to_tell'],
    ]);
    await play(flow.task('created', 4, null, { candidateIds: many(500) }));
    expect(await api.total(LOG, { kind: 'todo' })).toBe(502);
  });

  it('end and come back in the order of publishing, when the clock that gave their times has gone back', async () => {
    const { api, users, play } = await setUp();
    const flow = approval();
    const states = async () => (await users[11].list(CARDS)).map(({ state }) => state);
    async function turnClockBack() {
      await bus.sql(`update zenith_bus.facts set at = at + interval '1 hour' where tenant_id = $1`, api.tenantId);
      await bus.sql('update zenith_bus.instances set unapplied = 1 where tenant_id = $1', api.tenantId);
    }
    await play(flow.created(), flow.task('created', 1, 11)).then(turnClockBack);
    await play(flow.task('rejected', 1, 11), flow.task('assigned', 1, 11), flow.ended('rejected')).then(turnClockBack);
    expect(await states()).toEqual(['closed']);
    await play(flow.created(), flow.task('created', 1, 11));
    expect(await states()).toEqual(['open', 'closed']);
  });

  it('get a new card when any field changes, and show fields under their labels', async () => {
    const { api, users, play } = await setUp();
    await api.put(DEFINITION, {
      settings: { cardFields: ['urgent', 'items', 'amount'], fieldLabels: { amount: '金额', name: '品名' } },
    });
    const flow = approval({
      settings: null,
      formData: { amount: 100, urgent: true, items: [{ count: 2, name: '纸' }], note: 'a' },
    });
    const edited = (change) => {
      const { instance, ...event } = flow.created();
      return {
        ...event,
        type: 'node.entered',
        nodeKey: 'n',
        instance: { ...instance, formData: { ...instance.formData, ...change } },
      };
    };
    await play(flow.created(), flow.task('created', 1, 11, { nodeName: null }));
    await play(edited({ note: 'b' }));
    expect(await users[11].list(CARDS, { state: 'open' })).toMatchObject([
      {
        changedFields: ['note'],
        nodeName: 'finance',
        fields: [
          { name: '金额', value: '100' },
          { name: 'urgent', value: '是' },
          { name: 'items', value: '品名：纸，count：2' },
        ],
      },
    ]);
    await play(edited({ amount: 900 }));
    expect((await users[11].list(CARDS)).map(({ ending, fields }) => [ending, fields[0].value])).toEqual([
      [null, '900'],
      ['revised', '100'],
      ['revised', '100'],
    ]);
    await play(flow.task('approved', 1, 11));
    expect(await users[11].list(CARDS, { state: 'open' })).toEqual([]);
  });

  it('take stored settings key by key, and refuse one that is misspelt', async () => {
    const api = await bus.tenant();
    expect(await api.request('PUT', DEFINITION, { settings: { print: { autoarchive: true } } })).toMatchObject({
      status: 400,
      issues: [{ path: 'settings.print.autoarchive' }],
    });
    await api.put(DEFINITION, { settings: { notifyChannels: { email: true }, fieldLabels: { zzz: '一', a: '二' } } });
    const { settings } = await api.put(DEFINITION, {
      settings: { notifyChannels: { sms: true }, print: { autoArchive: true } },
    });
    expect(settings).toEqual({
      notifyChannels: { email: true, sms: true },
      print: { autoArchive: true },
      fieldLabels: { zzz: '一', a: '二' },
    });
    expect(Object.keys(settings.fieldLabels)).toEqual(['zzz', 'a']);
  });

  it('are accepted with times in milliseconds, and delivered as written', async () => {
    const { api, server } = await subscribed(bus);
    const event = {
      ...approval().task('approved', 1, 11, { nodeName: null }),
      occurredAt: 1773018930123,
    };
    await api.publish(event);
    await server.untilRequests(1);
    expect(server.requests[0].json).toMatchObject(event);
    expect(await api.list(EVENTS, { type: 'task.approved' })).toMatchObject([
      { occurredAt: '2026-03-09T01:15:30.123Z' },
    ]);
    for (const [occurredAt, why] of [
      [1773018930, 'seconds'],
      ['03/09/2026 09:15:30', 'swapped'],
    ]) {
      expect((await api.request('POST', EVENTS, { ...event, occurredAt })).message).toMatch(
        new RegExp(`occurredAt.*${why}`),
      );
    }
  });

  it.each([1, 2])('have open cards for exactly those who may act, in random approvals (seed %i)', async (seed) => {
    const { api, users, play } = await setUp();
    let draws = 0;
    const random = () => chance(seed, draws++);
    const engines = Array.from({ length: 24 }, (_engine, index) => randomApproval(random, index % 3 > 0));
    let checked = 0;
    for (let turn = 0; turn < 16; turn += 1) {
      await play(...engines.flatMap((engine) => Array.from({ length: 1 + (turn % 4) }, () => engine.next()).flat()));
      const open = await Promise.all(
        USERS.map(async (user) =>
          (await users[user].list(CARDS, { state: 'open' })).map(
            ({ instanceId, taskId }) => `${instanceId} ${taskId} ${user}`,
          ),
        ),
      );
      expect(open.flat().sort(), `turn ${turn}`).toEqual(engines.flatMap((engine) => engine.mayAct()).sort());
      checked += open.flat().length;
    }
    expect(checked).toBeGreaterThan(300);
    for (const { instanceId, round } of engines) {
      expect((await api.get(`/api/workflows/instances/${instanceId}`)).history.at(-1).round).toBe(round);
    }
  });

  const tied = (...events) => events.map((event) => ({ ...event, occurredAt: '2026-03-09 09:15:30' }));
  const listing = (event, ...events) => ({
    ...event,
    instance: { ...event.instance, tasks: events.map(({ task }) => task) },
  });
  it.each([
    [
      'given back, and created again in the next round',
      1,
      (flow) => [
        flow.task('created', 1, 11),
        flow.task('assigned', 1, null),
        flow.ended('returned'),
        flow.created(),
        flow.task('created', 1, 11),
      ],
    ],
    [
      'that nobody had, assigned after a withdrawal',
      0,
      (flow) => [flow.task('created', 1), flow.ended('withdrawn'), flow.task('assigned', 1, 11)],
    ],
    [
      'assigned late, after a cc of the return',
      0,
      (flow) => [
        flow.task('rejected', 1, 11),
        flow.ended('returned'),
        flow.task('created', 9, 12, { nodeType: 'ccNode' }),
        flow.task('assigned', 1, 11),
      ],
    ],
    [
      'that is new in the second of a return',
      1,
      (flow) =>
        tied(
          flow.task('created', 1, 11),
          flow.ended('returned'),
          flow.task('created', 1, 11),
          flow.task('created', 2, 11),
        ),
    ],
    [
      'listed both as it is and as it ended before',
      1,
      (flow) => [
        flow.task('rejected', 1, 11),
        flow.ended('returned'),
        flow.task('created', 1, 11),
        listing(flow.created(), flow.task('created', 1, 11), flow.task('rejected', 1, 11)),
      ],
    ],
  ])('%s have %i open cards', async (_name, open, eventsOf) => {
    const { users, play } = await setUp();
    await play(...eventsOf(approval()));
    expect(await users[11].list(CARDS, { state: 'open' })).toHaveLength(open);
  });

  it('that follow a rejection make their instance a running one again', async () => {
    const { api, play } = await setUp();
    const flow = approval();
    await play(...tied(flow.ended('rejected')), { ...flow.task('created', 1, 11), occurredAt: '2026-03-09 10:00:00' });
    expect(await api.list('/api/workflows/instances', { idleForSec: 1 })).toMatchObject([{ ended: false }]);
  });

  it('weigh a batch by the people that its tasks really have', async () => {
    const api = await bus.tenant();
    const task = { id: 1, nodeKey: 'finance', status: 'pending' };
    const events = [{ assigneeId: 1 }, {}].map((held, instanceId) => ({
      type: 'task.created',
      instanceId,
      definitionId: 1,
      task: { ...task, ...held },
    }));
    await api.publish(events);
    await api.untilDispatched();
    const opened = ['0', '1'].map((instanceId) => ({
      tenantId: api.tenantId,
      instanceId,
      type: 'task.urged',
      fact: { type: 'task.urged', task: { taskId: '1' } },
    }));
    const weights = await weighEvents(bus.parts.db, opened);
    expect(weights.map((bytes) => Math.floor(bytes / PERSON_BYTES))).toEqual([1, 0]);
  });

  it('weigh a result by every open task that it ends, offered or not', async () => {
    const [api, flow] = [await bus.tenant(), approval()];
    await api.publish(flow.task('created', 1, null, { nodeName: 'x'.repeat(1_000) }));
    await api.untilDispatched();
    const result = {
      tenantId: api.tenantId,
      instanceId: String(flow.instanceId),
      type: 'instance.withdrawn',
      fact: { type: 'instance.withdrawn' },
    };
    const [bytes] = await weighEvents(bus.parts.db, [result]);
    expect(bytes).toBeGreaterThan(1_000);
  });
});

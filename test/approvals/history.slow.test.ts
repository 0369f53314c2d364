// An instance's history, and the list and the export around it.
import { createHash } from 'node:crypto';
import { unzipSync } from 'fflate';
import { expect, it } from 'vitest';
import { approval, twoRounds } from '../support/approval.js';
import { ownBus, subscribed, useBus } from '../support/bus.js';
import { EVENTS, INSTANCES } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';

const told = ({ history }) =>
  history.map(({ round, action, userName, userId, toUserName, comment }) =>
    [round, action, userName ?? userId, toUserName, comment].filter(Boolean).join(' '),
  );

const TWO_ROUNDS = [
  '1 submitted 申请人',
  '1 approved 部门经理 同意',
  '1 claimed 财务经理',
  '1 transferred 财务经理 财务主管 请代为处理',
  '1 rejected 财务主管 超出预算',
  '1 returned 财务主管 请压到两万以内',
  '2 resubmitted 申请人',
  '2 addSigned 部门经理 法务',
  '2 approved 法务',
  '2 approved 部门经理 同意',
  '2 finished',
];

describeStore('history', () => {
  const bus = useBus();
  async function historyOf(events) {
    const api = await bus.tenant();
    await api.publish(events);
    await api.untilDispatched();
    return api.get(`${INSTANCES}/${events[0].instanceId}`);
  }

  it.each([
    ['no times', (events) => events],
    ['one time for all', (events) => events.map((event) => ({ ...event, occurredAt: '2026/03/09 09:15:30' }))],
    ['each event twice', (events) => events.flatMap((event) => [event, event])],
    [
      'the events backwards',
      (events) => events.map((event, index) => ({ ...event, occurredAt: 1773018930001 + index })).reverse(),
    ],
  ])('tells every round and what changed, from %s', async (_name, arrange) => {
    const instance = await historyOf(arrange(twoRounds().events));
    expect(told(instance)).toEqual(TWO_ROUNDS);
    expect(instance.history.flatMap(({ action, changes }) => changes.map((change) => ({ action, ...change })))).toEqual(
      [{ action: 'resubmitted', field: 'amount', from: 25800, to: 19800 }],
    );
    expect(instance).toMatchObject({ title: '采购申请', status: 'approved', formData: { amount: 19800 } });
  });

  it('puts what arrives late before the ending that it ties with', async () => {
    const flow = approval();
    const events = [
      flow.task('created', 1, 2),
      flow.ended('approved'),
      flow.task('approved', 1, 3),
      flow.task('transferred', 1, 3),
    ];
    expect(told(await historyOf(events.map((event) => ({ ...event, occurredAt: '2026-03-09' }))))).toEqual([
      '1 transferred 2',
      '1 approved 3',
      '1 finished',
    ]);
  });

  it('tells of a task that is only listed once, and names one who acts for another', async () => {
    const flow = approval();
    const [first, second] = [flow.task('approved', 1, 2, { comment: '同意' }), flow.task('approved', 2, 3)];
    const listing = (event, ...tasks) => ({
      ...event,
      instance: { ...flow.created().instance, tasks: tasks.map(({ task }) => task) },
    });
    const instance = await historyOf([
      listing({ ...second, actor: { userId: 9 } }, first, second),
      listing(flow.ended('approved'), first, second),
    ]);
    expect(told(instance)).toEqual(['1 approved 2 同意', '1 approved 9', '1 finished']);
    expect(instance.history[1].forUserId).toBe(3);
  });

  it('finds instances by any part of their title or number in any case, and those that are stuck', async () => {
    const api = await bus.tenant();
    const old = (event) => ({ ...event, occurredAt: '2026-01-01' });
    const [stuck, moving, done] = [{ title: 'Écran 100% Москва' }, { serialNo: 'CG-Ab7' }, {}].map((fields) =>
      approval(fields),
    );
    await api.publish([
      old(stuck.created()),
      old(moving.created()),
      moving.task('created', 1, 2),
      { ...old(done.ended('approved')), definitionId: 5 },
    ]);
    await api.untilIdle();
    for (const [filter, found] of [
      [{}, [done, moving, stuck]],
      [{ keyword: 'éCRAN 100% мос' }, [stuck]],
      [{ keyword: 'g-aB' }, [moving]],
      [{ keyword: '.' }, []],
      [{ status: 'approved' }, [done]],
      [{ definitionId: 5 }, [done]],
      [{ idleForSec: 3600 }, [stuck]],
    ]) {
      expect(
        (await api.list(INSTANCES, filter)).map(({ id }) => id),
        JSON.stringify(filter),
      ).toEqual(found.map(({ instanceId }) => instanceId));
    }
  });

  it('is exported whole, with hashes that hold, to a caller who may see each part', async () => {
    const { api, server } = await subscribed(bus, undefined, { events: ['instance.created'] });
    const platforms = await bus.admin.subscribe(`${server.url}/platform`, {
      name: 'PLATFORM',
      events: ['instance.returned'],
    });
    const { instanceId, events } = twoRounds({ title: '<script>1</script>' });
    events[0].instance.definitionSnapshot.flowData.nodes = [
      { data: { key: 'n', nodeListeners: [{ type: 'webhook', url: 'https://example.com/SECRET', events: [] }] } },
    ];
    await api.publish(events);
    await bus.admin.untilIdle();
    await bus.admin.delete(`/api/workflows/event-subscriptions/${platforms.id}`);

    const response = await fetch(`${bus.url}${INSTANCES}/${instanceId}/export`, {
      headers: { Authorization: `Bearer ${api.key}` },
    });
    const { SHA256SUMS, ...files } = unzipSync(new Uint8Array(await response.arrayBuffer()));
    const text = (bytes) => Buffer.from(bytes).toString();
    expect(text(SHA256SUMS)).toBe(
      Object.entries(files)
        .map(([name, bytes]) => `${createHash('sha256').update(bytes).digest('hex')}  ${name}\n`)
        .join(''),
    );
    expect(Object.keys(files).filter((name) => name.startsWith('events/'))).toHaveLength(events.length);
    expect(server.requests.map(({ body }) => body)).toContain(text(files['events/0001-instance.created.json']));
    expect(JSON.parse(text(files['history.json']))).toEqual(await api.get(`${INSTANCES}/${instanceId}`));
    expect(
      JSON.parse(text(files['deliveries.json'])).filter(({ jobType }) => jobType === 'webhook_delivery'),
    ).toMatchObject(Array(2).fill({ attempts: [{ responseStatus: 200 }], repairs: [] }));
    expect(JSON.parse(text(files['notifications.json']))).toHaveLength(await api.total('/api/workflows/notifications'));
    expect(text(files['sheets/1.pdf'])).toMatch(/^%PDF/);
    expect(text(files['index.html'])).toMatch(/&lt;script.*25800.*超出预算.*19800/s);
    expect(Object.values(files).map(text).join()).not.toMatch(/SECRET|PLATFORM/);
    expect(await api.list('/api/access/audit', { action: 'instance.export' })).toMatchObject([
      { targetId: String(instanceId) },
    ]);

    const partial = await bus.tenant(
      ['workflow:event:view', 'workflow:event-delivery:view', 'workflow:notification:view'],
      api.tenantId,
    );
    expect(await partial.request('GET', `${INSTANCES}/${instanceId}/export`)).toMatchObject({
      status: 403,
      message: expect.stringContaining('archive:view'),
    });
    expect((await partial.get(`${INSTANCES}/${instanceId}/timeline`)).sheets).toEqual([]);
  });

  it('outlives retention while the instance runs or has a sheet, and no longer', async () => {
    const { admin, sql } = await ownBus({ retentionDays: 1 / 86_400 });
    const [kept, gone] = [twoRounds(), twoRounds({ settings: {} })];
    const untilNoEvents = () => until(async () => (await admin.total(EVENTS)) === 0);
    for (const half of [(events) => events.slice(0, 7), (events) => events.slice(7)]) {
      await admin.publish([...half(kept.events), ...half(gone.events)]);
      await untilNoEvents();
    }
    const instance = await admin.get(`${INSTANCES}/${kept.instanceId}`);
    expect(told(instance)).toEqual(TWO_ROUNDS);
    expect(instance).toMatchObject({
      title: '采购申请',
      status: 'approved',
      initiatorName: '申请人',
      formData: { amount: 19800 },
    });
    expect((await admin.request('GET', `${INSTANCES}/${gone.instanceId}`)).status).toBe(404);
    expect(await sql('select distinct instance_id from zenith_bus.facts')).toEqual([
      { instanceId: String(kept.instanceId) },
    ]);
  });

  it.each([
    ['its own event', true],
    ['a list', false],
  ])('tells a listed ending of a task that %s ended in the round before', async (_name, isOwn) => {
    const flow = approval();
    const approved = flow.task('approved', 1, 2, { comment: '同意' });
    const listing = (event) => ({ ...event, instance: { ...event.instance, tasks: [approved.task] } });
    const round = [flow.created(), flow.task('created', 1, 2)];
    const instance = await historyOf([
      ...round,
      ...(isOwn ? [approved] : []),
      listing(flow.ended('returned')),
      ...round,
      listing(flow.ended('approved')),
    ]);
    expect(told(instance).filter((line) => line.includes('approved'))).toEqual([
      '1 approved 2 同意',
      '2 approved 2 同意',
    ]);
  });
});

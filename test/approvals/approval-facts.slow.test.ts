// What the bus says of an approval whose events come late, say little, or never come.
import { unzipSync } from 'fflate';
import { expect, it } from 'vitest';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { EVENTS, INSTANCES, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { expectRowsToFollowFromFacts } from '../support/rebuild.js';
import { until } from '../support/wait.js';

const { initiator, manager, finance } = PEOPLE;
const [CARDS, INBOX, DEFINITION] = ['/api/me/cards', '/api/me/notifications', '/api/workflows/definitions/purchase'];
const ARCHIVED = { print: { autoArchive: true } };
const AMOUNT = { bodyTemplate: { amount: '{{formData.amount ?? 0}}' } };

const timeOf = (second) => 1_773_018_930_000 + 1000 * second;
const at = (second, event, actor) => ({
  ...event,
  occurredAt: timeOf(second),
  actor: actor === undefined ? undefined : { userId: actor },
});
const withForm = (event, formData) => ({ ...event, instance: { ...event.instance, formData } });
const left = (flow) => ({
  instanceId: flow.instanceId,
  definitionId: 'purchase',
  type: 'node.left',
  nodeKey: 'finance',
});
const told = ({ history }) => history.map(({ round, action, userId }) => `${round} ${action} ${userId}`);

describeStore('an approval', () => {
  const bus = useBus({ publicUrl: 'http://bus.test' });
  async function setUp(api = bus.tenant()) {
    const own = await api;
    const play = async (...events) => {
      for (const event of events) await own.publish(event).then(own.untilIdle);
    };
    const listOf = async (sub, path, filters) =>
      (await bus.asUser({ sub, tenantId: own.tenantId })).list(path, filters);
    return { api: own, play, listOf, detail: (flow) => own.get(`${INSTANCES}/${flow.instanceId}`) };
  }
  async function download(api, flow, file = 'archive') {
    const reply = await fetch(`${bus.url}${INSTANCES}/${flow.instanceId}/${file}`, {
      headers: { Authorization: `Bearer ${api.key}`, 'Accept-Language': 'zh-CN' },
    });
    return Buffer.from(await reply.arrayBuffer());
  }

  it("closes a visit's other tasks when its node is left, and puts right the card of the one who decided", async () => {
    const [{ play, listOf }, flow] = [await setUp(), approval()];
    const visit = [flow.created(), flow.task('created', 1, manager), flow.task('created', 2, finance)];
    const next = at(9, flow.task('created', 3, finance));
    await play(
      visit.map((event) => at(0, event)),
      next,
      at(9, left(flow)),
      at(9, flow.task('approved', 1, manager)),
    );
    expect(await listOf(manager, CARDS)).toMatchObject([{ ending: 'approved' }]);
    expect(await listOf(finance, CARDS)).toMatchObject([{ taskId: 3, state: 'open' }, { ending: 'skipped' }]);
  });

  it('tells an automatic step as nobody’s, after the submission', async () => {
    const [{ play, detail }, flow] = [await setUp(), approval()];
    const automatic = flow.task('approved', 1, null, { actionAt: timeOf(0) });
    await play(
      at(1, automatic, initiator),
      at(1, flow.created(), initiator),
      at(5, flow.task('approved', 2, manager), 0),
    );
    const { history } = await detail(flow);
    expect(history).toMatchObject([
      { action: 'submitted', userId: initiator, automatic: false },
      { action: 'approved', userId: null, automatic: true, setOffByUserId: initiator, at: history[0].at },
      { action: 'approved', userId: null, automatic: true, forUserId: manager },
    ]);
  });

  it('pins a form that only its result shows on nobody, and shows it by its labels and names', async () => {
    const { api, play, detail } = await setUp();
    await api.put(`/api/workflows/recipients/${initiator}`, { name: '申请人甲' });
    const kind = { key: 'kind', label: '类别', optionItems: [{ value: 'it', label: 'IT 设备' }] };
    const fields = [
      { type: 'row', columns: [{ fields: [kind] }] },
      { key: 'amount', label: '金额', unit: '元' },
    ];
    const flow = approval({
      settings: ARCHIVED,
      initiatorName: null,
      formData: { amount: 25800, kind: 'it' },
      formSnapshot: { fields },
    });
    await play(
      [
        at(0, flow.created(), initiator),
        at(3, flow.ended('returned'), manager),
        at(6, flow.task('created', 2, manager), initiator),
      ],
      [
        at(9, flow.task('approved', 2, manager), manager),
        at(9, withForm(flow.ended('approved'), { amount: 99000, kind: 'it' }), manager),
      ],
    );
    const instance = await detail(flow);
    expect(told(instance)).toEqual([
      '1 submitted 1',
      '1 returned 2',
      '2 resubmitted 1',
      '2 approved 2',
      '2 formChanged null',
      '2 finished null',
    ]);
    expect(instance.history.slice(3, 5)).toMatchObject([
      { formInDoubt: true, changes: [] },
      {
        changes: [{ from: 25800, to: 99000 }],
        between: { from: new Date(timeOf(3)).toJSON(), to: new Date(timeOf(9)).toJSON() },
      },
    ]);
    expect(instance).toMatchObject({ initiatorName: '申请人甲', fieldLabels: { kind: '类别', amount: '金额' } });
    const page = unzipSync(await download(api, flow, 'export'))['index.html'];
    expect(Buffer.from(page).toString()).toMatch(/申请人甲.*类别.*IT 设备.*金额.*25800 元.*无法确定.*99000 元/s);
  });

  it('gives filters and templates the form at the event, live and in a backfill', async () => {
    const options = {
      ...AMOUNT,
      events: ['task.approved', 'instance.returned'],
      filter: 'instance.formData.amount < 50000',
    };
    const { api, server } = await subscribed(bus, undefined, options);
    const [{ play }, flow] = [await setUp(api), approval({ formData: { amount: 100 } })];
    await play(
      at(0, flow.created()),
      at(4, withForm(flow.ended('returned'), null)),
      at(6, withForm(flow.created(), { amount: 90000 })),
      at(2, flow.task('approved', 1, manager)),
      at(8, flow.task('approved', 2, manager)),
    );
    const later = await receiver();
    const { id } = await api.subscribe(later.url, options);
    await api.post(`${SUBSCRIPTIONS}/${id}/backfill`, { startAt: '2026-01-01', endAt: '2027-01-01' });
    await api.untilIdle();
    for (const { requests } of [server, later]) expect(requests.map(({ json }) => json.amount)).toEqual([100, 100]);
  });

  it('holds a delivery that reads the instance until that comes, and no other', async () => {
    const { admin } = await ownBus({ retryBaseMs: 60_000 });
    const [plain, reading, filtered] = await Promise.all([receiver(), receiver(), receiver()]);
    await admin.subscribe(plain.url);
    await admin.subscribe(reading.url, AMOUNT);
    await admin.subscribe(filtered.url, { filter: 'instance.formData.amount > 1' });
    const flow = approval({ formData: { amount: 5 } });
    await admin.publish(at(0, flow.task('approved', 1, manager)));
    await plain.untilRequests(1);
    await admin.untilJobs({ errorCode: 'waiting_for_instance' }, 2);
    await admin.publish(at(0, flow.created()));
    await admin.untilIdle();
    expect([reading.requests.map(({ json }) => json), filtered.requests.length]).toEqual([[{ amount: 5 }], 1]);
  });

  it('repairs what was said of a task before its instance came, and sends what the snapshot asks for once', async () => {
    const [{ api, play, listOf }, listener] = [await setUp(), await receiver()];
    const { smtp } = await withChannels(api);
    const nodes = [
      { data: { key: 'finance', nodeListeners: [{ type: 'webhook', url: listener.url, events: ['onCreate'] }] } },
    ];
    const flow = approval({
      formData: { amount: 5 },
      nodes,
      settings: { ...ALL_CHANNELS, cardFields: ['amount'], remind: { afterSec: 3600 } },
    });
    await play(at(0, flow.task('created', 1, manager)), at(0, flow.created()), at(0, flow.created()));
    expect(await listOf(manager, CARDS, { state: 'open' })).toMatchObject([
      { title: '采购申请 (CG-1)', fields: [{ value: '5' }], changedFields: [] },
    ]);
    expect(await listOf(manager, INBOX)).toMatchObject([{ title: '【待审批】采购申请 (CG-1)' }]);
    expect(smtp.mails).toMatchObject([{ subject: '【待审批】采购申请 (CG-1)' }]);
    expect(await bus.sql('select from zenith_bus.reminders where tenant_id = $1', api.tenantId)).toHaveLength(1);
    await listener.untilRequests(1);
    expect(listener.requests).toMatchObject([{ json: { listenerEvent: 'onCreate' } }]);
  });

  it.each([false, true])('tells the initiator why it was rejected (result first: %s)', async (isResultFirst) => {
    const [{ play, listOf }, flow] = [await setUp(), approval()];
    const events = [at(0, flow.task('rejected', 1, manager, { comment: '超出预算' })), at(0, flow.ended('rejected'))];
    await play(...(isResultFirst ? events.reverse() : events));
    expect(await listOf(initiator, INBOX)).toMatchObject([{ content: expect.stringContaining('超出预算') }]);
  });

  it("takes a snapshot's settings over the stored ones key by key, and a definition's id without its spaces", async () => {
    const { api, play, listOf, detail } = await setUp();
    await api.put(DEFINITION, { settings: { cardFields: ['amount'], ...ARCHIVED } });
    const flow = approval({ formData: { amount: 5 }, settings: { notifyInitiator: false } });
    const events = [
      flow.created(),
      flow.task('created', 1, manager),
      flow.task('approved', 1, manager),
      flow.ended('approved'),
    ];
    await play(events.map((event) => ({ ...event, definitionId: ' purchase ' })));
    expect([await listOf(manager, CARDS), await listOf(initiator, CARDS)]).toMatchObject([
      [{ fields: [{ value: '5' }] }],
      [],
    ]);
    expect(await detail(flow)).toMatchObject({ definitionId: 'purchase', sheets: [{ result: 'approved' }] });
  });

  it("keeps a node's hidden fields from its people, who each read their own language", async () => {
    const { api, play, listOf } = await setUp();
    await api.put(`/api/workflows/recipients/${finance}`, { locale: 'en' });
    await api.post('/api/workflows/notification-templates', {
      kind: 'todo',
      locale: 'zh-CN',
      content: '{{formData}} {{event.instance.formData ?? 0}}',
    });
    const nodes = [{ data: { key: 'finance', fieldPermissions: { salary: 'hidden', urgent: 'read' } } }];
    const flow = approval({
      nodes,
      formData: { salary: 31000, urgent: true },
      settings: { summaryFields: ['salary', 'urgent'] },
    });
    const carrying = (event, formData) => withForm({ ...flow.created(), ...event }, formData);
    await play([
      flow.created(),
      carrying(flow.task('created', 1, manager), { salary: 31000, urgent: true }),
      flow.task('created', 2, finance, { nodeKey: 'hr' }),
    ]);
    await play({ ...carrying(left(flow), { salary: 32000, urgent: true }), type: 'node.entered' });
    const sent = [await listOf(manager, CARDS), await listOf(manager, INBOX)];
    expect(sent).toMatchObject([
      [{ fields: [{ value: '是' }] }, { ending: 'revised' }],
      [{ content: expect.stringContaining('urgent') }],
    ]);
    expect(JSON.stringify(sent)).not.toMatch(/salary|3[12]000/);
    expect((await listOf(finance, CARDS))[0]).toMatchObject({
      fields: [{ value: '32000' }, { value: 'Yes' }],
      changedFields: ['salary'],
    });
    expect(await listOf(finance, INBOX)).toHaveLength(2);
  });

  it('corrects a sheet by a new version, and says on its page that it was withdrawn', async () => {
    const [{ api, play, detail }, flow] = [await setUp(), approval({ settings: ARCHIVED })];
    await play([at(0, flow.created()), at(5, flow.ended('approved'))]);
    const first = await download(api, flow);
    await play(at(5, flow.task('approved', 1, manager, { assigneeName: '部门经理' })));
    expect((await detail(flow)).sheets).toMatchObject([{ superseded: true }, { version: 2, superseded: false }]);
    expect(await download(api, flow)).not.toEqual(first);

    await play(at(9, flow.ended('withdrawn')));
    const [{ token }] = await bus.sql(
      'select token from zenith_bus.archives where tenant_id = $1 and version = 2',
      api.tenantId,
    );
    const page = await fetch(`${bus.url}/api/workflows/print-verify/${token}`, {
      headers: { 'Accept-Language': 'en' },
    });
    expect(await page.text()).toMatch(/no longer stands.*Withdrawn/s);
  });

  it('says who has it and since when, which an urge does not change', async () => {
    const { api, play, detail } = await setUp();
    const [old, pooled] = [approval(), approval()];
    await api.put(`/api/workflows/recipients/${manager}`, { name: '部门经理' });
    await play([
      ...[old.created(), old.task('created', 1, manager, { dueAt: timeOf(60) })].map((event) => at(0, event)),
      old.task('urged', 1, manager),
      pooled.created(),
      pooled.task('created', 1, null, { candidateIds: [finance, 9] }),
    ]);
    const openTasks = [
      {
        taskId: 1,
        nodeName: '财务审批',
        holderId: manager,
        holderName: '部门经理',
        candidateIds: [],
        since: new Date(timeOf(0)).toJSON(),
        dueAt: new Date(timeOf(60)).toJSON(),
      },
    ];
    expect([await detail(old), ...(await api.list(INSTANCES, { holderId: manager }))]).toMatchObject([
      { openTasks },
      { openTasks },
    ]);
    for (const [filter, flow] of [
      [{ holderId: 9 }, pooled],
      [{ waitingForSec: 3600 }, old],
      [{ overdue: true }, old],
      [{ overdue: false }, pooled],
      [{ endAt: '2026-03-09' }, old],
      [{ startAt: '2026-03-10' }, pooled],
    ]) {
      expect(await api.list(INSTANCES, filter), JSON.stringify(filter)).toMatchObject([{ id: flow.instanceId }]);
    }
  });

  it('works a long history out again, though it all comes backwards', async () => {
    const [{ play, listOf }, flow] = [await setUp(), approval()];
    const tasks = Array.from({ length: 300 }, (_item, id) => [
      flow.task('created', id, manager),
      flow.task('approved', id, manager),
    ]);
    const events = [flow.created(), ...tasks.flat().slice(0, -1), flow.task('created', 'last', finance)].map(
      (event, second) => at(second, event),
    );
    // The last are so large that they are dispatched in several batches.
    const late = events.splice(0, 100).map((event) => ({ ...event, padding: 'x'.repeat(50_000) }));
    await play(events.reverse(), late.reverse());
    expect(await listOf(manager, CARDS)).toMatchObject([{ taskId: 299, state: 'open' }, { ending: 'revised' }]);
    expect(await expectRowsToFollowFromFacts(bus.sql)).toBeGreaterThan(0);
  });

  it.each([
    ['task.candidateIds', (flow) => flow.task('created', 1, null, { candidateIds: 'group:finance' })],
    ['task.dueAt', (flow) => flow.task('created', 1, manager, { dueAt: { days: 3 } })],
    ['settings.remind', () => approval({ settings: { remind: 'daily' } }).created()],
    ['settings.fieldLabels', () => approval({ settings: { fieldLabels: ['other'] } }).created()],
  ])('is refused with a malformed %s', async (path, eventOf) => {
    const reply = await (await bus.tenant()).request('POST', EVENTS, eventOf(approval()));
    expect(reply).toMatchObject({ status: 400, message: expect.stringContaining(path) });
  });

  it('is refused with a local time in the future, while the zone is only guessed', async () => {
    const tomorrow = new Date(Date.now() + 2 * 86_400_000).toJSON();
    const publish = ({ admin }, occurredAt) => admin.request('POST', EVENTS, { ...approval().created(), occurredAt });
    const guessing = await ownBus({ timeZone: undefined });
    expect(await publish(guessing, tomorrow.slice(0, 19))).toMatchObject({
      status: 400,
      message: expect.stringContaining('ZENITH_TIMEZONE'),
    });
    expect([await publish(guessing, tomorrow), await publish(bus, tomorrow.slice(0, 19))]).toMatchObject([
      { status: 200 },
      { status: 200 },
    ]);
  });

  it('keeps, past retention, an open card after a rejection and the form that a parked job needs', async () => {
    const own = await ownBus({ retentionDays: 1 / 86_400 });
    const [{ admin }, server] = [own, await receiver(() => 400)];
    await admin.subscribe(server.url, { ...AMOUNT, maxAttempts: 1 });
    const [reopened, flow] = [approval(), approval({ formData: { amount: 100 } })];
    await admin.publish([reopened.ended('rejected'), reopened.task('created', 1, manager)]);
    await admin.publish([
      at(0, flow.created()),
      at(2, flow.task('approved', 1, finance)),
      at(4, withForm(flow.created(), { amount: 90000 })),
    ]);
    const [dead] = await admin.untilJobs({ status: 'dead' });
    await until(async () => (await admin.total(EVENTS)) === 1);
    await admin.post(`${JOBS}/${dead.id}/retry`);
    await admin.untilIdle();
    expect(new Set(server.requests.map(({ body }) => body))).toEqual(new Set(['{"amount":100}']));
    expect(await (await own.asUser({ sub: manager })).list(CARDS)).toMatchObject([{ state: 'open' }]);
  });
});

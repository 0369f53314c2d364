import { expect, it } from 'vitest';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { receiver, signToken, subscribed, useBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { runAgain } from '../support/ledger-check.js';
import { describeStore } from '../support/needs.js';
import { hang } from '../support/server.js';
import { connectAs } from '../support/socket.js';
import { startVendor } from '../support/vendors.js';
import { until } from '../support/wait.js';

const { initiator, manager, finance, copied } = PEOPLE;
const listenersOn = (key, ...nodeListeners) => ({
  data: { key, nodeListeners: nodeListeners.map((listener) => ({ type: 'webhook', ...listener })) },
});

describeStore('the built-in subscribers', () => {
  const results = [];
  const host = { workflowResult: ({ bizId, result }) => results.push([bizId, result]) };
  const bus = useBus({ host, appLink: 'https://oa.example.com/approvals/{instanceId}?task={taskId}' });

  it('follow one approval to the right people, once each, even when dispatch runs twice', async () => {
    const api = await bus.tenant();
    const { smtp, sms } = await withChannels(api);
    const [bot, listener] = [await startVendor('feishu'), await receiver()];
    const connectorId = (await api.post(CONNECTORS, bot.connector)).id;
    await api.post('/api/workflows/bot-routes', { name: '群', connectorId, events: ['instance.approved'] });
    await api.put('/api/workflows/notification-policy', { kinds: { transfer: { email: true } } });
    const [users, sockets] = [{}, {}];
    for (const userId of [...Object.values(PEOPLE), 99]) {
      const claims = { sub: String(userId), tenantId: api.tenantId };
      users[userId] = await bus.asUser(claims);
      sockets[userId] = await connectAs(bus.url, await signToken(claims));
    }

    const flow = approval({
      instanceId: 500,
      bizType: 'purchase',
      bizId: 'PO-1',
      formData: { 金额: 25800, 账号: '6222-0000' },
      settings: { ...ALL_CHANNELS, print: { autoArchive: true }, cardFields: ['金额'] },
      nodes: [
        listenersOn(
          'finance',
          { url: `${listener.url}/post`, headers: { Token: 't' }, events: ['onApprove'] },
          { url: `${listener.url}/get`, method: 'get', events: ['onCreate'] },
        ),
        listenersOn('unvisited', { url: `${listener.url}/never`, events: ['onCreate', 'onApprove'] }),
      ],
    });
    await api.publish([flow.created(), flow.task('created', 1, manager), flow.task('assigned', 1, manager)]);
    await api.untilIdle();
    expect(await users[manager].list('/api/me/cards')).toMatchObject([
      {
        state: 'open',
        title: '采购申请 (CG-1)',
        fields: [{ name: '金额', value: '25800' }],
        actionable: false,
        link: 'https://oa.example.com/approvals/500?task=1',
      },
    ]);
    // A message about a task that has already moved on is not sent.
    await api.untilIdle();
    await api.publish([flow.task('transferred', 1, finance), flow.task('urged', 1, finance)]);
    await api.untilIdle();
    await api.publish([
      { ...flow.task('approved', 1, finance), comment: '同意', actor: { userId: finance } },
      flow.task('created', 2, copied, { nodeKey: 'cc', nodeType: 'ccNode' }),
      flow.ended('approved'),
    ]);
    await api.untilIdle();
    await listener.untilRequests(2);
    const heard = [...listener.requests];
    await bus.sql(runAgain(`job_type = 'event_dispatch' and tenant_id = $1`, { step: 0 }), api.tenantId);
    await api.untilIdle();

    // A push for everyone that comes after all the others, so that what is missing by then is missing for good.
    await api.publish(
      Object.keys(users)
        .map((initiatorId) => approval({ initiatorId, settings: { notifyInitiator: false } }))
        .flatMap((last) => [last.created(), last.ended('withdrawn')]),
    );
    const pushed = {};
    for (const [userId, socket] of Object.entries(sockets)) {
      await until(() => socket.messages.some(({ payload }) => payload.status === 'withdrawn'));
      pushed[userId] = socket.messages.filter(
        ({ type, payload }) => payload.instanceId === 500 && type.startsWith('workflow:'),
      );
      expect(socket.payloads('notification').toReversed()).toEqual(await users[userId].list('/api/me/notifications'));
    }
    const created = (taskId) => ({
      type: 'workflow:taskCreated',
      payload: { instanceId: 500, taskId, instanceTitle: '采购申请', nodeName: '财务审批' },
    });
    const finished = (decision) => ({
      type: 'workflow:taskFinished',
      payload: { instanceId: 500, taskId: 1, decision },
    });
    expect(pushed).toEqual({
      [initiator]: [
        { type: 'workflow:instanceFinished', payload: { instanceId: 500, status: 'approved', title: '采购申请' } },
      ],
      [manager]: [created(1), finished('transferred')],
      [finance]: [created(1), finished('approved')],
      [copied]: [created(2)],
      99: [],
    });

    const ofEach = async (path, field) =>
      Promise.all(Object.values(users).map(async (user) => (await user.list(path)).map((item) => item[field])));
    expect(await ofEach('/api/me/notifications', 'kind')).toEqual([
      ['result'],
      ['todo'],
      ['urge', 'transfer'],
      ['cc'],
      [],
    ]);
    expect(await ofEach('/api/me/cards', 'ending')).toEqual([
      ['instance.approved'],
      ['transferred'],
      ['approved'],
      [],
      [],
    ]);
    expect(sockets[manager].payloads('chat:card').map((card) => card.state)).toEqual(['open', 'closed']);

    expect(smtp.mails.map(({ recipients, subject }) => `${recipients} ${subject}`).sort()).toEqual([
      'finance@example.com 【转办给你】采购申请 (CG-1)',
      'initiator@example.com 【审批通过】采购申请 (CG-1)',
      'manager@example.com 【待审批】采购申请 (CG-1)',
    ]);
    expect(smtp.mails[0].text).toContain('https://oa.example.com/approvals/500?task=1');
    expect(sms.messages).toEqual([
      { to: '13800000002', template: 'SMS_7', params: ['采购申请', '待审批'] },
      { to: '13800000001', template: 'SMS_7', params: ['采购申请', '已通过'] },
    ]);
    expect(bot.messages).toMatchObject([{ card: { header: { title: { content: '【审批通过】采购申请 (CG-1)' } } } }]);
    expect(JSON.stringify([bot.messages, smtp.mails])).not.toMatch(/25800|6222-0000/);

    expect(heard.map(({ method, url }) => `${method} ${url}`)).toEqual(['GET /get', 'POST /post']);
    expect(listener.requests[1].headers.token).toBe('t');
    expect(listener.requests[1].json).toEqual({
      eventId: expect.any(String),
      eventType: 'task.approved',
      listenerEvent: 'onApprove',
      occurredAt: expect.any(String),
      instanceId: 500,
      definitionId: 'purchase',
      nodeKey: 'finance',
      task: flow.task('approved', 1, finance).task,
      actor: { userId: finance },
      comment: '同意',
    });
    expect(results).toEqual([
      ['PO-1', 'created'],
      ['PO-1', 'approved'],
    ]);
    expect(await api.jobs({ jobType: 'print_archive' })).toMatchObject([
      { status: 'success', queue: 'workflow-print-archive' },
    ]);
    expect((await api.request('GET', '/api/workflows/instances/500/archive')).text).toMatch(/^%PDF/);
  });

  it('write nothing twice, even if a finished dispatch is made to run again', async () => {
    const api = await bus.tenant();
    const { smtp } = await withChannels(api);
    const flow = approval({ settings: ALL_CHANNELS, bizType: 'purchase' });
    await api.publish([flow.created(), flow.task('created', 1, manager)]);
    await api.untilIdle();
    await api.publish([flow.task('approved', 1, manager), flow.ended('approved')]);
    await api.untilIdle();
    const rows = () =>
      bus.sql(
        `select (select count(*) from zenith_bus.notifications where tenant_id = $1) notifications, (select count(*) from zenith_bus.pushes where tenant_id = $1) pushes,
              (select count(*) from zenith_bus.workflow_jobs where tenant_id = $1) jobs, (select array_agg(state) from zenith_bus.cards where tenant_id = $1) cards`,
        api.tenantId,
      );
    const before = await rows();

    await bus.sql(runAgain(`job_type = 'event_dispatch' and tenant_id = $1`), api.tenantId);
    await api.untilIdle();
    expect(await rows()).toEqual(before);
    expect(smtp.mails).toHaveLength(2);
  });

  it('when one throws or hangs, the others and the deliveries go on, and dispatch succeeds', async () => {
    const { api, server } = await subscribed(bus, undefined, { events: ['task.created'] });
    await bus.sql(`alter table zenith_bus.notifications add constraint broken check (user_id <> 'unlucky')`);
    const seen = [];
    const removers = [
      bus.bus.on('task.created', () => new Promise(() => {})),
      bus.bus.on('task.created', () => {
        throw new Error('handler broke');
      }),
      bus.bus.on('task.created', (event) => seen.push(event.task.assigneeId)),
    ];
    const [unlucky] = await api.publish([
      approval().task('created', 1, 'unlucky'),
      approval().task('created', 1, 'lucky'),
    ]);
    const [failed] = await api.untilJobs({ jobType: 'subscriber_write', status: 'dead' });
    await api.untilIdle();
    for (const remove of removers) remove();

    expect(seen).toEqual(['unlucky', 'lucky']);
    expect(server.requests).toHaveLength(2);
    expect((await api.list('/api/workflows/notifications')).map((entry) => entry.userId)).toEqual(['lucky']);
    expect(await (await bus.asUser({ sub: 'unlucky', tenantId: api.tenantId })).list('/api/me/cards')).toMatchObject([
      { title: expect.stringMatching(/^#\d+$/) },
    ]);
    const [{ id }] = await api.jobs({ eventId: unlucky, jobType: 'event_dispatch' });
    expect(await api.get(`${JOBS}/${id}`)).toMatchObject({
      status: 'success',
      attempts: [{ status: 'success', errorMessage: expect.stringMatching(/^notifications: /) }],
    });
    expect(failed).toMatchObject({ eventId: unlucky, errorMessage: expect.stringContaining('broken') });
    expect(bus.logs).toContainEqual(
      expect.objectContaining({ subscriber: 'handlers', error: 'handler broke', eventId: unlucky }),
    );
  });

  it('cut a node listener off at 8 seconds, with no job and no retry', async () => {
    const [api, hanging, failing] = [await bus.tenant(), await receiver(hang), await receiver(() => 500)];
    const urls = [hanging.url, `${failing.url}/MARKER-path?token=MARKER-token`, 'http://127.0.0.2/', 'not a url'];
    const flow = approval({ nodes: [listenersOn('finance', ...urls.map((url) => ({ url, events: ['onReject'] })))] });
    const [, eventId] = await api.publish([flow.created(), flow.task('rejected', 1, manager)]);
    await api.untilIdle();
    await hanging.untilRequests(1);

    const failures = await until(() => {
      const logged = bus.logs.filter((line) => line.subscriber === 'node-listeners' && line.eventId === eventId);
      return logged.length === 4 && logged.map(({ error }) => error).join('\n');
    });
    for (const cause of ['timed out after 8000 ms', 'HTTP 500', 'not a public address', 'complete http'])
      expect(failures).toContain(cause);
    expect(failures).not.toContain('MARKER');
    await until(() => hanging.open === 0);
    expect([hanging.requests.length, failing.requests.length]).toEqual([1, 1]);
    expect((await api.jobs()).map((job) => job.jobType)).toEqual(['event_dispatch', 'event_dispatch']);
  });

  it('use the settings stored for a definition when an instance brings no snapshot', async () => {
    const api = await bus.tenant();
    const { smtp } = await withChannels(api);
    await api.put('/api/workflows/definitions/purchase', {
      name: '采购',
      settings: { notifyChannels: { email: true } },
    });
    await api.publish(approval().ended('returned'));
    await api.untilIdle();
    expect(smtp.mails).toMatchObject([{ subject: '【退回待重提】采购申请 (CG-1)' }]);
  });

  const at = (minute, event) => ({ ...event, occurredAt: `2026-01-01 00:0${minute}:00` });
  const listing = (event, ...tasks) => ({
    ...event,
    instance: { title: 't', status: 'running', initiatorId: 1, tasks: tasks.map(({ task }) => task) },
  });

  it.each([
    [
      'a task that is published after its instance was withdrawn',
      (flow) => [at(2, flow.ended('withdrawn')), at(1, flow.task('created', 1, manager))],
      [],
      [],
    ],
    [
      'a return that is published after the resubmission',
      (flow) => [at(4, flow.task('created', 1, manager)), at(2, flow.ended('returned'))],
      ['open'],
      ['todo'],
    ],
    [
      'a resubmission that brings the same task back',
      (flow) => [flow.task('created', 1, manager), flow.ended('returned'), flow.task('created', 1, manager)],
      ['open', 'closed'],
      ['todo', 'todo'],
    ],
    [
      'an assignment that ties with the approval',
      (flow) => [
        at(1, flow.task('created', 1, manager)),
        at(2, flow.task('approved', 1, manager)),
        at(2, flow.task('assigned', 1, manager)),
      ],
      ['closed'],
      ['todo'],
    ],
    [
      'a repeated task.created, with no times',
      (flow) => [flow.task('created', 1, manager), flow.task('approved', 1, manager), flow.task('created', 1, manager)],
      ['closed'],
      ['todo'],
    ],
    [
      'a new task that ties with the withdrawal',
      (flow) => [at(2, flow.ended('withdrawn')), at(2, flow.task('created', 1, manager))],
      [],
      [],
    ],
    [
      'a rejection and a resubmission, all at one time',
      (flow) =>
        [
          flow.created(),
          flow.task('created', 1, manager),
          flow.task('rejected', 1, manager),
          flow.ended('rejected'),
          flow.created(),
          flow.task('created', 1, manager),
        ].map((event) => at(1, event)),
      ['open', 'closed'],
      ['todo', 'todo'],
    ],
    [
      'a step back to a task, later in the same round',
      (flow) => [
        at(1, flow.task('created', 1, manager)),
        at(2, flow.task('approved', 1, manager)),
        at(3, flow.task('created', 1, manager)),
      ],
      ['open', 'closed'],
      ['todo', 'todo'],
    ],
    [
      'an assignment before its creation',
      (flow) => [
        flow.task('assigned', 1, manager),
        flow.task('created', 1, null, { candidateIds: [manager, finance] }),
      ],
      ['open'],
      ['todo'],
    ],
    [
      'giving back, and then a reminder',
      (flow) => [flow.task('created', 1, manager), flow.task('assigned', 1, null), flow.task('urged', 1, null)],
      ['closed'],
      ['todo'],
    ],
    [
      'a task that comes back',
      (flow) => [
        flow.task('created', 1, manager),
        flow.task('transferred', 1, finance, { status: 'waiting' }),
        flow.task('transferred', 1, manager),
      ],
      ['open', 'closed'],
      ['transfer', 'todo'],
    ],
    [
      'a late transfer and a late reminder',
      (flow) => [
        at(3, flow.task('assigned', 1, manager)),
        at(1, flow.task('transferred', 1, finance)),
        at(2, flow.task('urged', 1, finance)),
      ],
      ['open'],
      ['todo'],
    ],
    [
      'a task that ends only in the list of another event',
      (flow) => [
        flow.task('created', 1, manager),
        listing(flow.task('approved', 2, finance), flow.task('skipped', 1, manager)),
      ],
      ['closed'],
      ['todo'],
    ],
  ])('leave the right card and notifications after %s', async (_name, eventsOf, cards, kinds) => {
    const api = await bus.tenant();
    await api.publish(eventsOf(approval()));
    await api.untilIdle();
    const user = await bus.asUser({ sub: manager, tenantId: api.tenantId });
    expect((await user.list('/api/me/cards')).map(({ state }) => state)).toEqual(cards);
    expect((await user.list('/api/me/notifications')).map(({ kind }) => kind)).toEqual(kinds);
  });

  it('tell nobody of a task that is already known to have ended', async () => {
    const api = await bus.tenant();
    const flow = approval();
    await api.publish([
      { ...flow.task('approved', 1, manager), occurredAt: '2026-01-02' },
      { ...flow.task('created', 1, manager), occurredAt: '2026-01-01' },
    ]);
    await api.untilIdle();
    expect(await api.list('/api/workflows/notifications')).toEqual([]);
    expect(await (await bus.asUser({ sub: manager, tenantId: api.tenantId })).list('/api/me/cards')).toEqual([]);
  });
});

import { expect, it } from 'vitest';
import { HostRefusal } from '../../src/index.ts';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver, useBus } from '../support/bus.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { runAgain } from '../support/ledger-check.js';
import { describeStore } from '../support/needs.js';
import { ownServe } from '../support/processes.js';
import { deferred } from '../support/wait.js';

const RULES = '/api/workflows/automations';
const RUNS = `${RULES}/runs`;

const ruleOf = (actions, fields) => ({
  name: 'rule',
  definitionId: 'purchase',
  trigger: 'approved',
  actions,
  ...fields,
});
const pathsOf = (server) => server.requests.map(({ url }) => url.slice(1));
const hooksAt = (server, ...paths) => paths.map((path) => ({ type: 'webhook', url: `${server.url}/${path}` }));

describeStore('automations', () => {
  const calls = [];
  const host = {
    startWorkflow(input, { tenantId }) {
      if (input.title === 'crash') throw new Error('connection lost');
      if (input.title === 'refuse') throw new HostRefusal('no such definition');
      calls.push({ tenantId, ...input });
      return { instanceId: 9007199254740993n };
    },
    updateField: (input, { tenantId }) => calls.push({ tenantId, ...input }),
  };
  const bus = useBus({ host });

  async function setUp(answer) {
    const [api, server] = [await bus.tenant(), await receiver(answer)];
    return {
      api,
      server,
      addRule: (actions, fields) => api.post(RULES, ruleOf(actions, fields)),
      approve: (fields) => api.publish(approval(fields).ended('approved')),
    };
  }

  it('run the four actions in order, each seeing what the earlier ones did', async () => {
    const { api, server, addRule } = await setUp();
    await addRule([
      {
        type: 'startWorkflow',
        definitionId: 'payment',
        titleTemplate: '付款：{{title}}',
        formMapping: { amount: '{{formData.amount}}' },
      },
      { type: 'updateField', fields: { paymentId: '{{steps.0.instanceId}}' } },
      {
        type: 'sendMessage',
        title: '{{initiator}}，付款单 {{formData.paymentId}}',
        buttons: [{ text: '查看', url: 'https://oa.example.com/{{formData.paymentId}}' }],
      },
    ]);
    const bodyTemplate = '{"amount": "{{formData.amount}}", "payment": "{{formData.paymentId}}", "rate": 0.10}';
    await addRule([
      {
        type: 'webhook',
        method: 'PUT',
        url: `${server.url}/orders/{{formData.code}}`,
        headers: { Token: 'MARKER' },
        bodyTemplate,
      },
    ]);
    await addRule(hooksAt(server, 'disabled'), { status: 'disabled' });
    await addRule(hooksAt(server, 'other trigger'), { trigger: 'rejected' });
    await addRule(hooksAt(server, 'other definition'), { definitionId: 'leave' });
    await bus.admin.post(RULES, ruleOf(hooksAt(server, 'other tenant')));

    await api.publish(
      JSON.stringify(approval({ instanceId: 31, formData: { amount: 0, code: 'a/b?c' } }).ended('approved')).replace(
        '"amount":0',
        '"amount":10.50',
      ),
    );
    await api.untilIdle();

    const { tenantId } = api;
    expect(calls.filter((call) => call.tenantId === tenantId)).toEqual([
      {
        tenantId,
        definitionId: 'payment',
        title: '付款：采购申请',
        formData: { amount: 10.5 },
        initiatorId: PEOPLE.initiator,
        sourceInstanceId: 31,
      },
      { tenantId, instanceId: 31, fields: { paymentId: '9007199254740993' } },
    ]);
    expect(
      (await (await bus.asUser({ sub: PEOPLE.initiator, tenantId })).list('/api/me/notifications')).find(
        ({ kind }) => kind === 'automation',
      ),
    ).toMatchObject({
      title: '申请人，付款单 9007199254740993',
      buttons: [{ text: '查看', url: 'https://oa.example.com/9007199254740993' }],
    });
    expect(server.requests).toMatchObject([
      {
        method: 'PUT',
        url: '/orders/a%2Fb%3Fc',
        headers: { token: 'MARKER' },
        body: '{"amount":10.50,"payment":"9007199254740993","rate":0.10}',
      },
    ]);
    const runs = await api.list(RUNS, { instanceId: 31, status: 'success' });
    expect(runs.map((run) => [run.actionType, run.targetInstanceId]).toReversed()).toEqual([
      ['startWorkflow', '9007199254740993'],
      ['updateField', null],
      ['sendMessage', null],
      ['webhook', null],
    ]);
    const stored = await bus.sql(
      'select a::text from zenith_bus.automations a union all select c::text from zenith_bus.automation_chains c',
    );
    expect(JSON.stringify([stored, await api.list(RULES), await api.list('/api/access/audit')])).not.toContain(
      'MARKER',
    );
  });

  it('run a chain once, by sort then id, as it was frozen, through an edit, a deletion and a repeated dispatch', async () => {
    const answer = deferred();
    const { api, server, addRule, approve } = await setUp(() => answer.promise);
    const late = await addRule(hooksAt(server, 'c1', 'c2'), { sort: 5 });
    const first = await addRule(hooksAt(server, 'a1', 'a2'));
    await addRule(hooksAt(server, 'b1'));
    await approve();
    await server.untilRequests(1);
    await api.put(`${RULES}/${first.id}`, { actions: hooksAt(server, 'edited') });
    await api.delete(`${RULES}/${late.id}`);
    answer.resolve(200);
    await api.untilIdle();

    await bus.sql(runAgain(`job_type = 'event_dispatch' and tenant_id = $1`, { step: 0 }), api.tenantId);
    await api.untilIdle();
    expect(pathsOf(server)).toEqual(['a1', 'a2', 'b1', 'c1', 'c2']);
    expect(server.requests[0].json.type).toBe('instance.approved');
  });

  it('hold the rest of a rule behind a failed action, but not the next rule', async () => {
    const { api, server, addRule, approve } = await setUp(({ url }) => (url === '/fails' ? 400 : 200));
    await addRule(hooksAt(server, 'fails', 'held'));
    await addRule(hooksAt(server, 'next'));
    await approve();
    await api.untilIdle();
    expect(pathsOf(server).filter((path) => path !== 'fails')).toEqual(['next']);

    server.answer = () => 200;
    const [dead] = await api.list(RUNS, { status: 'dead' });
    expect(dead).toMatchObject({ deadReason: 'exhausted', attempt: 5 });
    await api.post(`${RUNS}/${dead.id}/retry`);
    await api.untilIdle();
    expect(pathsOf(server).slice(-2)).toEqual(['fails', 'held']);
    expect(server.requests).toHaveLength(8);
  });

  it.each([
    ['resolve', { note: 'it was started' }, ['next', 'held']],
    ['cancel', {}, ['next']],
  ])('park an unknown outcome, which only the jobs API can %s', async (verb, body, paths) => {
    const { api, server, addRule, approve } = await setUp();
    await addRule([{ type: 'startWorkflow', definitionId: 2, titleTemplate: 'crash' }, ...hooksAt(server, 'held')]);
    await addRule(hooksAt(server, 'next'));
    await approve();
    await api.untilIdle();
    const [parked] = await api.list(RUNS, { status: 'dead' });
    expect(parked).toMatchObject({ deadReason: 'unconfirmed', attempt: 1 });
    expect(await api.request('POST', `${RUNS}/${parked.id}/retry`)).toMatchObject({
      status: 409,
      error: 'job_unconfirmed',
    });

    await api.post(`${JOBS}/${parked.id}/${verb}`, body);
    await api.untilIdle();
    expect(pathsOf(server)).toEqual(paths);
  });

  it('go on past a failed action that says so, and fail a missing variable for good, by name', async () => {
    const { api, server, addRule, approve } = await setUp();
    await addRule([
      { type: 'startWorkflow', definitionId: 2, titleTemplate: 'refuse', onFailure: 'continue' },
      ...hooksAt(server, 'goes-on', '{{formData.absent}}', 'never'),
    ]);
    await approve();
    await api.untilIdle();
    expect(pathsOf(server)).toEqual(['goes-on']);
    expect(await api.list(RUNS, { status: 'dead' })).toMatchObject([
      { deadReason: 'permanent', attempt: 1, errorMessage: expect.stringContaining('formData.absent') },
      { deadReason: 'exhausted', errorMessage: 'no such definition' },
    ]);
  });

  it('send through a connector, which then cannot be deleted', async () => {
    const { api, server, addRule, approve } = await setUp();
    const config = { baseUrl: `${server.url}/api`, authType: 'bearer' };
    const { id: connectorId } = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config,
      credentials: { token: 't' },
    });
    await addRule([{ type: 'webhook', method: 'GET', url: '/sync?id={{instanceId}}', connectorId }], { name: '同步' });
    await approve({ instanceId: 8 });
    await api.untilIdle();
    expect(server.requests).toMatchObject([
      { method: 'GET', url: '/api/sync?id=8', body: '', headers: { authorization: 'Bearer t' } },
    ]);
    expect(await api.list(`${CONNECTORS}/${connectorId}/invocations`)).toMatchObject([{ source: 'automation_action' }]);
    expect((await api.request('DELETE', `${CONNECTORS}/${connectorId}`)).message).toContain('同步');
  });

  it('keep each masked header with its action when actions are reordered, and not across origins', async () => {
    const { api, server, addRule, approve } = await setUp();
    const rule = await addRule(
      hooksAt(server, 'a', 'b').map((hook) => ({ ...hook, headers: { Token: `for ${hook.url.at(-1)}` } })),
    );
    const moved = { actions: [{ ...rule.actions[0], url: (await receiver()).url }] };
    expect((await api.request('PUT', `${RULES}/${rule.id}`, moved)).issues).toMatchObject([
      { path: 'actions[0].headers.Token' },
    ]);
    await api.put(`${RULES}/${rule.id}`, { ...rule, actions: rule.actions.toReversed() });
    await approve();
    await api.untilIdle();
    expect(server.requests.map(({ url, headers }) => [url, headers.token])).toEqual([
      ['/b', 'for b'],
      ['/a', 'for a'],
    ]);
  });

  it('keep the right one of two tokens for one URL when an action is removed', async () => {
    const { api, server, addRule, approve } = await setUp();
    const rule = await addRule(
      ['a', 'b'].map((name) => ({ ...hooksAt(server, 'same')[0], headers: { Token: name }, bodyTemplate: { name } })),
    );
    const blurred = { actions: [{ ...rule.actions[1], bodyTemplate: '{}' }] };
    expect((await api.request('PUT', `${RULES}/${rule.id}`, blurred)).issues).toMatchObject([
      { path: 'actions[0].headers.Token' },
    ]);
    await api.put(`${RULES}/${rule.id}`, { actions: rule.actions.slice(1) });
    await approve();
    expect(await server.untilRequests(1)).toMatchObject([{ headers: { token: 'b' }, body: '{"name":"b"}' }]);
  });

  it.each([
    [{ type: 'sendMessage', title: '{{titel}}' }, 'actions[0].title'],
    [
      { type: 'sendMessage', title: 't', buttons: [{ text: 't', url: 'javascript:alert(1)' }] },
      'actions[0].buttons[0].url',
    ],
    [{ type: 'webhook', url: 'http://127.0.0.1/', bodyTemplate: '{"a": {{title}}}' }, 'actions[0].bodyTemplate'],
    [{ type: 'webhook', url: 'http://127.0.0.1/', headers: { id: '{{instanceId}}' } }, 'actions[0].headers'],
    [{ type: 'webhook', url: 'http://{{formData.host}}/' }, 'actions[0].url'],
    [{ type: 'webhook', url: 'http://127.0.0.2/' }, 'actions[0].url'],
    [{ type: 'updateField', fields: { a: '{{steps.0.instanceId}}' } }, 'actions[0].fields'],
  ])('refuse %j on saving', async (action, path) => {
    expect((await bus.admin.request('POST', RULES, ruleOf([action]))).issues).toMatchObject([{ path }]);
  });

  it('refuse rules that would start each other in a circle', async () => {
    const { api, addRule } = await setUp();
    const starts = (definitionId, started, more) =>
      addRule([{ type: 'startWorkflow', definitionId: started }], { definitionId, trigger: 'created', ...more });
    await starts(1, 2);
    await starts('2', 3);
    await expect(starts(3, '1')).rejects.toThrow('3 → 1 → 2 → 3');
    await starts(3, 1, { trigger: 'approved' });
    const { id } = await starts(4, 4, { status: 'disabled' });
    expect((await api.request('PUT', `${RULES}/${id}`, { status: 'enabled' })).error).toBe('circular_rules');
  });

  it('refuse an operation that no host offers, saying what to set', async () => {
    const { admin } = await ownBus();
    const reply = await admin.request('POST', RULES, ruleOf([{ type: 'updateField', fields: {} }]));
    expect(reply).toMatchObject({ status: 400, message: expect.stringContaining('ZENITH_HOST_URL') });
  });

  it('go on, once and in order, after a SIGKILL between actions and another in the middle of one', async () => {
    const [database, server] = [await newDatabase(), await receiver()];
    const start = () => ownServe(database, { ZENITH_LEASE_MS: '1500' });
    let running = await start();
    // A disabled connector holds the second action, which makes "between actions" a moment that a test can hit.
    const connector = await running.api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: server.url },
      status: 'disabled',
    });
    await running.api.post(
      RULES,
      ruleOf([
        ...hooksAt(server, 'a1'),
        { type: 'webhook', url: '/a2', connectorId: connector.id },
        ...hooksAt(server, 'killed', 'a4'),
      ]),
    );
    await running.api.post(RULES, ruleOf(hooksAt(server, 'b1')));
    await running.api.publish(approval().ended('approved'));
    await running.api.untilJobs({ jobType: 'automation_action' }, 2);
    await running.kill('SIGKILL');

    running = await start();
    server.answer = ({ url }) => (url === '/killed' ? void running.kill('SIGKILL') : 200);
    await running.api.put(`${CONNECTORS}/${connector.id}`, { status: 'enabled' });
    await running.exited;

    const { api } = await start();
    await api.untilIdle();
    expect(pathsOf(server)).toEqual(['a1', 'a2', 'killed', 'b1']);
    const [parked] = await api.list(RUNS, { status: 'dead' });
    await api.post(`${JOBS}/${parked.id}/resolve`, { note: 'arrived' });
    await api.untilIdle();
    expect(pathsOf(server)).toEqual(['a1', 'a2', 'killed', 'b1', 'a4']);
  });
});

describeStore("a tenant's actions", () => {
  it("share its part of the host's slots, however many they are", async () => {
    const [held, calls] = [deferred(), []];
    const bus = await ownBus({
      host: {
        updateField: ({ fields }) => (calls.push(fields.by) && fields.by !== 'other' ? held.promise : undefined),
      },
    });
    const [api, other] = [await bus.tenant(), await bus.tenant()];
    async function run(caller, by, count) {
      const actions = [{ type: 'updateField', fields: { by } }];
      await caller.post('/api/workflows/automations', { name: by, definitionId: by, trigger: 'approved', actions });
      await caller.publish(
        Array.from({ length: count }, () => ({ ...approval().ended('approved'), definitionId: by })),
      );
      await caller.untilDispatched();
    }
    await bus.endSlowStart();
    for (const by of ['a', 'b', 'c', 'd']) await run(api, by, 15);
    await run(other, 'other', 1);
    await other.untilIdle();
    await expect.poll(() => calls.length).toBe(17);
    expect(await api.total('/api/workflows/engine/jobs', { status: 'running' })).toBe(16);
    held.resolve();
    await api.untilIdle();
  });

  it("that fail at the host pause themselves, and no other tenant's", async () => {
    const updateField = ({ fields }) => (fields.fails ? Promise.reject(new Error('no')) : undefined);
    const bus = await ownBus({ host: { updateField }, retryBaseMs: 600_000 });
    async function run(fails, count) {
      const api = await bus.tenant();
      const actions = [{ type: 'updateField', fields: { fails } }];
      await api.post('/api/workflows/automations', {
        name: 'n',
        definitionId: 'purchase',
        trigger: 'approved',
        actions,
      });
      await api.publish(Array.from({ length: count }, () => approval().ended('approved')));
      await api.untilJobs({ jobType: 'automation_action', status: fails ? 'dead' : 'success' }, count);
    }
    await run(true, 5);
    await run(false, 1);
    const paused = await bus.sql('select key from zenith_bus.gates where paused_until is not null');
    expect(paused).toEqual([{ key: expect.stringMatching(/^automation:1:/) }]);
  });
});

import { describe, expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, useBus } from '../support/bus.js';
import { CHAT_APPS } from '../support/chat-apps.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { reset } from '../support/server.js';
import { deferred, until } from '../support/wait.js';
import { IN_CHAT, LOG, POLICY, RECIPIENTS, withChat } from '../support/with-chat.js';

const MESSAGES = { jobType: 'message_send' };
const PASSING_REFUSALS = {
  feishuApp: { status: 400, body: { code: 230099, msg: 'no' } },
  wecomApp: { body: { errcode: 45036, errmsg: 'no' } },
  slackApp: { body: { ok: false, error: 'team_added_to_org' } },
  dingtalkApp: { status: 400, body: { code: 'param.invalid', message: 'no' } },
};
const isSend = ({ url }) => /messages\?|message\/send|postMessage|createAndDeliver/.test(url);

describeStore('direct messages', () => {
  const bus = useBus({ appLink: 'https://oa.example.com/{instanceId}?task={taskId}' });
  async function setUp(type, config) {
    const api = await bus.tenant();
    return { api, ...(await withChat(api, type, config)) };
  }

  describe.each(Object.keys(CHAT_APPS))('%s', (type) => {
    it('gets a to-do as a card, which says so when its task ends', async () => {
      const { api, app, offer, untilCards } = await setUp(type);
      const { flow, card } = await offer();
      expect(card.to).toBe('UFINANCE');
      for (const part of [
        '采购申请',
        'CG-1',
        '财务审批',
        '申请人',
        '金额',
        '25800',
        `https://oa.example.com/${flow.instanceId}?task=1`,
      ]) {
        expect(card.text()).toContain(part);
      }
      expect([card.text().includes('UNSHOWN'), card.hasButtons()]).toEqual([false, false]);
      expect(await api.list(LOG)).toMatchObject([{ chat: { decision: 'queued', job: { status: 'success' } } }]);

      await api.publish([{ ...flow.task('rejected', 1, PEOPLE.finance), comment: '超出预算' }, flow.ended('rejected')]);
      const [, result] = await untilCards(2);
      expect([result.to, result.text()]).toEqual(['UINITIATOR', expect.stringContaining('超出预算')]);
      await expect.poll(card.text).toContain('已驳回');
      expect(app.tokens.size).toBeLessThanOrEqual(1);
    });

    it('has a card updated whose task ended while it was on its way', async () => {
      const { api, app } = await setUp(type);
      const [{ answer }, gate, flow] = [app, deferred(), approval({ settings: IN_CHAT })];
      app.answer = async (request) => (isSend(request) ? gate.promise.then(() => answer(request)) : answer(request));
      await api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
      await until(() => app.requests.some(isSend));
      await api.publish(flow.task('transferred', 1, PEOPLE.manager));
      await api.untilDispatched();
      gate.resolve();
      await expect.poll(() => app.cards[0]?.text()).toContain('已转办');
    });

    it('leaves nothing for an operator when a card is too old to update', async () => {
      const { api, offer } = await setUp(type);
      const { flow, card } = await offer();
      card.isOld = true;
      await api.publish(flow.task('approved', 1, PEOPLE.finance));
      expect(await api.untilJobs({ jobType: 'chat_update', status: 'skipped' })).toMatchObject([
        { errorCode: 'card_not_updatable' },
      ]);
    });

    it('has an update tried again after a refusal that is not known to be final', async () => {
      const { api, app, offer } = await setUp(type);
      const { flow, card } = await offer();
      const { answer } = app;
      const refusals = [PASSING_REFUSALS[type], { ...PASSING_REFUSALS[type], status: 429 }];
      app.answer = (request) => refusals.shift() ?? answer(request);
      await api.publish(flow.task('rejected', 1, PEOPLE.finance));
      expect(await api.untilJobs({ jobType: 'chat_update', status: 'success' })).toMatchObject([{ attempt: 3 }]);
      expect(card.text()).toContain('已驳回');
    });

    it('says at once that it knows no such person, which is no fault of the connector', async () => {
      const { api, connector } = await setUp(type);
      await api.put(`${RECIPIENTS}/${PEOPLE.finance}`, { chatId: 'UNOBODY' });
      const flow = approval({ settings: IN_CHAT });
      await api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
      expect(await api.untilJobs({ status: 'dead' })).toMatchObject([{ attempt: 1, errorCode: 'chat_id_unknown' }]);
      for (let more = 0; more < 5; more++)
        await api.post(`${JOBS}/${(await api.untilJobs({ status: 'dead' }))[0].id}/retry`);
      await api.untilJobs({ status: 'dead' });
      expect(await api.get(`${CONNECTORS}/${connector.id}`)).toMatchObject({ failing: false, breakerState: 'closed' });
    });

    it('shows the longest card, as text, within its limits', async () => {
      const { offer } = await setUp(type, { approveButtons: type !== 'dingtalkApp' });
      const formData = Object.fromEntries(
        Array.from({ length: 20 }, (_, index) => [`字段${index}`, '"长\\'.repeat(166)]),
      );
      const title = `<at id=all></at> <!channel> [x](http://evil.test) ${'题'.repeat(300)}`;
      const { card } = await offer({ title, formData, settings: { ...IN_CHAT, cardFields: Object.keys(formData) } });
      expect(card.text()).not.toMatch(/lark_md|"markdown"|"mrkdwn","text":"[^"]*evil/);
      if (type === 'dingtalkApp') expect(card.text()).not.toContain('[x](');
      // Only Slack has room for all of it.
      expect(card.hasButtons()).toBe(type === 'slackApp');
    });

    it('is tested without a message, or with one, and names wrong credentials', async () => {
      const { api, app, connector } = await setUp(type);
      const test = (body) => api.post(`${CONNECTORS}/${connector.id}/test`, body);
      expect([await test({}), app.cards]).toMatchObject([{ ok: true, responseSnippet: null }, []]);
      expect([await test({ to: 'UME' }), app.cards]).toMatchObject([{ ok: true }, [{ to: 'UME' }]]);
      await api.put(`${CONNECTORS}/${connector.id}`, {
        credentials: { [Object.keys(CHAT_APPS[type].credentials)[0]]: 'wrong-secret' },
      });
      expect(await test({})).toMatchObject({ ok: false, error: expect.stringContaining('The vendor answered') });
    });
  });

  it.each(['feishuApp', 'wecomApp', 'dingtalkApp'])('%s renews a token that the vendor has ended', async (type) => {
    const { api, app, offer } = await setUp(type);
    await offer();
    app.tokens.clear();
    await offer();
    expect(await api.jobs(MESSAGES)).toMatchObject([{ status: 'success', attempt: 2 }, { attempt: 1 }]);
  });

  it.each(['feishuApp', 'wecomApp'])(
    '%s gets an unknown outcome again under its key, but only within its window',
    async (type) => {
      const { api, app, offer, connector } = await setUp(type);
      const { answer } = app;
      const cutOnce = (first = () => {}) => {
        app.answer = async (request, response) => {
          const reply = answer(request);
          if (!isSend(request)) return reply;
          app.answer = answer;
          await first();
          return reset(request, response);
        };
      };
      cutOnce();
      await offer();
      expect([app.requests.filter(isSend).length, await api.jobs(MESSAGES)]).toMatchObject([
        2,
        [{ status: 'success' }],
      ]);

      cutOnce(() => api.put(`${CONNECTORS}/${connector.id}`, { status: 'disabled' }));
      const flow = approval({ settings: IN_CHAT });
      await api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
      const [{ id }] = await api.untilJobs({ ...MESSAGES, status: 'retrying' });
      await bus.sql(`update zenith_bus.attempts set started_at = now() - interval '4 hours' where job_id = $1`, id);
      await api.put(`${CONNECTORS}/${connector.id}`, { status: 'enabled' });
      expect(await api.untilJobs({ status: 'dead' })).toMatchObject([{ deadReason: 'unconfirmed' }]);
      expect(app.cards).toHaveLength(2);

      await api.post(`${JOBS}/${id}/retry`);
      await expect.poll(() => app.cards).toHaveLength(3);
    },
  );

  it("waits until Feishu's rate limit is reset", async () => {
    const { api, app, offer } = await setUp('feishuApp');
    const { flow } = await offer();
    app.answer = () => ({ status: 400, headers: { 'x-ogw-ratelimit-reset': '600' }, body: { code: 11232 } });
    await api.publish(flow.task('created', 2, PEOPLE.finance));
    const [{ id }] = await api.untilJobs({ status: 'retrying' });
    expect(
      await bus.sql(`select from zenith_bus.workflow_jobs where id = $1 and run_at > created_at + '9 minutes'`, id),
    ).toHaveLength(1);
  });

  it("sends an open card again, once, when Feishu's buttons have expired", async () => {
    const options = { host: { actOnTask() {} } };
    const first = await ownBus(options);
    const { app, offer, untilCards } = await withChat(first.admin, 'feishuApp', { approveButtons: true });
    await first.admin.publish((await offer({ title: '已办' })).flow.task('approved', 1, PEOPLE.finance));
    const { flow } = await offer({ title: '久候' });
    await first.sql(`update zenith_bus.chat_messages set sent_at = sent_at - interval '14 days 1 hour'`);
    await offer({ title: '新到' });
    await first.stop();
    // The loop makes a pass at each start, and a stop waits for it.
    const restart = () => ownBus({ ...options, database: first.database });
    const second = await restart();
    const renewed = (await untilCards(4))[3];
    expect([renewed.text(), renewed.hasButtons()]).toEqual([expect.stringContaining('久候'), true]);
    await second.admin.untilIdle();
    await second.stop();
    await (await restart()).stop();
    const { admin } = await restart();
    expect([await admin.jobs(MESSAGES), app.cards].map(({ length }) => length)).toEqual([4, 4]);

    const instance = { ...flow.created().instance, formData: { amount: 88000 } };
    await admin.publish({ ...flow.task('assigned', 1, PEOPLE.finance), instance });
    expect((await untilCards(5))[4].text()).toContain('88000');
  });

  it('sends DingTalk a plain card when there is no template', async () => {
    const { api, offer } = await setUp('dingtalkApp', { cardTemplateId: null });
    const { flow, card } = await offer({ title: '[点我](http://evil.test)' });
    expect(card.content).toMatchObject({
      singleURL: expect.stringContaining('oa.example.com'),
      text: expect.stringContaining('［点我］（http：//evil.test）'),
    });
    await api.publish(flow.task('approved', 1, PEOPLE.finance));
    await api.untilIdle();
    expect(await api.jobs({ jobType: 'chat_update' })).toEqual([]);
  });

  it.each([
    ['feishuApp', 12, 12],
    ['wecomApp', 33, 30],
  ])('%s gets no more for one person than it allows: of %i, %i soon', async (type, count, soon) => {
    const { api, app, untilCards, connector } = await setUp(type);
    const { answer } = app;
    // A stall on the way bunches cards that left in good time, so Feishu's count from when the bus let them go.
    app.answer = async (request) => {
      const sent = await bus.sql('select * from zenith_bus.chat_messages where connector_id = $1', connector.id);
      for (const card of app.cards) card.at = sent.find(({ key }) => key === card.key)?.sentAt?.getTime() ?? card.at;
      return answer(request);
    };
    const flow = approval({ settings: IN_CHAT });
    await api.publish([
      flow.created(),
      ...Array.from({ length: count }, (_, id) => flow.task('created', id, PEOPLE.finance)),
    ]);
    await untilCards(soon);
    await api.untilJobs({ ...MESSAGES, status: 'pending', errorCode: 'person_rate_limit' }, count - soon);
    expect(app.excess).toBe(0);
  });

  it('has DingTalk deliver a card that an earlier attempt only made, unless that may have arrived', async () => {
    const { api, app, offer } = await setUp('dingtalkApp');
    app.deliveryErrors.push('flow control');
    const { flow, card } = await offer({ title: '[]'.repeat(100), formData: { amount: '*'.repeat(450) } });
    expect([app.requests.at(-1).url, card.content.content]).toEqual([
      '/v1.0/card/instances/deliver',
      expect.stringMatching(/金额.＊+…$/),
    ]);
    await api.publish(flow.task('rejected', 1, PEOPLE.finance));
    await expect.poll(card.text).toContain('已驳回');

    app.deliveryErrors.push('SYSTEM_ERROR');
    await api.publish(flow.task('created', 2, PEOPLE.finance));
    expect(await api.untilJobs({ status: 'dead' })).toMatchObject([{ deadReason: 'unconfirmed' }]);
  });

  it('refuses an id that means several people', async () => {
    const { api } = await setUp('slackApp');
    for (const chatId of ['@all', 'U1|U2', 'U1,U2', '#general', 'general', 'C0123456789', `oc_${'a'.repeat(32)}`]) {
      expect((await api.request('PUT', `${RECIPIENTS}/9`, { chatId })).issues).toMatchObject([{ path: 'chatId' }]);
    }
  });

  it('logs why none was sent', async () => {
    const { api, app } = await setUp('slackApp');
    async function reasonFor(settings = IN_CHAT, task = {}) {
      const flow = approval({ settings });
      await api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance, task)]);
      await api.untilIdle();
      return (await api.list(LOG, { instanceId: flow.instanceId }))[0].chat.reason;
    }
    expect([await reasonFor({}), await reasonFor(IN_CHAT, { nodeType: 'ccNode' })]).toEqual([
      'closed_by_definition',
      'in_app_only',
    ]);
    await api.put(POLICY, { chatConnectorId: null });
    expect(await reasonFor()).toBe('no_connector');
    await api.put(`${RECIPIENTS}/${PEOPLE.finance}`, { chatId: null });
    expect(await reasonFor()).toBe('no_chat_id');
    await (await bus.asUser({ sub: PEOPLE.finance, tenantId: api.tenantId })).put('/api/me/preferences', {
      todo: { chat: false },
    });
    expect(await reasonFor()).toBe('muted_by_recipient');
    await api.put(POLICY, { kinds: { todo: { chat: false } } });
    expect([await reasonFor(), app.cards]).toEqual(['closed_by_policy', []]);
  });
});

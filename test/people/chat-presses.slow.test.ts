import { encrypt } from '@wecom/crypto';
import { beforeEach, describe, expect, it } from 'vitest';
import { HostRefusal } from '../../src/index.ts';
import { approval, PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { feishuCallback, KEYS, startChatApp, wecomQuery } from '../support/chat-apps.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { deferred } from '../support/wait.js';
import { IN_CHAT, POLICY, RECIPIENTS, withChat } from '../support/with-chat.js';

const DECISIONS = { jobType: 'task_decision' };
const GROUP = { count: 2, task: { assigneeId: null, candidateIds: [PEOPLE.finance, PEOPLE.manager] } };
const EDITOR = ['notification:view', 'notification:edit', 'connector:view', 'connector:create', 'connector:edit'].map(
  (name) => `workflow:${name}`,
);

describeStore('a press in a chat app', () => {
  const host = { calls: [], answer() {} };
  const actOnTask = (input) => host.answer(host.calls.push(input));
  const bus = useBus({ host: { actOnTask } });
  // Only for a host that hangs, since a stall would park any other decision that the host is holding.
  const impatient = useBus({ host: { actOnTask }, deliveryTimeoutMs: 3_000 });
  beforeEach(() => {
    Object.assign(host, { calls: [], answer() {} });
  });
  async function setUp(type, at = bus) {
    const api = await at.tenant();
    return { api, ...(await withChat(api, type, { approveButtons: true })) };
  }

  describe.each(['feishuApp', 'wecomApp', 'slackApp'])('%s', (type) => {
    it('approves once, through a double press, a retry and a second device', async () => {
      const { api, app, offer, send, press } = await setUp(type);
      const { flow, card } = await offer();
      const [first, gate] = [app.callback(card, 'approve'), deferred()];
      host.answer = () => gate.promise;
      // The vendor is answered while the host is still at work.
      const replies = await Promise.all([send(first), send(first), press(card)]);
      expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
      expect(await api.jobs(DECISIONS)).toHaveLength(1);
      gate.resolve();
      await expect.poll(card.text).toContain('已同意');
      await press(card, 'reject', { comment: '不同意' });
      await api.untilIdle();
      expect([card.hasButtons(), host.calls]).toMatchObject([
        false,
        [{ instanceId: flow.instanceId, taskId: 1, userId: PEOPLE.finance, decision: 'approve' }],
      ]);
      expect(await api.list('/api/access/audit', { action: 'card.approve' })).toMatchObject([
        { actor: `user 3 in ${type}` },
      ]);
    });

    it('rejects only with a reason', async () => {
      const { offer, press } = await setUp(type);
      const { card } = await offer();
      await press(card, 'reject');
      await expect.poll(card.text).toContain('请先填写或选择驳回原因');
      expect([host.calls, card.hasButtons()]).toEqual([[], true]);
      await press(card, 'reject', { comment: '资料不全' });
      await expect.poll(card.text).toContain('已驳回');
      expect(host.calls).toMatchObject([{ decision: 'reject', comment: '资料不全' }]);
    });

    it('lets one of two candidates decide, and tells the other who did', async () => {
      const { api, offer, press } = await setUp(type);
      const { cards } = await offer(GROUP);
      await Promise.all(cards.map((card) => press(card)));
      await api.untilIdle();
      expect(host.calls).toHaveLength(1);
      const [winner, loser] = host.calls[0].userId === PEOPLE.finance ? ['finance', cards[1]] : ['manager', cards[0]];
      expect(loser.text()).toContain(`已同意（${winner}）`);
    });

    it('does nothing when it is forwarded, forged, old, or sent to another connector', async () => {
      const { api, app, offer, press } = await setUp(type);
      const other = await setUp(type);
      const { card } = await offer();
      const replies = [
        await press(card, 'approve', { as: 'UMANAGER' }),
        await other.send(app.callback(card, 'approve')),
        await press(card, 'approve', { key: 'guessed' }),
        await press(card, 'approve', { ageSec: 400 }),
        await press(card, 'approve', { ageSec: -400 }),
      ];
      expect(replies.map(({ status }) => status)).toEqual([200, 200, 401, 401, 401]);
      expect([await api.jobs(DECISIONS), await api.jobs({ jobType: 'chat_update' })]).toEqual([[], []]);
      await press(card);
      await expect.poll(() => host.calls).toHaveLength(1);
    });

    it('says that a card from before a resubmission is stale, even one that could not be updated', async () => {
      const { api, offer, press, untilCards } = await setUp(type);
      const { flow, card } = await offer({ settings: { ...IN_CHAT, notifyInitiator: false } });
      card.isOld = true;
      await api.publish([flow.ended('returned'), flow.created(), flow.task('created', 1, PEOPLE.finance)]);
      const [, second] = await untilCards(2);
      await api.untilIdle();
      expect(card.hasButtons()).toBe(true);
      card.isOld = type !== 'slackApp';
      const reply = await press(card);
      await expect.poll(() => reply.text + card.text()).toContain('已退回');
      expect(host.calls).toEqual([]);
      await press(second);
      await expect.poll(() => host.calls).toHaveLength(1);
    });

    it("shows the host's refusal, and does not take the vendor's retry for a new press", async () => {
      const { api, app, offer, send, press } = await setUp(type);
      const { card } = await offer();
      host.answer = (count) => count === 1 && Promise.reject(new HostRefusal('预算已冻结'));
      const first = app.callback(card, 'approve');
      await send(first);
      await expect.poll(card.text).toContain('预算已冻结');
      await send(first);
      expect([await api.jobs(DECISIONS), card.hasButtons()]).toMatchObject([[{ status: 'skipped' }], true]);
      await press(card);
      await expect.poll(card.text).toContain('已同意');
      expect(host.calls).toHaveLength(2);
    });

    it('is parked when the host hangs, and cannot be made again', async () => {
      const { api, offer, press } = await setUp(type, impatient);
      const { card } = await offer();
      const gate = deferred();
      host.answer = () => gate.promise;
      await press(card);
      const [job] = await api.untilJobs({ ...DECISIONS, deadReason: 'unconfirmed' });
      await expect.poll(card.text).toContain('尚未确认');
      await press(card);
      expect([host.calls.length, card.hasButtons()]).toEqual([1, false]);
      gate.resolve();
      await api.post(`${JOBS}/${job.id}/resolve`, { note: 'seen in the host' });
      await expect.poll(card.text).toContain('已同意');
    });

    it('is void once the chat id has changed, even back again', async () => {
      const { api, offer, press } = await setUp(type);
      const { card } = await offer();
      for (const chatId of ['UOTHER', 'UFINANCE']) await api.put(`${RECIPIENTS}/${PEOPLE.finance}`, { chatId });
      await press(card);
      await expect.poll(card.text).toContain('已失效');
      expect([card.text().includes('25800'), await api.jobs(DECISIONS)]).toEqual([false, []]);
    });

    it('keeps the key of a card from operators', async () => {
      const { api, offer, connector } = await setUp(type);
      await offer();
      const [{ key }] = await bus.sql('select key from zenith_bus.chat_messages where connector_id = $1', connector.id);
      const [{ id }] = await api.jobs({ jobType: 'message_send' });
      expect(JSON.stringify(await api.get(`${JOBS}/${id}`))).not.toContain(key);
    });
  });

  it('needs a new card once the amount has changed', async () => {
    const { api, offer, press, untilCards } = await setUp('feishuApp');
    const { flow, card } = await offer();
    const { instance } = approval({ formData: { amount: 99000 } }).ended('running');
    await api.publish({ ...flow.task('urged', 1, PEOPLE.finance), instance });
    const [, second] = await untilCards(2);
    expect((await press(card)).text).toContain('内容已变更');
    expect([second.text().includes('99000'), host.calls]).toEqual([true, []]);
    await press(second);
    await expect.poll(() => host.calls).toHaveLength(1);
  });

  it('needs a new card too when only a template quoted what has changed', async () => {
    const { api, offer, press, untilCards } = await setUp('feishuApp');
    await api.post('/api/workflows/notification-templates', {
      kind: 'todo',
      locale: 'zh-CN',
      content: '收款方 {{formData.payee}}',
    });
    const { flow, card } = await offer({ formData: { amount: 1, payee: '甲公司' } });
    for (const part of ['甲公司', '财务审批', '金额']) expect(card.text()).toContain(part);
    const { instance } = approval({ formData: { amount: 1, payee: '乙公司' } }).ended('running');
    await api.publish({ ...flow.task('urged', 1, PEOPLE.finance), instance });
    await api.untilIdle();
    await press(card);
    const [, second] = await untilCards(2);
    expect([second.text().match(/.公司/g), host.calls]).toEqual([expect.not.arrayContaining(['甲公司']), []]);
    expect(second.text()).toContain('收款方 乙公司');
    await press(second);
    await expect.poll(() => host.calls).toHaveLength(1);
  });

  it('needs a new card when the amount was only in the title', async () => {
    const { api, offer, press, untilCards } = await setUp('feishuApp');
    const settings = { notifyChannels: { chat: true } };
    const { flow, card } = await offer({ title: '采购 25800', settings });
    const { instance } = approval({ title: '采购 99000', formData: { amount: 99000 }, settings }).ended('running');
    await api.publish({ ...flow.task('urged', 1, PEOPLE.finance), instance });
    const [, second] = await untilCards(2);
    expect((await press(card)).text).toContain('内容已变更');
    expect([second.text().includes('采购 99000'), host.calls]).toEqual([true, []]);
  });

  it.each([
    ['a long field', { items: Array.from({ length: 31 }, (_, line) => ({ name: `A line item ${line}`, price: 100 })) }],
    ['many fields', Object.fromEntries(Array.from({ length: 21 }, (_, field) => [`field${field}`, 1]))],
  ])('is not offered for a card that cuts %s short, and any change replaces that card', async (_, formData) => {
    const { api, offer, press, untilCards } = await setUp('feishuApp');
    const settings = { ...IN_CHAT, cardFields: Object.keys(formData) };
    const { flow, card } = await offer({ formData, settings });
    expect([card.hasButtons(), card.text()]).toEqual([false, expect.stringContaining('内容较多')]);
    await press(card);
    const { instance } = approval({ formData: { ...formData, unshown: 1 }, settings }).ended('running');
    await api.publish({ ...flow.task('urged', 1, PEOPLE.finance), instance });
    await untilCards(2);
    expect(host.calls).toEqual([]);
  });

  it("keeps WeCom's fields and buttons beside a long template", async () => {
    const { api, offer } = await setUp('wecomApp');
    await api.post('/api/workflows/notification-templates', {
      kind: 'todo',
      locale: 'zh-CN',
      content: '请'.repeat(150),
    });
    const { card } = await offer({ settings: { ...IN_CHAT, fieldLabels: { amount: 'Amount' } } });
    expect([card.hasButtons(), card.text()]).toEqual([true, expect.stringContaining('25800')]);
  });

  it('does nothing on an earlier card if the connector was changed while its buttons were off', async () => {
    const { api, app, offer, press, connector } = await setUp('slackApp');
    const editor = await bus.tenant(EDITOR, api.tenantId);
    const own = `${CONNECTORS}/${connector.id}`;
    const [{ card: first }, { card: second }] = [await offer(), await offer()];
    await editor.put(own, { config: { approveButtons: false } });
    await api.put(own, { config: { approveButtons: true } });
    await press(first);
    await expect.poll(() => host.calls).toHaveLength(1);

    await editor.put(own, { config: { approveButtons: false } });
    await editor.put(own, { credentials: { signingSecret: 'mine' } });
    await editor.put(own, { credentials: app.connector.credentials });
    await api.put(own, { config: { approveButtons: true } });
    await press(second);
    await expect.poll(second.text).toContain('请到审批系统中处理');
    await press((await offer()).card);
    await api.untilIdle();
    expect(host.calls).toHaveLength(2);
  });

  it('does nothing once the buttons are off, or the recipient is deleted', async () => {
    const { api, offer, press, connector } = await setUp('feishuApp');
    const { cards } = await offer(GROUP);
    await api.delete(`${RECIPIENTS}/${PEOPLE.manager}`);
    expect((await press(cards[1])).text).toContain('已失效');
    await api.put(`${CONNECTORS}/${connector.id}`, { config: { approveButtons: false } });
    expect([(await press(cards[0])).text, host.calls]).toEqual([expect.stringContaining('请到审批系统中处理'), []]);
  });

  it("answers each vendor's check of the callback URL, and Feishu's timestamp in words", async () => {
    const [feishu, wecom] = [await setUp('feishuApp'), await setUp('wecomApp')];
    const challenge = (token) =>
      feishu.send({ body: feishuCallback({ type: 'url_verification', challenge: 'c1', token }).body });
    expect([await challenge(KEYS.token), (await challenge('wrong')).status]).toEqual([
      { status: 200, text: '{"challenge":"c1"}' },
      401,
    ]);
    const echo = (corpId, echostr = encrypt(KEYS.aesKey, '4711', corpId)) =>
      wecom.send({ query: { ...wecomQuery(echostr), echostr } });
    expect([await echo('ww_corp'), (await echo('ww_other')).status]).toEqual([{ status: 200, text: '4711' }, 401]);
    await feishu.press((await feishu.offer()).card, 'approve', { timestamp: 'Monday, 09-Nov-20 23:33:53 CST' });
    await expect.poll(() => host.calls).toHaveLength(1);
  });

  it('cannot be turned on without what checks it', async () => {
    const api = await bus.tenant();
    for (const [type, lacking] of [
      ['feishuApp', 'encryptKey'],
      ['wecomApp', 'token'],
      ['slackApp', 'signingSecret'],
      ['dingtalkApp', ''],
    ]) {
      const { connector } = await startChatApp(type, { approveButtons: true });
      const { issues } = await api.request('POST', CONNECTORS, {
        ...connector,
        credentials: { ...connector.credentials, [lacking]: '' },
      });
      expect(issues).toEqual([{ path: 'config.approveButtons', message: expect.stringContaining(lacking) }]);
    }
  });

  it('takes the permission to configure approvals to turn on, and then to repoint', async () => {
    const api = await bus.tenant();
    const editor = await bus.tenant(EDITOR, api.tenantId);
    const { app, connector } = await withChat(editor, 'slackApp');
    const [own, person] = [`${CONNECTORS}/${connector.id}`, `${RECIPIENTS}/${PEOPLE.finance}`];
    const spare = await editor.post(CONNECTORS, { ...app.connector, code: 'spare' });
    const status = async (...request) => (await editor.request(...request)).status;
    expect(await status('PUT', own, { config: { approveButtons: true } })).toBe(403);
    await api.put(own, { config: { approveButtons: true } });

    const repointings = [
      ['PUT', person, { chatId: 'UEDITOR' }],
      ['PUT', `${RECIPIENTS}/new`, { chatId: 'UEDITOR' }],
      ['PUT', RECIPIENTS, [{ userId: PEOPLE.finance, chatId: 'UEDITOR2' }]],
      ['POST', `${RECIPIENTS}/import`, 'userId,chatId\n3,UEDITOR3'],
      ['PUT', own, { credentials: { signingSecret: 'mine' } }],
      ['PUT', own, { config: { endpoint: `${app.url}/mine` }, credentials: app.connector.credentials }],
      ['PUT', POLICY, { chatConnectorId: spare.id }],
    ];
    for (const request of repointings)
      expect(await editor.request(...request)).toMatchObject({
        status: 403,
        message: expect.stringContaining('workflow:approval:configure'),
      });
    expect(await status('PUT', person, { name: '财务', chatId: 'UFINANCE' })).toBe(200);
    expect(await status('PUT', own, { ...(await editor.get(own)), name: 'renamed' })).toBe(200);

    for (const request of repointings) expect((await api.request(...request)).status).toBe(200);
    const entries = await api.list('/api/access/audit');
    expect(entries.slice(0, 7).map(({ details }) => JSON.stringify(details))).toEqual(
      ['chatConnectorId', '/mine', 'credentials', '"chatIdsChangedFor":["3"]', 'chatId', 'chatId', 'chatId'].map(
        (part) => expect.stringContaining(part),
      ),
    );
    expect(JSON.stringify(entries)).not.toContain('UEDITOR');
    expect(await status('PUT', own, { config: { approveButtons: false } })).toBe(200);
  });
});

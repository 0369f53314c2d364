import { expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { describeStore } from '../support/needs.js';
import { LOG, POLICY, RECIPIENTS } from '../support/with-chat.js';

const TEMPLATES = '/api/workflows/notification-templates';
const BY_MAIL = { notifyChannels: { email: true } };

describeStore('a message to a person', () => {
  const bus = useBus({
    appLink: 'https://oa.example.com/{instanceId}?a=1&b=2',
    now: () => new Date('2030-03-04T23:00:00+08:00'),
  });
  async function setUp() {
    const api = await bus.tenant();
    const user = (sub) => bus.asUser({ sub, tenantId: api.tenantId });
    async function told(events, sub = PEOPLE.initiator) {
      await api.publish(events);
      await api.untilIdle();
      return (await (await user(sub)).list('/api/me/notifications'))[0];
    }
    return { api, user, told, ...(await withChannels(api)) };
  }

  it('is checked when quiet hours let it go, and goes to the address of that moment', async () => {
    const { api, user, smtp } = await setUp();
    await api.put(POLICY, { quietHours: { start: '22:00', end: '08:00' } });
    await api.put(
      RECIPIENTS,
      [11, 12, 13, 14, 15, 16, 17].map((userId) => ({ userId, email: `${userId}@example.com` })),
    );
    const flow = approval({ settings: BY_MAIL });
    await api.publish([flow.created(), ...[11, 12, 13, 14, 15, 16, 17].map((id) => flow.task('created', id, id))]);
    await api.publish([flow.task('approved', 11, 11), flow.task('transferred', 12, 99)]);
    await api.untilDispatched();
    await api.delete(`${RECIPIENTS}/13`);
    await (await user(14)).put('/api/me/preferences', { todo: { email: false } });
    await api.put(RECIPIENTS, [
      { userId: 15, email: null },
      { userId: 16, email: 'new@example.com' },
    ]);
    await (await user(17)).put('/api/me/preferences', { digest: true });

    const decisions = async () =>
      (await api.list(LOG, { kind: 'todo' })).reverse().map(({ email }) => `${email.decision} ${email.reason}`);
    await api.put(POLICY, { quietHours: { start: '21:00', end: '07:00' } });
    const skipped = ['task_moved', 'task_moved', 'recipient_deleted', 'muted_by_recipient', 'no_email_address'].map(
      (reason) => `notSent ${reason}`,
    );
    await expect.poll(decisions).toEqual([...skipped, 'held quiet_hours', 'notSent in_digest']);
    await api.untilJobs({ status: 'pending', errorCode: 'quiet_hours' });
    expect(smtp.mails).toEqual([]);
    await api.put(POLICY, { quietHours: null });
    await api.untilIdle();
    expect(smtp.mails).toMatchObject([{ recipients: ['new@example.com'] }]);
  });

  it('says why', async () => {
    const { told } = await setUp();
    const flow = approval();
    const rejected = { ...flow.task('rejected', 1, 3), comment: '超出\n预算' };
    expect(
      (await told([flow.created(), flow.task('created', 1, 3), rejected, flow.ended('returned')])).content,
    ).toContain('意见：超出 预算');
    expect((await told([flow.created(), flow.ended('rejected')])).content).not.toContain('意见');
    expect(
      (await told([flow.created(), rejected, { ...flow.ended('rejected'), comment: '不予批准' }])).content,
    ).toContain('意见：不予批准');
    const listed = approval({ tasks: [{ id: 1, nodeKey: 'a', status: 'rejected', comment: '缺发票' }] });
    expect((await told(listed.ended('rejected'))).content).toContain('意见：缺发票');
    for (const verb of ['urged', 'transferred']) {
      const other = approval();
      expect((await told([other.created(), { ...other.task(verb, 1, 3), comment: verb }], 3)).content).toContain(
        `意见：${verb}`,
      );
    }
  });

  it("is reworded by its definition's template, or else its tenant's, in the recipient's language", async () => {
    const { api, user, told, smtp } = await setUp();
    await api.post(TEMPLATES, { kind: 'todo', locale: 'zh-CN', title: '请审批：{{title}}' });
    const content = '金额 {{formData.amount | times: 100}} 分\n{{notification.node}}：{{formData.note}}';
    const own = await api.post(TEMPLATES, { kind: 'todo', locale: 'zh-CN', definitionId: 'purchase', content });
    const todo = (fields) => {
      const flow = approval({
        settings: BY_MAIL,
        formData: { amount: 12.5, note: '<a href="x">{{title}}</a>' },
        ...fields,
      });
      return told([flow.created(), flow.task('created', 1, PEOPLE.finance)], PEOPLE.finance);
    };

    expect(await todo()).toMatchObject({
      title: '【待审批】采购申请 (CG-1)',
      content: '金额 1250 分\n财务审批：<a href="x">{{title}}</a>',
    });
    const [{ html, text }] = smtp.mails;
    expect(text).toContain('金额 1250 分\n');
    expect(html).toContain('&lt;a href=&quot;x&quot;&gt;');
    expect(html.match(/<a href="[^"]*"/g)).toEqual([expect.stringMatching(/oa\.example\.com\/\d+\?a=1&amp;b=2/)]);

    expect((await todo({ formData: {} })).content).toContain('节点：财务审批');
    expect((await api.list(LOG))[0].templateError).toContain('formData.amount');
    await api.delete(`${TEMPLATES}/${own.id}`);
    expect((await todo()).title).toBe('请审批：采购申请');
    expect(await (await user(PEOPLE.finance)).put('/api/me/preferences', { locale: 'en' })).toMatchObject({
      locale: 'en',
      digest: false,
    });
    expect((await todo()).title).toBe('To approve: 采购申请 (CG-1)');
  });

  it('has its template checked on saving, and previewed on a sample', async () => {
    const { api } = await setUp();
    const template = {
      kind: 'result',
      locale: 'en',
      title: '{{notification.comment}} {{formData.金额}}{{formData.typo}}',
    };
    expect(await api.post(`${TEMPLATES}/preview`, template)).toMatchObject({
      title: 'Please see the budget first. 25800',
      missing: ['formData.typo'],
    });
    const { id } = await api.post(TEMPLATES, template);
    expect((await api.request('POST', TEMPLATES, template)).error).toBe('template_exists');
    expect((await api.request('PUT', `${TEMPLATES}/${id}`, { content: '{{nodeName}}' })).message).toContain(
      'notification.node',
    );
    expect((await api.request('PUT', `${TEMPLATES}/${id}`, { title: '' })).status).toBe(400);
  });
});

import { expect, it } from 'vitest';
import { ConnectorTypes } from '../../src/connectors/types.ts';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { smtpError, startSmtp } from '../support/smtp.js';
import { BOT_TOKEN, startVendor, VENDOR_SECRET, VENDORS } from '../support/vendors.js';
import { until } from '../support/wait.js';

const BOTS = new ConnectorTypes().all.filter(({ kind }) => kind === 'bot').map(({ name }) => name);
const HOSTILE =
  '<b>x</b> **y** [z](http://evil.example)\r\nBcc: evil@example.com\n# @all <at id=all></at> <!channel> =?utf-8?q?=0A?=';

describeStore('channels', () => {
  const bus = useBus({ retryBaseMs: 60_000, appLink: 'https://oa.example.com/{instanceId}' });

  /** The first attempt of the tenant's only message. */
  const firstAttempt = (api) =>
    until(async () => {
      const [job] = await api.jobs({ jobType: 'message_send' });
      return job && job.status !== 'pending' && job.status !== 'running' && api.get(`${JOBS}/${job.id}`);
    });

  async function sendByBot(name, { title = '采购申请', secret = VENDOR_SECRET, answer = undefined, config = {} } = {}) {
    const [api, vendor] = [await bus.tenant(), await startVendor(name, secret)];
    if (answer) vendor.answer = () => answer;
    const connectorId = (await api.post(CONNECTORS, { ...vendor.connector, config })).id;
    await api.post('/api/workflows/bot-routes', {
      name: 'n',
      connectorId,
      events: ['instance.created'],
      definitionId: 'purchase',
    });
    await api.publish([
      { ...approval().created(), definitionId: 'other' },
      approval({ title, initiatorName: title }).created(),
    ]);
    return { api, connectorId, vendor, job: await firstAttempt(api) };
  }

  async function sendTodo(channel, provider, prepare = () => {}, title = '采购申请') {
    const api = await bus.tenant();
    const channels = await withChannels(api, provider);
    await prepare({ api, ...channels });
    const flow = approval({
      title,
      settings: { notifyChannels: { ...ALL_CHANNELS.notifyChannels, [channel === 'sms' ? 'email' : 'sms']: false } },
    });
    await api.publish([flow.created(), flow.task('created', 1, PEOPLE.manager)]);
    return { api, ...channels, job: await firstAttempt(api) };
  }

  it.each(BOTS)(
    '%s gets a signed card with the label and a link, and its token stays out of the record',
    async (name) => {
      const { vendor, job } = await sendByBot(name);
      expect(job.status).toBe('success');
      expect(vendor.messages).toHaveLength(1);
      expect(JSON.stringify(vendor.messages)).toMatch(/采购申请.*CG-1.*https:\/\/oa\.example\.com\/\d+/);
      expect(JSON.stringify(job)).not.toMatch(new RegExp(`${BOT_TOKEN}|${VENDOR_SECRET}`));
    },
  );

  it.each(BOTS)('%s refuses a wrong secret, inside a 200 or not, and the message will be retried', async (name) => {
    const { job } = await sendByBot(name, { secret: 'wrong-secret' });
    expect(job).toMatchObject({
      status: 'retrying',
      mayHaveArrived: false,
      errorMessage: expect.stringContaining(VENDORS[name].refusalCode),
    });
  });

  it.each(BOTS)('%s answering 200 with something unreadable parks the message', async (name) => {
    const { job } = await sendByBot(name, { answer: { body: '<html>proxy</html>' } });
    expect(job).toMatchObject({ deadReason: 'unconfirmed', errorCode: 'unreadable_reply' });
  });

  it.each(BOTS)('%s shows a hostile title as plain text', async (name) => {
    const [message] = (await sendByBot(name, { title: HOSTILE.repeat(20) })).vendor.messages;
    const marked = [];
    JSON.stringify(message, function collect(_key, value) {
      if (typeof value === 'string' && value.includes('evil') && (this.tag ?? this.type) !== 'plain_text')
        marked.push(value);
      return value;
    });
    expect(JSON.stringify(message)).toContain('evil');
    expect(JSON.stringify(message)).not.toMatch(/@all|http:\/\/evil|\\[rn]Bcc|\\n# /);
    for (const content of marked) expect(content).not.toMatch(name === 'slack' ? /[<>]/ : /[<>*]|\[z\]/);
    if (name === 'slack') expect(message.mrkdwn).toBe(false);
    if (name === 'feishu') expect(marked).toEqual([]);
  });

  it("a bot connector starts with its vendor's rate limit, and its test sends a card", async () => {
    const [api, vendor] = [await bus.tenant(), await startVendor('dingtalk')];
    const connector = await api.post(CONNECTORS, { ...vendor.connector, rateLimitEnabled: undefined });
    expect(connector).toMatchObject({ rateLimitEnabled: true, rateLimitMax: 20, rateLimitWindowSec: 60 });
    expect((await api.post(`${CONNECTORS}/${connector.id}/test`)).ok).toBe(true);
    expect(vendor.messages).toMatchObject([{ msgtype: 'markdown' }]);
  });

  it.each([
    ['aliyun', 'SMS_7', { to: '13800000002', template: 'SMS_7', params: ["采购 (it's *1*)", '待审批'] }],
    ['tencent', '1007', { to: '+8613800000002', template: '1007', params: ["采购 (it's *1*)", '待审批'] }],
    ['twilio', `HX${'0'.repeat(32)}`, { template: `HX${'0'.repeat(32)}`, params: ["采购 (it's *1*)", '待审批'] }],
    ['twilio', '{{2}}: {{1}}', { text: "待审批: 采购 (it's *1*)" }],
  ])('%s gets a signed SMS from the template %s', async (provider, providerTemplate, expected) => {
    const useTemplate = ({ api }) => api.put('/api/workflows/sms-templates/7', { providerTemplate });
    const { sms, job } = await sendTodo('sms', provider, useTemplate, "采购 (it's *1*)");
    expect(job.status).toBe('success');
    expect(sms.messages).toMatchObject([expected]);
  });

  it.each([
    ['aliyun', { accessKeySecret: 'wrong' }, 'isv.BUSINESS_LIMIT_CONTROL'],
    ['tencent', { secretKey: 'wrong' }, 'AuthFailure.SignatureFailure'],
    ['twilio', { authToken: 'wrong' }, '20003'],
  ])('%s refuses a wrong key, and says so', async (provider, credentials, code) => {
    const { job } = await sendTodo('sms', provider, ({ api, smsConnectorId }) =>
      api.put(`${CONNECTORS}/${smsConnectorId}`, { credentials }),
    );
    expect(job).toMatchObject({ status: 'retrying', errorMessage: expect.stringContaining(code) });
  });

  it.each([
    ['LimitExceeded.PhoneNumberDailyLimit', { status: 'retrying' }],
    ['InternalError.SendAndRecvFail', { deadReason: 'unconfirmed' }],
    ['InternalError.ParseBackendResponseFail', { deadReason: 'unconfirmed' }],
    ['InternalError.SigVerificationFail', { status: 'retrying' }],
  ])('Tencent reporting %s for the one number is no success', async (Code, expected) => {
    const { job } = await sendTodo('sms', 'tencent', ({ sms }) => {
      sms.answer = () => ({ body: { Response: { SendStatusSet: [{ Code }] } } });
    });
    expect(job).toMatchObject(expected);
  });

  it.each([
    ['aliyun', '+13125550123'],
    ['twilio', '13125550123'],
  ])('%s is not given %s, which it would send to another country', async (provider, phone) => {
    const { sms, job } = await sendTodo('sms', provider, ({ api }) =>
      // As 0.1.0 stored it.
      bus.sql('update zenith_bus.recipients set phone = $1 where tenant_id = $2', phone, api.tenantId),
    );
    expect(job).toMatchObject({ deadReason: 'permanent', errorCode: 'ambiguous_number' });
    expect(sms.requests).toEqual([]);
  });

  it('a throttled DingTalk bot is left alone for as long as it is blocked', async () => {
    const { job } = await sendByBot('dingtalk', { answer: { body: { errcode: 410100 } } });
    expect(Date.parse(job.nextRetryAt) - Date.parse(job.attempts[0].finishedAt)).toBe(600_000);
  });

  it('an SMS variable holds no domain or IP address', async () => {
    const { sms } = await sendTodo('sms', 'aliyun', undefined, '续费a.example.cn和10.0.0.1，v1.2，9.50元');
    expect(sms.messages[0].params[0]).toBe('续费…和…，v1.2，9.50元');
  });

  it("Slack's header is cut to fit, even when it is all emoji", async () => {
    expect((await sendByBot('slack', { title: '🎉'.repeat(99) })).job.status).toBe('success');
  });

  it.each(['审批(测试)', 'Acme: Approvals', 'x@y.example, Ops'])('the sender %s keeps its name', async (name) => {
    const { smtp } = await sendTodo('email', 'aliyun', ({ api, emailConnectorId }) =>
      api.put(`${CONNECTORS}/${emailConnectorId}`, { config: { from: `${name} <bus@example.com>` } }),
    );
    expect(smtp.mails[0].from.value).toEqual([{ name, address: 'bus@example.com' }]);
  });

  it.each([
    ['onRecipient', 450, 'busy', 'closed'],
    ['onRecipient', 554, '5.7.1 <a@example.com>: Relay access denied', 'open'],
    ['onSender', 550, 'no', 'open'],
    ['onMail', 554, 'spam', 'closed'],
  ])('a mail server that answers %s with %i %s leaves the breaker %s', async (step, code, words, breakerState) => {
    const { api, emailConnectorId } = await sendTodo('email', 'aliyun', ({ api, smtp, emailConnectorId }) => {
      smtp[step] = (done) => done(smtpError(code, words));
      return api.put(`${CONNECTORS}/${emailConnectorId}`, { failureThreshold: 1 });
    });
    expect(await api.get(`${CONNECTORS}/${emailConnectorId}`)).toMatchObject({ breakerState });
  });

  const refuseMailbox = (code, words) => (peers) => {
    peers.smtp.onRecipient = (done) => done(smtpError(code, words));
  };
  const refuseNumber = (status, body) => (peers) => {
    peers.sms.answer = () => ({ status, body });
  };
  const tencentStatus = (Code) => refuseNumber(200, { Response: { SendStatusSet: [{ Code }] } });

  it.each([
    ['email', 'aliyun', 'dead', false, refuseMailbox(550, 'no such user')],
    ['email', 'aliyun', 'retrying', false, refuseMailbox(452, '4.2.2 Mailbox full')],
    ['email', 'aliyun', 'retrying', true, refuseMailbox(550, '5.7.1 Refused by policy')],
    ['sms', 'aliyun', 'dead', false, refuseNumber(200, { Code: 'isv.MOBILE_NUMBER_ILLEGAL' })],
    ['sms', 'aliyun', 'retrying', true, refuseNumber(200, { Code: 'isv.SMS_TEMPLATE_ILLEGAL' })],
    ['sms', 'tencent', 'dead', false, tencentStatus('FailedOperation.PhoneNumberInBlacklist')],
    ['sms', 'tencent', 'retrying', false, tencentStatus('LimitExceeded.PhoneNumberDailyLimit')],
    ['sms', 'twilio', 'dead', false, refuseNumber(400, { code: 21211 })],
  ])('refusal %#, by %s (%s), leaves the job %s; counts against health: %s', async (...row) => {
    const [channel, provider, status, counts, refuse] = row;
    const { job, emailConnectorId, smsConnectorId } = await sendTodo(channel, provider, refuse);
    expect(job).toMatchObject({ status, mayHaveArrived: false });
    const id = channel === 'email' ? emailConnectorId : smsConnectorId;
    const failing = await bus.sql('select key from zenith_bus.gates where key = any ($1) and failed_attempts > 0', [
      `connector:${id}`,
      `messages:${id}`,
    ]);
    expect(failing).toHaveLength(counts ? 2 : 0);
  });

  it.each([
    ['a domain as punycode', true, 'bus@审批.example', 'me@例子.example', { status: 'success' }],
    [
      'no mailbox that is not ASCII',
      true,
      'bus@example.com',
      '财务@example.com',
      { deadReason: 'permanent', errorMessage: expect.stringContaining('财务@example.com') },
    ],
    ['such a mailbox if it offers SMTPUTF8', false, 'bus@example.com', '财务@example.com', { status: 'success' }],
  ])('a mail server gets %s', async (_name, hideSMTPUTF8, from, email, expected) => {
    const smtp = await startSmtp(undefined, { hideSMTPUTF8 });
    const { job } = await sendTodo('email', 'aliyun', async ({ api, emailConnectorId }) => {
      await api.put(`${CONNECTORS}/${emailConnectorId}`, {
        ...smtp.connector,
        config: { ...smtp.connector.config, from },
      });
      await api.put(`/api/workflows/recipients/${PEOPLE.manager}`, { email });
    });
    expect(job).toMatchObject(expected);
    expect(Buffer.concat(smtp.received).some((byte) => byte > 127)).toBe(!hideSMTPUTF8);
  });

  it.each(['feishu', 'dingtalk'])("%s's keyword is in real cards and the test alike", async (name) => {
    const { api, vendor, connectorId } = await sendByBot(name, { config: { keyword: '[审批#]' } });
    await api.post(`${CONNECTORS}/${connectorId}/test`);
    expect(vendor.messages.map((message) => JSON.stringify(message).includes('[审批#]'))).toEqual([true, true]);
  });

  it('an SMS variable is one short line with no URL', async () => {
    const { sms } = await sendTodo('sms', 'aliyun', undefined, `见 http://evil.example/x\n${'长'.repeat(99)}`);
    expect(sms.messages[0].params[0]).toBe(`见 … ${'长'.repeat(30)}…`);
  });

  it('a mail with a hostile title keeps it as text, to one person', async () => {
    const [mail] = (await sendTodo('email', 'aliyun', undefined, HOSTILE)).smtp.mails;
    expect(mail).toMatchObject({
      recipients: ['manager@example.com'],
      html: expect.stringMatching(/^(?!.*<(b|at|!channel)>).*&lt;b&gt;x/s),
      from: { text: expect.stringContaining('审批中心') },
    });
    expect(mail.headers.has('bcc')).toBe(false);
    expect(mail.subject).toContain('<b>x</b> **y** [z](http://evil.example) Bcc: evil@example.com # @all');
    expect(mail.subject).not.toMatch(/[\r\n]/);
  });

  it.each([
    [
      'refuses the recipient',
      { onRecipient: (done) => done(smtpError(550, 'no such user')) },
      { deadReason: 'permanent', errorCode: 'smtp_550' },
    ],
    [
      'refuses the message',
      { onMail: (done) => done(smtpError(451, 'try later')) },
      { status: 'retrying', errorCode: 'smtp_451' },
    ],
    [
      'falls silent before the message',
      { onRecipient() {} },
      { status: 'retrying', mayHaveArrived: false, errorCode: 'timeout' },
      2_500,
    ],
    // The time must not run out before the message has left.
    ['falls silent after the message', { onMail() {} }, { deadReason: 'unconfirmed', errorCode: 'timeout' }, 6_000],
  ])('a mail server that %s', async (_name, behaviour, expected, timeoutMs = 10_000) => {
    const { job } = await sendTodo('email', 'aliyun', ({ api, smtp, emailConnectorId }) => {
      Object.assign(smtp, behaviour);
      return api.put(`${CONNECTORS}/${emailConnectorId}`, { timeoutMs });
    });
    expect(job).toMatchObject(expected);
  });

  it('email and SMS connectors can be tested, and their hosts pass the guard', async () => {
    const api = await bus.tenant();
    const { smtp, sms, emailConnectorId, smsConnectorId } = await withChannels(api);
    const [mailPath, smsPath] = [`${CONNECTORS}/${emailConnectorId}`, `${CONNECTORS}/${smsConnectorId}`];
    expect((await api.post(`${mailPath}/test`)).ok).toBe(true);
    expect((await api.post(`${mailPath}/test`, { to: 'me@example.com' })).ok).toBe(true);
    expect(smtp.mails).toMatchObject([{ recipients: ['me@example.com'] }]);
    await api.put(mailPath, { credentials: { password: 'MARKER-wrong' } });
    expect(await api.post(`${mailPath}/test`)).toMatchObject({
      ok: false,
      errorCode: 'smtp_535',
      error: expect.not.stringContaining('MARKER'),
    });

    expect((await api.request('POST', `${smsPath}/test`)).issues).toMatchObject([{ path: 'to' }, { path: 'template' }]);
    await api.post(`${smsPath}/test`, { to: '+86 138-0000-0009', template: 'SMS_1', params: { code: '1' } });
    expect(sms.messages).toEqual([{ to: '13800000009', template: 'SMS_1', params: ['1'] }]);

    const elsewhere = { ...smtp.connector, code: 'other', config: { ...smtp.connector.config, host: '127.2' } };
    expect(await api.request('POST', CONNECTORS, elsewhere)).toMatchObject({
      error: 'address_refused',
      issues: [{ path: 'config.host' }],
    });
    const incomplete = { ...sms.connector, code: 'other', credentials: { accessKeyId: 'id' } };
    expect((await api.request('POST', CONNECTORS, incomplete)).issues).toMatchObject([
      { path: 'credentials.accessKeySecret' },
    ]);
  });
});

// The kinds of row and secret that a format's fixture holds beyond those of populate.js, which format 12 has too.
import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { approval, twoRounds } from './approval.js';
import { CONNECTORS, EVENTS, INSTANCES, JOBS, SUBSCRIPTIONS, taskEvent } from './client.js';
import { HTTP_PORT, OUTSIDE, SMTP_PORT } from './format-outside.js';
import { ENGINE_JWT_SECRET } from './format-sources.js';
import { until } from './wait.js';
import { WEBHOOK_SECRET } from './zenith-admin.js';

export const TENANT = 'acme';
export const HOUR_MS = 3_600_000;
/** Where the clock of reminders and digests starts. No process on the real clock finds them due. */
export const START = Date.parse('2200-03-04T10:00:00Z');
export const SETTINGS = {
  timeZone: 'UTC',
  publicUrl: 'https://bus.example.com',
  appLink: 'https://oa.example.com/{instanceId}',
  oidcIssuer: OUTSIDE,
  oidcClientId: 'bus',
  oidcClientSecret: 'sign-on-secret',
};
export const DELETED_EVENT = taskEvent({ eventId: 'deleted', instanceId: 'deleted', definitionId: 'none' });
export const TRACE_ID = '0af7651916cd43dd8448eb211c80319c';
/** The arguments of a request with an Idempotency-Key. */
export const KEYED_CREATION = [
  'POST',
  SUBSCRIPTIONS,
  { name: 'made once', definitionId: 'none', events: ['task.approved'], url: `${OUTSIDE}/ok`, tenantId: TENANT },
  { 'Idempotency-Key': 'made-once' },
];

/** By sealed column, what some row of it must open to. The check value holds no secret of a user's. */
export const SECRETS = {
  'encryption_check.sealed': [],
  'events.listeners': ['waiting-listener-header'],
  'instances.listeners': ['listener-header'],
  'subscriptions.secret': ['signing-secret'],
  'subscriptions.previous_secret': ['first-secret', 'older-secret'],
  'subscriptions.headers': ['subscription-header'],
  'subscriptions.urls': ['url-secret', 'confirm-secret'],
  'connectors.credentials': [
    ...['connector-token', 'client-secret', 'BEGIN PRIVATE KEY', 'BEGIN CERTIFICATE', 'basic-password', 'api-key'],
    ...['rabbitmq', 'kafka', 'mail', 'aliyun', 'tencent', 'twilio'].map((name) => `${name}-secret`),
    ...['feishu', 'wecom', 'dingtalk', 'slack'].flatMap((name) => [`${name}-secret`, `${name}App-secret`]),
  ],
  'sources.credentials': [WEBHOOK_SECRET, ENGINE_JWT_SECRET],
  'automations.headers': ['automation-header', 'action-header'],
  'automations.urls': ['action-url-secret'],
  'automation_chains.headers': ['automation-header', 'action-header'],
  'automation_chains.urls': ['action-url-secret'],
};

const WORKFLOWS = '/api/workflows';
const POLICY = `${WORKFLOWS}/notification-policy`;
const CHAT_APPS = {
  slackApp: [{ approveButtons: true }, { botToken: 'slackApp-secret', signingSecret: 'slack-signing' }],
  feishuApp: [
    { appId: 'cli_app', approveButtons: true },
    { appSecret: 'feishuApp-secret', encryptKey: 'encrypt-key', verificationToken: 'callback-token' },
  ],
  wecomApp: [
    { corpId: 'ww_corp', agentId: 1, approveButtons: true },
    { secret: 'wecomApp-secret', token: 'callback-token', encodingAesKey: `${'a'.repeat(42)}Q` },
  ],
  dingtalkApp: [{ clientId: 'ding_app', cardTemplateId: 'template.schema' }, { clientSecret: 'dingtalkApp-secret' }],
};
const EVERY_CHANNEL = { notifyChannels: { email: true, sms: true, smsTemplateId: 7, chat: true } };

const connect = (api, code, type, config, credentials, more) =>
  api.post(CONNECTORS, { name: code, code, type, config, credentials, rateLimitEnabled: false, ...more });
const subscribe = (api, name, url, fields) => api.subscribe(url, { name, definitionId: name, ...fields });
const eventFor = (name, eventId = name) => taskEvent({ eventId, instanceId: eventId, definitionId: name });

async function publishAndWait(api, events) {
  await api.publish(events);
  await api.untilIdle();
}

/** On a bus whose retention deletes events at once: history parts, a sheet and the ids of deleted events. */
export async function outliveRetention({ api, admin }) {
  await api.publish(twoRounds({ instanceId: 'retained' }).events);
  await admin.publish(DELETED_EVENT);
  await until(async () => (await admin.total(EVENTS)) === 0);
}

/** During a recovery: a write that is parked because it may have been made before the restore. */
export async function parkInRecovery({ api, admin }) {
  await subscribe(api, 'recovered', `${OUTSIDE}/ok`);
  await publishAndWait(api, eventFor('recovered'));
  await admin.post('/api/recovery/end');
}

function selfSigned() {
  const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=bus -days 100000';
  const pem = execFileSync('openssl', command.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const [key, cert] = pem.split(/(?=-----BEGIN CERTIFICATE)/);
  return { key, cert };
}

/** Connectors that nothing sends through. */
async function addIdleConnectors(api, admin) {
  const { key, cert } = selfSigned();
  const secure = { baseUrl: `https://127.0.0.1:${HTTP_PORT}`, caCert: cert };
  await connect(api, 'mutual-tls', 'http', secure, { clientCert: cert, clientKey: key });
  const login = { username: 'bus', password: 'basic-password' };
  await connect(api, 'basic', 'webhook', { baseUrl: OUTSIDE, authType: 'basic' }, login);
  await connect(
    admin,
    'shared',
    'http',
    { baseUrl: OUTSIDE, authType: 'apiKey' },
    { apiKey: 'api-key' },
    { shared: true, rateLimitEnabled: true },
  );
  for (const type of ['feishu', 'wecom', 'dingtalk'])
    await connect(api, type, type, {}, { webhookUrl: `${OUTSIDE}/bot?key=${type}-secret` });
  const tencent = { provider: 'tencent', endpoint: OUTSIDE, sdkAppId: '1400', signName: '审批' };
  await connect(api, 'tencent', 'sms', tencent, { secretId: 'id', secretKey: 'tencent-secret' });
  const twilio = { provider: 'twilio', endpoint: OUTSIDE, from: '+15005550006' };
  await connect(api, 'twilio', 'sms', twilio, { accountSid: 'AC1', authToken: 'twilio-secret' });
}

/** Deliveries of every sort, rules with every action, and an alert that fires. */
export async function reachSystems({ api, admin, tenant, sql }) {
  await addIdleConnectors(api, admin);
  const oauth2 = { baseUrl: OUTSIDE, authType: 'oauth2', tokenUrl: `${OUTSIDE}/token`, clientId: 'bus', scope: 'pay' };
  const { id: connectorId } = await connect(api, 'oauth2', 'http', oauth2, { clientSecret: 'client-secret' });
  await api.post(`${CONNECTORS}/${connectorId}/test`);
  const templated = await subscribe(api, 'templated', '/ok/templated?key=url-secret', {
    connectorId,
    description: 'Has every option',
    secret: 'older-secret',
    bodyTemplate: { voucher: '{{instanceId}}' },
    successWhen: 'response.status == 200',
    ordering: 'instance',
    standardWebhooks: true,
  });
  for (const _ of [1, 2]) await api.post(`${SUBSCRIPTIONS}/${templated.id}/rotate-secret`);
  await subscribe(api, 'asked', `${OUTSIDE}/unknown`, {
    secret: 'signing-secret',
    confirmUrl: `${OUTSIDE}/confirm?key=confirm-secret`,
  });
  await subscribe(api, 'xml', `${OUTSIDE}/ok`, {
    bodyFormat: 'xml',
    bodyTemplate: '<voucher>{{instanceId}}</voucher>',
  });
  const feed = await subscribe(api, 'feed', undefined, { mode: 'pull' });
  await api.delete(`${SUBSCRIPTIONS}/${(await subscribe(api, 'removed', `${OUTSIDE}/ok`)).id}`);
  await admin.request(...KEYED_CREATION);

  const webhook = { type: 'webhook', connectorId, url: '/ok/action?key=action-url-secret' };
  await api.post(`${WORKFLOWS}/automations`, {
    name: 'every action',
    definitionId: 'ruled',
    trigger: 'approved',
    actions: [
      { ...webhook, headers: { Token: 'action-header' }, bodyTemplate: { title: '{{title}}' } },
      { type: 'updateField', fields: { paid: true } },
      { type: 'startWorkflow', definitionId: 'follow-up' },
      { type: 'sendMessage', title: 'Paid', buttons: [{ text: 'Open', url: 'https://oa.example.com' }] },
    ],
  });

  await api.publish([eventFor('templated'), eventFor('xml')]);
  await publishAndWait(api, [ruled('ruled'), eventFor('asked'), eventFor('feed', 'read'), eventFor('feed', 'unread')]);
  const { cursor } = await api.get(`${SUBSCRIPTIONS}/${feed.id}/feed?limit=1`);
  await api.get(`${SUBSCRIPTIONS}/${feed.id}/feed?${new URLSearchParams({ cursor })}`);

  const bot = await connect(api, 'slack', 'slack', {}, { webhookUrl: `${OUTSIDE}/bot/slack-secret` });
  await api.post(`${WORKFLOWS}/bot-routes`, { name: 'results', connectorId: bot.id, events: ['instance.approved'] });
  await publishAndWait(api, approval({ instanceId: 'told-to-a-bot' }).ended('approved'));

  // In a tenant of its own, so that the jobs that die later raise no more alerts.
  const watched = await tenant('watched');
  const pager = await connect(watched, 'pager', 'slack', {}, { webhookUrl: `${OUTSIDE}/bot/pager` });
  await watched.post(`${WORKFLOWS}/alerts`, { name: 'on call', connectorId: pager.id, triggers: ['dead'] });
  await subscribe(watched, 'refused', `${OUTSIDE}/refuse`, { maxAttempts: 1 });
  await publishAndWait(watched, eventFor('refused'));
  await watched.untilJobs({ jobType: 'message_send', status: 'success' });
  await until(async () => (await sql('select from zenith_bus.confirmations')).length > 0);
  return { feedId: feed.id, cursor };
}

function ruled(instanceId) {
  return {
    ...approval({ instanceId, bizType: 'expense', bizId: instanceId }).ended('approved'),
    definitionId: 'ruled',
  };
}

async function addChatApp(api, type) {
  const [config, credentials] = CHAT_APPS[type];
  const connector = await connect(api, type, type, { ...config, endpoint: OUTSIDE }, credentials);
  await api.put(POLICY, { chatConnectorId: connector.id });
  const people = [1, 2, 3, 5, 6].map((userId) => ({
    userId,
    name: `User ${userId}`,
    email: `user${userId}@example.com`,
    phone: `+86 138 0000 000${userId}`,
    chatId: `U${userId}`,
  }));
  await api.put(`${WORKFLOWS}/recipients`, people);
  return connector;
}

function offer(instanceId, userId, { settings, task } = {}) {
  const all = { ...EVERY_CHANNEL, cardFields: ['amount'], ...settings };
  const flow = approval({ instanceId, settings: all, formData: { amount: 25800 } });
  return [flow.created(), flow.task('created', 1, userId, task)];
}

async function pressInSlack({ url, outside }, connector, chatId) {
  const { json } = outside.requests.findLast((request) => request.body.includes(`"channel":"${chatId}"`));
  const button = json.blocks.flatMap((block) => block.elements ?? []).find((each) => each.action_id === 'approve');
  const payload = {
    type: 'block_actions',
    user: { id: chatId },
    container: { type: 'message', message_ts: '1.000', channel_id: 'D1' },
    actions: [{ ...button, action_ts: '1.5' }],
  };
  const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac('sha256', 'slack-signing').update(`v0:${timestamp}:${body}`).digest('hex');
  const headers = { 'x-slack-request-timestamp': timestamp, 'x-slack-signature': `v0=${signature}` };
  await fetch(`${url}${CONNECTORS}/${connector.id}/callback`, { method: 'POST', headers, body });
}

/** Messages on every channel, rounds, candidates, decisions, a reminder, a digest, wording, preferences, an erasure. */
export async function reachPeople(bus) {
  const { api, clock } = bus;
  for (const type of ['feishuApp', 'wecomApp', 'dingtalkApp']) {
    const own = await bus.tenant(type);
    const { id, config } = await addChatApp(own, type);
    await publishAndWait(own, [...offer(type, 3), ...offer(`${type}-void`, 2)]);
    // A new chat id voids its person's cards, and so does a change to a connector whose buttons are off.
    await own.put(`${WORKFLOWS}/recipients/2`, { chatId: 'ANOTHER' });
    if (type === 'dingtalkApp')
      await own.put(`${CONNECTORS}/${id}`, { config: { ...config, cardTemplateId: 'b.schema' } });
    await own.untilIdle();
  }

  const slack = await addChatApp(api, 'slackApp');
  const server = { host: '127.0.0.1', port: SMTP_PORT, from: 'bus@example.com' };
  const mail = await connect(api, 'mail', 'email', server, { username: 'bus', password: 'mail-secret' });
  const aliyun = { provider: 'aliyun', endpoint: OUTSIDE, signName: '审批' };
  const sms = await connect(api, 'aliyun', 'sms', aliyun, { accessKeyId: 'id', accessKeySecret: 'aliyun-secret' });
  const quietHours = { start: '01:00', end: '02:00' };
  await api.put(POLICY, { emailConnectorId: mail.id, smsConnectorId: sms.id, timeZone: 'UTC', quietHours });
  await api.put(`${WORKFLOWS}/sms-templates/7`, { name: 'to do', providerTemplate: 'SMS_7', params: ['title'] });
  await api.put(`${WORKFLOWS}/definitions/purchase`, { name: '采购', settings: { fieldLabels: { b: '乙', a: '甲' } } });
  const wording = {
    kind: 'todo',
    locale: 'zh-CN',
    definitionId: 'purchase',
    title: '请审批 {{title}}',
    content: '谢谢',
  };
  await api.post(`${WORKFLOWS}/notification-templates`, wording);
  await (await bus.user(6)).put('/api/me/preferences', { digest: true, locale: 'en', todo: { sms: false } });

  const remind = { afterSec: 3600, everySec: 86_400, maxTimes: 5, escalateTo: [1] };
  await publishAndWait(api, offer('reminded', 6, { settings: { remind } }));
  clock.now += 24 * HOUR_MS;
  await until(async () =>
    (await api.jobs({ jobType: 'message_send' })).some((job) => job.eventId === null && job.targetName === 'mail'),
  );
  await until(() => api.total(`${WORKFLOWS}/notifications`, { kind: 'reminder' }));

  await publishAndWait(api, offer('pressed', null, { task: { candidateIds: [3, 5] } }));
  await pressInSlack(bus, slack, 'U3');
  await api.untilJobs({ jobType: 'task_decision', status: 'success' });
  for (const instanceId of ['host-refuses', 'host-fails']) {
    await publishAndWait(api, offer(instanceId, 2, { settings: { notifyChannels: {} } }));
    const manager = await bus.user(2);
    const card = (await manager.list('/api/me/cards')).find((each) => each.instanceId === instanceId);
    await manager.request('POST', `/api/me/cards/${card.id}/approve`, {});
  }
  await (await bus.user(2)).post('/api/me/notifications/read-all');

  const rejected = approval({ instanceId: 'two-sheets', settings: { print: { autoArchive: true } } });
  const rejection = { ...rejected.task('rejected', 1, 2), comment: '超出预算' };
  await publishAndWait(api, [
    rejected.created(),
    rejected.task('created', 1, 2),
    rejection,
    rejected.ended('rejected'),
  ]);
  await publishAndWait(api, [rejected.created(), rejected.ended('approved')]);
  await publishAndWait(api, twoRounds({ instanceId: 'second-round' }).events.slice(0, 10));
  await publishAndWait(api, twoRounds({ instanceId: 'task-rejected' }).events.slice(0, 7));
  await publishAndWait(api, offer('updated', 1));
  await (await bus.user(3)).put('/api/me/preferences', { quietHours, timeZone: 'Asia/Shanghai' });
  await publishAndWait(api, offer('of-an-erased-person', 8));
  await api.post(`${WORKFLOWS}/recipients/8/erase`, {});
}

/** Jobs that wait for a paused subscription or a disabled connector, and dead ones of the types that cannot wait so. */
export async function leaveWork({ api, sql }) {
  const tables = ['archives', 'notifications'];
  for (const table of tables)
    await sql(`alter table zenith_bus.${table} add constraint broken check (instance_id <> 'retried')`);
  const flow = approval({ instanceId: 'retried', bizType: 'expense', settings: { print: { autoArchive: true } } });
  await publishAndWait(api, [flow.created(), flow.ended('approved')]);
  for (const table of tables) await sql(`alter table zenith_bus.${table} drop constraint broken`);

  const brokers = {
    rabbitmq: { host: '127.0.0.1', port: HTTP_PORT, exchange: 'approvals' },
    kafka: { brokers: [`127.0.0.1:${HTTP_PORT}`], saslMechanism: 'SCRAM-SHA-256' },
  };
  for (const [type, config] of Object.entries(brokers)) {
    const { id: connectorId } = await connect(api, type, type, config, { username: 'bus', password: `${type}-secret` });
    const { id } = await subscribe(api, type, 'approvals', { connectorId, ordering: 'instance' });
    await api.post(`${SUBSCRIPTIONS}/${id}/pause`);
  }
  for (const { id, code } of await api.list(CONNECTORS)) {
    if (['oauth2', 'slackApp', 'mail', 'aliyun'].includes(code))
      await api.put(`${CONNECTORS}/${id}`, { status: 'disabled' });
  }
  await api.request('POST', EVENTS, eventFor('templated', 'waiting'), {
    traceparent: `00-${TRACE_ID}-b7ad6b7169203331-01`,
  });
  await api.publish([
    ...Object.keys(brokers).map((type) => eventFor(type)),
    { ...eventFor('kafka'), eventId: 'held' },
    ruled('waiting-rule'),
    ...offer('waiting-offer', 5),
    approval({ instanceId: 'updated' }).task('approved', 1, 1),
  ]);
  await api.untilDispatched();
  await until(async () => (await api.jobs({ jobType: 'bridge_call' })).every((job) => job.finishedAt));
  await until(async () => (await api.total(JOBS, { status: 'running' })) === 0);
}

/** On a bus that has no worker: events that are not dispatched, and dead jobs that are retried. */
export async function leaveUnstarted({ api, sql }) {
  for (const jobType of ['subscriber_write', 'print_archive', 'bridge_call'])
    for (const { id } of await api.jobs({ jobType, status: 'dead' })) await api.post(`${JOBS}/${id}/retry`);
  const headers = { Token: 'waiting-listener-header' };
  const nodeListeners = [{ type: 'webhook', url: `${OUTSIDE}/ok/listener`, headers, events: ['onApprove'] }];
  const flow = approval({ instanceId: 'undispatched', nodes: [{ data: { key: 'finance', nodeListeners } }] });
  await api.publish([flow.created(), flow.task('approved', 1, 2)]);
  await sql(`select zenith_bus.publish('${JSON.stringify(eventFor('none', 'by-sql'))}')`);
}

/** What the API gives for these rows, as `[user, path, data]`. Where no user is named, the admin key reads. */
export async function readReplies({ admin, user }) {
  const lists = ['alerts', 'bot-routes', 'sms-templates', 'notification-templates', 'instances', 'sources'];
  const instances = (await admin.list(INSTANCES)).filter(({ tenantId }) => [TENANT, 'zenithAdmin'].includes(tenantId));
  const paths = [
    ...[
      ...lists.map((name) => `${WORKFLOWS}/${name}`),
      SUBSCRIPTIONS,
      JOBS,
      '/api/access/roles',
      '/api/access/audit',
    ].map((path) => `${path}?pageSize=200`),
    ...[POLICY, `${WORKFLOWS}/config`].map((path) => `${path}?tenantId=${TENANT}`),
    ...instances.map(({ id, tenantId }) => `${INSTANCES}/${id}?tenantId=${tenantId}`),
    ...(await admin.list(`${WORKFLOWS}/automations/runs`)).map(({ id }) => `${WORKFLOWS}/automations/runs/${id}`),
    '/api/recovery',
  ];
  const requests = [
    ...paths.map((path) => [null, path]),
    ...[2, 3, 5, 6].flatMap((id) => ['cards', 'notifications', 'preferences'].map((name) => [id, `/api/me/${name}`])),
  ];
  const replies = [];
  for (const [id, path] of requests) replies.push([id, path, await (id ? await user(id) : admin).get(path)]);
  return replies;
}

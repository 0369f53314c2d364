// A stand-in for Zenith Admin 1.80, with the habits that matter to the bus: whole local seconds, events out of order and
// without their instance, changes with no event, and tokens that outlive a sign-out.
import { jwtVerify, SignJWT } from 'jose';
import { DateTime } from 'luxon';
import { EVENT_TYPES } from '../../dist/events/types.js';
import { signatureOf } from '../../dist/outbound/signature.js';
import { CONNECTORS, SOURCES } from './client.js';

export const WEBHOOK_SECRET = 'webhook-secret-for-tests';
export const API_TOKEN = 'zat_0123456789abcdef';

/** What a connector has unless it is given something else. */
export const CONNECTOR_DEFAULTS = {
  status: 'enabled',
  timeoutMs: 10_000,
  retryMax: 0,
  circuitBreakerEnabled: true,
  failureThreshold: 5,
  cooldownSec: 60,
  rateLimitEnabled: false,
  rateLimitWindowSec: 1,
  rateLimitMax: 0,
};

const ok = (data) => ({ body: { code: 0, message: 'success', data } });
const refuse = (status, message) => ({ status, body: { code: status, message, data: null } });
const page = (list, query) => {
  const [number, size] = [Number(query.get('page') ?? 1), Number(query.get('pageSize'))];
  return ok({ list: list.slice((number - 1) * size, number * size), total: list.length });
};

/** `serve` starts its server: in a test, that is `receiver`. */
export async function startZenithAdmin(
  serve,
  { zone = 'Asia/Shanghai', jwtSecret = `jwt-${crypto.randomUUID()}`, firstId = 1 } = {},
) {
  const key = Buffer.from(jwtSecret);
  const engine = {
    jwtSecret,
    instances: [],
    disabled: [],
    tenantId: null,
    signOuts: {},
    agoMs: 0,
    lists: { 'event-subscriptions': [], connectors: [], automations: [] },
  };
  const now = () => DateTime.fromMillis(Date.now() - engine.agoMs, { zone }).toFormat('yyyy-MM-dd HH:mm:ss');
  let nextId = firstId;

  engine.post = (url, body, secret = WEBHOOK_SECRET, unixSeconds = undefined) =>
    fetch(url, { method: 'POST', body, headers: { 'X-Zenith-Signature': signatureOf(body, [secret], unixSeconds) } });
  engine.eventOf = ({ id, definitionId }, type, fields) =>
    JSON.stringify({
      type,
      eventId: crypto.randomUUID(),
      tenantId: null,
      instanceId: id,
      occurredAt: now(),
      definitionId,
      ...fields,
    });
  engine.sent = [];

  async function emit(instance, events) {
    instance.updatedAt = now();
    const bodies = events.map(([type, { task, actor }]) =>
      engine.eventOf(instance, type, {
        actor: { userId: actor, name: `login${actor}` },
        ...(task
          ? { task: { ...task, assigneeName: null, signatureRequired: false } }
          : { instance: { ...instance, tasks: null, initiatorName: null, definitionSnapshot: undefined } }),
      }),
    );
    for (const { url } of engine.lists['event-subscriptions'].filter((each) => each.url.includes('/sources/')))
      for (const body of bodies.toReversed()) engine.sent.push({ body, status: (await engine.post(url, body)).status });
  }

  /** The approvers sign one after another, and no event says when it is the next one's turn. */
  engine.submit = async (formData, approvers, more = {}) => {
    const tasks = approvers.map((assigneeId, index) => ({
      id: nextId++,
      nodeKey: 'n1',
      nodeName: '会签',
      nodeType: 'approve',
      assigneeId,
      assigneeName: `审批人${assigneeId}`,
      status: index ? 'waiting' : 'pending',
      createdAt: now(),
      ...more,
    }));
    const definitionSnapshot = { flowData: { settings: { summaryFields: ['amount'] }, nodes: [] } };
    const instance = {
      id: nextId++,
      definitionId: 4,
      title: '采购',
      status: 'running',
      priority: 'normal',
      initiatorId: 3,
      initiatorName: '申请人',
      tenantId: null,
      formData,
      tasks,
      definitionSnapshot,
      createdAt: now(),
    };
    engine.instances.unshift(instance);
    await emit(instance, [
      ['instance.created', { actor: 3 }],
      ...tasks.map((task) => ['task.created', { task, actor: 3 }]),
    ]);
    return instance;
  };

  engine.decide = async (userId, taskId, verb, comment) => {
    const instance = engine.instances.find(({ tasks }) =>
      tasks.some(({ id, assigneeId }) => id === taskId && assigneeId === userId),
    );
    const task = instance?.tasks.find(({ id }) => id === taskId);
    if (!task) return refuse(404, '任务不存在或无权操作');
    if (task.status !== 'pending') return refuse(400, '任务已处理');
    if (comment === null || comment?.length > 500) return refuse(400, '参数「comment」长度或数值超出允许范围');
    Object.assign(task, { status: verb === 'approve' ? 'approved' : 'rejected', comment, actionAt: now() });
    const next = verb === 'approve' && instance.tasks.find(({ status }) => status === 'waiting');
    if (next) next.status = 'pending';
    else instance.status = task.status;
    await emit(instance, [
      [`task.${task.status}`, { task, actor: userId }],
      ...(next ? [] : [[`instance.${task.status}`, { actor: userId }]]),
    ]);
    return ok(instance);
  };

  engine.signIn = (userId, claims) =>
    new SignJWT({ userId, roles: [], jti: crypto.randomUUID(), ...claims })
      .setProtectedHeader({ alg: 'HS256' })
      .setIssuedAt()
      .setExpirationTime('2h')
      .sign(key);
  engine.signOut = (userId) => {
    engine.signOuts[userId] = [{ eventType: 'logout', createdAt: now() }];
  };

  async function sendTest({ url, ownSecret }) {
    const body = engine.eventOf({ id: 0, definitionId: 0 }, 'instance.created', { test: true });
    const reply = await engine.post(url, body, ownSecret).catch(() => undefined);
    if (!reply) return { ok: false, responseSnippet: null, error: 'fetch failed' };
    return { ok: reply.ok, responseSnippet: await reply.text(), error: reply.ok ? null : `HTTP ${reply.status}` };
  }

  engine.answer = async (request) => {
    const token = request.headers.authorization?.replace('Bearer ', '');
    const { userId } =
      token === API_TOKEN
        ? { userId: 1 }
        : await jwtVerify(token, key).then(
            ({ payload }) => payload,
            () => ({}),
          );
    if (!userId) return refuse(401, '登录已过期');
    const { pathname, searchParams: query } = new URL(request.url, 'http://engine');
    const [, area, kind, id, verb] = pathname.slice(1).split('/');
    if (kind === 'me') {
      const status = engine.disabled.includes(userId) ? 'disabled' : 'enabled';
      return ok({
        id: userId,
        username: `login${userId}`,
        nickname: `审批人${userId}`,
        tenantId: engine.tenantId,
        status,
        roles: [],
        permissions: userId === 1 ? ['*'] : [],
      });
    }
    if (area === 'auth') return page(engine.signOuts[userId] ?? [], query);
    if (kind === 'tasks') return engine.decide(userId, Number(id), verb, request.json.comment);
    if (verb === 'test') return ok(await sendTest(engine.lists[kind].find((row) => row.id === Number(id))));
    if (verb === 'secret')
      return ok({ secret: engine.lists[kind].find((row) => row.id === Number(id)).ownSecret ?? null });
    if (kind !== 'instances') return page(engine.lists[kind], query);
    if (request.method === 'POST') return ok(await engine.submit(request.json.formData, [9]));
    if (id === 'all')
      return page(
        engine.instances.filter(({ priority }) => priority === (query.get('priority') ?? priority)),
        query,
      );
    const instance = engine.instances.find((each) => each.id === Number(id));
    return instance ? ok(instance) : refuse(404, '流程实例不存在');
  };
  engine.server = await serve((request) => engine.answer(request));

  /** Makes the connector, the source, and the engine's subscription. */
  engine.connect = async (api, fields) => {
    const connector = {
      name: 'oa',
      code: `oa-${engine.server.port}`,
      type: 'http',
      config: { baseUrl: engine.server.url, authType: 'bearer' },
      credentials: { token: API_TOKEN },
    };
    const { id: connectorId } = await api.post(CONNECTORS, connector);
    const credentials = { webhookSecret: WEBHOOK_SECRET, jwtSecret };
    const source = await api.post(SOURCES, {
      name: `OA ${engine.server.port}`,
      type: 'zenithAdmin',
      connectorId,
      credentials,
      ...fields,
    });
    engine.eventsUrl = source.eventsUrl;
    engine.lists['event-subscriptions'].push({
      id: 1,
      name: 'bus',
      tenantId: null,
      url: engine.eventsUrl,
      enabled: true,
      events: [...EVENT_TYPES],
    });
    return source;
  };
  return engine;
}

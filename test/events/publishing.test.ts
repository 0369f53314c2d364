import { request as httpRequest } from 'node:http';
import { expect, it } from 'vitest';
import { EVENT_TYPES } from '../../src/index.ts';
import { subscribed, useBus } from '../support/bus.js';
import { EVENTS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const withField = (json, fields) => JSON.stringify(taskEvent(fields)).replace(/}$/, `,${json}}`);
const nested = (levels) => `${'['.repeat(levels)}${']'.repeat(levels)}`;

describeStore('publishing', () => {
  const bus = useBus();

  it('delivers a sample of each type, with the fields that every event has', async () => {
    const { api, server } = await subscribed(bus, undefined, { events: EVENT_TYPES });
    const types = await api.get('/api/workflows/event-types');
    for (const { type, schema } of types) expect(schema.properties.type.const).toBe(type);

    await api.publish(types.map(({ sample }) => sample));
    const events = (await server.untilRequests(EVENT_TYPES.length)).map((request) => request.json);
    expect(events.map((event) => event.type).sort()).toEqual([...EVENT_TYPES].sort());
    for (const event of events) {
      expect(event).toMatchObject({ instanceId: 1001, definitionId: 1, tenantId: api.tenantId });
      expect(event.eventId).toMatch(/^[\da-f-]{36}$/);
      expect(Date.now() - Date.parse(event.occurredAt)).toBeLessThan(60_000);
      expect(event).toHaveProperty(
        { instance: 'instance.title', node: 'nodeKey', task: 'task.id' }[event.type.split('.')[0]],
      );
    }
  });

  it('treats a known eventId as a duplicate, in its own tenant only', async () => {
    const { api, server } = await subscribed(bus);
    const event = taskEvent({ eventId: 'once', instanceId: 42 });
    const first = await api.post(EVENTS, [event, event]);
    expect(first.events.map(({ duplicate }) => duplicate)).toEqual([false, true]);
    expect(await api.post(EVENTS, { ...event, instanceId: '42' })).toEqual({
      events: [{ eventId: 'once', duplicate: true }],
    });
    expect((await (await bus.tenant()).post(EVENTS, event)).events[0].duplicate).toBe(false);
    await api.untilIdle();
    expect(server.requests).toHaveLength(1);
  });

  it('accepts overlapping batches at once, and stores each event once', async () => {
    const api = await bus.tenant();
    const events = taskEvents(50).map((event, index) => ({ ...event, eventId: `e${index}` }));
    const replies = await Promise.all([events, events.toReversed(), events].map((batch) => api.post(EVENTS, batch)));
    expect(replies.flatMap((reply) => reply.events).filter(({ duplicate }) => !duplicate)).toHaveLength(50);
  });

  it('refuses a reused eventId with its whole batch, and spares requests made at the same moment', async () => {
    const api = await bus.tenant();
    await api.publish(taskEvent({ eventId: 'taken' }));
    const [refused, spared] = await Promise.all([
      api.request('POST', EVENTS, [taskEvent({ eventId: 'new' }), taskEvent({ eventId: 'taken' })]),
      api.request('POST', EVENTS, taskEvent({ eventId: 'neighbour' })),
    ]);
    expect(refused).toMatchObject({ status: 409, error: 'event_id_reused', message: expect.stringContaining('taken') });
    expect(spared.status).toBe(200);
    expect((await api.list(EVENTS)).map((event) => event.eventId)).toEqual(['neighbour', 'taken']);
  });

  it('delivers the bytes that were published', async () => {
    const { api, server } = await subscribed(bus);
    const source = `{"eventId":"exact", "occurredAt":"2026-03-01 09:00:00","tenantId":"${api.tenantId}",
      "type":"task.approved","instanceId":9007199254740993,"definitionId":"请假","comment":"a\\u0000b \\ud800 𠮷",
      "task":{"id":1,"nodeKey":"n","nodeName":"a\\u0000b","status":"approved"},"__proto__":{"2":10.50,"1":1e3},
      "instance":{"title":"a\\u0000b","status":"running","initiatorId":1,"formData":{"n":9007199254740993}}}`;
    await api.publish(`[ ${source} ]`);
    expect((await server.untilRequests(1))[0].body).toBe(source);

    const detail = await api.request('GET', `${EVENTS}/exact`);
    expect(detail.text).toContain(source);
    expect(detail.data).toMatchObject({ instanceId: '9007199254740993', occurredAt: '2026-03-01T01:00:00.000Z' });
  });

  it('takes null as absent', async () => {
    const { api, server } = await subscribed(bus);
    const [eventId] = await api.publish(taskEvent({ eventId: null, occurredAt: null, tenantId: null, actor: null }));
    const [{ body, json }] = await server.untilRequests(1);
    expect(json).toMatchObject({ eventId, tenantId: api.tenantId, occurredAt: expect.any(String), actor: null });
    expect(body.match(/"eventId"/g)).toHaveLength(1);
  });

  it('keeps node listeners out of deliveries, the API and the stored text', async () => {
    const { api, server } = await subscribed(bus);
    const nodeListeners = [{ type: 'webhook', url: server.url, headers: { Token: 'MARKER' }, events: [] }];
    const flowData = { nodes: [{ data: { nodeListeners, key: 'finance' } }], tree: { props: { nodeListeners } } };
    const instance = { title: 't', status: 'running', initiatorId: 1, definitionSnapshot: { flowData } };
    const [eventId] = await api.publish(taskEvent({ instance }));

    const [{ json }] = await server.untilRequests(1);
    expect(json.instance.definitionSnapshot.flowData).toEqual({
      nodes: [{ data: { key: 'finance' } }],
      tree: { props: {} },
    });
    expect((await api.request('GET', `${EVENTS}/${eventId}`)).text).not.toContain('MARKER');
    const stored = await bus.sql(
      'select e::text from zenith_bus.events e union all select i::text from zenith_bus.instances i',
    );
    expect(JSON.stringify(stored)).not.toContain('MARKER');
  });

  it.each([
    ['malformed JSON', '{"type": "task.approved",\n "instanceId": }', 400, /line 2, column 16/],
    ['an empty body', '', 400, /Invalid JSON/],
    ['a trailing comma', withField('"a":[1,]'), 400, /Invalid JSON/],
    ['two values', `${withField('"a":1')} {}`, 400, /Invalid JSON/],
    ['a duplicate key', withField('"x":{"a":1,"a":1}'), 400, /x\.a: duplicate key/],
    ['65 levels', withField(`"x":${nested(64)}`), 400, /64 levels/],
    ['half a million levels', nested(500_000), 400, /64 levels/],
    ['bytes that are not UTF-8', Buffer.from([0x7b, 0xb3, 0xc9, 0x7d]), 400, /UTF-8/],
    ['a value that is no object', '[7]', 400, /\[0\]: an event must be a JSON object/],
    ['an unknown type', taskEvent({ type: 'task.done' }), 400, /^type: .*task\.approved/],
    ['a missing field', taskEvent({ definitionId: undefined }), 400, /definitionId: is required/],
    ['a fractional id', taskEvent({ instanceId: 1.5 }), 400, /instanceId: must be an integer/],
    ['an id with NUL', taskEvent({ instanceId: 'a\0b' }), 400, /instanceId: .*NUL/],
    ['an eventId with a space', taskEvent({ eventId: 'a b' }), 400, /eventId: .*visible ASCII/],
    ['an impossible date', taskEvent({ occurredAt: '2026-02-30' }), 400, /occurredAt: must be ISO 8601/],
    [
      'a wrong type deep in a batch',
      [taskEvent(), taskEvent({ task: { id: 1, nodeKey: 5 } })],
      400,
      /\[1\]\.task\.nodeKey: must be a string/,
    ],
    ['an instance event with no instance', taskEvent({ type: 'instance.created' }), 400, /instance: is required/],
    ["another tenant's id", [taskEvent(), taskEvent({ tenantId: 'other' })], 403, /tenantId/],
    ['an event over 1 MiB', [taskEvent(), taskEvent({ x: '字'.repeat(350_000) })], 413, /\[1\].*1 MiB/],
    ['1,001 events', taskEvents(1001), 413, /1,000 events/],
  ])('refuses %s, naming the cause and storing nothing', async (_name, body, status, message) => {
    const api = await bus.tenant();
    expect(await api.request('POST', EVENTS, body)).toMatchObject({
      status,
      code: status,
      data: null,
      message: expect.stringMatching(message),
    });
    expect(await api.list(EVENTS)).toEqual([]);
  });

  it('accepts an event at the limits of depth and size', async () => {
    const api = await bus.tenant();
    const padded = (size) => withField(`"pad":"${'x'.repeat(size)}"`, { instanceId: 1 });
    await api.publish(`[${withField(`"x":${nested(63)}`)},${padded(2 ** 20 - Buffer.byteLength(padded(0)))}]`);
    expect(await api.list(EVENTS)).toHaveLength(2);
  });

  it.each([
    ['states a length over the limit', { 'Content-Length': 17 * 2 ** 20 }, 1],
    ['streams past the limit', {}, 17 * 2 ** 20],
  ])('refuses a request that %s without waiting for its end', async (_name, headers, bytes) => {
    const options = {
      method: 'POST',
      agent: false,
      headers: { ...headers, Authorization: `Bearer ${bus.admin.key}`, Connection: 'keep-alive' },
    };
    const request = httpRequest(bus.url + EVENTS, options).on('error', () => {});
    request.write(Buffer.alloc(bytes, ' '));
    const response = await new Promise((resolve) => request.on('response', resolve));
    expect(response.statusCode).toBe(413);
    request.destroy();
  });

  it('reads a body with a BOM and a charset, and complains in Chinese when asked', async () => {
    const api = await bus.tenant();
    const headers = { 'Content-Type': 'application/json; charset=utf-8', 'Accept-Language': 'zh-CN,zh;q=0.9' };
    expect((await api.request('POST', EVENTS, `\ufeff${JSON.stringify(taskEvent())}\r\n`, headers)).status).toBe(200);
    const refused = await api.request('POST', EVENTS, taskEvent({ instanceId: undefined }), headers);
    expect(refused.issues).toEqual([{ path: 'instanceId', message: '必填' }]);
  });

  it('answers what happened to an approval, by any of its numbers', async () => {
    const { api, subscription } = await subscribed(bus);
    const instance = { title: '报销', status: 'running', initiatorId: 1, serialNo: 'BX-7', bizId: 900 };
    const [created, approved] = await api.publish([
      { type: 'instance.created', instanceId: 7, definitionId: 'expense', instance },
      taskEvent({ instanceId: 7, definitionId: 'expense' }),
      taskEvent({ instanceId: 8 }),
    ]);
    await api.untilIdle();

    for (const filter of [{ instanceId: 7 }, { serialNo: 'BX-7' }, { bizId: 900 }, { definitionId: 'expense' }]) {
      expect((await api.list(EVENTS, filter)).map((event) => event.eventId)).toEqual([approved, created]);
    }
    expect(await api.list(EVENTS, { type: 'instance.created' })).toMatchObject([{ eventId: created, title: '报销' }]);
    expect((await api.get(`${EVENTS}/${approved}`)).jobs).toMatchObject([
      { jobType: 'event_dispatch', status: 'success' },
      { jobType: 'webhook_delivery', status: 'success', subscriptionId: subscription.id },
    ]);
    expect((await api.list('/api/workflows/definitions')).map(({ id }) => id).sort()).toEqual([1, 'expense']);
  });
});

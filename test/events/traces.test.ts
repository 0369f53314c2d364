import { trace } from '@opentelemetry/api';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Database } from '../../src/db/database.ts';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, EVENTS, taskEvent } from '../support/client.js';
import { newTrace, ownTracing, traceparentOf } from '../support/collector.js';
import { describeStore } from '../support/needs.js';
import { inTurn } from '../support/server.js';

const RULES = '/api/workflows/automations';

const withListener = (url) =>
  approval({ nodes: [{ data: { key: 'finance', nodeListeners: [{ type: 'webhook', url, events: ['onApprove'] }] } }] });
const inSpan = (work) =>
  trace.getTracer('host').startActiveSpan('host', async (span) => {
    await work();
    span.end();
    return span.spanContext();
  });

describeStore('traces', () => {
  const bus = useBus();

  it('hold every job of an event, go on to each receiver, and have no body or secret', async () => {
    const collector = await ownTracing();
    const refusal = { status: 429, body: { message: 'MARKER in an answer' } };
    const [server, hook, host] = await Promise.all([1, 2, 3].map(() => receiver(inTurn(refusal, 200))));
    const { admin } = await ownBus({ hostUrl: `${host.url}?key=MARKER`, hostSecret: 'MARKER' });
    const own = { headers: { Token: 'MARKER' } };
    const subscription = await admin.subscribe(`${server.url}/MARKER?key=MARKER`, {
      ...own,
      events: ['instance.approved'],
      secret: 'MARKER-signing-secret',
    });
    const actions = [{ ...own, type: 'webhook', url: `${hook.url}?key=MARKER` }];
    await admin.post(RULES, { name: 'MARKER', definitionId: 'purchase', trigger: 'approved', actions });
    const settings = { print: { autoArchive: true } };
    const event = approval({ settings, bizType: 'order', bizId: 1, formData: { note: 'MARKER' } }).ended('approved');

    const { traceId, spanId, headers } = newTrace();
    const [{ eventId }] = (await admin.request('POST', EVENTS, event, headers)).data.events;
    await admin.untilIdle();
    await collector.flush();

    const [publish] = collector.spans('publish');
    expect(publish).toMatchObject({ traceId, parentId: spanId, attributes: { 'zenith.event.id': eventId } });
    const jobs = await admin.jobs();
    expect(jobs.length).toBeGreaterThanOrEqual(4);
    const attemptsOf = ({ id }) => collector.spans().filter((span) => span.attributes['zenith.job.id'] === id);
    for (const job of jobs) {
      expect(attemptsOf(job).at(-1)).toMatchObject({ name: job.jobType, traceId, parentId: publish.spanId });
    }
    const deliveries = collector.spans('webhook_delivery');
    expect(deliveries.map(({ failed }) => failed)).toEqual([true, false]);
    expect(deliveries[0].attributes).toEqual({
      'zenith.job.id': Number(server.requests[0].headers['x-zenith-delivery-job']),
      'zenith.job.attempt': 1,
      'zenith.subscription.id': subscription.id,
      'zenith.event.id': eventId,
      'zenith.event.type': 'instance.approved',
      'zenith.outcome': 'refused',
      'zenith.outcome.code': 'http_429',
      'error.type': 'http_429',
      'http.response.status_code': 429,
    });

    const carried = ({ requests }) => requests.map((request) => request.headers.traceparent);
    const attempts = (pattern) => collector.spans().filter(({ name }) => pattern.test(name));
    expect(carried(server)).toEqual(deliveries.map(traceparentOf));
    expect(carried(hook)).toEqual(attempts(/automation/).map(traceparentOf));
    expect(carried(host)).toEqual(attempts(/bridge|result/).map(traceparentOf));
    expect([hook, host].map(({ requests }) => requests.length)).toEqual([2, 2]);
    const [record] = await admin.records();
    expect(JSON.stringify(await admin.get(`${DELIVERIES}/${record.id}`))).toContain(traceparentOf(deliveries[1]));

    expect(server.requests[0].body).toContain('MARKER');
    expect(server.requests[0].body).not.toContain(traceId);
    expect(collector.requests.map(({ body }) => body).join()).not.toContain('MARKER');
  });

  it("follow the library's active span, and stay apart when events share batches", async () => {
    const collector = await ownTracing();
    const [{ api, server }, listener] = [await subscribed(bus), await receiver()];
    const handled = {};
    onTestFinished(
      bus.bus.on('task.approved', ({ eventId }) => {
        handled[eventId] = trace.getActiveSpan().spanContext().traceId;
      }),
    );
    const publish = async (eventId) => {
      const flow = withListener(listener.url);
      const events = [flow.created(), { ...flow.task('approved', 1, 2), eventId }];
      const { traceId } = await inSpan(() => bus.bus.publish(events.map((e) => ({ ...e, tenantId: api.tenantId }))));
      return [eventId, traceId];
    };
    const traces = Object.fromEntries(await Promise.all([...'abcdefgh'].map(publish)));

    for (const receiving of [server, listener]) {
      const requests = await receiving.untilRequests(8);
      const carried = requests.map(({ json, headers }) => [json.eventId, headers.traceparent.split('-')[1]]);
      expect(Object.fromEntries(carried)).toEqual(traces);
    }
    await expect.poll(() => handled).toEqual(traces);
    await collector.untilSpans('event_dispatch', 16);
  });

  it('begin anew at a malformed header, and record nothing of a trace that is not sampled', async () => {
    const collector = await ownTracing();
    const { api, server } = await subscribed(bus);
    const unsampled = newTrace('00');
    for (const headers of [{ traceparent: `${newTrace().headers.traceparent}-junk` }, unsampled.headers]) {
      expect((await api.request('POST', EVENTS, taskEvent(), headers)).status).toBe(200);
      await api.untilIdle();
    }
    await collector.flush();

    const publishes = collector.spans('publish');
    expect(publishes).toMatchObject([{ parentId: '' }]);
    expect(collector.spans('webhook_delivery')).toMatchObject([{ parentId: publishes[0].spanId }]);
    expect(server.requests[1].headers.traceparent).toMatch(new RegExp(`^00-${unsampled.traceId}-\\w{16}-00$`));
  });

  it('mark a refused publish with its code alone', async () => {
    const collector = await ownTracing();
    await bus.admin.publish(taskEvent({ eventId: 'MARKER' }));
    await expect(bus.admin.publish(taskEvent({ eventId: 'MARKER' }))).rejects.toThrow('MARKER');
    const [, refused] = await collector.untilSpans('publish', 2);
    expect([refused.failed, refused.attributes]).toEqual([true, { 'error.type': 'event_id_reused' }]);
  });

  it("send one traceparent, beside a user's own header and a host's instrumentation", async () => {
    const collector = await ownTracing();
    const { api, server } = await subscribed(bus);
    const [other, usersOwn] = [await receiver(), newTrace().headers.traceparent];
    await api.subscribe(`${other.url}?key=MARKER`, { headers: { TraceParent: usersOwn } });
    const instrumentation = new UndiciInstrumentation();
    onTestFinished(() => instrumentation.disable());
    await api.publish();
    await api.untilIdle();
    await collector.flush();

    expect(collector.spans('POST')).toMatchObject([{ attributes: { 'url.path': EVENTS } }]);
    expect(collector.spans('webhook_delivery').map(traceparentOf)).toContain(server.requests[0].headers.traceparent);
    expect(other.requests[0].headers.traceparent).toBe(usersOwn);
  });

  it('cost a process without an SDK no query, and it only stores the header', async () => {
    const { api, server } = await subscribed(bus);
    const query = vi.spyOn(Database.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    const traceReads = () => query.mock.calls.filter(([{ text }]) => text.includes('traceparent'));
    const { headers } = newTrace();
    await api.request('POST', EVENTS, taskEvent(), headers);
    await api.untilIdle();
    expect(traceReads()).toEqual([]);
    expect(server.requests[0].headers).not.toHaveProperty('traceparent');
    expect(await bus.sql('select traceparent from zenith_bus.events where tenant_id = $1', api.tenantId)).toEqual([
      headers,
    ]);

    await ownTracing();
    await api.publish();
    await api.untilIdle();
    expect(traceReads()).not.toEqual([]);
  });
});

import { once } from 'node:events';
import { expect, it } from 'vitest';
import { subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, EVENTS, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { inTurn } from '../support/server.js';

const REPLAY = `${DELIVERIES}/replay`;
const WAIT_AN_HOUR = { status: 400, headers: { 'Retry-After': '3600' } };

/** Answers as the event's id says: "ok-1" is delivered, "dead-1" refused, and so on. */
const byEventId = ({ json }) =>
  ({ ok: 200, dead: 400, unknown: 500, retrying: WAIT_AN_HOUR })[json.eventId.split('-')[0]];
const eventsNamed = (...ids) => ids.map((eventId) => taskEvent({ eventId }));

describeStore('delivery records and their repair', () => {
  const bus = useBus();
  const toggle = (api, { id }, enabled) => api.patch(`${SUBSCRIPTIONS}/${id}/toggle`, { enabled });

  it('records each attempt beside the state of its job, and filters the two apart', async () => {
    const answers = inTurn({ status: 422, body: '金额有误' }, { status: 200, body: 'ok' });
    const { api, server, subscription } = await subscribed(bus, answers, { name: 'ERP', headers: { Token: 'secret' } });
    const [eventId] = await api.publish(taskEvent({ instanceId: 77 }));
    const [second, first] = await api.untilRecords({ jobStatus: 'success' }, 2);

    expect(first).toMatchObject({
      subscriptionId: subscription.id,
      subscriptionName: 'ERP',
      eventId,
      eventType: 'task.approved',
      instanceId: 77,
      taskId: 1,
      tenantId: api.tenantId,
      generation: 1,
      attempt: 1,
      status: 'failed',
      jobStatus: 'success',
      requestUrl: `${server.url}/`,
      responseStatus: 422,
      responseBody: '金额有误',
      errorMessage: expect.stringContaining('422'),
      durationMs: expect.any(Number),
      isLatest: false,
    });
    expect(second).toMatchObject({
      jobId: first.jobId,
      attempt: 2,
      status: 'success',
      isLatest: true,
      canReplay: true,
    });

    const ids = async (filters) => (await api.records(filters)).map(({ id }) => id);
    expect(await ids({ status: 'failed', jobStatus: 'success' })).toEqual([first.id]);
    expect(await ids({ eventId, instanceId: 77, eventType: 'task.approved' })).toEqual([second.id, first.id]);
    for (const none of [
      { jobStatus: 'dead' },
      { deadReason: 'exhausted' },
      { eventType: 'task.urged' },
      { instanceId: 78 },
      { endAt: '2020-01-01' },
    ]) {
      expect(await ids(none)).toEqual([]);
    }
    expect(await api.get(`${DELIVERIES}/${first.id}`)).toMatchObject({
      payload: server.requests[0].json,
      requestHeaders: { 'X-Zenith-Attempt': '1', Token: '****' },
    });
  });

  it('counts and pages the same records under any filter, with those that are running in their place', async () => {
    const done = new AbortController();
    const hang = () => once(done.signal, 'abort').then(() => 200);
    const { api, server, subscription } = await subscribed(bus, inTurn(400, hang, 400, 200));
    await api.publish();
    await server.untilRequests(2);
    await api.publish();
    await api.untilRecords({ jobStatus: 'success' }, 2);

    for (const [filters, statuses] of [
      [{}, ['success', 'failed', 'running', 'failed']],
      [{ eventType: 'task.approved', subscriptionId: subscription.id }, ['success', 'failed', 'running', 'failed']],
      [{ jobStatus: 'running' }, ['running', 'failed']],
      [{ status: 'running' }, ['running']],
      [{ status: 'failed', startAt: '2020-01-01' }, ['failed', 'failed']],
    ]) {
      for (const [index, status] of statuses.entries()) {
        const query = new URLSearchParams({ ...filters, pageSize: 1, page: index + 1 });
        expect(await api.get(`${DELIVERIES}/list?${query}`)).toMatchObject({
          total: statuses.length,
          list: [{ status }],
        });
      }
    }
    done.abort();
  });

  it('shows an attempt as running, committed before the request arrives', async () => {
    const { api, server } = await subscribed(bus);
    let seen = [];
    server.answer = async () => {
      seen = await api.records();
      return 200;
    };
    await api.publish();
    await api.untilIdle();
    expect(seen).toMatchObject([{ status: 'running', jobStatus: 'running', finishedAt: null, canRetry: false }]);
  });

  it('retries only the latest record of a dead job, and only while enabled', async () => {
    const { api, server, subscription } = await subscribed(bus, byEventId, { maxAttempts: 2 });
    await api.publish(eventsNamed('dead-1', 'ok-1', 'retrying-1'));
    const [latest, earlier] = await api.untilRecords({ jobStatus: 'dead' }, 2);
    const [[done], [retrying]] = [
      await api.untilRecords({ jobStatus: 'success' }),
      await api.untilRecords({ jobStatus: 'retrying' }),
    ];
    const refusal = async ({ id }, verb = 'retry') => {
      const { status, error } = await api.request('POST', `${DELIVERIES}/${id}/${verb}`);
      return [status, error];
    };

    expect(await refusal(earlier)).toEqual([409, 'job_not_latest']);
    expect(await refusal(earlier, 'replay')).toEqual([409, 'job_not_latest']);
    expect(await refusal(done)).toEqual([409, 'job_success']);
    expect(await refusal(retrying)).toEqual([409, 'job_retrying']);
    expect(await refusal(retrying, 'replay')).toEqual([409, 'job_retrying']);
    await toggle(api, subscription, false);
    expect(await refusal(latest)).toEqual([409, 'job_disabled']);
    expect(await refusal(done, 'replay')).toEqual([409, 'job_disabled']);
    expect(server.requests).toHaveLength(4);

    await toggle(api, subscription, true);
    server.answer = () => 200;
    expect(await api.post(`${DELIVERIES}/${latest.id}/replay`)).toEqual({ jobId: latest.jobId });
    const history = await api.untilRecords({ eventId: 'dead-1', jobStatus: 'success' }, 3);
    expect(history.map(({ generation, attempt, status }) => [generation, attempt, status])).toEqual([
      [2, 1, 'success'],
      [1, 2, 'failed'],
      [1, 1, 'failed'],
    ]);
    const { jobs } = await api.get(`${EVENTS}/dead-1`);
    expect(jobs[1].repairs).toMatchObject([{ action: 'retry', actor: expect.stringContaining('key') }]);
  });

  it('redelivers a finished job as a new one with a new key and the same bytes', async () => {
    const { api, server } = await subscribed(bus);
    await api.publish(JSON.stringify(taskEvent()).replace(/}$/, ',"n":9007199254740993}'));
    const [original] = await api.untilRecords();
    const { jobId } = await api.post(`${DELIVERIES}/${original.id}/replay`);
    const [again, unchanged] = await api.untilRecords({}, 2);

    expect(jobId).not.toBe(original.jobId);
    expect(again).toMatchObject({ jobId, status: 'success', generation: 1, canReplay: true });
    expect(again.operationKey).not.toBe(original.operationKey);
    expect(unchanged).toEqual({ ...original, canReplay: false, whyNoReplay: expect.stringContaining('redelivered') });
    expect(server.requests[1].body).toBe(server.requests[0].body);
    expect((await api.request('GET', `${DELIVERIES}/${again.id}`)).text).toContain('"n":9007199254740993');
  });

  it.each([
    ['retry', 500],
    ['replay', 200],
  ])('sends once when many people %s at once', async (verb, status) => {
    const { api, server } = await subscribed(bus, () => status);
    await api.publish();
    const [{ id }] = await api.untilRecords();
    const replies = await Promise.all(
      Array.from({ length: 8 }, () => api.request('POST', `${DELIVERIES}/${id}/${verb}`)),
    );
    await api.untilIdle();
    expect(replies.map((reply) => reply.status).sort()).toEqual([200, ...Array(7).fill(409)]);
    expect(server.requests).toHaveLength(2);
  });

  it('batch-retries each job once, and counts the rest by reason', async () => {
    const { api, server } = await subscribed(bus, byEventId, { maxAttempts: 2 });
    await api.publish(eventsNamed('dead-1', 'dead-2', 'ok-1', 'retrying-1'));
    const ids = (await api.untilRecords({}, 6)).map(({ id }) => id);
    server.answer = () => 200;

    const reply = await api.post(`${DELIVERIES}/batch-retry`, { ids: [...ids, ...ids, 999_999] });
    expect(reply).toEqual({ count: 2, skipped: { success: 1, retrying: 1, notFound: 1 } });
    await api.untilRecords({ status: 'success' }, 3);
    expect(server.eventIds().slice(6).sort()).toEqual(['dead-1', 'dead-2']);
    expect((await api.request('POST', `${DELIVERIES}/batch-retry`, { ids: Array(501).fill(1) })).message).toMatch(
      /ids: .*500/,
    );
  });

  it('replays failed jobs by default, and unconfirmed ones only when asked', async () => {
    const { api, server } = await subscribed(bus, byEventId, { maxAttempts: 1 });
    await api.publish(eventsNamed('dead-1', 'unknown-1', 'ok-1'));
    await api.untilIdle();
    server.answer = () => 200;

    const expected = { count: 1, skipped: { unconfirmed: 1 }, waiting: 0, cursor: null };
    expect(await api.post(REPLAY, { dryRun: true })).toEqual(expected);
    expect(await api.jobs({ status: 'dead' })).toHaveLength(2);
    expect(await api.post(REPLAY, {})).toEqual(expected);
    await api.untilIdle();
    expect(await api.post(REPLAY, { includeUnconfirmed: true })).toEqual({
      count: 1,
      skipped: {},
      waiting: 0,
      cursor: null,
    });
    await api.untilIdle();
    expect(server.eventIds().slice(3)).toEqual(['dead-1', 'unknown-1']);
  });

  it('replays real successes only, once for each subscription and event', async () => {
    const { api, server } = await subscribed(bus, byEventId);
    await api.publish(eventsNamed('ok-1', 'unknown-1'));
    const [{ id }] = await api.untilJobs({ status: 'dead' });
    await api.post(`${JOBS}/${id}/resolve`, { note: 'seen in their ledger' });

    for (const sends of [3, 4]) {
      await api.untilIdle();
      expect(await api.post(REPLAY, { status: 'success' })).toEqual({
        count: 1,
        skipped: { neverDelivered: 1 },
        waiting: 0,
        cursor: null,
      });
      await server.untilRequests(sends);
    }
    expect(server.eventIds().slice(2)).toEqual(['ok-1', 'ok-1']);
  });

  it('only wakes the workers for waiting jobs', async () => {
    const { api } = await subscribed(bus, byEventId);
    await api.publish(eventsNamed('retrying-1'));
    const before = await api.untilJobs({ status: 'retrying' });
    for (const status of ['retrying', 'all']) expect((await api.post(REPLAY, { status })).count).toBe(1);
    expect(await api.jobs({ jobType: 'webhook_delivery' })).toEqual(before);
  });

  it('replays skipped jobs as new ones and cancelled ones as retries, for enabled subscriptions only', async () => {
    const { api, server, subscription } = await subscribed(bus);
    const path = `${SUBSCRIPTIONS}/${subscription.id}`;
    await api.post(`${path}/pause`);
    await api.publish(eventsNamed('skipped', 'cancelled'));
    const [cancelled] = await api.untilJobs({ jobType: 'webhook_delivery' }, 2);
    await api.post(`${JOBS}/${cancelled.id}/cancel`);
    await toggle(api, subscription, false);
    await api.post(`${path}/resume`);
    await api.untilIdle();

    expect(await api.post(REPLAY, { status: 'skipped' })).toMatchObject({ count: 0, skipped: { disabled: 1 } });
    await toggle(api, subscription, true);
    expect((await api.post(REPLAY, { status: 'success' })).count).toBe(0);
    for (const status of ['skipped', 'cancelled']) expect((await api.post(REPLAY, { status })).count).toBe(1);
    await api.untilIdle();
    expect(server.eventIds().sort()).toEqual(['cancelled', 'skipped']);
    expect(await api.jobs({ eventId: 'skipped', jobType: 'webhook_delivery' })).toHaveLength(2);
    expect(await api.jobs({ eventId: 'cancelled', jobType: 'webhook_delivery' })).toMatchObject([{ generation: 2 }]);
  });

  it('narrows a replay by subscription and event type', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { events: ['task.approved', 'task.urged'] });
    await api.subscribe(server.url);
    await api.publish([taskEvent(), taskEvent({ type: 'task.urged' })]);
    await api.untilIdle();
    const count = async (filter) => (await api.post(REPLAY, { status: 'all', dryRun: true, ...filter })).count;
    expect([
      await count({}),
      await count({ subscriptionId: subscription.id }),
      await count({ eventType: 'task.urged' }),
    ]).toEqual([3, 2, 1]);
  });

  it('replays 500 a call, oldest first, at 20 a second, and never reaches its own jobs', async () => {
    const { api, subscription } = await subscribed(bus);
    const published = await api.publish(taskEvents(520));
    await api.untilIdle();
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);

    const first = await api.post(REPLAY, { status: 'all' });
    expect(first).toEqual({ count: 500, skipped: {}, waiting: 0, cursor: expect.any(String) });
    expect(await api.post(REPLAY, { status: 'all', cursor: first.cursor })).toEqual({
      count: 20,
      skipped: {},
      waiting: 0,
      cursor: null,
    });

    const waiting = await bus.sql(
      `select event_id, run_at from zenith_bus.workflow_jobs join zenith_bus.events on seq = event_seq
       where subscription_id = $1 and status = 'pending' order by run_at`,
      subscription.id,
    );
    expect(waiting.map((job) => job.eventId)).toEqual(published);
    expect(waiting.at(-1).runAt - waiting[0].runAt).toBeGreaterThanOrEqual(519 * 50 - 5);
    expect((await api.request('POST', REPLAY, { cursor: 'nonsense' })).issues).toMatchObject([{ path: 'cursor' }]);
  });

  it('agrees on where a day ends, in list, count and replay', async () => {
    const { api } = await subscribed(bus);
    const times = { before: '2026-03-01 23:30+08', after: '2026-03-02 00:30+08' };
    await api.publish(Object.entries(times).map(([eventId, occurredAt]) => taskEvent({ eventId, occurredAt })));
    for (const { eventId, jobId } of await api.untilRecords({ status: 'success' }, 2)) {
      await bus.sql(
        'update zenith_bus.job_history set created_at = $1, started_at = $1 where id = $2',
        times[eventId],
        jobId,
      );
    }

    for (const [day, eventId] of [
      ['2026-03-01', 'before'],
      ['2026-03-02', 'after'],
    ]) {
      const range = { startAt: day, endAt: day };
      const query = new URLSearchParams(range);
      expect(await api.get(`${DELIVERIES}/list?${query}`)).toMatchObject({ total: 1, list: [{ eventId }] });
      expect(await api.get(`${EVENTS}?${query}`)).toMatchObject({ total: 1, list: [{ eventId }] });
      expect((await api.post(REPLAY, { status: 'success', dryRun: true, ...range })).count).toBe(1);
    }
  });
});

import { expect, it } from 'vitest';
import { ownBus, subscribed, useBus } from '../support/bus.js';
import { JOBS, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { inTurn } from '../support/server.js';
import { deferred, until } from '../support/wait.js';

describeStore('operating jobs', () => {
  const bus = useBus();

  it('resolves an unconfirmed job with no send, and records who said so', async () => {
    const { api, server } = await subscribed(bus, () => 500);
    await api.publish();
    const [{ id }] = await api.untilJobs({ deadReason: 'unconfirmed' });
    expect((await api.request('POST', `${JOBS}/${id}/resolve`, {})).issues).toMatchObject([{ path: 'note' }]);

    expect(await api.post(`${JOBS}/${id}/resolve`, { note: '财务已确认入账' })).toMatchObject({
      status: 'success',
      mayHaveArrived: false,
      attempts: [{ status: 'failed', responseStatus: 500 }],
      repairs: [{ action: 'resolve', note: '财务已确认入账', actor: expect.stringMatching(/^key \d+/) }],
    });
    expect(await api.request('POST', `${JOBS}/${id}/resolve`, { note: 'again' })).toMatchObject({
      status: 409,
      error: 'job_not_unconfirmed',
    });
    expect(server.requests).toHaveLength(1);
  });

  it('cancels a running job, and refuses a retry while its request may be in flight', async () => {
    const answer = deferred();
    const { api, server } = await subscribed(
      bus,
      inTurn(() => answer.promise, 200),
    );
    await api.publish();
    await server.untilRequests(1);
    const [{ id }] = await api.jobs({ jobType: 'webhook_delivery' });

    const cancelled = await api.post(`${JOBS}/${id}/cancel`);
    expect(cancelled).toMatchObject({ status: 'cancelled', mayHaveArrived: true, attempts: [{ status: 'cancelled' }] });
    expect(await api.request('POST', `${JOBS}/${id}/retry`)).toMatchObject({ status: 409, error: 'job_in_flight' });

    answer.resolve(200);
    await until(async () => (await api.get(`${JOBS}/${id}`)).hasArrived);
    // Only a request for this job alone sends it again.
    expect(await api.post(`${JOBS}/batch-retry`, { ids: [id] })).toEqual({ count: 0, skipped: { arrived: 1 } });
    await api.post(`${JOBS}/${id}/retry`);
    await api.untilIdle();
    expect((await api.get(`${JOBS}/${id}`)).attempts).toMatchObject([
      cancelled.attempts[0],
      { generation: 1, responseStatus: 200 },
      { generation: 2, status: 'success' },
    ]);
  });

  it('keeps the lease of a send that outlasts it', async () => {
    const own = await ownBus({ leaseMs: 2_000 });
    const { api, server } = await subscribed(own);
    server.answer = async () => {
      const leaseOf = async () =>
        (
          await own.sql(
            `select lease_until from zenith_bus.workflow_jobs where status = 'running' and subscription_id is not null`,
          )
        )[0].leaseUntil;
      const first = await leaseOf();
      await until(async () => (await leaseOf()) - first > 2_500);
      return 200;
    };
    await api.publish();
    expect(await api.untilRecords({ jobStatus: 'success' })).toHaveLength(1);
  });

  it('acts on batches, counting what it skipped by reason', async () => {
    const { api, server } = await subscribed(bus, inTurn(500, 500, 400, 200), { maxAttempts: 1 });
    await api.publish(taskEvents(4));
    await api.untilIdle();
    const ids = (await api.jobs({ jobType: 'webhook_delivery' })).map(({ id }) => id);
    const [unconfirmed] = await api.jobs({ deadReason: 'unconfirmed' });

    expect(await api.post(`${JOBS}/batch-resolve`, { ids: [unconfirmed.id, 999_999], note: 'ok' })).toEqual({
      count: 1,
      skipped: { notFound: 1 },
    });
    expect(await api.post(`${JOBS}/batch-cancel`, { ids })).toEqual({ count: 2, skipped: { success: 2 } });
    expect(await api.post(`${JOBS}/batch-retry`, { ids })).toEqual({ count: 2, skipped: { success: 2 } });
    await api.untilIdle();
    expect(server.requests).toHaveLength(6);
  });

  it('summarises, clusters failures, and reports the runtime', async () => {
    const { api, subscription } = await subscribed(bus, inTurn(500, 500, 404, 200), { name: 'ERP', maxAttempts: 1 });
    await api.publish(taskEvents(4));
    await api.untilIdle();
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    await api.publish();
    await api.untilDispatched();

    expect(await api.get(`${JOBS}/summary`)).toEqual([
      { jobType: 'event_dispatch', status: 'success', count: 5 },
      { jobType: 'webhook_delivery', status: 'dead', count: 3 },
      { jobType: 'webhook_delivery', status: 'pending', count: 1 },
      { jobType: 'webhook_delivery', status: 'success', count: 1 },
    ]);
    const clusters = await api.get(`${JOBS}/failure-clusters`);
    expect(clusters).toMatchObject([
      { targetName: 'ERP', deadReason: 'unconfirmed', errorCode: 'http_500', count: 2 },
      { targetName: 'ERP', deadReason: 'exhausted', errorCode: 'http_404', count: 1 },
    ]);
    expect(await api.jobs({ status: 'dead', target: clusters[0].target, errorCode: 'http_500' })).toHaveLength(2);

    const mine = await api.get(`${JOBS}/runtime-status`);
    expect(mine).toMatchObject({
      liveWorkers: 1,
      workers: [],
      backlog: 1,
      dead: 3,
      slotsInUse: 0,
      databaseBytes: null,
    });
    expect(mine.failureRate).toBeCloseTo(3 / 9);
    expect(mine.oldestAgeSec).toBeGreaterThan(0);
    expect(await bus.admin.get(`${JOBS}/runtime-status`)).toMatchObject({
      workers: [{ slots: 256 }],
      databaseBytes: expect.any(Number),
    });
  });

  it('refuses a filter that is spelt another way, and ignores a parameter that is not its own', async () => {
    const api = await bus.tenant();
    expect(await api.request('GET', `${JOBS}?dead_reason=unconfirmed`)).toMatchObject({
      issues: [{ path: 'dead_reason', message: 'must be spelt deadReason' }],
    });
    expect(await api.get(`${JOBS}?_t=1`)).toMatchObject({ total: 0 });
  });
});

describeStore('a repair', () => {
  const bus = useBus({ retryBaseMs: 60_000 });

  it('that names the attempt which its user saw is refused after another', async () => {
    const { api, server } = await subscribed(bus, () => 500);
    await api.publish();
    const [{ id, attemptCount }] = await api.untilJobs({ deadReason: 'unconfirmed' });
    await api.post(`${JOBS}/${id}/retry`, { attemptCount });
    await api.untilIdle();
    const stale = await api.request('POST', `${JOBS}/${id}/retry`, { attemptCount });
    const batch = await api.post(`${JOBS}/batch-resolve`, {
      ids: [id],
      note: 'n',
      attemptCounts: { [id]: attemptCount },
    });
    expect([stale.error, batch, server.requests.length]).toEqual([
      'job_tried_since',
      { count: 0, skipped: { triedSince: 1 } },
      2,
    ]);
  });

  it('that sends a job now says so if its subscription is paused', async () => {
    const { api, subscription } = await subscribed(bus, () => 400);
    await api.publish();
    const [{ id }] = await api.untilJobs({ status: 'retrying' });
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    expect((await api.request('POST', `${JOBS}/${id}/send-now`, {})).error).toBe('job_paused');
  });
});

import { expect, it } from 'vitest';
import { receiver, subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { hang, inTurn, reset } from '../support/server.js';
import { freePort, until } from '../support/wait.js';

const RETRYING = { status: 'failed', jobStatus: 'retrying', deadReason: null, mayHaveArrived: false };
const UNCONFIRMED = { status: 'failed', jobStatus: 'dead', deadReason: 'unconfirmed', mayHaveArrived: true };

function cutAfterStatus(_request, response) {
  response.writeHead(200, { 'Content-Length': 100 }).write('partial', () => response.socket.destroy());
}

describeStore('the outcome of a send', () => {
  const resolver = async (host) => {
    if (host === 'silent.test') return new Promise(() => {});
    throw Object.assign(new Error(`${host} not found`), { code: 'ENOTFOUND' });
  };
  // Retries are a minute away, so each job stays in the state that its first attempt left.
  const bus = useBus({ retryBaseMs: 60_000, deliveryTimeoutMs: 5_000, resolver });

  async function firstAttempt(answer) {
    const { api, server } = await subscribed(bus, answer);
    await api.publish();
    const [record] = await api.untilRecords();
    expect(server.requests).toHaveLength(1);
    return record;
  }

  it.each([200, 202, 204, 299, cutAfterStatus])('%s is delivered', async (answer) => {
    expect(await firstAttempt(inTurn(answer))).toMatchObject({
      status: 'success',
      jobStatus: 'success',
      errorMessage: null,
    });
  });

  it.each([400, 401, 404, 410, 429, 301, 307, 308, { status: 503, headers: { 'Retry-After': '1' } }])(
    '%j is refused, and retried later',
    async (answer) => {
      const record = await firstAttempt(inTurn(answer));
      expect(record).toMatchObject({ ...RETRYING, responseStatus: answer.status ?? answer, canRetry: false });
      const delayMs = Date.parse(record.nextRetryAt) - Date.parse(record.finishedAt);
      expect(delayMs).toBeGreaterThanOrEqual(60_000);
      expect(delayMs).toBeLessThanOrEqual(66_001);
    },
  );

  it.each([408, 500, 502, 503, 504, 302, 303, 304, { status: 503, headers: { 'Retry-After': 'soon' } }, reset, hang])(
    '%o is unknown, and parked',
    async (answer) => {
      expect(await firstAttempt(inTurn(answer))).toMatchObject({ ...UNCONFIRMED, nextRetryAt: null, canRetry: true });
    },
  );

  it.each([
    ['a refused connection', async () => `http://127.0.0.1:${await freePort()}/`, 'ECONNREFUSED'],
    ['a name that does not resolve', async () => 'http://missing.test/', 'ENOTFOUND'],
    ['a connection that is never made', async () => 'http://silent.test/', 'timeout'],
    [
      'a failed TLS handshake',
      async () => (await receiver()).url.replace('http', 'https'),
      expect.stringMatching(/SSL|EPROTO/),
    ],
  ])('%s is not sent, and retried later', async (_name, url, errorCode) => {
    const api = await bus.tenant();
    await api.subscribe(await url());
    await api.publish();
    expect(await api.untilRecords()).toMatchObject([{ ...RETRYING, errorCode, responseStatus: null }]);
  });

  it('follows no redirect', async () => {
    const elsewhere = await receiver();
    await firstAttempt(() => ({ status: 307, headers: { Location: elsewhere.url } }));
    expect(elsewhere.connections).toBe(0);
  });
});

describeStore('after a failed send', () => {
  const bus = useBus({ deliveryTimeoutMs: 5_000 });

  it('a receiver that never answers gets the request once, until a person retries', async () => {
    const { api, server } = await subscribed(bus, inTurn(hang, 200));
    const [eventId] = await api.publish();
    const [failed] = await api.untilRecords();
    expect(failed).toMatchObject({ ...UNCONFIRMED, errorCode: 'timeout' });
    const [later] = await api.publish();
    await api.untilIdle();
    expect(server.eventIds()).toEqual([eventId, later]);

    expect(await api.post(`${DELIVERIES}/${failed.id}/retry`)).toEqual({ jobId: failed.jobId });
    const [retried, old] = await api.untilRecords({ eventId }, 2);
    const [first, , again] = server.requests;
    expect(again.headers['x-idempotency-key']).toBe(first.headers['x-idempotency-key']);
    expect(again.body).toBe(first.body);
    expect(retried).toMatchObject({ status: 'success', generation: 2, attempt: 1, isLatest: true });

    const aboutTheJob = { jobStatus: 'success', deadReason: null, mayHaveArrived: false, isLatest: false };
    const actions = {
      canRetry: false,
      canReplay: false,
      whyNoRetry: expect.any(String),
      whyNoReplay: expect.any(String),
    };
    expect(old).toEqual({ ...failed, ...aboutTheJob, ...actions });
  });

  it('a refusal is retried with one key and rising attempts, until the attempts run out', async () => {
    const { api, server } = await subscribed(bus, () => 400, { maxAttempts: 3 });
    await api.publish();
    expect(await api.untilJobs({ status: 'dead' })).toMatchObject([{ deadReason: 'exhausted', mayHaveArrived: false }]);
    expect(server.requests.map(({ headers }) => headers['x-zenith-attempt'])).toEqual(['1', '2', '3']);
    expect(new Set(server.requests.map(({ headers }) => headers['x-idempotency-key'])).size).toBe(1);
  });

  it('an unknown outcome is retried where the receiver deduplicates', async () => {
    const { api, server } = await subscribed(bus, inTurn(500, reset, 200), { receiverDeduplicates: true });
    await api.publish();
    await api.untilIdle();
    expect(server.requests).toHaveLength(3);
    expect(await api.jobs({ jobType: 'webhook_delivery' })).toMatchObject([
      { status: 'success', mayHaveArrived: false },
    ]);
  });

  it('that promise is read again before each send', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { receiverDeduplicates: true });
    server.answer = () =>
      api.put(`${SUBSCRIPTIONS}/${subscription.id}`, { receiverDeduplicates: false }).then(() => 500);
    await api.publish();
    expect(await api.untilJobs({ status: 'dead' })).toMatchObject([
      { deadReason: 'unconfirmed', mayHaveArrived: true },
    ]);
    expect(server.requests).toHaveLength(1);
  });

  it('a job that may have arrived says so even after later refusals', async () => {
    const { api } = await subscribed(bus, inTurn(500, 400), { maxAttempts: 1 });
    await api.publish();
    const [{ id }] = await api.untilJobs({ deadReason: 'unconfirmed' });
    await api.post(`${JOBS}/${id}/retry`);
    expect(await api.untilJobs({ deadReason: 'exhausted' })).toMatchObject([{ mayHaveArrived: true }]);
  });

  it('each attempt uses the subscription as it is then', async () => {
    const { api, server, subscription } = await subscribed(bus);
    const moved = await receiver();
    server.answer = () => api.put(`${SUBSCRIPTIONS}/${subscription.id}`, { url: moved.url }).then(() => 404);
    await api.publish();
    await until(() => moved.requests.length === 1);
    expect(server.requests).toHaveLength(1);
  });

  it.each([
    ['disabled', (api, path) => api.patch(`${path}/toggle`, { enabled: false })],
    ['deleted', (api, path) => api.delete(path)],
  ])('a subscription that is %s meanwhile gets nothing, and the job is skipped', async (word, change) => {
    const { api, server, subscription } = await subscribed(bus);
    server.answer = () => change(api, `${SUBSCRIPTIONS}/${subscription.id}`).then(() => 400);
    await api.publish();
    expect(await api.untilRecords({ jobStatus: 'skipped' }, 2)).toMatchObject([
      { status: 'skipped', errorMessage: expect.stringContaining(word), responseStatus: null },
      { status: 'failed', responseStatus: 400 },
    ]);
    expect(server.requests).toHaveLength(1);
  });
});

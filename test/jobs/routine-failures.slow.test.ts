import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { CONNECTORS, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { paymentEvent } from '../support/payments.js';
import { hang } from '../support/server.js';
import { deferred, until } from '../support/wait.js';

const CLUSTERS = `${JOBS}/failure-clusters`;
const choose = ({ target, deadReason, errorCode, lastAt }) => ({ target, deadReason, errorCode, lastAt });

describeStore('routine failures', () => {
  const bus = useBus({ retryBaseMs: 600_000, deliveryTimeoutMs: 60_000 });
  const stateOf = async (api, subscription) => (await api.subscription(subscription)).health.state;

  it('a receiver starts with 4 requests in flight, and doubles that up to its cap', async () => {
    let answer = deferred();
    const { api, server } = await subscribed(bus, () => answer.promise);
    await api.publish(taskEvents(200));
    let sent = 0;
    for (const inFlight of [4, 8, 16, 32, 32]) {
      sent += inFlight;
      await server.untilRequests(sent);
      await api.untilDispatched();
      expect(await api.total(JOBS, { status: 'running' })).toBe(inFlight);
      // However slow this machine is, the ramp sees no lull.
      await bus.sql(`update zenith_bus.gates set last_success_at = now() + '1 hour' where ramp is not null`);
      const given = answer;
      answer = deferred();
      given.resolve(200);
    }
    answer.resolve(200);
    await api.untilIdle();
  });

  it('one failure in a thousand never pauses a receiver', async () => {
    const { api, server, subscription } = await subscribed(bus, () =>
      server.requests.length % 1000 === 500 ? 500 : 200,
    );
    for (let batch = 0; batch < 6; batch += 1) await api.publish(taskEvents(1000));
    await until(() => server.requests.length === 6000, 100_000);
    await api.untilIdle();
    expect([await stateOf(api, subscription), await api.total(JOBS, { status: 'dead' })]).toEqual(['ok', 6]);
  });

  it('one bad payment pauses nothing, however often it is sent', async () => {
    const { api, server, subscription } = await subscribed(bus, ({ json }) => (json.eventId === 'bad' ? 500 : 200));
    await api.publish(taskEvent({ eventId: 'bad' }));
    for (let count = 1; count < 8; count += 1) {
      const [{ id }] = await api.untilJobs({ status: 'dead' });
      await api.post(`${JOBS}/${id}/retry`);
    }
    await api.untilIdle();
    expect([server.requests.length, await stateOf(api, subscription)]).toEqual([8, 'failing']);
  });

  it.each([
    ['fails', () => 502],
    ['hangs', hang],
  ])("a path that %s does not hold up its connector's others", async (_name, answer) => {
    const [api, server] = [await bus.tenant(), await receiver((request) => (request.url === '/bad' ? answer() : 200))];
    const connector = { name: 'n', code: 'n', type: 'http', config: { baseUrl: server.url }, timeoutMs: 60_000 };
    const { id: connectorId } = await api.post(CONNECTORS, connector);
    for (const path of ['/bad', '/good']) await api.subscribe(path, { connectorId });
    for (let count = 1; count <= 12; count += 1) {
      await api.publish();
      await api.untilRecords({ status: 'success' }, count);
    }
    expect(await api.get(`${CONNECTORS}/${connectorId}`)).toMatchObject({ breakerState: 'closed' });
  });

  it.each([
    [
      422,
      { deadReason: 'permanent', errorCode: 'receiver_refused', errorMessage: expect.stringContaining('账户已冻结') },
    ],
    [500, { deadReason: 'unconfirmed' }],
  ])(
    'a %i with X-Zenith-Retry: never ends its job at once, and is a final no only if it is a 4xx',
    async (status, job) => {
      const { api } = await subscribed(bus, () => ({
        status,
        headers: { 'X-Zenith-Retry': 'never' },
        body: { message: '账户已冻结' },
      }));
      await api.publish();
      expect(await api.untilJobs({ status: 'dead' })).toMatchObject([{ ...job, attemptCount: 1 }]);
    },
  );

  const UNCLEAR = () => 500;
  async function park(api, id, count) {
    const before = await api.total(JOBS, { status: 'dead' });
    await api.publish(taskEvents(count));
    await until(() =>
      api
        .post(`${SUBSCRIPTIONS}/${id}/resume`)
        .then(async () => (await api.total(JOBS, { status: 'dead' })) === before + count),
    );
  }

  it("a cluster is counted, and then repaired whole, without what has died since or is not the caller's", async () => {
    const { api, server, subscription } = await subscribed(bus, UNCLEAR);
    await park(api, subscription.id, 30);
    const [seen] = await api.get(CLUSTERS);
    await park(api, subscription.id, 2);
    expect(seen).toMatchObject({ count: 30, dropsRepeats: false, canBeAsked: false });
    expect(await api.post(`${CLUSTERS}/cancel`, { ...choose(seen), dryRun: true })).toMatchObject({ count: 30 });
    expect(await (await bus.tenant()).post(`${CLUSTERS}/cancel`, choose(seen))).toMatchObject({ count: 0 });

    server.answer = () => 200;
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/resume`);
    expect(await api.post(`${CLUSTERS}/retry`, choose(seen))).toEqual({ count: 30, skipped: {}, nextAfterId: null });
    await api.untilIdle();
    const [rest] = await api.get(CLUSTERS);
    expect(await api.post(`${CLUSTERS}/resolve`, { ...choose(rest), note: 'checked' })).toMatchObject({ count: 2 });
    expect([await api.get(CLUSTERS), server.requests.length]).toEqual([[], 62]);
  });

  it('a cluster whose asks have run out can be asked about again', async () => {
    const { api, server, subscription } = await subscribed(bus, UNCLEAR);
    await park(api, subscription.id, 2);
    await bus.sql(
      `insert into zenith_bus.confirmations (job_id, generation, asked, due_at) select id, 1, 8, now() from zenith_bus.job_queue where subscription_id = $1`,
      subscription.id,
    );
    await api.put(`${SUBSCRIPTIONS}/${subscription.id}`, { confirmUrl: `${server.url}/confirm` });
    server.answer = () => ({ body: { applied: true } });
    const [cluster] = await api.get(CLUSTERS);
    expect(cluster.canBeAsked).toBe(true);
    await api.post(`${CLUSTERS}/ask`, choose(cluster));
    await api.untilJobs({ status: 'dead' }, 0);
  });

  it("an automation's cluster learns that its receiver now drops repeats, and that it no longer does", async () => {
    const [api, { url }] = [await bus.tenant(), await receiver(() => 500)];
    const rule = (receiverDeduplicates) => ({ actions: [{ type: 'webhook', url, receiverDeduplicates }] });
    const { id } = await api.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 1,
      trigger: 'approved',
      ...rule(),
    });
    await api.publish(paymentEvent(1));
    await api.untilJobs({ status: 'dead' });
    for (const dropsRepeats of [true, false]) {
      await api.put(`/api/workflows/automations/${id}`, rule(dropsRepeats));
      expect(await api.get(CLUSTERS)).toMatchObject([{ dropsRepeats }]);
    }
  });
});

describeStore('asking about a cluster', () => {
  it('asks although the automatic asks are used up, and refuses where there is nobody to ask', async () => {
    const api = await (await ownBus()).tenant();
    let applied = false;
    const server = await receiver(({ url }) => (url.startsWith('/confirm') ? { body: { applied } } : 500));
    const asked = await api.subscribe(server.url, { confirmUrl: `${server.url}/confirm`, maxAttempts: 1 });
    await api.subscribe(server.url);
    await api.publish();
    await until(
      async () =>
        (await api.jobs({ status: 'dead' }))
          .map(({ generation }) => generation)
          .sort()
          .join() === '1,2',
    );
    applied = true;
    for (const cluster of await api.get(CLUSTERS)) {
      const { count, skipped } = await api.post(`${CLUSTERS}/ask`, choose(cluster));
      expect([count, skipped]).toEqual(cluster.subscriptionId === asked.id ? [1, {}] : [0, { noConfirmUrl: 1 }]);
    }
    await api.untilJobs({ status: 'dead' }, 1);
  });
});

describeStore('a host that is slow but healthy', () => {
  it('takes every press', async () => {
    const bus = await ownBus({ deliveryTimeoutMs: 8000, host: { actOnTask: () => sleep(4400) } });
    const users = Array.from({ length: 20 }, (_item, index) => 100 + index);
    for (const [flow, user] of users.map((id) => [approval(), id]))
      await bus.admin.publish([flow.created(), flow.task('created', 7, user)]);
    await bus.admin.untilIdle();
    const presses = users.map(async (sub) => {
      const user = await bus.asUser({ sub });
      return (await user.post(`/api/me/cards/${(await user.list('/api/me/cards'))[0].id}/approve`, {})).ending;
    });
    expect(await Promise.all(presses)).toEqual(Array(20).fill('approved'));
  });
});

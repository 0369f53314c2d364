import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { CONNECTORS, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { hang, inTurn } from '../support/server.js';
import { deferred, freePort, until } from '../support/wait.js';

const untilPaused = (api, subscription) =>
  until(async () => (await api.subscription(subscription)).health.state === 'paused');

function goDown(server, status = 502) {
  server.answer = () => status;
  server.answerProbe = () => status;
}

describeStore('a receiver in trouble', () => {
  const bus = useBus();

  it('behind a gateway that answers 502, with 10,000 queued, parks at most its cap plus 5', {
    timeout: 180_000,
  }, async () => {
    const { api, server, subscription } = await subscribed(bus);
    goDown(server);
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    for (let batch = 0; batch < 10; batch += 1) await api.publish(taskEvents(1000));
    await until(async () => (await api.subscription(subscription)).health.backlog === 10_000, 120_000);
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/resume`);

    await until(() => server.probes.length >= 6);
    const { health } = await api.subscription(subscription);
    expect(health).toMatchObject({ state: 'paused', dead: server.requests.length, backlog: 10_000 - health.dead });
    expect(health.dead).toBeLessThanOrEqual(32 + 5);

    goDown(server, 200);
    await until(() => server.requests.length === 10_000, 120_000);
    await api.untilIdle();
    expect(new Set(server.eventIds()).size).toBe(10_000);
    expect((await api.subscription(subscription)).health).toMatchObject({
      state: 'ok',
      backlog: 0,
      dead: health.dead,
      lastSuccessAt: expect.any(String),
    });
  });

  it('whose port is closed shows the cause, and gets its events once the port opens', async () => {
    const [api, port] = [await bus.tenant(), await freePort()];
    const subscription = await api.subscribe(`http://127.0.0.1:${port}/`);
    const published = await api.publish(taskEvents(5));
    await untilPaused(api, subscription);
    // Retries may have been out when the pause began.
    await api.untilJobs({ status: 'running' }, 0);
    expect(new Set((await api.records()).map((record) => record.errorCode))).toEqual(new Set(['ECONNREFUSED']));

    const server = await receiver(undefined, { port });
    await api.untilIdle();
    expect(server.eventIds().sort()).toEqual(published.sort());
  });

  it('that answers the probe but still fails gets one delivery for each cooldown', async () => {
    const { api, server } = await subscribed(bus, () => 500, { maxConcurrency: 1 });
    await api.publish(taskEvents(30));
    // A trial follows ten clean probes.
    await until(() => server.probes.length >= 30);
    expect(server.requests.length).toBeLessThanOrEqual(5 + server.probes.length / 10);
    expect(server.requests.length).toBeGreaterThanOrEqual(5 + 2);
  });

  it('that limits its rate, HEADs included, is probed once for each cooldown', async () => {
    const { api, server, subscription } = await subscribed(bus, () => 429, { maxAttempts: 50 });
    await api.publish(taskEvents(8));
    await untilPaused(api, subscription);
    await until(() => server.probes.length >= 3);
    expect(server.probes.length).toBeLessThanOrEqual(server.requests.length - 5 + 1);
  });

  it('whose probes are slow is resumed within their lease', async () => {
    const { api, server } = await subscribed(await ownBus({ leaseMs: 3000 }), () => 502, { maxConcurrency: 1 });
    server.answerProbe = () => {
      server.answer = () => 200;
      return sleep(400, 200);
    };
    await api.publish(taskEvents(8));
    await api.untilJobs({ jobType: 'webhook_delivery', status: 'success' }, 3);
  });

  it('behind a connector whose base URL stays down gets its events once its own path is up', async () => {
    const [api, server] = [await bus.tenant(), await receiver(() => ({ status: 503, headers: { 'Retry-After': 0 } }))];
    server.answerProbe = ({ url }) => (url === '/hook' ? 200 : 503);
    const fields = { name: 'n', code: 'n', type: 'http', config: { baseUrl: server.url }, cooldownSec: 1 };
    const { id } = await api.post(CONNECTORS, fields);
    await api.subscribe('/hook', { connectorId: id, maxAttempts: 50 });
    await api.publish(taskEvents(8));
    await until(async () => (await api.get(`${CONNECTORS}/${id}`)).breakerState === 'open');
    server.answer = () => 200;
    await api.untilJobs({ jobType: 'webhook_delivery', status: 'success' }, 8);
  });

  it('is not paused by refusals of single events', async () => {
    const { api, server, subscription } = await subscribed(bus, () => 422, { maxAttempts: 1 });
    await api.publish(taskEvents(20));
    await api.untilIdle();
    expect((await api.subscription(subscription)).health).toMatchObject({
      state: 'failing',
      pausedUntil: null,
      dead: 20,
    });
    expect(server.probes).toEqual([]);
  });

  it('never has more in flight than its cap', async () => {
    const answers = deferred();
    const { api, server } = await subscribed(bus, () => answers.promise, { maxConcurrency: 3 });
    await api.publish(taskEvents(40));
    await api.untilDispatched();
    await server.untilRequests(3);
    answers.resolve(200);
    await api.untilIdle();
    expect(server.mostOpen).toBe(3);
  });

  it('is held by hand while events still match', async () => {
    const { api, server, subscription } = await subscribed(bus);
    const path = `${SUBSCRIPTIONS}/${subscription.id}`;
    expect((await api.post(`${path}/pause`)).health).toMatchObject({
      state: 'paused',
      pausedByHand: true,
      pausedUntil: null,
    });
    await api.publish(taskEvents(2));
    await api.untilDispatched();
    await api.post(`${path}/test`);
    await api.put(path, { name: 'edited' });
    expect(await api.list(SUBSCRIPTIONS, { state: 'paused' })).toMatchObject([{ health: { backlog: 2 } }]);
    expect(await api.records()).toEqual([]);

    await api.post(`${path}/resume`);
    expect(await server.untilRequests(3)).toHaveLength(3);
  });
});

describeStore('a long pause', () => {
  const bus = useBus({ retryBaseMs: 120_000 });

  async function paused() {
    const parts = await subscribed(bus, inTurn(500, 500, 500, 500, 500, 200), { maxConcurrency: 1 });
    await parts.api.publish(taskEvents(7));
    await untilPaused(parts.api, parts.subscription);
    return { ...parts, path: `${SUBSCRIPTIONS}/${parts.subscription.id}` };
  }

  it.each([
    ['an edit', ({ api, path }) => api.put(path, { description: 'mended' })],
    ['a successful test', ({ api, path }) => api.post(`${path}/test`)],
    ['a manual retry', async ({ api }) => api.post(`${JOBS}/${(await api.jobs({ status: 'dead' }))[0].id}/retry`)],
    ['resume', ({ api, path }) => api.post(`${path}/resume`)],
  ])('is cut short by %s', async (_name, act) => {
    const parts = await paused();
    const { health } = await parts.api.subscription(parts.subscription);
    expect(Date.parse(health.pausedUntil) - Date.now()).toBeGreaterThan(60_000);
    await act(parts);
    await parts.api.untilIdle();
    expect((await parts.api.subscription(parts.subscription)).health).toMatchObject({ state: 'ok', backlog: 0 });
  });

  it('lets a real delivery go once an hour, whatever the probe would say', async () => {
    const { api, server, subscription } = await paused();
    server.answerProbe = () => 503;
    await bus.sql(
      `update zenith_bus.gates set paused_until = now(), tried_at = now() - interval '61 minutes' where key = $1`,
      `subscription:${subscription.id}`,
    );
    await api.untilIdle();
    expect(server.requests).toHaveLength(7);
  });
});

describeStore('sharing a worker', () => {
  it('delivers to a healthy receiver while twenty others hang, one of them with 2,000 queued', async () => {
    const bus = await ownBus({ deliveryTimeoutMs: 600_000 });
    const [api, hanging, healthy] = [await bus.tenant(), await receiver(hang), await receiver()];
    await bus.endSlowStart();
    await api.subscribe(healthy.url, { definitionId: 'healthy' });
    for (let index = 0; index < 20; index += 1) {
      await api.subscribe(hanging.url, { definitionId: index });
      for (const count of index === 0 ? [1000, 1000] : [40])
        await api.publish(taskEvents(count, { definitionId: index }));
    }
    await api.untilDispatched();
    await hanging.untilRequests(200);

    const published = await api.publish(taskEvent({ definitionId: 'healthy' }));
    await healthy.untilRequests(1);
    expect(healthy.eventIds()).toEqual(published);
    expect(hanging.requests.length).toBeLessThan(256);
  });
});

// Routine outages behind a real nginx with two upstreams, with default settings and two workers.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { JWT_SECRET, receiver, signToken } from '../support/bus.js';
import { apiClient, CONNECTORS, JOBS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { times } from '../support/heavy.js';
import { describeWith } from '../support/needs.js';
import { startNginx } from '../support/nginx.js';
import { createPayments, launchReceiver, PAYMENTS_SECRET, paymentEvent } from '../support/payments.js';
import { queryOnce } from '../support/postgres.js';
import { owned, ownServe } from '../support/processes.js';
import { reset } from '../support/server.js';
import { freePort, until } from '../support/wait.js';

const subscribe = (api, url, fields) => api.subscribe(url, { events: ['instance.approved'], ...fields });
const automate = (api, action) =>
  api.post('/api/workflows/automations', {
    name: 'n',
    definitionId: 1,
    trigger: 'approved',
    actions: [{ type: 'webhook', ...action }],
  });
const connect = async (api, baseUrl) =>
  (await api.post(CONNECTORS, { name: 'n', code: 'n', type: 'http', config: { baseUrl } })).id;

/** Each sets up its way to a URL, and gives how many requests an event then makes. */
const TARGETS = {
  'a subscription': async (api, url) => (await subscribe(api, url)) && 1,
  'an automation': async (api, url) => (await automate(api, { url })) && 1,
  'a connector with three users': async (api, url) => {
    const connectorId = await connect(api, url);
    await Promise.all([
      subscribe(api, '/a', { connectorId }),
      subscribe(api, '/b', { connectorId }),
      automate(api, { connectorId, url: '/c' }),
    ]);
    return 3;
  },
};

async function startWorkers(env) {
  const database = await newDatabase('postgres');
  const [{ api, url }] = await Promise.all([ownServe(database, env), ownServe(database, env)]);
  const isPaused = async () =>
    (await queryOnce(database, 'select from zenith_bus.gates where paused_until is not null')).length > 0;
  return {
    api,
    url,
    isPaused,
    parked: () => api.total(JOBS, { deadReason: 'unconfirmed' }),
    untilPaused: () => until(async () => (await isPaused()) && (await api.total(JOBS, { status: 'running' })) === 0),
    /** In place of waiting for a cooldown. */
    endCooldowns: () =>
      queryOnce(
        database,
        `update zenith_bus.gates set paused_until = now() where paused_until > now() and not on_trial`,
      ),
    database,
  };
}

async function startGateway(answer) {
  const upstreams = [await receiver(answer), await receiver(answer)];
  return { upstreams, url: await startNginx(upstreams.map(({ port }) => port)) };
}

const setAnswer = (upstream, answer) => Object.assign(upstream, { answer, answerProbe: answer });
const payments = (from, count) => times(count, (index) => paymentEvent(from + index));

describeWith(['initdb', 'nginx'], 'behind nginx', () => {
  describe.each(Object.keys(TARGETS))('%s', (target) => {
    async function setUp() {
      const [bus, gateway] = await Promise.all([startWorkers(), startGateway()]);
      const requests = () => gateway.upstreams.flatMap((upstream) => upstream.requests);
      const each = await TARGETS[target](bus.api, gateway.url);

      async function expectToRecover(events) {
        for (const upstream of gateway.upstreams) setAnswer(upstream, () => 200);
        const parked = await bus.parked();
        await until(() => bus.endCooldowns().then(() => requests().length >= each * events), 60_000, 250);
        await bus.api.untilIdle();
        expect(new Set(requests().map(({ headers }) => headers['x-idempotency-key'])).size).toBe(requests().length);
        expect([requests().length, await bus.parked(), await bus.isPaused()]).toEqual([each * events, parked, false]);
      }
      return { ...bus, gateway, expectToRecover };
    }

    it('parks at most 8 of a burst of 200 that gets 502, though it was busy a while before', async () => {
      const { api, gateway, database, parked, untilPaused, expectToRecover } = await setUp();
      await api.publish(payments(1, 100));
      await api.untilIdle();
      await queryOnce(database, `update zenith_bus.gates set last_success_at = last_success_at - interval '3 s'`);
      for (const upstream of gateway.upstreams) setAnswer(upstream, () => 502);
      await api.publish(payments(101, 200));
      await untilPaused();
      expect(await parked()).toBeLessThanOrEqual(8);
      await expectToRecover(300);
    });

    it('parks at most 8 while one upstream answers 502, however many cooldowns that lasts', async () => {
      const { api, gateway, parked, untilPaused, endCooldowns, expectToRecover } = await setUp();
      const [bad] = gateway.upstreams;
      setAnswer(bad, () => 502);
      for (let id = 1; id <= 150; id += 1) {
        await api.publish(paymentEvent(id));
        // The pace is the input: five events a second, for as long as any is sent.
        if (id <= 15) await sleep(200);
      }
      await untilPaused();
      for (const probes of [1, 2, 3])
        await until(() => endCooldowns().then(() => bad.probes.length >= probes), 30_000, 250);
      expect(await parked()).toBeLessThanOrEqual(8);
      await expectToRecover(150);
    });
  });

  it('a host that answers 502 to 20 presses at once parks at most 5, and none once it has been read', async () => {
    const approved = new Set();
    let isFailing = true;
    const gateway = await startGateway((request, response) => {
      const { operation, input } = request.json;
      if (operation === 'getInstance') {
        const status = approved.has(input.instanceId) ? 'approved' : 'pending';
        const tasks = [{ id: 1, nodeKey: 'finance', nodeName: '财务审批', assigneeId: input.instanceId, status }];
        return { body: { instance: { ...approval({ instanceId: input.instanceId }).created().instance, tasks } } };
      }
      if (!isFailing || input.instanceId % 2 === 0) approved.add(input.instanceId);
      return isFailing ? (input.instanceId % 4 === 0 ? reset(request, response) : 502) : { body: {} };
    });
    const bus = await startWorkers({
      ZENITH_HOST_URL: gateway.url,
      ZENITH_HOST_SECRET: JWT_SECRET,
      ZENITH_JWT_SECRET: JWT_SECRET,
    });
    const ids = times(20, (index) => index + 1);
    await bus.api.publish(
      ids.flatMap((instanceId) => [
        approval({ instanceId }).created(),
        approval({ instanceId }).task('created', 1, instanceId),
      ]),
    );
    await bus.api.untilIdle();
    const users = await Promise.all(ids.map(async (sub) => apiClient(bus.url, await signToken({ sub }))));
    const cardsNow = () => Promise.all(users.map(async (user) => (await user.list('/api/me/cards'))[0]));
    const pressOpen = async () =>
      Promise.all(
        (await cardsNow()).flatMap(({ id, state }, index) =>
          state === 'open' ? users[index].request('POST', `/api/me/cards/${id}/approve`, {}) : [],
        ),
      );

    const errors = (await pressOpen()).map(({ error }) => error);
    expect(errors.filter((error) => error === 'card_unconfirmed').length).toBeLessThanOrEqual(5);
    expect(new Set(errors)).toEqual(new Set(['card_unconfirmed', 'host_unavailable']));
    // After a reset from each upstream, nginx refuses everything for 10 s, and that pauses the readings too.
    await until(() => bus.endCooldowns().then(async () => (await bus.parked()) === 0), 60_000, 1000);
    expect((await cardsNow()).map(({ state }) => state)).toEqual(
      ids.map((id) => (approved.has(id) ? 'closed' : 'open')),
    );

    isFailing = false;
    await bus.endCooldowns();
    expect(new Set((await pressOpen()).map(({ status }) => status))).toEqual(new Set([200]));
  });

  it('a receiver on the kit, killed and redeployed under load, books each payment once and parks none', async () => {
    const [database, ports] = [await newDatabase('postgres'), [await freePort(), await freePort()]];
    await createPayments(database);
    await queryOnce(database, `create rule slowly as on insert to payments do also select pg_sleep(0.02)`);
    const start = async (port) => owned(await launchReceiver('Node', database, port));
    const [bus, url, ...upstreams] = await Promise.all([startWorkers(), startNginx(ports), ...ports.map(start)]);
    await subscribe(bus.api, url, { secret: PAYMENTS_SECRET, receiverDeduplicates: true });
    const booked = () => queryOnce(database, 'select instance_id from payments');

    for (const [index, upstream] of upstreams.entries()) {
      const before = (await booked()).length;
      await bus.api.publish(payments(500 * index, 500));
      await until(() => bus.endCooldowns().then(async () => (await booked()).length > before + 50));
      await upstream.kill();
      await start(ports[index]);
    }
    await until(
      async () => {
        await bus.endCooldowns();
        await queryOnce(bus.database, `update zenith_bus.job_queue set run_at = now() where status = 'retrying'`);
        return (await bus.api.total(JOBS, { jobType: 'webhook_delivery', status: 'success' })) === 1000;
      },
      60_000,
      250,
    );
    expect(await bus.api.total(JOBS, { status: 'dead' })).toBe(0);
    expect((await bus.api.records({ status: 'failed' })).length).toBeGreaterThan(0);
    expect((await booked()).map((row) => Number(row.instance_id)).sort((a, b) => a - b)).toEqual(times(1000, Number));
  });
});

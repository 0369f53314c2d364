// A real Flowable engine with the adapter, in a process of its own, and a real bus beside it.

import path from 'node:path';
import { afterAll, afterEach, beforeAll, inject } from 'vitest';
import { signatureOf } from '../../src/outbound/signature.ts';
import { useBus } from './bus.js';
import { launch, ROOT } from './cli.js';
import { apiClient } from './client.js';
import { scratchFolder } from './databases.js';
import { classPathOf } from './maven.js';
import { createDatabase } from './postgres.js';
import { findProgram } from './programs.js';
import { startServer } from './server.js';
import { freePort, until } from './wait.js';

export const HOST_SECRET = 'host-secret-for-tests-密钥';
export const TENANT = 'acme';

const MODULE = `${ROOT}adapters/flowable`;
let classPath;

/** The first build downloads Flowable. */
export async function buildHost() {
  if (classPath) return;
  const jars = await classPathOf(MODULE, scratchFolder(), 'test-compile');
  const own = [`${MODULE}/target/classes`, `${MODULE}/target/test-classes`];
  classPath = [...own, jars].join(path.delimiter);
}

export async function newJdbcUrl(database) {
  // Without WRITE_DELAY=0, H2 loses its last commits when it is killed.
  if (database === 'H2') return `jdbc:h2:${scratchFolder()}/engine;WRITE_DELAY=0;LOCK_TIMEOUT=20000`;
  const { host, pathname } = new URL(await createDatabase(inject('postgresUrl')));
  return `jdbc:postgresql://${host}${pathname}`;
}

/** `env` is read by `TestHost`. */
export function launchHost(env) {
  const flags = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Dfile.encoding=UTF-8'];
  const args = [...flags, '-cp', classPath, 'zenithbus.testhost.TestHost'];
  return launch(findProgram('java'), args, { env: { HOST_SECRET, LC_ALL: 'C.UTF-8', ...env } });
}

export async function startHost(env) {
  const port = env.PORT ?? (await freePort());
  const running = launchHost({ ...env, PORT: port });
  try {
    await running.untilPrinted(/The host is listening/, 60_000);
  } catch (error) {
    await running.kill();
    throw error;
  }
  return Object.assign(running, driverOf(apiClient(`http://127.0.0.1:${port}`)));
}

function driverOf(http) {
  const step = (action, fields) => http.post('/steps', { action, ...fields });
  const post = (body, signature) =>
    http.request('POST', '/host', body, signature && { 'X-Zenith-Signature': signature });
  const host = {
    http,
    step,
    post,
    startPurchase: (variables, fields) => step('start', purchase(variables, fields)),
    /** The id of the open task with this node key or holder. */
    async task(instanceId, which) {
      const tasks = await step('tasks', { id: instanceId });
      const task = tasks.find(({ node, holder }) => node === which || holder === which);
      if (!task) throw new Error(`No task for ${which} in ${JSON.stringify(tasks)}`);
      return task.id;
    },
    async decide(instanceId, user, outcome, comment) {
      const id = await host.task(instanceId, user);
      if (comment) await step('comment', { id, user, value: comment });
      await step('complete', { id, user, variables: { outcome } });
    },
    /** A purchase that waits for the finance group. */
    async purchaseAtFinance(variables) {
      const instanceId = await host.startPurchase({ _signers: ['sam'], ...variables });
      for (const user of ['mia', 'sam']) await host.decide(instanceId, user, 'approved');
      return { instanceId, taskId: await host.task(instanceId, 'finance') };
    },
    /** Calls the host port as the bus does. */
    call(operation, input, fields) {
      const body = JSON.stringify({ operation, operationKey: crypto.randomUUID(), tenantId: TENANT, input, ...fields });
      return post(body, signatureOf(body, [HOST_SECRET]));
    },
    untilRelayed: () => until(async () => (await step('backlog')).events === 0, 50_000),
  };
  return host;
}

export function purchase(variables, fields) {
  const form = { amount: 25800, _signers: ['sam', 'sue'], ...variables };
  return {
    action: 'start',
    id: 'purchase',
    tenant: TENANT,
    user: 'ivy',
    value: '笔记本电脑',
    variables: form,
    ...fields,
  };
}

/** Stands between the adapter and the bus. `intercept(request, forward)` may answer in the bus's place. */
async function startGateway(busUrl) {
  const gateway = await startServer((request, response) =>
    gateway.intercept(request, () => forward(request), response),
  );
  async function forward(request) {
    const key = request.headers.authorization.replace('Bearer ', '');
    const { status, text, data } = await apiClient(busUrl, key).request('POST', request.url, request.body);
    if (status === 200) gateway.stored.push(...request.json.filter((_, index) => !data.events[index].duplicate));
    return { status, body: text };
  }
  gateway.stored = [];
  gateway.reset = () => {
    gateway.intercept = (_request, pass) => pass();
  };
  gateway.reset();
  return gateway;
}

/** One bus and one host for a whole suite. */
export function useFlowable(database) {
  const world = {};
  const env = { HOST_SECRET, DEFAULT_TENANT: TENANT };
  const bus = useBus(async () => {
    env.PORT = await freePort();
    return { hostUrl: `http://127.0.0.1:${env.PORT}/host`, hostSecret: HOST_SECRET, hostDeduplicates: true };
  });

  beforeAll(async () => {
    await buildHost();
    world.api = await bus.tenant(['*'], TENANT);
    world.gateway = await startGateway(bus.url);
    const { key } = await bus.tenant(['workflow:event:publish'], TENANT);
    Object.assign(env, { JDBC_URL: await newJdbcUrl(database), BUS_URL: world.gateway.url, API_KEY: key });
    world.host = await startHost(env);
  }, 600_000);
  afterEach(() => world.gateway?.reset());
  afterAll(async () => {
    await world.host?.kill();
    await world.gateway?.close();
  });

  const user = (sub) => bus.asUser({ sub, tenantId: TENANT });
  return Object.assign(world, {
    bus,
    env,
    storedOf: (instanceId) => world.gateway.stored.filter((event) => event.instanceId === instanceId),
    /** All that the bus has stored of an instance, once the outbox is empty. */
    async events(instanceId) {
      await world.host.untilRelayed();
      return world.storedOf(instanceId);
    },
    async untilSettled() {
      await world.host.untilRelayed();
      await world.api.untilDispatched();
    },
    /** The user's approval cards for an instance, newest first. */
    async cards(userId, instanceId) {
      await world.untilSettled();
      const cards = await (await user(userId)).list('/api/me/cards');
      return cards.filter((card) => card.kind === 'approval' && String(card.instanceId) === instanceId);
    },
    openCard: async (userId, instanceId) =>
      (await world.cards(userId, instanceId)).find(({ state }) => state === 'open'),
    pressCard: async (userId, { id }, decision, comment) =>
      (await user(userId)).request('POST', `/api/me/cards/${id}/${decision}`, { comment }),
    press: async (userId, instanceId, decision, comment) =>
      world.pressCard(userId, await world.openCard(userId, instanceId), decision, comment),
    async notifications(instanceId) {
      await world.untilSettled();
      return world.api.list('/api/workflows/notifications', { instanceId });
    },
    async history(instanceId) {
      await world.untilSettled();
      return (await world.api.get(`/api/workflows/instances/${instanceId}`)).history;
    },
  });
}

/** Each event in a few words: its type, its node, and who holds its task. */
export function outline(events) {
  return events.map(({ type, nodeKey, task }) =>
    [type, nodeKey ?? task?.nodeKey, task?.assigneeId].filter(Boolean).join(' '),
  );
}

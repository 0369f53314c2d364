// What both brokers must do, beyond the contract of every destination.

import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { parseSettings } from '../../src/connectors/settings.ts';
import { ConnectorTypes } from '../../src/connectors/types.ts';
import { parseAllowRule } from '../../src/outbound/allow-list.ts';
import { Guard } from '../../src/outbound/guard.ts';
import { verifySignature } from '../../src/verify.ts';
import { ownBus } from './bus.js';
import { launch, ROOT } from './cli.js';
import { CONNECTORS, ENCRYPTION_KEY, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from './client.js';
import { ownTracing, traceparentOf } from './collector.js';
import { MARK, useContract } from './destination-contract.js';
import { snippet } from './docs.js';
import { times } from './heavy.js';
import { installWithout } from './install.js';
import { owned, ownServe } from './processes.js';
import { until } from './wait.js';

const resolver = async () => [{ address: '127.0.0.1', family: 4 }];

let lastName = 0;

/** A routing key or a topic that no other test uses. */
export const newName = () => `approvals.${++lastName}`;

/** Sends through a connector without a bus, for the current test. Every name leads to `names.address`. */
export function openBroker({ type, config, credentials = {} }, names) {
  const guard = new Guard([parseAllowRule('127.0.0.1')], async () => [{ address: names.address, family: 4 }]);
  const connectorType = new ConnectorTypes().find(type);
  const settings = parseSettings(connectorType, config, credentials);
  const destination = connectorType.open({ ...settings, timeoutMs: 20_000 }, { guard });
  onTestFinished(() => destination.close());
  return {
    ...destination,
    send(name, request, headers = {}) {
      const url = connectorType.resolve(settings.config, name, { field: 'url', isShared: false });
      const target = destination.target({ url, headers, secrets: [] });
      return target.send({ method: 'POST', body: MARK, key: 'acme:1', timeoutMs: 20_000, ...request });
    },
  };
}

/**
 * `broker` has, once the suite has begun:
 * - `server`: with `proxy`, `kill()` and `start()`
 * - `connector()`: the fields of one that reaches it through the proxy, and `direct()`, by its address alone
 * - `create(name)`, and `read(name)`, which gives all that it holds there as `{body, headers}`
 * - `refuse(name)`: it says no to the next message for that name
 * - `expectMessage(message, key)`: checks what only this broker's messages have
 * - `examples`: words by which the manual's `connector` and `subscription` for it are found
 * - `installName`, `maxMessageBytes` and `tooLargeCode`
 */
export function brokerContract(bus, broker) {
  const open = (connector = broker.connector()) => openBroker(connector, bus.names);
  const onMessage = (fault) => {
    broker.server.proxy.onRequest = (bytes) => (bytes.includes(MARK) ? fault : undefined);
  };
  async function newPlace() {
    const name = newName();
    await broker.create(name);
    return name;
  }
  afterEach(() => Object.assign(broker.server.proxy, { down: false, onRequest: () => undefined }));

  describe('the contract of a destination', () =>
    useContract()(async () => {
      const [url, connector, { proxy }] = [await newPlace(), broker.connector(), broker.server];
      return {
        connector,
        url,
        port: proxy.port,
        secrets: [connector.credentials.password],
        count: async () => (await broker.read(url)).filter(({ body }) => body.includes(MARK)).length,
        stop: () => Object.assign(proxy, { down: true }),
        refuse: () => broker.refuse(url),
        hangUp: () => onMessage('hangUp'),
      };
    }));

  it('carries the trace on', async () => {
    const [collector, api, name] = [await ownTracing(), await bus.tenant(), await newPlace()];
    await api.subscribe(name, { connectorId: (await api.post(CONNECTORS, broker.connector())).id });
    await api.publish();
    await api.untilIdle();
    await collector.flush();
    const attempts = collector.spans('webhook_delivery').map(traceparentOf);
    expect(attempts).toContain((await broker.read(name))[0].headers.traceparent);
  });

  it("carries the body, the headers and a signature, and hides the user's own headers in the record", async () => {
    const [api, name] = [await bus.tenant(), await newPlace()];
    const { id: connectorId } = await api.post(CONNECTORS, broker.connector());
    const secret = 'a-signing-secret';
    await api.subscribe(name, { connectorId, secret, headers: { 'X-Team': 'a-secret-of-the-team' } });
    const [eventId] = await api.publish(taskEvent({ instanceId: 4711, comment: '同意' }));
    const [{ id }] = await api.untilJobs({ jobType: 'webhook_delivery', status: 'success' });

    const [message, ...others] = await broker.read(name);
    const { body, headers } = message;
    expect(others).toEqual([]);
    expect(verifySignature({ body, header: headers['X-Zenith-Signature'], secret })).toMatchObject({ eventId });
    expect(body).toContain('同意');
    expect(headers).toMatchObject({ 'X-Zenith-Event': 'task.approved', 'X-Team': 'a-secret-of-the-team' });
    broker.expectMessage(message, `${api.tenantId}:4711`);

    const [record] = await api.records();
    const shown = JSON.stringify([
      await api.get(`${SUBSCRIPTIONS}/deliveries/${record.id}`),
      await api.get(`${JOBS}/${id}`),
    ]);
    for (const part of [`/${name}"`, '"X-Team":"****"', headers['X-Idempotency-Key']]) expect(shown).toContain(part);
    expect(shown).not.toContain('a-secret-of-the-team');
  });

  it('passes a test, and fails it by name with a wrong password', async () => {
    const api = await bus.tenant();
    const { id } = await api.post(CONNECTORS, broker.connector());
    expect(await api.post(`${CONNECTORS}/${id}/test`, {})).toMatchObject({ ok: true });
    const wrong = { ...broker.connector().credentials, password: 'not-the-password' };
    await api.put(`${CONNECTORS}/${id}`, { credentials: wrong });
    const result = await api.post(`${CONNECTORS}/${id}/test`, {});
    expect(result).toMatchObject({ ok: false, errorCode: 'broker_login_refused' });
    expect(JSON.stringify(result)).not.toContain(wrong.password);
    expect(await open({ ...broker.connector(), credentials: wrong }).send('any')).toMatchObject({ kind: 'notSent' });
  });

  it('refuses a message that is too large, and delivers its neighbours', async () => {
    const [name, { send }] = [await newPlace(), open()];
    const bodies = times(60, (index) => (index % 10 === 3 ? 'x'.repeat(2 * broker.maxMessageBytes) : `small ${index}`));
    const outcomes = await Promise.all(bodies.map((body) => send(name, { body })));
    const isSmall = (body) => body.startsWith('small');
    const tooLarge = { kind: 'refused', errorCode: broker.tooLargeCode, blamesReceiver: false };
    expect(outcomes).toMatchObject(bodies.map((body) => (isSmall(body) ? { kind: 'delivered' } : tooLarge)));
    expect((await broker.read(name)).map(({ body }) => body).sort()).toEqual(bodies.filter(isSmall).sort());
  });

  it('writes nothing when the job may not start', async () => {
    const [name, { send }] = [await newPlace(), open()];
    await send(name, { body: 'first' });
    expect(await send(name, { mayStart: () => false })).toMatchObject({ kind: 'released' });
    await send(name, { body: 'last' });
    expect((await broker.read(name)).map(({ body }) => body)).toEqual(['first', 'last']);
  });

  it('gives up on a broker that hangs, and never sends later what it reported as not sent', async () => {
    const [name, { send }] = [await newPlace(), open()];
    onMessage('mute');
    const bodies = times(40, (index) => `${MARK} ${index}`);
    const outcomes = await Promise.all(bodies.map((body) => send(name, { body, timeoutMs: 10_000 })));
    const [written, held] = ['unknown', 'notSent'].map((kind) =>
      bodies.filter((_body, at) => outcomes[at].kind === kind),
    );
    expect(written.length).toBeGreaterThan(0);
    expect(written.length).toBeLessThanOrEqual(16);
    expect(written.length + held.length).toBe(bodies.length);

    expect(await send(name, { body: 'last' })).toMatchObject({ kind: 'delivered' });
    expect((await broker.read(name)).map(({ body }) => body).sort()).toEqual([...written, 'last'].sort());
  });

  it('lets a tenant name through a shared connector only what begins with its prefix', async () => {
    const api = await bus.tenant();
    const { id: connectorId } = await bus.admin.post(CONNECTORS, {
      ...broker.connector(),
      code: 'shared',
      shared: true,
    });
    const subscribe = (url) => api.subscribe(url, { connectorId });
    await expect(subscribe('tenants.a')).rejects.toThrow('sharedPrefix');
    await bus.admin.put(`${CONNECTORS}/${connectorId}`, { config: { sharedPrefix: 'tenants.' } });
    await expect(subscribe('payroll')).rejects.toThrow('must begin with tenants.');
    await subscribe('tenants.a');
  });

  it("takes the manual's example", async () => {
    const api = await bus.tenant();
    const example = (name) => snippet('docs/brokers.md', 'json', broker.examples[name]);
    const { id: connectorId } = await api.post(CONNECTORS, example('connector'));
    await api.post(SUBSCRIPTIONS, { ...JSON.parse(example('subscription')), connectorId, enabled: false });
  });

  it('waits for its client to be installed, then delivers, and leaves nothing that keeps a process alive', async () => {
    const [first, name] = [await ownBus(), await newPlace()];
    const { id: connectorId } = await first.admin.post(CONNECTORS, {
      ...broker.direct(),
      circuitBreakerEnabled: false,
    });
    await first.admin.subscribe(name, { connectorId });
    await first.stop();

    const bare = await ownServe(
      first.database,
      { ZENITH_RETRY_BASE_MS: 2_000 },
      { main: installWithout(/^(amqplib$|@platformatic\/)/) },
    );
    const command = `npm install ${broker.installName}`;
    await expect(bare.api.post(CONNECTORS, { ...broker.direct(), code: 'second' })).rejects.toThrow(command);
    expect((await bare.api.post(`${CONNECTORS}/${connectorId}/test`, {})).error).toContain(command);
    await bare.api.publish();
    expect(await bare.api.untilJobs({ status: 'retrying' })).toMatchObject([{ errorCode: 'broker_client_missing' }]);
    await bare.kill('SIGTERM');

    const options = { database: first.database, encryptionKey: ENCRYPTION_KEY, allowedHosts: ['127.0.0.1'] };
    const program = `
      import { createBus } from '${ROOT}dist/index.js';
      const bus = await createBus(${JSON.stringify(options)});
      await bus.start();
      process.once('SIGUSR2', () => bus.stop());
      console.log('started');`;
    const whole = owned(launch(process.execPath, ['--input-type=module', '--eval', program]));
    await whole.untilPrinted(/started/);
    await until(async () => (await broker.read(name)).length === 1);
    expect(await whole.kill('SIGUSR2')).toMatchObject({ code: 0 });
  });

  it('killed in mid-send: loses nothing, repeats nothing, parks what is in doubt, and goes on', {
    timeout: 240_000,
  }, async () => {
    const [{ admin }, name] = [await ownBus({ resolver, retryBaseMs: 1_000 }), await newPlace()];
    const { id: connectorId } = await admin.post(CONNECTORS, {
      ...broker.connector(),
      timeoutMs: 60_000,
      cooldownSec: 1,
    });
    await admin.subscribe(name, { connectorId });
    const deliveries = (status) => admin.jobs({ jobType: 'webhook_delivery', status });
    const storedIds = async () => (await broker.read(name)).map(({ body }) => JSON.parse(body).eventId);

    const before = await admin.publish(taskEvents(10));
    await admin.untilIdle();
    onMessage('mute');
    const doubtful = await admin.publish(taskEvents(3, { comment: MARK }));
    await until(async () => (await storedIds()).length === 13);
    await broker.server.kill();
    await admin.untilJobs({ status: 'dead' }, 3);
    const during = await admin.publish(taskEvents(10));
    await until(async () => (await deliveries('retrying')).length > 0);
    await broker.server.start();
    const after = await admin.publish(taskEvents(10));
    const unfinished = async () =>
      (await admin.jobs({ jobType: 'webhook_delivery' }))
        .filter(({ status, eventId }) => status !== 'success' && !doubtful.includes(eventId))
        .map(({ status, errorCode, errorMessage }) => `${status} ${errorCode} ${errorMessage}`);
    await admin.untilDispatched();
    await expect.poll(unfinished, { timeout: 120_000, interval: 200 }).toEqual([]);
    expect(await deliveries('success')).toHaveLength(30);

    expect(await deliveries('dead')).toMatchObject(
      times(3, () => ({ deadReason: 'unconfirmed', mayHaveArrived: true })),
    );
    const stored = await storedIds();
    expect(new Set(stored).size).toBe(stored.length);
    expect(stored.filter((id) => !doubtful.includes(id)).sort()).toEqual([...before, ...during, ...after].sort());
  });
}

// A connector type from outside the package: examples/connector-nats, against a real server.

import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { startNats, TOKEN } from '../../examples/connector-nats/nats-server.js';
import { verifySignature } from '../../src/verify.ts';
import { receiver } from '../support/bus.js';
import { cli, databaseEnv, launch, launchService, ROOT } from '../support/cli.js';
import { ADMIN_KEY, CONNECTORS, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { ownServe } from '../support/processes.js';

const EXAMPLE = `${ROOT}examples/connector-nats`;
const PLUGIN = { ZENITH_PLUGINS: EXAMPLE };

describeWith(['nats-server', 'initdb'], 'a connector type from a plugin', () => {
  const nats = {};
  beforeAll(async () => Object.assign(nats, await startNats()));
  afterAll(() => nats.stop());

  /** Gives a subscription to a new stream, and the function that reads that. */
  async function subscribe(api) {
    const name = `s${crypto.randomUUID()}`;
    await nats.streams.add({ name, subjects: [name] });
    const settings = { config: { host: '127.0.0.1', port: nats.port }, credentials: { token: TOKEN } };
    const connector = await api.post(CONNECTORS, { name: 'events', code: 'events', type: 'nats', ...settings });
    const { id } = await api.subscribe(name, { connectorId: connector.id, secret: 'a-signing-secret' });
    return { id, connector, read: (seq) => nats.streams.getMessage(name, { seq }) };
  }

  it('passes the exported contract', async () => {
    const { code, stdout } = await launch(process.execPath, ['--test', '--test-reporter=tap', 'contract.test.js'], {
      cwd: EXAMPLE,
    }).exited;
    expect(stdout).toMatch(/# pass 5\n# fail 0/);
    expect(code).toBe(0);
  });

  it('is checked, described and signed like our own', async () => {
    const { api, url } = await ownServe(await newDatabase('postgres'), PLUGIN);
    const { connector, read } = await subscribe(api);
    const [eventId] = await api.publish();
    await api.untilIdle();
    const { data: body, header } = await read(1);
    expect(
      verifySignature({
        body: Buffer.from(body),
        header: header.get('X-Zenith-Signature'),
        secret: 'a-signing-secret',
      }),
    ).toMatchObject({ eventId });

    const refusal = async (...request) => (await api.request(...request)).message;
    const path = `${CONNECTORS}/${connector.id}`;
    expect(await refusal('PUT', path, { config: { port: 0 } })).toMatch(/^config.port/);
    expect(await refusal('PUT', path, { config: { port: nats.port + 1 } })).toMatch(
      /token: the address now leads to another server/,
    );
    expect(
      await refusal('POST', SUBSCRIPTIONS, {
        name: 'n',
        events: ['task.approved'],
        connectorId: connector.id,
        url: '$JS.API',
      }),
    ).toMatch(/must be a subject/);
    await api.put(path, { credentials: { token: 'a-wrong-token' } });
    expect(await api.post(`${path}/test`, {})).toMatchObject({
      ok: false,
      error: expect.stringContaining('Authorization'),
    });

    expect((await api.get('/api/workflows/connector-types')).at(-1)).toMatchObject({
      name: 'nats',
      kind: 'broker',
      fields: ['host', 'port', 'token', 'tls', 'caCert', 'sharedPrefix'].map((name) => ({ name })),
    });
    const { components } = await (await fetch(`${url}/api/openapi.json`)).json();
    expect(components.schemas.NatsConfig).toMatchObject({
      required: ['host'],
      properties: { port: { default: 4222 } },
    });
  });

  it('goes through a configuration file, a backup and a new key', async () => {
    const [database, copy] = [await newDatabase('postgres'), await newDatabase('embedded')];
    const { api, url } = await ownServe(database, PLUGIN);
    const { read } = await subscribe(api);
    const config = async (args, input) =>
      (await cli(['config', ...args], { input, env: { ZENITH_URL: url, ZENITH_API_KEY: ADMIN_KEY } }).exited).stdout;
    const file = await config(['export']);
    expect(parse(file).connectors[0].credentials.token).toMatch(/^\$\{CONNECTOR_EVENTS_TOKEN/);
    expect(await config(['plan', '-'], file)).toContain('Nothing would change');
    const schema = z.fromJSONSchema(JSON.parse(await config(['schema'])));
    expect([file, file.replace('host:', 'hots:')].map((each) => schema.safeParse(parse(each)).success)).toEqual([
      true,
      false,
    ]);

    // None of these commands has the plugin.
    const [backup, key] = [`${scratchFolder()}/backup`, 'ab'.repeat(32)];
    for (const [store, ...args] of [
      [database, 'backup', backup],
      [copy, 'restore', backup, '--moved'],
      [copy, 'rekey', '--new-key', key],
    ])
      expect(await cli(args, { env: databaseEnv(store) }).exited).toMatchObject({ code: 0 });
    const restored = await ownServe(copy, { ...PLUGIN, ZENITH_ENCRYPTION_KEY: key });
    const [eventId] = await restored.api.publish();
    await restored.api.untilIdle();
    expect((await read(1)).json()).toMatchObject({ eventId });
  });

  it('is left alone by a process that lacks it, which the doctor names', async () => {
    const database = await newDatabase('postgres');
    const { api } = await ownServe(database, { ...PLUGIN, ZENITH_ROLE: 'api' });
    const { id, read } = await subscribe(api);
    const lacking = await ownServe(database);
    const doctor = async () => (await cli(['doctor'], { env: databaseEnv(database) }).exited).stdout;

    const [eventId] = await lacking.api.publish();
    await api.untilDispatched();
    // By the time that a later delivery has been made, the worker has passed this one over.
    await api.subscribe((await receiver()).url);
    await api.publish();
    await api.untilRecords({ status: 'success' });
    expect(await api.jobs({ subscriptionId: id, eventId })).toMatchObject([{ status: 'pending', attemptCount: 0 }]);
    expect(await doctor()).toMatch(
      new RegExp(`fault +Connector types The type nats.* is unknown to .*:${lacking.pid} `),
    );
    expect(await lacking.api.request('PUT', `${SUBSCRIPTIONS}/${id}`, { name: 'n' })).toMatchObject({
      status: 409,
      message: expect.stringContaining('plugin'),
    });

    await ownServe(database, PLUGIN);
    await api.untilIdle();
    expect([(await read(1)).json().eventId, (await read(2)).json().eventId]).toContain(eventId);
    expect(await api.total(JOBS, { errorCode: 'needs_newer_release' })).toBe(0);
    expect(await doctor()).toMatch(/warning +Connector types/);
  });

  it.each([
    ['./nowhere.js', 'Cannot load the plugin ./nowhere.js'],
    [`${EXAMPLE}/session.js`, 'it has no default export'],
    [`${EXAMPLE},${EXAMPLE}`, 'two connector types named nats'],
  ])('stops serve if %s cannot be used', async (plugins, cause) => {
    const { code, stderr } = await launchService(await newDatabase('postgres'), { ZENITH_PLUGINS: plugins }).exited;
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  });
});

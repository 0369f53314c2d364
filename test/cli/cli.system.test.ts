import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from 'vitest';
import { subscribed, useBus } from '../support/bus.js';
import { cli } from '../support/cli.js';
import { EVENTS, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { newDataDir, scratchFolder } from '../support/databases.js';
import { owned } from '../support/processes.js';
import { freePort } from '../support/wait.js';

const lines = (events) => events.map((event) => JSON.stringify(event));

describe('the command line', () => {
  const bus = useBus(() => ({ database: { dataDir: newDataDir() } }));
  const envOf = (api) => ({ ZENITH_URL: bus.url, ZENITH_API_KEY: api.key });

  function publish(api, content) {
    const file = path.join(scratchFolder(), 'events.json');
    writeFileSync(file, content);
    return cli(['publish', file], { env: envOf(api) }).exited;
  }

  it.each([
    ['a JSON array', (events) => JSON.stringify(events, null, 2)],
    ['JSON Lines', (events) => lines(events).join('\n')],
    ['JSON Lines with a BOM, CRLF and blank lines', (events) => `\ufeff${lines(events).join('\r\n\r\n')}\r\n \r\n`],
    [
      'indented objects one after another',
      (events) => events.map((event) => JSON.stringify(event, null, '\t')).join('\n'),
    ],
  ])('publishes %s', async (_name, format) => {
    const { api, server } = await subscribed(bus);
    const events = taskEvents(3, { comment: '含 } 和 " 的意见\\' });
    expect(await publish(api, format(events))).toMatchObject({ code: 0, stdout: 'Published 3 events\n' });
    const arrived = (await server.untilRequests(3)).map(({ json }) => json);
    expect(arrived.sort((a, b) => a.instanceId - b.instanceId)).toMatchObject(events);
  });

  it('publishes more than one request holds, from standard input', async () => {
    const api = await bus.tenant();
    const input = JSON.stringify(taskEvents(2500));
    expect((await cli(['publish', '-'], { env: envOf(api), input }).exited).stdout).toBe('Published 2500 events\n');
    expect(await api.total(EVENTS)).toBe(2500);
  });

  it.each([
    ['{"type":"task.approved"}', /line 1502: instanceId: is required/],
    ['{"type": task}', /line 1502: invalid JSON/],
    ['{"type":"task.approved"', /line 1502: .*closing brace/],
    ['type,instanceId', /line 1502: expected a JSON object/],
    [Buffer.from([0xb3, 0xc9]), /not UTF-8/],
  ])('names the line of %s, and publishes none of the file', async (bad, message) => {
    const api = await bus.tenant();
    const result = await publish(
      api,
      Buffer.concat([Buffer.from(`${lines(taskEvents(1500)).join('\n')}\n\n`), Buffer.from(bad)]),
    );
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(await api.total(EVENTS)).toBe(0);
  });

  it.each(['SIGINT', 'SIGHUP'])('listens: verifies a sample, marked as one, and unsubscribes at %s', async (signal) => {
    const api = await bus.tenant();
    const listening = owned(cli(['listen'], { env: envOf(api) }));
    await listening.untilPrinted(/Listening on/);
    await cli(['publish', '--sample', 'task.approved'], { env: envOf(api) }).exited;
    await listening.untilPrinted(/signature verified {2}task\.approved.*\n.*"test":true/);
    expect((await listening.kill(signal)).code).toBe(0);
    expect(await api.list(SUBSCRIPTIONS)).toEqual([]);
  });

  it.each([
    ['in the store', () => ({ ZENITH_DATA_DIR: newDataDir() })],
    ['through the service that holds it', () => ({ ZENITH_DATA_DIR: bus.database.dataDir, ...envOf(bus.admin) })],
  ])('creates, lists and revokes keys %s', async (_where, envFor) => {
    const env = envFor();
    const keys = async (...args) => (await cli(['keys', ...args], { env }).exited).stdout;
    expect(
      await keys('create', '--name', 'engine', '--tenant', '7', '--permissions', 'workflow:event:publish'),
    ).toMatch(/^zbk_\S+\n$/);
    const [id] = (await keys('list')).split('\t');
    await keys('revoke', id);
    expect(await keys('list')).toMatch(/^\d+\tengine\tzbk_\*{4}.{4}\t7\tworkflow:event:publish\trevoked\n/);
  });

  it.each([
    [['serve'], { ZENITH_PORT: 'http' }, /ZENITH_PORT/],
    [['serve'], { ZENITH_ADMIN_KEY: 'short' }, /ZENITH_ADMIN_KEY: .*24/],
    [['serve'], { ZENITH_TIMEZONE: 'Beijing' }, /ZENITH_TIMEZONE/],
    [['serve'], { ZENITH_ENCRYPTION_KEY: 'abc' }, /ZENITH_ENCRYPTION_KEY: .*openssl rand/],
    [['serve', '--allow', 'http://a'], {}, /ZENITH_OUTBOUND_ALLOWED_HOSTS: "http:\/\/a"/],
    [['serve'], { DATABASE_URL: 'postgres://127.0.0.1:1/none' }, /ZENITH_ENCRYPTION_KEY.*openssl rand/],
    [['publish', '--sample', 'task.approved'], {}, /ZENITH_API_KEY/],
    [['publish', '--sample', 'task.done'], {}, /task\.approved/],
  ])('stops %j with %j, naming the cause and with no stack trace', async (args, env, message) => {
    const { code, stderr } = await cli(args, { env, cwd: scratchFolder() }).exited;
    expect(code).toBe(1);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it('says where it looked for a service that is not there', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const { stderr } = await cli(['listen'], { env: { ZENITH_URL: url, ZENITH_API_KEY: 'key' } }).exited;
    expect(stderr).toContain(`Cannot reach zenith-bus at ${url} (ECONNREFUSED)`);
  });
});

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import path from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { ownBus, receiver } from '../support/bus.js';
import { serve } from '../support/cli.js';
import { CONNECTORS, publishOfferingHttp2, SUBSCRIPTIONS } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { startSmtp } from '../support/smtp.js';

const WRONG_NAME = { ok: false, error: expect.stringMatching(/^Not sent.*altnames/) };

describeWith(['openssl', 'initdb'], 'with a trusted certificate for the name localhost', () => {
  let [tls, service] = [];
  beforeAll(async () => {
    const cwd = scratchFolder();
    const command = 'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost';
    execFileSync('openssl', [...command.split(' '), '-addext', 'subjectAltName=DNS:localhost'], {
      cwd,
      stdio: 'ignore',
    });
    tls = { key: readFileSync(path.join(cwd, 'key')), cert: readFileSync(path.join(cwd, 'cert')) };
    service = await serve(await newDatabase('postgres'), { NODE_EXTRA_CA_CERTS: path.join(cwd, 'cert') });
  });
  afterAll(() => service?.kill());

  it('a webhook goes to that name, and to no other', async () => {
    const [{ api }, server] = [service, await receiver(undefined, tls)];
    async function testAt(host) {
      const { id } = await api.subscribe(`https://${host}:${server.port}/`);
      return api.post(`${SUBSCRIPTIONS}/${id}/test`);
    }
    expect(await testAt('localhost')).toMatchObject({ ok: true });
    expect(await testAt('127.0.0.1')).toMatchObject(WRONG_NAME);
    expect(server.requests).toHaveLength(1);
  });

  it.each([
    ['STARTTLS', false],
    ['TLS from the first byte', true],
  ])('so does a mail, by %s', async (_how, secure) => {
    const [{ api }, smtp] = [service, await startSmtp({ ...tls, secure })];
    async function testAt(host) {
      const config = { ...smtp.connector.config, host, secure };
      const { id } = await api.post(CONNECTORS, { ...smtp.connector, code: `${host} ${secure}`, config });
      return api.post(`${CONNECTORS}/${id}/test`, { to: 'me@example.com' });
    }
    expect(await testAt('localhost')).toMatchObject({ ok: true });
    expect(await testAt('127.0.0.1')).toMatchObject(WRONG_NAME);
    expect(smtp.mails).toHaveLength(1);
  });

  it("a host's HTTPS server with the bus attached still serves a client that offers an upgrade", async () => {
    const { bus } = await ownBus({ database: await newDatabase('postgres') });
    const server = createServer(tls, bus.handler).listen(0, '127.0.0.1');
    onTestFinished(() => server.close());
    bus.attach(server);
    await once(server, 'listening');
    const [url, trust] = [`https://127.0.0.1:${server.address().port}`, { ca: tls.cert, servername: 'localhost' }];
    expect(await publishOfferingHttp2(request, url, trust)).toMatchObject({ code: 0 });
  });

  it('a slow handshake gets the whole timeout, and its connection ends with that', async () => {
    const silent = createTcpServer().listen(0, '127.0.0.1');
    onTestFinished(() => void silent.close());
    await once(silent, 'listening');
    const ended = once(silent, 'connection').then(([socket]) => once(socket.resume(), 'close'));
    const config = { baseUrl: `https://127.0.0.1:${silent.address().port}` };
    const { id } = await service.api.post(CONNECTORS, {
      name: 'slow',
      code: 'slow',
      type: 'http',
      timeoutMs: 11_000,
      config,
    });
    expect(await service.api.post(`${CONNECTORS}/${id}/test`)).toMatchObject({
      error: 'Not sent: timed out after 11000 ms',
    });
    await ended;
  });
});

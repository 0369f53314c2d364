// Replies that have broken other senders.

import { expect, it } from 'vitest';
import { receiver, subscribed, useBus } from '../support/bus.js';
import { CONNECTORS, DELIVERIES, JOBS, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { reset } from '../support/server.js';
import { until } from '../support/wait.js';

const GBK = { 'Content-Type': 'text/plain; charset=gbk' };

describeStore('odd replies', () => {
  // So long that a record is read before its job's next attempt moves `nextRetryAt`.
  const bus = useBus({ retryBaseMs: 30_000, deliveryTimeoutMs: 600_000 });

  async function recordOf(answer) {
    const { api, server } = await subscribed(bus, answer);
    await api.publish();
    return {
      ...(await until(async () => (await api.records()).findLast(({ status }) => status !== 'running'))),
      server,
    };
  }

  it('stores a reply that holds NUL, and harms none of its batch', async () => {
    const { api, server } = await subscribed(bus, () => ({ body: Buffer.from([0x6f, 0, 0x6b]) }));
    await api.publish(taskEvents(20));
    const records = await api.untilRecords({ status: 'success' }, 20);
    expect(records[0].responseBody).toBe('o\ufffdk');
    expect(server.requests).toHaveLength(20);
  });

  it.each([
    ['GBK', { headers: GBK, body: Buffer.from([0xb3, 0xc9, 0xb9, 0xa6]) }, '成功'],
    ['a character cut by the limit', { body: '成'.repeat(2000) }, '成'.repeat(1365)],
    ['a charset that does not exist', { headers: { 'Content-Type': 'text/plain; charset=none' }, body: 'ok' }, 'ok'],
  ])('reads %s, and judges by the status alone', async (_name, reply, responseBody) => {
    expect(await recordOf(() => reply)).toMatchObject({ status: 'success', responseBody });
  });

  it.each([
    ['endless chunks', 'x'.repeat(65_536), 1],
    ['a byte a second', 'x', 1_000],
  ])('succeeds on 200 followed by %s, and closes the socket', async (_name, chunk, gapMs) => {
    const record = await recordOf((_request, response) => {
      response.writeHead(200).write(chunk);
      const timer = setInterval(() => response.write(chunk), gapMs);
      response.on('close', () => clearInterval(timer));
    });
    expect(record.status).toBe('success');
    expect(record.responseBody.length).toBeLessThanOrEqual(4096);
    await until(() => record.server.open === 0);
  });

  it.each([
    ['a date', () => new Date(Date.now() + 60_000).toUTCString(), 50_000, 61_000],
    ['seconds', () => '90', 90_000, 90_000],
    ['a word', () => 'soon', 30_000, 33_001],
    ['a negative number', () => '-3', 30_000, 33_001],
    ['a huge number', () => '99999999999', 21_600_000, 21_600_000],
  ])('with %s as Retry-After, waits as it should', async (_name, value, atLeastMs, atMostMs) => {
    const record = await recordOf(() => ({ status: 429, headers: { 'Retry-After': value() } }));
    const delayMs = Date.parse(record.nextRetryAt) - Date.parse(record.finishedAt);
    expect(delayMs).toBeGreaterThanOrEqual(atLeastMs);
    expect(delayMs).toBeLessThanOrEqual(atMostMs);
  });

  it('parks nothing for receivers that drop idle connections', async () => {
    const api = await bus.tenant();
    // It keeps a connection for a second, and here that second always ends just as the next request comes.
    const used = new WeakSet();
    const dropsWhenIdle = (request, response) => {
      if (used.has(response.socket)) return reset(request, response);
      used.add(response.socket);
      return 200;
    };
    const servers = [
      await receiver(dropsWhenIdle, { keepAliveTimeout: 1_000 }),
      await receiver(() => ({ headers: { Connection: 'close' } })),
    ];
    for (const { url } of servers) await api.subscribe(url);
    for (let round = 0; round < 6; round += 1) {
      await api.publish();
      await api.untilIdle();
    }
    await api.untilRecords({ status: 'success' }, 12);
    for (const server of servers) expect(server.requests).toHaveLength(6);
  });

  it.each([
    ['escaped as PHP does', (token) => token.replaceAll('/', '\\/')],
    ['across the end of the excerpt', (token) => 'x'.repeat(4085) + token],
  ])('hides a secret that is echoed %s', async (_name, echo) => {
    const { api } = await subscribed(bus, ({ headers }) => ({ body: echo(headers.token) }), {
      headers: { Token: 'MARKER/abcdef+123' },
    });
    await api.publish();
    expect((await api.untilRecords())[0].responseBody).toMatch(/^x*\*{4}$/);
  });

  it('keeps secrets out of logs, records and audit rows, even when the receiver echoes them', async () => {
    const api = await bus.tenant();
    const server = await receiver(({ url, headers }) => ({
      status: 500,
      body: { url, headers, secret: 'MARKER-secret' },
    }));
    const connector = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: {
        baseUrl: server.url,
        authType: 'bearer',
        query: { key: 'MARKER/query' },
        headers: { B: 'MARKER-config' },
      },
      credentials: { token: 'MARKER-token' },
    });
    const fields = { connectorId: connector.id, secret: 'MARKER-secret', headers: { A: 'MARKER-header' } };
    const subscription = await api.subscribe('/hook?access_token=MARKER-url', fields);
    await api.publish(taskEvents(5));
    const records = await api.untilRecords({}, 5);
    expect((await api.subscription(subscription)).health.state).toBe('paused');
    expect(JSON.stringify(server.requests[0]).match(/MARKER/g)).toHaveLength(5);

    const shown = [
      bus.logs,
      await api.post(`${SUBSCRIPTIONS}/${subscription.id}/test`),
      await api.get(`${DELIVERIES}/${records[0].id}`),
      await api.get(`${JOBS}/failure-clusters`),
      await api.get(`${CONNECTORS}/${connector.id}`),
      await api.list(`${CONNECTORS}/${connector.id}/invocations`),
      await api.list('/api/access/audit'),
      await bus.sql('select * from zenith_bus.workflow_job_executions'),
      await bus.sql('select * from zenith_bus.connectors'),
    ];
    expect(JSON.stringify(shown)).not.toContain('MARKER');
    expect(records[0].requestUrl).toBe(`${server.url}/hook?access_token=****&key=****`);
  });
});

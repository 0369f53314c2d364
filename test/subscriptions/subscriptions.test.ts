import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { receiver, subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { describeStore, describeWith } from '../support/needs.js';

const verify = ({ raw, headers }, secret) =>
  verifySignature({ body: raw, header: headers['x-zenith-signature'], secret });

describeStore('subscriptions', () => {
  const bus = useBus();
  const pathOf = ({ id }, rest = '') => `${SUBSCRIPTIONS}/${id}${rest}`;
  const secretOf = async (api, subscription) => (await api.get(pathOf(subscription, '/secret'))).secret;

  it('posts the whole event with the agreed headers and its own', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { headers: { 'X-Team': ' finance ' } });
    const event = taskEvent({ extra: { kept: true } });
    const [eventId] = await api.publish(event);
    const [record] = await api.untilRecords();
    const [request] = server.requests;

    expect(request.method).toBe('POST');
    expect(request.headers).toMatchObject({
      'content-type': 'application/json',
      'x-zenith-event': 'task.approved',
      'x-zenith-event-id': eventId,
      'x-zenith-delivery-job': String(record.jobId),
      'x-zenith-attempt': '1',
      'x-zenith-signature': expect.stringMatching(/^t=\d{10},v1=[\da-f]{64}$/),
      'x-idempotency-key': record.operationKey,
      'x-team': 'finance',
    });
    expect(verify(request, await secretOf(api, subscription))).toMatchObject({ ...event, eventId });
  });

  describeWith(['openssl'], 'the signature', () => {
    it('is what openssl computes over "<timestamp>.<raw body>"', async () => {
      const { api, server } = await subscribed(bus, undefined, { secret: '密钥-secret' });
      await api.publish();
      const [{ raw, headers }] = await server.untilRequests(1);
      const [, time, signature] = /^t=(\d+),v1=(.+)$/.exec(headers['x-zenith-signature']);
      const input = Buffer.concat([Buffer.from(`${time}.`), raw]);
      expect(execFileSync('openssl', ['dgst', '-sha256', '-hmac', '密钥-secret', '-r'], { input }).toString()).toMatch(
        signature,
      );
    });
  });

  it('has defaults, and changes only the fields sent', async () => {
    const { api, subscription } = await subscribed(bus, undefined, { description: 'ERP', headers: { A: 'one' } });
    expect(subscription).toMatchObject({
      definitionId: null,
      signMode: 'hmacSha256',
      enabled: true,
      receiverDeduplicates: false,
      maxAttempts: 12,
      maxConcurrency: 32,
      headers: { A: '****' },
      health: { state: 'ok', backlog: 0, dead: 0, pausedUntil: null, lastSuccessAt: null },
    });
    const secrets = await api.get(pathOf(subscription, '/secret'));
    const changed = await api.put(pathOf(subscription), { name: '新名称' });
    expect(changed).toEqual({
      ...subscription,
      name: '新名称',
      version: changed.version,
      updatedAt: expect.any(String),
    });
    expect(await api.put(pathOf(subscription), changed)).toEqual({
      ...changed,
      version: expect.any(String),
      updatedAt: expect.any(String),
    });
    expect(await api.get(pathOf(subscription, '/secret'))).toEqual(secrets);
  });

  it('lists newest first, by keyword, definition and switch', async () => {
    const { api, server } = await subscribed(bus, undefined, { name: '100% 财务' });
    await api.subscribe(server.url, { name: 'a_b', definitionId: 9, enabled: false });
    await api.subscribe(server.url, { name: 'AXB' });
    const names = async (filters) => (await api.list(SUBSCRIPTIONS, filters)).map(({ name }) => name);

    expect(await names({ keyword: '', enabled: '' })).toEqual(['AXB', 'a_b', '100% 财务']);
    expect(await names({ keyword: '%' })).toEqual(['100% 财务']);
    expect(await names({ keyword: 'A_B' })).toEqual(['a_b']);
    expect(await names({ enabled: false })).toEqual(['a_b']);
    expect(await names({ definitionId: 9 })).toEqual(['a_b']);
    expect(await api.get(`${SUBSCRIPTIONS}?page=2&pageSize=2`)).toMatchObject({
      total: 3,
      page: 2,
      list: [{ name: '100% 财务' }],
    });
    for (const query of ['pageSize=201', 'page=0', 'keyword=%00', 'enabled=maybe']) {
      expect(await api.request('GET', `${SUBSCRIPTIONS}?${query}`)).toMatchObject({
        status: 400,
        issues: [{ path: query.split('=')[0] }],
      });
    }
  });

  it.each([
    [{ name: '' }, 'name'],
    [{ name: 'x'.repeat(65) }, 'name'],
    [{ name: 'a\0b' }, 'name'],
    [{ description: 'x'.repeat(257) }, 'description'],
    [{ events: [] }, 'events'],
    [{ events: ['task.done'] }, 'events[0]'],
    [{ url: '/hooks' }, 'url'],
    [{ url: 'ftp://127.0.0.1/' }, 'url'],
    [{ url: 'http://user:password@127.0.0.1/' }, 'url'],
    [{ signMode: 'md5' }, 'signMode'],
    [{ secret: 'abcd****wxyz' }, 'secret'],
    [{ enabled: 'yes' }, 'enabled'],
    [{ maxAttempts: 51 }, 'maxAttempts'],
    [{ maxConcurrency: 0 }, 'maxConcurrency'],
    [{ connectorId: 999_999 }, 'connectorId'],
    [{ definitonId: 5 }, 'definitonId'],
    [{ headers: { 'X-Dept': '财务部' } }, 'headers.X-Dept'],
    [{ headers: { 'X-Split': 'a\r\nb: c' } }, 'headers.X-Split'],
    [{ headers: { 'x-zenith-signature': 'forged' } }, 'headers.x-zenith-signature'],
    [{ headers: { Connection: 'close' } }, 'headers.Connection'],
    [{ headers: { 'bad name': 'x' } }, 'headers.bad name'],
  ])('refuses %j, naming %s', async (fields, path) => {
    const api = await bus.tenant();
    const body = { name: 'n', events: ['task.approved'], url: 'http://127.0.0.1:1/', ...fields };
    const reply = await api.request('POST', SUBSCRIPTIONS, body);
    expect(reply).toMatchObject({ status: 400, issues: [{ path }], message: expect.stringContaining(path) });
    expect(await api.list(SUBSCRIPTIONS)).toEqual([]);
  });

  it('refuses any other body over 1 MiB', async () => {
    const reply = await bus.admin.request('POST', SUBSCRIPTIONS, { name: 'x'.repeat(2 ** 20) });
    expect(reply).toMatchObject({ status: 413, message: expect.stringContaining('1 MiB') });
  });

  it('takes a URL as people paste it', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    expect((await api.subscribe(`  HTTP://127.0.0.1:${server.port}/审批 \n`)).url).toBe(
      `${server.url}/%E5%AE%A1%E6%89%B9`,
    );
  });

  it('makes a secret, stores it encrypted, masks it, and keeps it when the field is blank', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { headers: { Token: 'header-marker' } });
    const secret = await secretOf(api, subscription);
    expect(secret).toMatch(/^[\da-f]{64}$/);
    expect(subscription.secretMasked).toBe(`${secret.slice(0, 4)}****${secret.slice(-4)}`);
    expect(await secretOf(api, await api.subscribe(server.url))).not.toBe(secret);

    const stored = JSON.stringify(await bus.sql('select * from zenith_bus.subscriptions'));
    for (const text of [stored, JSON.stringify(subscription)])
      expect(text).not.toMatch(new RegExp(`${secret}|header-marker`));

    for (const blank of ['', '  ', null, subscription.secretMasked])
      await api.put(pathOf(subscription), { secret: blank });
    expect(await secretOf(api, subscription)).toBe(secret);
    expect((await api.put(pathOf(subscription), { secret: 'short' })).secretMasked).toBe('****');
    expect(
      await api.list('/api/access/audit', { action: 'subscription.viewSecret', targetId: subscription.id }),
    ).toHaveLength(2);
  });

  it('sends unsigned only when told to, and makes a secret on switching back', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { signMode: 'none' });
    expect(subscription.secretMasked).toBeNull();
    await api.publish();
    expect((await server.untilRequests(1))[0].headers).not.toHaveProperty('x-zenith-signature');

    await api.put(pathOf(subscription), { signMode: 'hmacSha256' });
    const [eventId] = await api.publish();
    expect(verify((await server.untilRequests(2))[1], await secretOf(api, subscription)).eventId).toBe(eventId);
  });

  it.each([
    ['is missing', 'null'],
    ['was copied from another row', '(select secret from zenith_bus.subscriptions where id = $1 + 1)'],
  ])('sends nothing, test or real, when the secret %s; saving and retrying mends it', async (_name, value) => {
    const { api, server, subscription } = await subscribed(bus);
    await api.subscribe(server.url, { enabled: false });
    await bus.sql(`update zenith_bus.subscriptions set secret = ${value} where id = $1`, subscription.id);

    expect(await api.post(pathOf(subscription, '/test'))).toMatchObject({
      ok: false,
      error: expect.stringContaining('secret'),
    });
    const [eventId] = await api.publish();
    const [record] = await api.untilRecords({ jobStatus: 'dead' });
    expect(record).toMatchObject({ deadReason: 'permanent', mayHaveArrived: false });
    expect(server.connections).toBe(0);

    await api.put(pathOf(subscription), {});
    await api.post(`${DELIVERIES}/${record.id}/retry`);
    expect(verify((await server.untilRequests(1))[0], await secretOf(api, subscription)).eventId).toBe(eventId);
  });

  it('does not carry stored header values to another origin', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { headers: { Token: 'kept' } });
    const elsewhere = await receiver();
    for (const change of [{ url: elsewhere.url }, { url: elsewhere.url, headers: subscription.headers }]) {
      expect(await api.request('PUT', pathOf(subscription), change)).toMatchObject({
        status: 400,
        issues: [{ path: 'headers.Token' }],
      });
    }
    await api.put(pathOf(subscription), { url: `${server.url}/v2`, headers: { token: '****', New: 'added' } });
    expect((await api.get(pathOf(subscription, '/secret'))).headers).toEqual({ token: 'kept', New: 'added' });
  });

  it('tests by the real path, even when disabled, and makes no job', async () => {
    const { api, server, subscription } = await subscribed(bus, () => ({ status: 201, body: '收到' }), {
      enabled: false,
    });
    expect(await api.post(pathOf(subscription, '/test'))).toMatchObject({
      ok: true,
      httpStatus: 201,
      durationMs: expect.any(Number),
      responseSnippet: '收到',
      error: null,
      requestUrl: `${server.url}/`,
      eventType: 'task.approved',
    });
    expect(verify(server.requests[0], await secretOf(api, subscription))).toMatchObject({
      test: true,
      type: 'task.approved',
    });
    server.answer = () => 400;
    expect(await api.post(pathOf(subscription, '/test'))).toMatchObject({ ok: false, httpStatus: 400 });
    expect(await api.jobs()).toEqual([]);
  });

  it('matches only while enabled', async () => {
    const { api, server, subscription } = await subscribed(bus);
    expect((await api.patch(pathOf(subscription, '/toggle'), { enabled: false })).enabled).toBe(false);
    await api.publish();
    await api.untilIdle();
    await api.patch(pathOf(subscription, '/toggle'), { enabled: true });
    const second = await api.publish();
    await api.untilIdle();
    expect(server.eventIds()).toEqual(second);
  });

  it('keeps history, with the name, after a deletion', async () => {
    const { api, subscription } = await subscribed(bus, undefined, { name: '旧系统' });
    await api.publish();
    await api.untilRecords();
    await api.delete(pathOf(subscription));
    expect((await api.request('GET', pathOf(subscription))).status).toBe(404);
    expect(await api.list(SUBSCRIPTIONS)).toEqual([]);
    expect(await api.records({ subscriptionId: subscription.id })).toMatchObject([
      { subscriptionName: '旧系统', canReplay: false },
    ]);
    const actions = (await api.list('/api/access/audit', { targetType: 'subscription' })).map(({ action }) => action);
    expect(actions).toEqual(['subscription.delete', 'subscription.create']);
  });
});

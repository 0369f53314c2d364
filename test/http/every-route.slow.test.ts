import { expect, it } from 'vitest';
import { PERMISSIONS } from '../../src/api/permissions.ts';
import { useBus } from '../support/bus.js';
import { SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { createOneOfEverything, MARK } from '../support/one-of-everything.js';

const CALLBACK = '/api/workflows/connectors/{id}/callback';
const SSO = ['', '/start', '/callback'].map((step) => `/api/access/sso${step}`);
const PUBLIC = [
  ...SSO,
  CALLBACK,
  CALLBACK,
  '/api/workflows/print-verify/{token}',
  '/api/workflows/sources/{id}/events',
];
/** What these give a tenant does not come from its rows. */
const SAME_FOR_EVERY_TENANT = [
  '/api/access/me',
  '/api/recovery',
  ...['event-types', 'connector-types', 'source-types', 'config/schema'].map((path) => `/api/workflows/${path}`),
];

/** A reconciliation names its row in the query. The tests of reports aim it at another tenant's. */
const needsNoQuery = ({ path }) => !path.endsWith('/reports/reconciliation');

describeStore('every route in the OpenAPI document', () => {
  const bus = useBus();

  async function operations() {
    const { paths } = await bus.as(undefined).request('GET', '/api/openapi.json');
    const all = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({
        name: `${method.toUpperCase()} ${path}`,
        method: method.toUpperCase(),
        path,
        access: operation['x-access'],
        hasBody: 'requestBody' in operation,
        takesTenant: operation.parameters.some(({ name }) => name === 'tenantId'),
      })),
    );
    expect(
      all
        .filter(({ access }) => access === 'public')
        .map(({ path }) => path)
        .sort(),
    ).toEqual(PUBLIC.toSorted());
    return all.filter(({ access }) => access !== 'public');
  }
  const anyId = (path) => path.replace(/\{\w+\}/g, '1');

  it('is every route that the app serves to a caller', async () => {
    const served = bus.parts.app.routes.filter(
      ({ path }) => /^\/(api\/|metrics)/.test(path) && path !== '/api/openapi.json',
    );
    expect(served.length).toBeGreaterThan(30);
    expect((await operations()).length + PUBLIC.length).toBe(served.length);
  });

  it('refuses a caller with no key, or a wrong one', async () => {
    for (const { name, method, path } of await operations()) {
      for (const key of [undefined, 'zbk_wrong']) {
        expect((await bus.as(key).request(method, anyId(path))).status, name).toBe(401);
      }
    }
  });

  it('refuses a caller with every permission but the one it needs', async () => {
    for (const { name, method, path, access } of await operations()) {
      if (access === 'authenticated') continue;
      const lacking = await bus.tenant(PERMISSIONS.filter((permission) => permission !== access));
      expect((await lacking.request(method, anyId(path))).status, name).toBe(403);
    }
  });

  it("neither shows nor changes another tenant's rows", async () => {
    const owner = await bus.tenant();
    const ownUser = await bus.asUser({ sub: MARK, tenantId: owner.tenantId, permissions: ['*'] });
    const { ids, bodies } = await createOneOfEverything(owner, ownUser);
    ids.roles = (await bus.admin.post('/api/access/roles', { group: MARK, tenantId: owner.tenantId })).id;
    bodies['/config/apply'] = { config: { tenants: { [owner.tenantId]: { alerts: [] } } } };
    bodies['/session'] = { tenantId: owner.tenantId };
    const stranger = await bus.asUser({ sub: MARK, tenantId: 'stranger', permissions: ['*'] });
    const auditBefore = await owner.total('/api/access/audit');

    const all = (await operations()).filter(needsNoQuery);
    // Deletions come last, so that the owner's own requests still find their rows.
    const requests = all
      .toSorted((a, b) => (a.method === 'DELETE') - (b.method === 'DELETE'))
      .map((operation) => ({
        ...operation,
        url: operation.path.replace(/([\w-]+)\/\{\w+\}/g, (_match, kind) => {
          expect(ids, `${operation.name} needs a row to aim at`).toHaveProperty(kind);
          return `${kind}/${ids[kind]}`;
        }),
        body: operation.hasBody
          ? (Object.entries(bodies).find(([end]) => operation.path.endsWith(end))?.[1] ?? {})
          : undefined,
      }));

    for (const { name, method, path, url, body, access, takesTenant } of requests) {
      const reply = await stranger.request(method, takesTenant ? `${url}?tenantId=${owner.tenantId}` : url, body);
      if (path !== '/api/access/me') expect(reply.text, name).not.toContain(MARK);
      if (access === 'admin') expect(reply.status, name).toBe(403);
      else if (path.includes('{')) expect(reply.status, name).toBe(body?.tenantId ? 403 : 404);
      else if (method === 'GET') expect([200, 403], name).toContain(reply.status);
      // These touch nobody's rows but the caller's own.
      else if (
        path.startsWith('/api/me/') ||
        path.endsWith('templates/preview') ||
        name === 'DELETE /api/access/session'
      )
        expect(reply.status, name).toBe(200);
      else
        expect(reply.status === 403 || (reply.data?.count ?? reply.data?.tried) === 0, `${name}: ${reply.text}`).toBe(
          true,
        );
    }
    expect(await owner.total('/api/access/audit')).toBe(auditBefore);

    // The same requests do reach the rows when their owner makes them, so the refusals above mean something.
    for (const { name, method, url, body } of requests.filter(
      ({ access, path }) => !['platform', 'admin'].includes(access) && !path.endsWith('/session'),
    )) {
      const reply = await ownUser.request(method, url, body);
      expect([200, 409], `${name}: ${reply.text}`).toContain(reply.status);
    }
  });

  it('shows another tenant nothing in any list, summary, export or statistic, when that names no tenant', async () => {
    const [owner, strangerKey] = [await bus.tenant(), await bus.tenant()];
    const userOf = ({ tenantId }) => bus.asUser({ sub: MARK, tenantId, permissions: ['*'] });
    const [ownUser, strangerUser] = [await userOf(owner), await userOf(strangerKey)];
    const reads = (await operations()).filter(needsNoQuery).filter(({ method }) => method === 'GET');
    const lists = reads.filter(({ path }) => !path.includes('{'));
    async function readLists(caller) {
      const replies = {};
      for (const { path } of lists) {
        const { status, text } = await caller.request('GET', path);
        // The times of a series move with the clock.
        replies[path] = `${status} ${text.replace(/"at":"[^"]+"/g, '')}`;
      }
      const preview = await caller.request('POST', `${SUBSCRIPTIONS}/preview`, { events: ['task.approved'] });
      return { ...replies, preview: `${preview.status} ${preview.text}` };
    }
    // A count carries no mark, so each reply is compared with what it was before the owner had any rows.
    const readAsStrangers = async () => [await readLists(strangerKey), await readLists(strangerUser)];
    const [ownBefore, before] = [await readLists(ownUser), await readAsStrangers()];

    const { ids } = await createOneOfEverything(owner, ownUser);
    await owner.put('/api/workflows/notification-policy', { digestAt: '07:07' });
    await ownUser.put('/api/me/preferences', { locale: 'en' });
    await owner.post(`${SUBSCRIPTIONS}/${ids['event-subscriptions']}/pause`);
    await owner.publish(taskEvent({ instanceId: MARK, definitionId: MARK }));
    await owner.untilDispatched();

    // Every list that a tenant may read shows its owner something new, so each has something to leak.
    const unchanged = async () =>
      Object.entries(await readLists(ownUser))
        .filter(([path, reply]) => reply === ownBefore[path])
        .map(([path]) => path);
    const notForTenants = lists.filter(({ access }) => ['platform', 'admin'].includes(access)).map(({ path }) => path);
    await expect
      .poll(async () => new Set(await unchanged()), { interval: 200 })
      .toEqual(new Set([...notForTenants, ...SAME_FOR_EVERY_TENANT]));
    expect(await readAsStrangers()).toEqual(before);

    for (const { name, path } of reads.filter((read) => !lists.includes(read) && read.access !== 'admin')) {
      const url = path.replace(/([\w-]+)\/\{\w+\}/g, (_match, kind) => `${kind}/${ids[kind]}`);
      const { status, text } = await strangerUser.request('GET', url);
      expect([status, text.includes(MARK)], name).toEqual([404, false]);
    }
  });

  it('refuses a stale edit of anything that can be read and put, and takes one with no version', async () => {
    const owner = await bus.tenant();
    const user = await bus.asUser({ sub: MARK, tenantId: owner.tenantId, permissions: ['*'] });
    const { ids } = await createOneOfEverything(owner, user);
    ids.roles = (await bus.admin.post('/api/access/roles', { group: 'stale' })).id;
    const changes = {
      '/api/me/preferences': [{ locale: 'en' }, { locale: 'zh-CN' }],
      '/api/workflows/notification-policy': [{ digestAt: '07:00' }, { digestAt: '08:00' }],
      '/api/workflows/notification-templates/{id}': [{ title: 'a' }, { title: 'b' }],
      '/api/access/roles/{id}': [{ group: 'a' }, { group: 'b' }],
      // Both replies show the same mask.
      [`${SUBSCRIPTIONS}/{id}`]: [{ headers: { A: 'first' } }, { headers: { A: 'second' } }],
    };
    const all = await operations();
    // The list of recipients is put in bulk, by a program that owns it.
    const isRow = (path) => path !== '/api/workflows/recipients' && all.some(({ name }) => name === `GET ${path}`);
    const paths = all.filter(({ method, path }) => method === 'PUT' && isRow(path)).map(({ path }) => path);
    expect(paths).toHaveLength(13);

    for (const path of paths) {
      const api = path.includes('/roles/') ? bus.admin : user;
      const url = path.replace(/([\w-]+)\/\{\w+\}/g, (_match, kind) => `${kind}/${ids[kind]}`);
      const readTag = async () =>
        (await fetch(bus.url + url, { headers: { Authorization: `Bearer ${api.key}` } })).headers.get('etag');
      const put = async (change, tag) => (await api.request('PUT', url, change, tag && { 'If-Match': tag })).status;
      const [[first, second], read] = [changes[path] ?? [{ name: 'a' }, { name: 'b' }], await readTag()];
      const atOnce = await Promise.all([put(first, read), put(second, read)]);
      expect(atOnce.toSorted(), path).toEqual([200, 412]);
      const current = await readTag();
      expect([await put(second, read), await readTag()], path).toEqual([412, current]);
      if (path.includes('{'))
        expect((await api.request('DELETE', url, undefined, { 'If-Match': read })).status, path).toBe(
          path.includes('definitions') ? 404 : 412,
        );
      expect([await put(first, `W/${current}`), await put(second)], path).toEqual([200, 200]);
    }
  });

  it('refuses a query parameter that it does not know, even an empty one, unless that starts with _', async () => {
    const api = await bus.asUser({ sub: 1, platform: true, permissions: ['*'] });
    for (const { name, method, path } of await operations()) {
      for (const query of ['colour=red', 'colour=']) {
        const { status, issues } = await api.request(method, `${anyId(path)}?${query}`);
        expect([status, issues?.[0].path], name).toEqual([400, 'colour']);
      }
    }
    expect((await api.request('GET', '/api/access/me?_=1')).status).toBe(200);
    expect(await api.get('/api/access/keys?_page=7&tenantId=')).toMatchObject({ page: 1 });
  });

  it('leaves a public route to answer, whatever its query', async () => {
    for (const path of PUBLIC.map(anyId)) {
      const [plain, added] = [await bus.as().request('GET', path), await bus.as().request('GET', `${path}?from=scan`)];
      expect(added).toEqual(plain);
    }
  });

  it('answers nonsense with a 4xx, never a 500', async () => {
    const api = await bus.asUser({ sub: 1, platform: true, permissions: ['*'] });
    for (const { name, method, path, hasBody, takesTenant } of await operations()) {
      for (const id of ['%00', '99999999999999999999', '%ff']) {
        const url = path.replace(/\{\w+\}/g, id) + (takesTenant ? '?tenantId=%00' : '');
        expect((await api.request(method, url)).status, name).toBeLessThan(500);
      }
      for (const body of hasBody ? ['{', 'null', '"text"', '[7]', '{"__proto__":1,"ids":[1e99]}'] : []) {
        expect((await api.request(method, anyId(path), body)).status, `${name} ${body}`).toBe(400);
      }
    }
  });
});

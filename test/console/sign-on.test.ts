import { once } from 'node:events';
import { createServer, request } from 'node:http';
import express from 'express';
import { expect, it, onTestFinished } from 'vitest';
import { createBus } from '../../src/index.ts';
import { approval, PEOPLE } from '../support/approval.js';
import { withChannels } from '../support/channels.js';
import { ADMIN_KEY, apiClient, ENCRYPTION_KEY, SUBSCRIPTIONS } from '../support/client.js';
import { button, choose, dialog, field, PHONE, rows, seriousViolations, useConsole } from '../support/console.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { startSignOn } from '../support/oauth.js';
import { ownServe } from '../support/processes.js';
import { openSocket } from '../support/socket.js';

const [ROLES, ME, SESSION] = ['/api/access/roles', '/api/access/me', '/api/access/session'];
const OPERATOR = { sub: '8f1c-42', name: '运维值班', groups: ['ops'] };

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  return `http://127.0.0.1:${server.address().port}`;
}

/** The bus under /bus in a host that has a page of its own. */
async function startMounted(options = {}, provided = {}) {
  const app = express().get('/own', (incoming, response) => response.send(incoming.headers.cookie ?? ''));
  const server = createServer(app);
  const origin = await listen(server);
  const url = `${origin}/bus`;
  const [signOn, logs, decisions] = [await startSignOn(url, provided), [], []];
  const keep = (fields, message) => logs.push({ message, ...fields });
  const bus = await createBus({
    ...signOn.settings,
    database: await newDatabase(),
    adminKey: ADMIN_KEY,
    encryptionKey: ENCRYPTION_KEY,
    allowedHosts: ['127.0.0.1'],
    appLink: `${url}/#/inbox?instance={instanceId}`,
    host: { actOnTask: (input) => decisions.push(input) },
    logger: { info() {}, warn: keep, error: keep },
    ...options,
  });
  onTestFinished(() => bus.stop());
  app.use('/bus', bus.handler);
  bus.attach(server, '/bus');
  await bus.start();
  return { origin, url, signOn, logs, decisions, admin: apiClient(url, ADMIN_KEY) };
}

async function signIn(page, signOn, person, label = 'Sign in with SSO') {
  signOn.person = person;
  page.trusted = signOn.url;
  await button(page, label).click();
  await button(page, 'Continue').click();
  await page.waitForURL(({ origin }) => origin !== signOn.url);
}

async function cookieOf(page) {
  const { name, value } = (await page.context().cookies()).find((each) => each.name === 'zenith_session');
  return `${name}=${value}`;
}

describeWith(['chromium', 'initdb'], 'single sign-on across two API processes', () => {
  const open = useConsole();

  it('returns an operator to their page, names them in the audit log, and ends on both at once', async () => {
    const processes = [];
    let turn = 0;
    // A sign-in begins on one and ends on the other.
    const pick = (path) => (path.includes('/sso/start') ? 0 : path.includes('/sso/callback') ? 1 : turn++ % 2);
    const url = await listen(
      createServer((incoming, response) => {
        const { method, headers } = incoming;
        const pass = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
        const onward = request(processes[pick(incoming.url)].url + incoming.url, { method, headers }, pass);
        incoming.pipe(onward.on('error', () => response.destroy()));
      }),
    );
    const [signOn, database] = [await startSignOn(url), await newDatabase('postgres')];
    const { oidcIssuer, oidcClientId, oidcClientSecret, oidcScopes } = signOn.settings;
    const env = {
      ZENITH_ROLE: 'api',
      ZENITH_PUBLIC_URL: url,
      ZENITH_OIDC_ISSUER: oidcIssuer,
      ZENITH_OIDC_CLIENT_ID: oidcClientId,
      ZENITH_OIDC_CLIENT_SECRET: oidcClientSecret,
      ZENITH_OIDC_SCOPES: oidcScopes,
    };
    processes.push(await ownServe(database, env), await ownServe(database, env));
    const { api } = processes[0];
    const role = await api.post(ROLES, { group: 'ops', permissions: ['*'] });
    const statusOnEach = (Cookie) =>
      Promise.all(
        processes.map(async (each) => (await apiClient(each.url).request('GET', ME, undefined, { Cookie })).status),
      );

    const page = await open(`${url}/#/access?tab=roles`);
    page.provoked = 401;
    expect(await seriousViolations(page)).toEqual([]);
    await signIn(page, signOn, OPERATOR);
    await button(page, 'Add a role').click();
    await field(page, 'Group').fill('staff');
    await button(dialog(page), 'Save').click();
    await rows(page).getByText('Only the inbox').waitFor();
    expect(await api.list('/api/access/audit', { targetType: 'role' })).toMatchObject([
      { actor: 'user 8f1c-42 (运维值班)' },
      { actor: 'admin key' },
    ]);

    const first = await cookieOf(page);
    expect(await statusOnEach(first)).toEqual([200, 200]);
    await button(page, 'Sign out').click();
    await button(page, 'Sign in with SSO').waitFor();
    expect(await statusOnEach(first)).toEqual([401, 401]);

    // The provider still knows them, and asks nothing.
    await button(page, 'Sign in with SSO').click();
    await rows(page).first().waitFor();
    const second = await cookieOf(page);
    const socket = await openSocket(processes[1].url, { headers: { Cookie: second }, origin: url });
    socket.send('{"type":"auth"}');
    await socket.until('ready');
    await api.delete(`${ROLES}/${role.id}`);
    await api.post(ROLES, { group: 'ops', permissions: ['*'] });
    expect([await statusOnEach(second), await socket.closed]).toEqual([[401, 401], 4401]);
    await page.getByText('Your session has ended').waitFor();
  });
});

describeWith(['chromium'], 'single sign-on under a prefix in a host', () => {
  const open = useConsole();

  it("takes an approver from a mail's link on a phone to their card, and to nothing else", async () => {
    const claims = { oidcUserClaim: 'sub', oidcGroupsClaim: 'realm_access.roles' };
    const { url, signOn, admin, decisions } = await startMounted(claims, { inIdToken: false });
    await admin.post(ROLES, { group: 'staff' });
    const { smtp } = await withChannels(admin);
    const flow = approval({ settings: { notifyChannels: { email: true } } });
    await admin.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
    await admin.untilIdle();
    const [link] = /http:\S+/.exec(smtp.mails[0].text);

    const page = await open(link, { ...PHONE, locale: 'zh-CN' });
    await signIn(page, signOn, { sub: String(PEOPLE.finance), realm_access: { roles: ['staff'] } }, '使用单点登录');
    await button(page, '同意').click();
    await button(dialog(page), '同意').click();
    await page.getByText('已同意').waitFor();
    expect([page.url(), decisions]).toMatchObject([link, [{ userId: PEOPLE.finance, decision: 'approve' }]]);
    const next = approval({ title: '实时送达' });
    await admin.publish([next.created(), next.task('created', 1, PEOPLE.finance)]);
    await page.getByText('实时送达').waitFor();

    const Cookie = await cookieOf(page);
    for (const path of [SUBSCRIPTIONS, ROLES, '/api/access/tenants', '/metrics'])
      expect((await apiClient(url).request('GET', path, undefined, { Cookie })).status, path).toBe(403);
  });

  it('says why it refuses: no role, an unverified address, a provider that is down', async () => {
    const { url, signOn, admin, logs } = await startMounted({ oidcUserClaim: 'email' });
    await admin.post(ROLES, { group: 'ops', permissions: ['*'] });
    const verified = { ...OPERATOR, email: 'ops@example.com', email_verified: true };
    for (const [person, words] of [
      [{ ...verified, groups: ['guests'] }, 'None of your groups has a role'],
      [{ ...verified, email_verified: false }, 'has not been verified'],
      [OPERATOR, 'did not say who you are'],
    ]) {
      const page = await open(`${url}/#/jobs`);
      await signIn(page, signOn, person);
      await page.getByText(words).waitFor();
      expect([
        page.url(),
        (await page.context().cookies(`${url}/`)).filter(({ name }) => name.startsWith('zenith')),
      ]).toEqual([`${url}/#/jobs`, []]);
    }

    const [inside, outside] = [await open(`${url}/#/jobs`), await open(url)];
    await signIn(inside, signOn, verified);
    await inside.getByRole('heading', { name: 'Jobs' }).waitFor();
    await signOn.stop();
    await button(outside, 'Sign in with SSO').click();
    await outside.getByText('cannot be reached').waitFor();
    expect(logs.at(-1)).toMatchObject({
      message: 'The sign-on provider cannot be reached',
      error: expect.stringContaining('fetch failed'),
    });
    await inside.reload();
    await inside.getByRole('heading', { name: 'Jobs' }).waitFor();
  });

  /** One sign-in as a member of `ops`, without the console. Gives where it ended, and what was logged. */
  async function trySignIn(options, provided, person = OPERATOR) {
    const { url, signOn, admin, logs } = await startMounted(options, provided);
    await admin.post(ROLES, { group: 'ops' });
    signOn.person = person;
    const { request: browser } = await open(url);
    let address = `${url}/api/access/sso/start`;
    while (!address.includes('#')) {
      const method = address.includes('/interaction/') ? 'POST' : 'GET';
      address = new URL((await browser.fetch(address, { method, maxRedirects: 0 })).headers().location, address).href;
    }
    return { fault: /signInFault=(\w+)/.exec(address)?.[1], logs };
  }

  const ROLE_KEYS = 'urn:zitadel:iam:org:project:roles';
  const WITHOUT_GROUPS = { client: { scope: 'openid profile email' } };

  it.each([
    [
      'roles as the keys of an object',
      { oidcGroupsClaim: ROLE_KEYS },
      {},
      { sub: '1', [ROLE_KEYS]: { ops: { 7: 'a' } } },
    ],
    ['a client for Basic only', {}, { client: { token_endpoint_auth_method: 'client_secret_basic' } }, OPERATOR],
    ['a client for the body only', {}, { client: { token_endpoint_auth_method: 'client_secret_post' } }, OPERATOR],
    [
      "a groups scope that is another client's",
      { oidcScopes: undefined, oidcGroupsClaim: 'realm_access.roles' },
      WITHOUT_GROUPS,
      { sub: '1', realm_access: { roles: ['ops'] } },
    ],
  ])('signs in with %s', async (_name, options, provided, person) => {
    expect(await trySignIn(options, provided, person)).toEqual({ fault: undefined, logs: [] });
  });

  it.each([
    ['a scope that is refused', {}, WITHOUT_GROUPS, 'refused', /invalid_scope.*ZENITH_OIDC_SCOPES/],
    ['a scope that is missing', { oidcScopes: 'profile' }, {}, 'no_role', /no groups.*ZENITH_OIDC_SCOPES/],
    ['a wrong secret', { oidcClientSecret: 'wrong' }, {}, 'refused', /ZENITH_OIDC_CLIENT_SECRET/],
    ['HS256', {}, { algorithms: ['HS256', 'RS256'] }, 'refused', /HS256.*RS256/],
    ['an issuer without its slash', {}, { issuerPath: '/realm/' }, 'refused', /\/realm\\".*\/realm\/\\"/],
  ])('logs the cause of %s', async (_name, options, provided, fault, logged) => {
    const result = await trySignIn(options, provided);
    expect([result.fault, JSON.stringify(result.logs)]).toEqual([fault, expect.stringMatching(logged)]);
  });

  it('gives no role for a key that is false, or for a group of the same name under another parent', async () => {
    for (const groups of [{ ops: false }, ['/subsidiary/ops']])
      expect((await trySignIn({}, {}, { sub: '1', groups })).fault).toBe('no_role');
  });

  it("keeps a session to one tenant at a time, to the bus's own pages, and to 12 hours", async () => {
    const { origin, url, signOn, admin } = await startMounted();
    await admin.post(ROLES, { group: 'ops', tenantId: 'a', permissions: ['workflow:job:view'] });
    await admin.post(ROLES, { group: 'keys', tenantId: 'b', permissions: ['workflow:key:view'] });
    const page = await open(url);
    await signIn(page, signOn, { ...OPERATOR, groups: ['ops', 'keys'] });
    // The list of jobs may refresh between the switch and the reload, and b's role may not read it.
    page.provoked = 403;
    await choose(page, page, 'Signed in to', 'b');
    await page.getByRole('link', { name: 'Access' }).waitFor();

    const Cookie = await cookieOf(page);
    const send = (method, path, body, headers) => apiClient(url).request(method, path, body, { Cookie, ...headers });
    expect((await send('GET', ME)).data).toMatchObject({
      tenantId: 'b',
      permissions: ['workflow:key:view'],
      platform: false,
    });
    expect((await send('PUT', SESSION, { tenantId: null }, { Origin: origin })).status).toBe(403);
    for (const headers of [{}, { Origin: 'null' }, { Origin: 'http://127.0.0.1:1' }])
      expect((await send('DELETE', SESSION, undefined, headers)).message).toContain("console's own pages");
    expect((await send('GET', ME, undefined, { 'Sec-Fetch-Site': 'same-site' })).status).toBe(403);
    const socket = await openSocket(url, { headers: { Cookie }, origin: 'http://127.0.0.1:1' });
    socket.send('{"type":"auth"}');
    expect(await socket.closed).toBe(4401);

    const cookie = (await page.context().cookies()).find(({ name }) => name === 'zenith_session');
    expect(cookie).toMatchObject({ path: '/bus/', httpOnly: true, sameSite: 'Strict' });
    expect(Math.round((cookie.expires - Date.now() / 1000) / 3600)).toBe(12);
    expect(await (await page.request.get(`${origin}/own`)).text()).not.toContain('zenith');
  });

  it('returns only to its own pages, and finishes only the sign-in that this browser began', async () => {
    const { origin, url, signOn, admin } = await startMounted();
    await admin.post(ROLES, { group: 'ops', permissions: ['*'] });
    const page = await open(url);
    await signIn(page, signOn, OPERATOR);
    await page.getByRole('heading', { name: 'Overview' }).waitFor();
    const start = (returnTo) => `${url}/api/access/sso/start?${new URLSearchParams({ returnTo })}`;
    for (const returnTo of [
      `${origin}/own#/jobs`,
      '../own#/jobs',
      '//127.0.0.1:1/bus/#/jobs',
      '/\\127.0.0.1:1/#/jobs',
    ]) {
      await page.goto(start(returnTo));
      await page.waitForURL(`${url}/#/overview`);
    }

    const follow = async (address) => (await page.request.get(address, { maxRedirects: 0 })).headers().location;
    const callback = await follow(await follow(start('#/jobs')));
    const elsewhere = await fetch(callback, { redirect: 'manual' });
    expect([elsewhere.headers.get('location'), elsewhere.headers.getSetCookie()]).toEqual([
      `${url}/#/?signInFault=expired`,
      [],
    ]);
    expect(await follow(callback.replace(/(state=[^&]+)/, '$1x'))).toBe(`${url}/#/jobs?signInFault=refused`);
    const withOtherNonce = (await follow(start('#/jobs'))).replace('nonce=', 'nonce=x');
    expect(await follow(await follow(withOtherNonce))).toBe(`${url}/#/jobs?signInFault=refused`);
  });
});

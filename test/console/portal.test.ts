import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { launchBrowser, openPage } from '../support/browser.js';
import { signToken, useBus } from '../support/bus.js';
import { button, dialog, field, PHONE, seriousViolations } from '../support/console.js';
import { describeWith } from '../support/needs.js';
import { FRAMEWORKS, usePortals } from '../support/portal.js';
import { startTcpProxy } from '../support/proxy.js';

const MARKUP = '<img src=x onerror="document.title=1"></b><script>document.title=2</script>&amp;';
const LOST = /net::ERR_|WebSocket connection/;

describeWith(['chromium'], "the inbox in a company's portal", () => {
  const startPortal = usePortals();
  const running = {};
  const decisions = [];
  const bus = useBus(async () => {
    running.portal = await startPortal();
    function actOnTask(input) {
      decisions.push(input);
      return running.engine?.(input);
    }
    return {
      allowedOrigins: [running.portal.url],
      appLink: 'https://oa.example.com/{instanceId}',
      host: { actOnTask },
    };
  });
  beforeAll(async () => {
    running.browser = await launchBrowser();
  });
  afterAll(() => running.browser?.close());

  /** A new tenant, whose manager is signed in to the portal. The browser reaches the bus by a network that can be cut. */
  async function setUp(header = 'plain HTML', portal = running.portal) {
    const [api, network] = [await bus.tenant(), await startTcpProxy(Number(new URL(bus.url).port))];
    onTestFinished(() => network.close());
    const claims = { sub: String(PEOPLE.manager), tenantId: api.tenantId };
    Object.assign(portal, { header, busUrl: `http://127.0.0.1:${network.port}`, claims: () => claims });
    [decisions.length, running.engine] = [0, undefined];

    async function offer(fields, task) {
      const flow = approval(fields);
      await api.publish([flow.created(), flow.task('created', 1, PEOPLE.manager, task)]);
      await api.untilIdle();
      return flow;
    }
    /** The test fails if the page logs an error that `page.provoked` does not match. */
    async function open(options) {
      const page = await openPage(running.browser, 'about:blank', options);
      page.removeAllListeners('request');
      page.connections = 0;
      page.on('websocket', (socket) =>
        socket.on('framereceived', ({ payload }) => payload === '{"type":"ready"}' && page.connections++),
      );
      onTestFinished(async () => {
        await page.context().close();
        expect(page.problems.filter((problem) => !page.provoked?.test(problem))).toEqual([]);
      });
      await page.goto(portal.url);
      return page;
    }
    return { api, portal, network, claims, offer, open, user: await bus.asUser(claims) };
  }

  const bell = (page) => page.getByRole('button', { name: /^(Inbox|我的消息)/ });
  const card = (page, text) => page.locator('article', { hasText: text });
  const untilConnected = (page, times = 1) => expect.poll(() => page.connections).toBeGreaterThanOrEqual(times);
  const untilUnread = (page, count) => expect.poll(() => page.locator('output').innerText()).toBe(String(count));

  /** Changes what the portal's `/token` gives and presses in one step, so that no reading notices the change first. */
  const pressAfter = (page, name, token) =>
    button(dialog(page), name).evaluate((pressed, next) => {
      const { fetch } = globalThis;
      globalThis.token = next;
      globalThis.fetch = async (url, options) =>
        url === '/token' && globalThis.token !== undefined ? new Response(globalThis.token) : fetch(url, options);
      pressed.click();
    }, token);

  it.each(FRAMEWORKS)('in %s shows a card as it comes, with its markup as text, and decides it', async (framework) => {
    const { api, open } = await setUp(framework);
    const page = await open();
    await bell(page).click();
    await page.getByText('Nothing is waiting for you.').waitFor();
    await untilConnected(page);

    const flow = approval({ title: MARKUP, formData: { amount: 0 }, settings: { cardFields: ['amount'] } });
    const events = JSON.stringify([flow.created(), flow.task('created', 1, PEOPLE.manager, { nodeName: MARKUP })]);
    await api.publish(events.replace('"amount":0', '"amount":90071992547409931.10'));
    await untilUnread(page, 1);
    await card(page, MARKUP).waitFor();
    expect((await card(page, MARKUP).locator('dd').allInnerTexts()).join().replaceAll(',', '')).toBe(
      `申请人${MARKUP}90071992547409931.10`,
    );
    await button(page, 'Approve').click();
    await field(page, 'Comment').fill('Within budget');
    expect([await page.locator('zenith-inbox img, zenith-inbox script').count(), await page.title()]).toEqual([
      0,
      'Portal',
    ]);
    await button(dialog(page), 'Approve').click();
    await page.getByText('Your decision has been recorded.').waitFor();
    await card(page, MARKUP).getByText('Approved').waitFor();
    expect(decisions).toMatchObject([{ instanceId: flow.instanceId, decision: 'approve', comment: 'Within budget' }]);
  });

  it.each(FRAMEWORKS)('in %s outlives its token, and catches up after the network drops', async (framework) => {
    const { portal, network, claims, offer, open } = await setUp(framework);
    portal.claims = () => ({ ...claims, exp: Math.ceil(Date.now() / 1000) + 2 });
    const page = await open();
    page.provoked = /status of 401|net::ERR_|WebSocket connection/;
    await untilConnected(page);
    await untilConnected(page, 2);
    portal.claims = () => claims;
    await bell(page).click();
    await offer({ title: 'After the token' });
    await card(page, 'After the token').waitFor();

    network.down = true;
    network.cut();
    await page.getByRole('alert').getByText('The service cannot be reached.').waitFor();
    await offer({ title: 'While away' });
    expect(await page.locator('article').count()).toBe(1);
    const before = page.connections;
    network.down = false;
    await untilConnected(page, before + 1);
    await card(page, 'While away').waitFor();
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });

  it.each(FRAMEWORKS)('in %s clears in one tab what is read in another', async (framework) => {
    const { offer, open } = await setUp(framework);
    for (const title of ['One', 'Two', 'Three']) await offer({ title });
    const [reader, other] = [await open(), await open()];
    await untilConnected(other);
    await button(other, 'Inbox: 3 unread, 3 to approve').waitFor();

    await bell(reader).click();
    await reader.getByRole('tab', { name: 'Notifications (3)' }).click();
    await button(card(reader, 'Two'), 'Mark as read').click();
    await untilUnread(other, 2);
    expect(await bell(other).innerText()).toBe('2');
    await button(reader, 'Mark all as read').click();
    await untilUnread(other, 0);
  });

  it('sends a decision once, though its token is refused first and its button is pressed twice', async () => {
    const { offer, open } = await setUp();
    await offer();
    const page = await open();
    page.provoked = /status of 401/;
    await bell(page).click();
    await button(page, 'Approve').click();
    const expired = await signToken({ sub: '1', exp: 1 });
    const statuses = [];
    page.on('response', (response) => response.url().endsWith('/approve') && statuses.push(response.status()));
    await page.route(
      '**/approve',
      (route) => route.continue({ headers: { ...route.request().headers(), authorization: `Bearer ${expired}` } }),
      { times: 1 },
    );
    const engine = {};
    running.engine = () => new Promise((resolve) => Object.assign(engine, { resolve }));
    await button(dialog(page), 'Approve').click();
    await expect.poll(() => decisions).toHaveLength(1);
    await button(dialog(page), 'Approve').click({ force: true });
    engine.resolve();
    await page.getByText('Your decision has been recorded.').waitFor();
    expect(statuses).toEqual([401, 200]);
  });

  it("leaves another card's dialog alone when a slow decision ends", async () => {
    const { offer, open } = await setUp();
    for (const title of ['Slow', 'Next']) await offer({ title });
    const page = await open();
    const engine = {};
    running.engine = () => new Promise((resolve) => Object.assign(engine, { resolve }));
    await bell(page).click();
    await button(card(page, 'Slow'), 'Approve').click();
    await button(dialog(page), 'Approve').click();
    await expect.poll(() => decisions).toHaveLength(1);
    await button(dialog(page), 'Close').click();
    await button(card(page, 'Next'), 'Reject').click();
    await field(page, 'Comment').fill('Half');
    engine.resolve();
    await page.getByText('Your decision has been recorded.').waitFor();
    expect(await field(page, 'Comment').inputValue()).toBe('Half');
  });

  it("asks again when the portal's answer is not a token", async () => {
    const { open } = await setUp();
    const page = await open();
    await untilConnected(page);
    await page.route('**/token', (route) => route.fulfill({ body: '<h1>服务维护中</h1>\n<p>' }));
    await page.evaluate(() => {
      document.querySelector('zenith-inbox').getToken = () => fetch('/token').then((reply) => reply.text());
    });
    await bell(page).click();
    await page.getByText('Your sign-in cannot be checked just now.').waitFor();
    await page.unroute('**/token');
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });

  it('says that a decision whose answer was lost may have been made, and then what became of it', async () => {
    const { network, offer, open } = await setUp();
    await offer();
    const page = await open();
    page.provoked = LOST;
    await bell(page).click();
    await button(page, 'Approve').click();
    running.engine = () => {
      network.down = true;
      network.cut();
    };
    await button(dialog(page), 'Approve').click();
    await dialog(page).getByText('may or may not have been done').waitFor();
    await button(dialog(page), 'Close').click();
    network.down = false;
    await page.getByText('Approved', { exact: true }).waitFor();
    expect(decisions).toHaveLength(1);
  });

  it('refuses a card that changed under its dialog, and has no buttons on one that is only a link', async () => {
    const { api, offer, open } = await setUp();
    const fields = { title: 'Laptops', settings: { cardFields: ['amount'] } };
    const { instanceId } = await offer({ ...fields, formData: { amount: 100 } });
    await offer({ title: 'Needs a signature' }, { linkOnly: true });
    const page = await open();
    page.provoked = /status of 409/;
    await bell(page).click();
    await card(page, 'Needs a signature').getByRole('link', { name: 'Open in the approval system' }).waitFor();
    expect(await card(page, 'Needs a signature').getByRole('button').count()).toBe(0);

    await button(page, 'Approve').click();
    const revised = approval({ ...fields, instanceId, formData: { amount: 900 } });
    await api.publish({ ...revised.task('urged', 1, PEOPLE.manager), instance: revised.created().instance });
    await page.getByText('Changed since the last card: amount').waitFor();
    await button(dialog(page), 'Approve').click();
    await dialog(page).getByRole('alert').getByText('changed').waitFor();
    expect([await dialog(page).locator('dd').last().innerText(), decisions]).toEqual(['100', []]);
  });

  it('shows nothing once the person has signed out, and returns when they sign in', async () => {
    const { portal, claims, offer, open } = await setUp();
    await offer({ title: 'Private' });
    portal.claims = () => ({ ...claims, exp: Math.ceil(Date.now() / 1000) + 2 });
    const page = await open();
    page.provoked = /status of 401/;
    await bell(page).click();
    await card(page, 'Private').waitFor();
    portal.claims = undefined;
    await page.getByText('Sign in again to see your inbox.').waitFor();
    expect([await page.locator('article').count(), await page.locator('output').innerText()]).toEqual([0, '0']);
    portal.claims = () => claims;
    await page.evaluate(() => dispatchEvent(new Event('online')));
    await card(page, 'Private').waitFor();
  });

  it.each([
    ['another person', { sub: '77' }],
    ['the same id in another tenant', { tenantId: 'other' }],
  ])("sends no decision once the portal's token is that of %s, and drops the old inbox", async (_, other) => {
    const { claims, offer, open } = await setUp();
    await offer({ title: 'Private' });
    const page = await open();
    await untilConnected(page);
    await bell(page).click();
    await button(page, 'Approve').click();
    const writes = [];
    page.on('request', (request) => request.method() === 'POST' && writes.push(request.url()));
    await pressAfter(page, 'Approve', await signToken({ ...claims, ...other }));
    await button(page, 'Inbox: 0 unread, 0 to approve').waitFor();
    expect([writes, decisions, await page.getByText('Private').count()]).toEqual([[], [], 0]);
    await untilConnected(page, 2);
  });

  it('sends no decision after a sign-out, though its token is still good, and keeps the comment unseen', async () => {
    const { offer, open } = await setUp();
    await offer({ title: 'Private' });
    const page = await open();
    await bell(page).click();
    await button(page, 'Reject').click();
    await field(page, 'Comment').fill('Too dear');
    await pressAfter(page, 'Reject', '');
    await page.getByText('Private').first().waitFor({ state: 'detached' });
    expect(decisions).toEqual([]);
    await page.evaluate(() => {
      globalThis.token = undefined;
      dispatchEvent(new Event('online'));
    });
    expect(await field(page, 'Comment').inputValue()).toBe('Too dear');
  });

  it.each([
    [504, { status: 504, error: 'Gateway Timeout', message: '' }],
    [502, 'Bad Gateway'],
    [200, { code: 401, msg: 'Sign in' }],
  ])("does not take a gateway's JSON with the status %i for the answer to a decision", async (status, json) => {
    const { offer, open } = await setUp();
    await offer();
    const page = await open();
    page.provoked = /status of 50/;
    const headers = { 'Access-Control-Allow-Origin': '*' };
    await page.route('**/approve', (route) => route.fulfill({ status, headers, body: JSON.stringify(json) }));
    await bell(page).click();
    await button(page, 'Approve').click();
    await button(dialog(page), 'Approve').click();
    await dialog(page).getByText('may or may not have been done').waitFor();
  });

  it('works by keyboard alone, asks why for a rejection, and keeps a comment from a stray Escape', async () => {
    const { offer, open } = await setUp();
    await offer();
    const page = await open();
    await untilUnread(page, 1);
    const focused = () => page.locator('zenith-inbox :focus');
    async function press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
    }
    const untilFocused = (text) => expect.poll(() => focused().innerText()).toContain(text);

    await press('Tab', 'Enter');
    await dialog(page).waitFor();
    await press('Tab', 'ArrowRight');
    await button(page, 'Mark all as read').waitFor();
    await press('Home', 'Tab', 'Tab');
    await untilFocused('Reject');
    await press('Enter');
    await field(page, 'Comment').waitFor();
    await press('Tab', 'Tab', 'Enter');
    await page.getByText('Say why you reject it.').waitFor();
    await page.keyboard.type('Too dear');
    await press('Escape');
    await untilFocused('Keep editing');
    expect(await seriousViolations(page)).toEqual([]);
    await press('Enter');
    await button(page, 'Discard').waitFor({ state: 'detached' });
    await press('Tab', 'Tab', 'Enter');
    await untilFocused('Rejected');
    expect(decisions).toMatchObject([{ decision: 'reject', comment: 'Too dear' }]);
    await press('Escape');
    await expect.poll(() => focused().getAttribute('aria-expanded')).toBe('false');
  });

  it('fits a phone, turns its pages, and takes the colours that it is given', async () => {
    const { api, open } = await setUp();
    const flows = Array.from({ length: 21 }, (_, index) => approval({ title: `${'W'.repeat(150)} no. ${index}.` }));
    await api.publish(flows.flatMap((flow) => [flow.created(), flow.task('created', 1, PEOPLE.manager)]));
    await api.untilIdle();
    const page = await open(PHONE);
    await page.evaluate(() => document.body.style.setProperty('--zenith-accent', 'rgb(11, 95, 85)'));
    await bell(page).tap();
    await button(page, 'Next').tap();
    await expect.poll(() => page.locator('article').count()).toBe(1);
    const widths = await page.getByRole('tabpanel').evaluate((list) => [list.clientWidth, list.scrollWidth]);
    const colour = await button(page, 'Approve').evaluate((each) => getComputedStyle(each).backgroundColor);
    expect([widths, colour, await seriousViolations(page)]).toEqual([[390, 390], 'rgb(11, 95, 85)', []]);

    await button(page, 'Approve').tap();
    await button(dialog(page), 'Approve').tap();
    await page.getByText('Page 2 of 2').waitFor();
    await page.getByRole('tab', { name: 'Approvals (20)' }).waitFor();
  });

  it("saves a person's channels, quiet hours, zone and language, and takes back a change that fails", async () => {
    const { network, open, user } = await setUp();
    const page = await open({ timezoneId: 'Europe/Berlin' });
    page.provoked = LOST;
    await bell(page).click();
    await page.getByRole('tab', { name: 'Settings' }).click();
    for (const name of ['To approve SMS', 'One mail a day for my to-dos', 'My own quiet hours'])
      await page.getByRole('switch', { name }).click();
    await page.getByLabel('From').fill('20:30');
    await page.getByLabel('Until').fill('07:15');
    await page.keyboard.press('Enter');
    await expect
      .poll(() => user.get('/api/me/preferences'))
      .toMatchObject({
        todo: { sms: false, email: true },
        digest: true,
        quietHours: { start: '20:30', end: '07:15' },
        timeZone: 'Europe/Berlin',
      });
    await page.getByLabel('My time zone').selectOption('Asia/Tokyo');
    await page.getByLabel('My language').selectOption('zh-CN');
    await page.getByRole('tab', { name: '设置' }).waitFor();
    expect(await user.get('/api/me/preferences')).toMatchObject({ timeZone: 'Asia/Tokyo', locale: 'zh-CN' });
    expect(await seriousViolations(page)).toEqual([]);

    network.down = true;
    network.cut();
    await page.getByRole('switch', { name: '待办 邮件' }).click();
    await page.getByRole('status').getByText('无法连接到服务').waitFor();
    await page.getByRole('switch', { name: '待办 邮件', checked: true }).waitFor();
  });

  const framing = (path) => `<iframe src="${bus.url}${path}"></iframe>`;

  it('can be framed and given a new token, while the console cannot be framed', async () => {
    const { portal, claims, offer, open } = await setUp();
    await offer({ title: 'In a frame' });
    portal.header = framing('/inbox.html#lang=zh') + framing('/');
    const page = await open();
    page.provoked = /frame-ancestors/;
    const frame = page.frameLocator('iframe >> nth=0');
    await frame.getByText('登录已失效').waitFor();
    async function giveToken(given) {
      const src = `${bus.url}/inbox.html#token=${await signToken(given)}`;
      await page.evaluate((next) => document.querySelector('iframe').setAttribute('src', next), src);
    }
    await giveToken(claims);
    await button(card(frame, 'In a frame'), 'Approve').click();
    await giveToken({ ...claims, sub: '77' });
    await frame.getByText('Nothing is waiting for you.').waitFor();
    expect(await frame.getByText('In a frame').count()).toBe(0);
    expect(page.problems).toEqual([expect.stringContaining(`"frame-ancestors 'self'"`)]);
  });

  it('gives nothing to an origin that is not listed, though it has a good token', async () => {
    const { portal, claims, offer, open } = await setUp('React', await startPortal());
    await offer({ title: 'Private' });
    const page = await open();
    page.provoked = /CORS policy|net::ERR_FAILED|response code: 403|frame-ancestors/;
    await bell(page).click();
    await page.getByText('The service cannot be reached.').waitFor();
    await expect.poll(() => page.problems.join()).toMatch(/WebSocket.*403/);
    expect([await page.locator('article').count(), page.connections]).toEqual([0, 0]);

    portal.header = framing(`/inbox.html#token=${await signToken(claims)}`);
    await page.reload();
    await expect.poll(() => page.problems.join()).toContain('frame-ancestors');
    expect(await page.frameLocator('iframe').locator('zenith-inbox').count()).toBe(0);
  });
});

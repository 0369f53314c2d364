import { expect, it } from 'vitest';
import { approval, PEOPLE, twoRounds } from '../support/approval.js';
import { goTo, settled } from '../support/browser.js';
import { receiver, signToken, subscribed } from '../support/bus.js';
import { CONNECTORS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { button, choose, describeConsole, dialog, rows, seriousViolations } from '../support/console.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const byEventId = ({ json }) => ({
  status: { ok: 200, dead: 400, unknown: 500 }[json.eventId.split('-')[0]],
  body: MARKUP,
});
const eventsNamed = (...ids) => ids.map((eventId) => taskEvent({ eventId, instanceId: eventId }));

const decisions = [];
const host = { actOnTask: (input) => decisions.push(input) };

describeConsole('working in the console', { host }, (bus, openAs, open) => {
  it('shows a recovery on every page, until an operator ends it', async () => {
    await bus.sql('update zenith_bus.installation set recovering = true, restored_at = now()');
    const page = await openAs(bus.admin, '/jobs');
    const banner = page.getByRole('alert').filter({ hasText: 'Recovering from a restore' });
    await button(banner, 'End the recovery').click();
    await button(dialog(page), 'End the recovery').click();
    await banner.waitFor({ state: 'detached' });
    expect(await bus.admin.get('/api/recovery')).toMatchObject({ recovering: false });
  });

  it("opens a tenant's timeline from a link that names only the instance", async () => {
    const [api, flow] = [await bus.tenant(), approval()];
    await api.publish(flow.created());
    const page = await openAs(api, `/events?timeline.instanceId=${flow.instanceId}`);
    await expect.poll(() => dialog(page).innerText()).toContain('Submitted by 申请人');
    page.provoked = 404;
    await goTo(page, '/events?timeline.instanceId=none');
    await expect.poll(() => dialog(page).innerText()).toContain('No such instance');
  });

  it('finds an approval, tells its story from one request, and exports it', async () => {
    const api = await bus.tenant();
    await api.publish([...twoRounds({ serialNo: 'CG-Story' }).events, approval().created()]);
    await api.untilIdle();
    const page = await openAs(api, '/approvals?keyword=story');
    const asked = new Set();
    await button(page, 'Timeline').waitFor();
    page.on('request', (request) => asked.add(new URL(request.url()).pathname.replace(/\d+/, 'N')));
    await button(page, 'Timeline').click();
    await expect
      .poll(() => dialog(page).innerText())
      .toMatch(
        /Round 1.*部门审批: approved by 部门经理: 同意.*transferred to 财务主管 by 财务经理.*Round 2.*金额: 25800 → 19800/s,
      );
    expect([...asked].filter((path) => /\/(events|notifications|N)\b/.test(path))).toEqual([
      '/api/workflows/instances/N/timeline',
    ]);

    await button(dialog(page), 'Notifications: 2').click();
    await dialog(page).getByText('Notification · To approve · 5').waitFor();
    const [download] = await Promise.all([page.waitForEvent('download'), button(dialog(page), 'Export').click()]);
    expect(download.suggestedFilename()).toBe('approval-CG-Story.zip');
  });

  it('signs in, creates a subscription, tests it and reveals its secret, by keyboard alone', async () => {
    const [api, server] = [await bus.tenant(), await receiver(() => ({ body: '收到' }))];
    const page = await open(bus.url);
    page.provoked = 40;
    const { keyboard } = page;
    async function tabTo(target) {
      // Found once, since finding by role reads the whole page.
      const handle = await target.waitFor().then(() => target.elementHandle());
      for (let presses = 0; presses < 80; presses += 1) {
        if (await handle.evaluate((element) => element === document.activeElement)) return;
        await keyboard.press('Tab');
      }
      throw new Error(`Tab never reached ${target}`);
    }
    const press = (target, key = 'Enter') => tabTo(target).then(() => keyboard.press(key));
    const type = (target, text) =>
      tabTo(target)
        .then(() => keyboard.press('Control+A'))
        .then(() => keyboard.insertText(text));

    await type(page.getByLabel('API key or token'), 'zbk_wrong');
    await keyboard.press('Enter');
    await page.getByText('unknown or revoked').waitFor();
    await type(page.getByLabel('API key or token'), ` ${api.key} `);
    await keyboard.press('Enter');
    await page.getByText('Three steps to a first delivery').waitFor();

    await tabTo(page.getByRole('menu').first());
    await press(page.getByRole('link', { name: 'Event subscriptions' }));
    await press(button(page, 'New subscription'));
    await type(page.getByLabel('Name', { exact: true }), 'ERP');
    await type(page.getByLabel('URL', { exact: true }), 'http://127.0.0.2/');
    await press(page.getByRole('checkbox', { name: 'Task approved' }), 'Space');
    await press(button(page, 'Save'));
    await page.locator('.ant-form-item', { hasText: 'URL' }).getByText('is not a public address').waitFor();
    await type(page.getByLabel('URL', { exact: true }), server.url);
    await keyboard.press('Enter');

    await press(button(page, 'Test'));
    await press(button(page, 'Send the test'));
    await page.getByText('The test succeeded').waitFor();
    await dialog(page).getByText('收到').waitFor();
    await keyboard.press('Escape');

    await press(button(page, 'More'));
    await expect.poll(() => page.evaluate(() => document.activeElement.textContent)).toBe('Secret and verification');
    await keyboard.press('Enter');
    await press(button(page, 'Reveal'));
    const [{ id, events }] = await api.list(SUBSCRIPTIONS);
    await page.getByText((await api.get(`${SUBSCRIPTIONS}/${id}/secret`)).secret).waitFor();
    expect(events).toEqual(['task.approved']);
    expect(await seriousViolations(page)).toEqual([]);
  });

  it('filters deliveries by each status column, keeps that through a reload, and repairs them in every way', async () => {
    const { api, server } = await subscribed(bus, byEventId, { maxAttempts: 1 });
    await api.publish(eventsNamed('ok-1', 'dead-1', 'dead-2', 'dead-3', 'dead-4'));
    await api.untilIdle();
    server.answer = () => 200;
    const page = await openAs(api, '/subscriptions');
    await button(page, 'Deliveries').click();
    const drawer = page.getByRole('dialog', { name: /Deliveries/ });
    const row = (eventId) => rows(drawer).filter({ hasText: eventId }).first();
    const sentSince = async (count) => (await server.untilRequests(5 + count)) && server.eventIds().slice(5);

    await button(row('dead-1'), 'Retry').click();
    expect(await sentSince(1)).toEqual(['dead-1']);
    await button(row('ok-1'), 'Retry').focus();
    await page.getByText('The job has already succeeded.').first().waitFor();
    await button(row('ok-1'), 'Redeliver').click();
    // Until the question shows, the last dialog is the drawer, which has such buttons too.
    await page.getByText('It will get a second copy').waitFor();
    await button(dialog(page), 'Redeliver').click();
    expect((await sentSince(2))[1]).toBe('ok-1');
    await api.untilIdle();

    await choose(page, drawer, 'This attempt', 'Failed');
    await expect.poll(() => rows(drawer).count()).toBe(4);
    await choose(page, drawer, 'Current job', 'Needs a person');
    await page.reload();
    await expect.poll(() => rows(drawer).count()).toBe(3);

    for (const eventId of ['dead-2', 'dead-3']) await row(eventId).getByRole('checkbox').check();
    await button(drawer, 'Retry selected').click();
    await page.getByText('2 done.').waitFor();

    await button(drawer, 'Replay by filter').click();
    await button(page, 'Preview').click();
    await page.getByText('1 would be sent').waitFor();
    expect(await api.jobs({ status: 'dead' })).toHaveLength(1);
    await button(page, 'Send 1').click();
    await page.getByText('1 queued').waitFor();
    expect((await sentSince(5)).slice(2).sort()).toEqual(['dead-2', 'dead-3', 'dead-4']);
  });

  it('settles unconfirmed deliveries each way, sending only after a warning', async () => {
    const { api, server } = await subscribed(bus, byEventId);
    await api.publish(eventsNamed('unknown-arrived', 'unknown-again', 'unknown-cancel'));
    await api.untilIdle();
    server.answer = () => 200;
    const page = await openAs(api, '/attention');
    const row = (eventId) => rows(page).filter({ hasText: eventId });

    await button(row('unknown-arrived'), 'It arrived').click();
    await page.getByLabel('How do you know?').fill('seen in their ledger');
    await button(page, 'Confirm').click();
    await row('unknown-arrived').waitFor({ state: 'detached' });
    await button(row('unknown-again'), 'Send again').click();
    await dialog(page).getByText('could make it act twice').waitFor();
    expect(server.requests).toHaveLength(3);
    await button(dialog(page), 'Send again').click();
    await row('unknown-again').waitFor({ state: 'detached' });
    await button(row('unknown-cancel'), 'Give up').click();
    await button(dialog(page), 'Give up').click();

    await page.getByText('Nothing needs you').waitFor();
    await api.untilIdle();
    expect(server.eventIds().slice(3)).toEqual(['unknown-again']);
    expect(
      (await api.jobs({ jobType: 'webhook_delivery' })).map(({ status, repairs }) => [status, repairs[0].note]),
    ).toEqual([
      ['cancelled', null],
      ['success', null],
      ['success', 'seen in their ledger'],
    ]);
  });

  it('sets up a connector, and an automation that uses it, with no JSON typed', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    const page = await openAs(api, '/connectors');
    page.provoked = 400;
    const fill = (label, text) => dialog(page).getByLabel(label, { exact: true }).last().fill(text);
    await button(page, 'New connector').click();
    await fill('Name', 'ERP');
    await fill('Code', 'erp');
    await fill('Base URL', `${server.url}/api`);
    await choose(page, dialog(page), 'Authentication', 'Bearer');
    await fill('Token', 'erp-token');
    await button(page, 'Save').click();
    await rows(page).getByText('ERP', { exact: true }).waitFor();
    await button(page, 'Edit').click();
    expect(await page.getByLabel('Timeout, in milliseconds').getAttribute('placeholder')).toBe('As before');
    await button(page, 'Save').click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await api.list(CONNECTORS)).toMatchObject([{ hasCredentials: true, config: { authType: 'bearer' } }]);

    await goTo(page, '/automations');
    await button(page, 'New rule').click();
    await fill('Name', 'Sync');
    await fill('Definition', 'purchase');
    await button(page, 'Send an in-app message').click();
    await fill('Title', '{{titel}}');
    await button(page, 'Call a webhook').click();
    await fill('URL', '/orders/{{instanceId}}');
    await choose(page, dialog(page), 'Connector', 'ERP · HTTP');
    await button(page, 'Add a field').click();
    await fill('Name', 'amount');
    await fill('Value', '{{formData.amount}}');
    await button(page, 'Move up').last().click();
    await button(page, 'Save').click();
    await page.locator('.ant-form-item', { hasText: 'Title' }).getByText('is not a variable').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await fill('Title', '{{title}}');
    await button(page, 'Save').click();
    await rows(page).getByText('Call a webhook → Send an in-app message').waitFor();

    await api.publish(approval({ instanceId: 5, formData: { amount: 12 } }).ended('approved'));
    expect(await server.untilRequests(1)).toMatchObject([
      { url: '/api/orders/5', body: '{"amount":12}', headers: { authorization: 'Bearer erp-token' } },
    ]);
  });

  it('sets a filter and an order, rotates the secret, and sends missed events', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    await api.publish(eventsNamed('missed', 'filtered'));
    await api.untilIdle();
    const subscription = await api.subscribe(server.url);
    const page = await openAs(api, '/subscriptions');
    const fromMenu = (name) =>
      button(page, 'More')
        .click()
        .then(() => page.getByRole('menuitem', { name }).click());

    await button(page, 'Edit').click();
    await page.getByText('Filter and body').click();
    await page.getByLabel('Only events that satisfy').fill('event.eventId == "missed"');
    await page.getByText('Order and confirmation').click();
    await page.getByLabel("Keep each instance's events in order").click();
    await button(page, 'Save').click();
    await expect.poll(() => api.subscription(subscription)).toMatchObject({ ordering: 'instance' });

    await fromMenu('Secret and verification');
    await button(page, 'Rotate').click();
    await page.getByText('Both will sign for a day').waitFor();
    await button(dialog(page), 'Rotate').click();
    await page.getByText('The old secret also signs until').waitFor();
    await page.reload();

    await fromMenu('Send missed events');
    await button(page, 'Preview').click();
    await button(page, 'Send 1').click();
    expect((await server.untilRequests(1))[0].json.eventId).toBe('missed');
  });

  it("keeps a filter's focus and text, and goes back a page when the last one loses its rows", async () => {
    const { api, server } = await subscribed(bus, byEventId, { name: 'ERP' });
    await api.subscribe(server.url, { name: 'CRM' });
    const page = await openAs(api, '/subscriptions?pageSize=1&page=2');
    const search = page.getByLabel('Search name or URL');
    await search.fill('payroll');
    await search.press('Enter');
    await page.getByText('Nothing matches these filters.').waitFor();
    expect(await search.evaluate((input) => input === document.activeElement)).toBe(true);
    await page.goBack();
    await expect.poll(() => search.inputValue()).toBe('');

    await rows(page).getByText('ERP', { exact: true }).waitFor();
    await button(page, 'More').click();
    await page.getByRole('menuitem', { name: 'Delete' }).click();
    await button(dialog(page), 'Delete').click();
    await rows(page).getByText('CRM', { exact: true }).waitFor();
  });

  it('does not offer to send on a preview whose filter was changed while it was counted', async () => {
    const { api } = await subscribed(bus, byEventId, { maxAttempts: 1 });
    await api.publish(eventsNamed('dead-1', 'ok-1', 'ok-2'));
    await api.untilIdle();
    const page = await openAs(api, '/subscriptions?deliveries.of=all');
    const held = new Promise((resolve) => page.route('**/replay', resolve, { times: 1 }));
    await button(page, 'Replay by filter').click();
    await button(page, 'Preview').click();
    const counting = page.locator('form[aria-busy=true]');
    await counting.waitFor();
    await choose(page, dialog(page), 'Which deliveries', 'Those that succeeded (a second copy)');
    await (await held).continue();
    await counting.waitFor({ state: 'detached' });

    expect(await button(page, 'Send 1').count()).toBe(0);
    await button(page, 'Preview').click();
    await button(page, 'Send 2').waitFor();
  });

  it('lists a job of a type that it has no word for, and offers that type as a filter', async () => {
    const api = await bus.tenant();
    await api.publish(eventsNamed('ok-1'));
    await api.untilIdle();
    await bus.sql(`update zenith_bus.job_history set job_type = 'fax_send' where tenant_id = $1`, api.tenantId);
    const page = await openAs(api, '/jobs');
    expect(await rows(page).first().innerText()).toContain('fax_send');
    await page.getByRole('combobox', { name: 'Type' }).click();
    await page.getByRole('option', { name: 'fax_send' }).waitFor();
  });

  it('saves notification settings from their forms', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/notifications?tab=definitions');
    await button(page, 'Add a definition').click();
    await page.getByLabel('Definition id').fill('leave');
    await page.getByLabel('Notify by email').click();
    await button(page, 'Save').click();
    await rows(page).getByText('In-app · Email').waitFor();

    await goTo(page, '/notifications?tab=policy');
    await page.getByLabel('Urge Email').click();
    await page.getByLabel('Quiet hours').click();
    await button(page, 'Save').click();
    await expect
      .poll(() => api.get('/api/workflows/notification-policy'))
      .toMatchObject({ kinds: { urge: { email: true, sms: false } }, quietHours: { start: '22:00' } });
  });

  it('shows an end user on a phone a card as it comes, and approves it', async () => {
    const api = await bus.tenant();
    const key = await signToken({ sub: String(PEOPLE.manager), tenantId: api.tenantId });
    const page = await open(`${bus.url}/#token=${key}`, {
      locale: 'zh-CN',
      viewport: { width: 375, height: 667 },
      isMobile: true,
    });
    await page.getByText('暂无待办').waitFor();
    expect(page.url()).not.toContain(key);

    const flow = approval({ title: MARKUP, formData: { 金额: 25800 }, settings: { cardFields: ['金额'] } });
    await api.publish([flow.created(), flow.task('created', 1, PEOPLE.manager)]);
    await page.getByText(MARKUP).waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await button(page, '同意').click();
    await page.getByLabel('审批意见').fill('可以');
    await button(dialog(page), '同意').click();
    await page.getByText('已同意').waitFor();
    expect(decisions).toEqual([
      {
        instanceId: flow.instanceId,
        taskId: 1,
        userId: PEOPLE.manager,
        decision: 'approve',
        comment: '可以',
        formData: { 金额: 25800 },
      },
    ]);
  });

  it('shows markup as text, long numbers whole, and times in the zone of the browser', async () => {
    const { api } = await subscribed(bus, byEventId, { name: MARKUP });
    const instance = { title: MARKUP, status: 'running', initiatorId: 1 };
    const event = JSON.stringify(taskEvent({ eventId: 'ok-1', occurredAt: '2026-03-01T15:30:00Z', instance }));
    await api.publish(event.replace(/}$/, ',"n":9007199254740993,"m":10.50}'));
    await api.untilIdle();

    const page = await openAs(api, '/events', { timezoneId: 'Asia/Shanghai' });
    expect(await rows(page).innerText()).toMatch(/2026-03-01 23:30:00.*<img src=x/s);
    await goTo(page, '/subscriptions?deliveries.of=all');
    await button(page, 'Details').click();
    await dialog(page)
      .getByText(/"n": 9007199254740993,\s+"m": 10\.50/)
      .waitFor();
    await dialog(page).getByText(`HTTP 200 ${MARKUP}`).waitFor();
    expect(await page.locator('img').count()).toBe(0);
  });

  it("switches language and theme on the same page, and gives the server's complaints in Chinese", async () => {
    const page = await openAs(await bus.tenant(), '/subscriptions?keyword=abc');
    page.provoked = 400;
    await button(page, 'Dark theme').click();
    await button(page, '中文').click();
    await page.getByRole('heading', { name: '事件订阅' }).waitFor();
    await settled(page);
    expect(await page.getByLabel('搜索名称或地址').inputValue()).toBe('abc');
    expect(await page.evaluate(() => getComputedStyle(document.body).colorScheme)).toBe('dark');

    await button(page, '新建订阅').click();
    await page.getByLabel('名称', { exact: true }).fill('长'.repeat(65));
    await page.getByLabel('URL', { exact: true }).fill('/relative');
    await page.getByRole('checkbox', { name: '节点', exact: true }).check();
    await button(page, '保存').click();
    await page.getByText(/最多.*64/).waitFor();
  });
});

import { expect, it } from 'vitest';
import { goTo } from '../../support/browser.js';
import { subscribed } from '../../support/bus.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../../support/client.js';
import { button, choose, describeConsole, dialog, field, rows, untilClosed } from '../../support/console.js';
import { startVendor } from '../../support/vendors.js';
import { POLICY, RECIPIENTS } from '../../support/with-chat.js';

const RULES = '/api/workflows/automations';

async function expectRefusedTwice(page) {
  page.provoked = 412;
  for (let count = 0; count < 2; count += 1) {
    const [reply] = await Promise.all([
      page.waitForResponse((each) => each.request().method() === 'PUT'),
      button(page, 'Save').click(),
    ]);
    expect(reply.status()).toBe(412);
    await page.getByText('Somebody else has changed this').waitFor();
    await page.locator('form[aria-busy=true]').waitFor({ state: 'detached' });
  }
}

describeConsole('a save in the console', {}, (bus, openAs) => {
  it("keeps somebody else's changes to a subscription, and the audit log tells both", async () => {
    const { api, server, subscription } = await subscribed(bus);
    const path = `${SUBSCRIPTIONS}/${subscription.id}`;
    const page = await openAs(api, '/subscriptions');
    await button(page, 'Edit').click();
    await field(page, 'Description').fill('Mine');
    await api.put(path, { url: `${server.url}/theirs`, enabled: false, secret: 'MARKER-secret' });
    await expectRefusedTwice(page);
    expect(await api.get(path)).toMatchObject({ description: null, url: `${server.url}/theirs`, enabled: false });

    await page.reload();
    await button(page, 'Edit').click();
    await field(page, 'Description').fill('Mine');
    await button(page, 'Save').click();
    await untilClosed(page);
    expect(await api.get(path)).toMatchObject({ description: 'Mine', url: `${server.url}/theirs`, enabled: false });

    await goTo(page, '/access?tab=audit');
    await button(rows(page).filter({ hasText: 'enabled' }), 'Details').click();
    await expect.poll(() => dialog(page).innerText()).toMatch(/enabled\s+true → false/);
    expect(await dialog(page).innerText()).toMatch(/secret\s+Changed; its value is not kept/);
    expect(JSON.stringify(await api.list('/api/access/audit'))).not.toContain('MARKER');
  });

  it("keeps somebody else's changes to a rule and to the policy, which reopens as it is by then", async () => {
    const api = await bus.tenant();
    const actions = [{ type: 'webhook', url: 'http://127.0.0.1:1/mine' }];
    const { id } = await api.post(RULES, { name: 'Pay', definitionId: 1, trigger: 'approved', actions });
    const page = await openAs(api, '/automations');
    await button(page, 'Edit').click();
    await dialog(page).getByLabel('Name', { exact: true }).first().fill('Renamed');
    const theirs = { status: 'disabled', actions: [{ type: 'webhook', url: 'http://127.0.0.1:1/theirs' }] };
    await api.put(`${RULES}/${id}`, theirs);
    await expectRefusedTwice(page);
    expect(await api.get(`${RULES}/${id}`)).toMatchObject({ name: 'Pay', ...theirs });

    await page.reload();
    await goTo(page, '/notifications?tab=policy');
    await page.getByLabel('Region of phone numbers').fill('SG');
    await api.put(POLICY, { digestAt: '07:15' });
    await expectRefusedTwice(page);
    expect(await api.get(POLICY)).toMatchObject({ phoneRegion: 'CN', digestAt: '07:15' });
    await goTo(page, '/jobs');
    await api.put(POLICY, { phoneRegion: 'HK' });
    await goTo(page, '/notifications?tab=policy');
    expect(await page.getByLabel('Region of phone numbers').inputValue()).toBe('HK');
  });

  it.each([
    ['recipients', RECIPIENTS, 'Add a recipient', {}],
    ['definitions', '/api/workflows/definitions', 'Add a definition', {}],
    ['templates', '/api/workflows/sms-templates', 'Add a template', { providerTemplate: 'SMS_1' }],
  ])('does not add over one of the %s that exists', async (tab, path, add, fields) => {
    const api = await bus.tenant();
    await api.put(`${path}/7`, { name: 'First', ...fields });
    const page = await openAs(api, `/notifications?tab=${tab}`);
    page.provoked = 409;
    await button(page, add).click();
    // `all` does not wait for the form.
    await field(page, 'Name').waitFor();
    for (const input of await dialog(page).locator('input[aria-required=true]').all()) await input.fill('7');
    await field(page, 'Name').fill('Second');
    await button(page, 'Save').click();
    await dialog(page).getByText('has this id. Edit that one.').waitFor();
    expect((await api.get(`${path}/7`)).name).toBe('First');
  });

  it("names a recipient's changed contact details in the audit log, and not their values", async () => {
    const api = await bus.tenant();
    await api.put(`${RECIPIENTS}/7`, { email: 'before@example.com' });
    await api.put(`${RECIPIENTS}/7`, { email: 'after@example.com' });
    const entries = await api.list('/api/access/audit');
    expect(entries[0].details.changes).toEqual([{ field: 'email' }]);
    expect(JSON.stringify(entries)).not.toContain('example.com');
  });

  it('makes one subscription when it is pressed again after a lost reply, and refuses two headers of one name', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/subscriptions');
    page.provoked = 'lost';
    await button(page, 'New subscription').click();
    await field(page, 'Name').fill('ERP');
    await field(page, 'URL').fill('http://127.0.0.1:1/');
    await page.getByRole('checkbox', { name: 'Tasks', exact: true }).check();
    await page.getByText('Advanced', { exact: true }).click();
    for (const value of ['1', '2']) {
      await button(page, 'Add a header').click();
      await field(page, 'Name').fill('X-Team');
      await field(page, 'Value').fill(value);
    }
    await button(page, 'Save').click();
    await page.getByText('Nothing was done').waitFor();
    await page.getByText('Two rows are named X-Team').waitFor();
    await field(page, 'Name').fill('X-Site');

    const loseReply = async (route) => {
      if (route.request().method() !== 'POST') return route.continue();
      await route.fetch();
      await route.abort();
    };
    await page.route('**/event-subscriptions', loseReply);
    await button(page, 'Save').click();
    await page.getByText('may or may not have been done').waitFor();
    await page.unroute('**/event-subscriptions');
    await button(page, 'Save').click();
    await untilClosed(page);
    expect((await api.list(SUBSCRIPTIONS)).map(({ headers }) => Object.keys(headers).length)).toEqual([2]);
  });

  it("changes an SMS connector's provider, and removes stored credentials", async () => {
    const api = await bus.tenant();
    const sms = await api.post(CONNECTORS, (await startVendor('aliyun')).connector);
    const page = await openAs(api, '/connectors');
    await button(page, 'Edit').click();
    await choose(page, dialog(page), '* Provider', 'Twilio');
    await field(page, 'From number').fill('+15005550006');
    await field(page, 'Account SID').fill('AC1');
    await field(page, 'Auth Token').fill('token');
    await button(page, 'Save').click();
    await untilClosed(page);
    const { config } = await api.get(`${CONNECTORS}/${sms.id}`);
    expect([config.provider, config.signName]).toEqual(['twilio', undefined]);
    await api.delete(`${CONNECTORS}/${sms.id}`);

    const http = await api.post(CONNECTORS, {
      name: 'ERP',
      code: 'erp',
      type: 'http',
      config: { baseUrl: 'http://127.0.0.1:1', authType: 'bearer' },
      credentials: { token: 'old' },
    });
    await page.reload();
    await button(page, 'Edit').click();
    await choose(page, dialog(page), 'Authentication', 'None');
    await page.getByRole('switch', { name: /Remove the stored credentials/ }).click();
    await button(page, 'Save').click();
    await untilClosed(page);
    expect((await api.get(`${CONNECTORS}/${http.id}`)).hasCredentials).toBe(false);
  });
});

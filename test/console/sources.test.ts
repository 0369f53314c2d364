import { expect, it } from 'vitest';
import { receiver } from '../support/bus.js';
import { CONNECTORS, SOURCES } from '../support/client.js';
import { button, choose, describeConsole, dialog, field, fill, save, seriousViolations } from '../support/console.js';
import { API_TOKEN, startZenithAdmin, WEBHOOK_SECRET } from '../support/zenith-admin.js';

describeConsole('sources in the console', {}, (bus, openAs) => {
  async function beginSource(baseUrl) {
    const api = await bus.tenant();
    const config = { baseUrl, authType: 'bearer' };
    await api.post(CONNECTORS, { name: 'Engine', code: 'e', type: 'http', config, credentials: { token: API_TOKEN } });
    const page = await openAs(api, '/sources');
    await button(page, 'New source').click();
    await fill(page, { Name: 'Ours' });
    await choose(page, dialog(page), '* Connector', 'Engine · HTTP');
    return { api, page };
  }

  it('connects Zenith Admin, says what is missing, and previews its approvals', async () => {
    const engine = await startZenithAdmin(receiver);
    await engine.submit({ amount: 25_800 }, [4]);
    const { page } = await beginSource(engine.server.url);
    await fill(page, { 'Webhook secret': WEBHOOK_SECRET });
    await save(page);
    await page.getByText(`${bus.url}${SOURCES}/`).waitFor();
    await button(page, 'Test').click();
    await dialog(page).getByText('It has no enabled subscription').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await page.keyboard.press('Escape');
    await button(page, 'Edit').click();
    await button(page, 'Preview on its latest instances').click();
    await dialog(page).getByText('{"amount":25800}').waitFor();
  });

  it("maps a definition of Camunda's, and keeps it through an edit", async () => {
    const { api, page } = await beginSource((await receiver(() => 503)).url);
    await choose(page, dialog(page), 'Engine', 'Camunda 7');
    await button(page, 'Add a definition').click();
    await fill(page, {
      'Process definition key': 'travel',
      Title: '去{{formData.city}}',
      'Variables that Approve sets': '{"ok": 1',
    });
    await button(page, 'Save').click();
    await dialog(page).getByText('This is not a JSON object').waitFor();
    await fill(page, { 'Variables that Approve sets': '{"ok": 1}', 'Variables that Reject sets': '{"ok": 0}' });
    expect(await seriousViolations(page)).toEqual([]);
    await save(page);
    await page.getByText('Failing').waitFor();

    await button(page, 'Edit').click();
    await field(page, 'Title').fill('');
    await save(page);
    const [{ config }] = await api.list(SOURCES);
    expect(config).toMatchObject({
      pollSec: 2,
      definitions: { travel: { title: null, approve: { ok: 1 }, reject: { ok: 0 } } },
    });
  });
});

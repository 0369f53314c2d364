import { expect, it } from 'vitest';
import { goTo } from '../../support/browser.js';
import { signToken, subscribed } from '../../support/bus.js';
import { button, describeConsole, dialog, field, rows } from '../../support/console.js';

describeConsole('errors in the console', {}, (bus, openAs, open) => {
  it('open the folded section that they are in, and go once they are corrected', async () => {
    const { api } = await subscribed(bus);
    const page = await openAs(api, '/subscriptions', { viewport: { width: 1360, height: 600 } });
    page.provoked = 400;
    await button(page, 'Edit').click();
    const [section, filter] = [page.getByText('Filter and body'), field(page, 'Only events that satisfy')];
    await section.click();
    await filter.fill('amount >');
    await section.click();
    await field(page, 'Name').scrollIntoViewIfNeeded();
    await button(page, 'Save').click();
    await page.getByText('Nothing was done. See the marked fields.').waitFor();
    const marked = page.locator('.ant-form-item-has-error');
    await marked.waitFor();
    const { y } = await marked.boundingBox();
    expect([y > 0, y < 500]).toEqual([true, true]);
    await filter.fill('');
    await marked.waitFor({ state: 'detached' });
    expect(await page.getByText('Nothing was done').count()).toBe(0);
  });

  it("are in the reader's words, and never a library's", async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/access', { locale: 'zh-CN' });
    page.provoked = 400;
    await button(page, '新建密钥').click();
    await field(page, '名称').fill('长'.repeat(200));
    await page.getByRole('checkbox', { name: '全部权限' }).check();
    await button(page, '保存').click();
    await expect
      .poll(() => page.locator('.ant-form-item-explain-error').allInnerTexts())
      .toEqual([expect.stringMatching(/^[^a-z]*最多[^a-z]*$/i)]);
    const expired = bus.as(await signToken({ sub: '1', exp: 1 }));
    expect((await expired.request('GET', '/api/access/me', undefined, { 'Accept-Language': 'zh-CN' })).message).toMatch(
      /^[^a-z]*已过期[^a-z]*$/i,
    );
  });

  it('tell an approver that their link has expired, and ask for no key', async () => {
    const page = await open(`${bus.url}/#/inbox?token=${await signToken({ sub: '1', exp: 1 })}`);
    page.provoked = 401;
    expect([await page.locator('h1').innerText(), await page.locator('input').count()]).toEqual([
      'This link has expired',
      0,
    ]);
  });

  it('are forestalled when one revokes the last admin key, which is their own', async () => {
    const page = await openAs(await bus.tenant(), '/jobs');
    // The warning is worded at the click, from a list of all keys that is read beside the table's.
    const [allKeys] = await Promise.all([page.waitForResponse(/\/keys\?pageSize=200/), goTo(page, '/access')]);
    await allKeys.finished();
    await button(rows(page), 'Revoke').click();
    await expect.poll(() => dialog(page).innerText()).toMatch(/signed in with it.*last key that has every permission/);
  });

  it('do not blank the page for a mistyped link', async () => {
    const page = await openAs(await bus.tenant(), '/jobs?job=summary&page=x');
    expect([await page.locator('h1').innerText(), await page.getByRole('dialog').count()]).toEqual(['Jobs', 0]);
  });
});

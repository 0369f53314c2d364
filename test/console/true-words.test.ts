// What the console says of a form, a row or an action is what will happen.
import { expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { goTo } from '../support/browser.js';
import { signToken, subscribed } from '../support/bus.js';
import { JOBS, SUBSCRIPTIONS, taskEvents } from '../support/client.js';
import { button, choose, describeConsole, dialog, field, PHONE, rows, save } from '../support/console.js';

const events = ['instance.approved'];
const approved = (fields) =>
  approval({ formData: { sum: 1.005 }, definitionName: 'Purchase', ...fields }).ended('approved');
const host = { actOnTask: ({ comment }) => (comment === 'lost' ? Promise.reject(new Error('lost')) : undefined) };

describeConsole('the words of the console', { host }, (bus, openAs, open) => {
  it('warn beside Save of a template that fails, and show an XML body before and after it is sent', async () => {
    const { api, server } = await subscribed(bus, undefined, { events });
    await api.publish(approved());
    const page = await openAs(api, '/subscriptions');
    await button(page, 'Edit').click();
    await page.getByText('Filter and body').click();
    await choose(page, dialog(page), 'Body format', 'XML');
    await field(page, 'Body template').fill('<a>{{formData.sun}}</a>');
    const warning = page.locator('.ant-drawer-footer').getByText('fails for 1 of the latest 1');
    await warning.waitFor();
    await field(page, 'Body template').fill('<a id="{{instanceId}}">{{formData.sum | round: 2}}</a>');
    await page.getByRole('region', { name: 'Preview' }).getByText('>1.01</a>').waitFor();
    await warning.waitFor({ state: 'detached' });
    await save(page);

    await button(page, 'Test').click();
    await dialog(page).getByText('<a id="0"></a>').waitFor();
    expect(server.requests).toHaveLength(1);
    await page.keyboard.press('Escape');

    await api.publish(approved({ title: 'Later', serialNo: '采购-2' }));
    await api.untilIdle();
    await goTo(page, '/approvals');
    await choose(page, page, 'Definition', 'Purchase (purchase)');
    await button(rows(page).filter({ hasText: 'Later' }), 'Timeline').click();
    await page.getByRole('button', { name: /^Jobs: 1/ }).click();
    await button(page, 'What was sent').click();
    await dialog(page).getByText('>1.01</a>').waitFor();
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export').click()]);
    expect(download.suggestedFilename()).toBe('approval-采购-2.zip');
  });

  it('count what an action touches, keep a ticked row current, and refuse a second "Send again"', async () => {
    const { api, server, subscription } = await subscribed(bus, () => 500);
    await api.publish(taskEvents(3));
    const [first, second] = await api.untilJobs({ status: 'dead' }, 3);
    const page = await openAs(api, '/jobs?status=dead');
    page.provoked = 409;
    await page.getByRole('checkbox', { name: 'Select all' }).first().check();
    await api.post(`${JOBS}/${first.id}/cancel`);
    await rows(page).getByText('Cancelled').waitFor();
    await button(page, 'Give up').click();
    await dialog(page).getByText('Give up on 2 jobs?').last().waitFor();
    await button(dialog(page), 'Back').click();

    await goTo(page, `/jobs?job=${second.id}`);
    await button(dialog(page), 'Send again').click();
    await dialog(page).getByText('It may already have arrived').last().waitFor();
    await api.post(`${JOBS}/${second.id}/retry`);
    await api.untilIdle();
    await button(dialog(page), 'Send again').click();
    await page.getByText('has been tried again since you saw it').waitFor();
    expect(server.requests).toHaveLength(4);

    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    await api.publish(taskEvents(2));
    await api.untilDispatched();
    await goTo(page, '/subscriptions');
    await page.getByRole('switch').click();
    await page.getByText('will be skipped: 2').waitFor();
  });

  it('say who gets a wording, and let a viewer open it and a rule', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/notifications?tab=wording');
    await button(page, 'Add a template').click();
    await dialog(page).getByText('Only people whose own language is set to English').waitFor();
    await field(page, 'Title').fill('Mine');
    await save(page);

    const actions = [{ type: 'sendMessage', title: 'Mine' }];
    await api.post('/api/workflows/automations', { name: 'n', definitionId: 1, trigger: 'approved', actions });
    const viewer = await bus.tenant(['workflow:automation:view', 'workflow:notification:view'], api.tenantId);
    for (const route of ['/automations', '/notifications?tab=wording']) {
      const shown = await openAs(viewer, route);
      await button(shown, 'View').click();
      const title = dialog(shown).locator('input[value=Mine]');
      expect([await title.isDisabled(), await button(shown, 'Save').count()]).toEqual([true, 0]);
    }
  });

  it('tell an approver the zone, what became of a decision, and that they have signed out', async () => {
    const api = await bus.tenant();
    const flows = [approval(), approval()];
    await api.publish(flows.flatMap((flow) => [flow.created(), flow.task('created', 1, PEOPLE.manager)]));
    await api.untilIdle();
    const token = await signToken({ sub: String(PEOPLE.manager), tenantId: api.tenantId });
    const page = await open(`${bus.url}/#/inbox?page=3&token=${token}`, { ...PHONE, timezoneId: 'Asia/Kolkata' });
    // Signing out forgets the token, so a refresh that starts before the page unloads gets a 401.
    page.provoked = [502, 401];
    await page.getByText('Times in UTC+5:30').waitFor();
    async function approve(comment) {
      await button(page, 'Approve').first().click();
      await field(page, 'Comment').fill(comment);
      await button(dialog(page), 'Approve').click();
    }
    await approve('fine');
    await page.getByText('Your decision has been recorded.').waitFor();
    await expect.poll(() => button(page, 'Approve').count()).toBe(1);
    await approve('lost');
    await page.getByText('Decision not confirmed').waitFor();
    await page.reload();
    await button(page, 'Sign out').click();
    await page.getByText('You have signed out').waitFor();
    expect(await page.getByText('admin key').count()).toBe(0);
  });
});

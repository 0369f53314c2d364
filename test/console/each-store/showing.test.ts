import { expect, it } from 'vitest';
import { approval } from '../../support/approval.js';
import { goTo } from '../../support/browser.js';
import { receiver, subscribed } from '../../support/bus.js';
import { JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../../support/client.js';
import { button, chooseMore, describeConsole, dialog, field, rows, untilClosed } from '../../support/console.js';
import { deferred, until } from '../../support/wait.js';

const WEBHOOKS = { jobType: 'webhook_delivery' };
const RULES = '/api/workflows/automations';

describeConsole('what the console shows', { retryBaseMs: 600_000 }, (bus, openAs) => {
  it("applies a tenant that was typed without Enter, and takes a definition's name for its id", async () => {
    const api = await bus.tenant();
    await api.put('/api/workflows/definitions/41', { name: '采购审批' });
    const page = await openAs(bus.admin, '/jobs');
    await page.getByRole('combobox', { name: 'All tenants' }).fill(` ${api.tenantId} `);
    await page.getByRole('link', { name: 'Event subscriptions' }).click();
    // A form knows a definition only once they are read, which makes this filter a choice.
    await page.getByRole('combobox', { name: 'Definition', exact: true }).waitFor();
    await button(page, 'New subscription').click();
    await dialog(page).getByText(`It is the tenant ${api.tenantId}'s alone.`).waitFor();
    await field(page, 'Definition').fill('采购审批');
    await field(page, 'Name').fill('ERP');
    await field(page, 'URL').fill('http://127.0.0.1:1/');
    await page.getByRole('checkbox', { name: 'Tasks', exact: true }).check();
    await button(page, 'Save').click();
    await untilClosed(page);
    expect(await api.list(SUBSCRIPTIONS)).toMatchObject([{ tenantId: api.tenantId, definitionId: 41 }]);

    await goTo(page, '/automations');
    const definitions = page.waitForResponse(/\/definitions\?pageSize=200/);
    await button(page, 'New rule').click();
    await (await definitions).finished();
    await field(page, 'Definition').fill('41');
    await button(page, 'Save').click();
    await dialog(page).getByText(`That is the tenant ${api.tenantId}'s. Name that tenant above`).waitFor();
  });

  it('sends as missed what a disable skipped, but not what may have arrived', async () => {
    const answer = ({ json }) => (json.eventId === 'doubt' ? 500 : 429);
    const { api, server, subscription } = await subscribed(bus, answer, { receiverDeduplicates: true });
    await api.publish(['refused', 'doubt'].map((eventId) => taskEvent({ eventId })));
    await api.untilJobs({ ...WEBHOOKS, status: 'retrying' }, 2);
    const toggle = (enabled) => api.patch(`${SUBSCRIPTIONS}/${subscription.id}/toggle`, { enabled });
    await toggle(false);
    await bus.sql(`update zenith_bus.job_queue set run_at = now() where status = 'retrying'`);
    await api.untilIdle();
    await toggle(true);
    server.answer = () => 200;

    const page = await openAs(api, '/subscriptions');
    await chooseMore(page, page, 'Send missed events');
    await button(page, 'Preview').click();
    await page.getByText('Left out: 1 may already have arrived').waitFor();
    await button(page, 'Send 1').click();
    expect((await server.untilRequests(3))[2].json.eventId).toBe('refused');
  });

  it('says that a replay does not hurry a waiting job, sends one now, and lists those not yet attempted', async () => {
    const { api, server, subscription } = await subscribed(bus, () => 429, { ordering: 'instance' });
    await api.publish([...taskEvents(2, { instanceId: 'one' }), taskEvent({ instanceId: 'other' })]);
    await api.untilJobs({ ...WEBHOOKS, status: 'retrying' }, 2);
    const filters = `deliveries.of=${subscription.id}&deliveries.instanceId=one`;
    const page = await openAs(api, `/subscriptions?${filters}`);
    await page.getByText('Not attempted yet: 1').waitFor();

    await goTo(page, `/subscriptions?${filters}&deliveries.jobStatus=retrying`);
    await button(page, 'Replay by filter').click();
    await button(page, 'Preview').click();
    await page.getByText('Nothing would be sent.').waitFor();
    await page.getByText('1 are already waiting').waitFor();
    await page.keyboard.press('Escape');
    server.answer = () => 200;
    await button(page, 'Send now').click();
    expect((await server.untilRequests(4)).slice(2).map(({ json }) => json.instanceId)).toEqual(['one', 'one']);
    expect(await api.list('/api/access/audit', { action: 'job.sendNow' })).toHaveLength(1);
  });

  it("drops a test's result while the next is under way, and shows that it is busy", async () => {
    const { api, server } = await subscribed(bus);
    const page = await openAs(api, '/subscriptions');
    await button(page, 'Test').click();
    const send = page.getByRole('button', { name: 'Send the test' });
    await send.click();
    await page.getByText('The test succeeded').waitFor();
    const answer = deferred();
    server.answer = () => answer.promise;
    await send.click();
    await server.untilRequests(2);
    await page.getByText('The test succeeded').waitFor({ state: 'detached' });
    await expect.poll(() => send.getAttribute('class')).toContain('ant-btn-loading');
    answer.resolve(500);
    await dialog(page).getByText('500', { exact: true }).waitFor();
  });

  it("says what a dead job holds back, and that a deleted subscription's cannot be sent", async () => {
    const { api, subscription } = await subscribed(bus, () => 400, { ordering: 'instance', maxAttempts: 1 });
    await api.publish([...taskEvents(3, { instanceId: 'one' }), taskEvent()]);
    await api.untilJobs({ status: 'dead' }, 2);
    const page = await openAs(api, '/attention');
    await page.getByText('Later jobs of its instance: 2').waitFor();
    await goTo(page, '/jobs?status=dead');
    await page.getByRole('checkbox', { name: 'Select all' }).check();
    await api.delete(`${SUBSCRIPTIONS}/${subscription.id}`);
    await button(page, 'Send again').click();
    await page.locator('.ant-message-warning', { hasText: 'Nothing was done.' }).waitFor();

    const [{ id }] = await api.jobs({ status: 'dead' });
    page.provoked = 409;
    await goTo(page, `/jobs?job=${id}`);
    await button(dialog(page), 'Send again').click();
    await page.getByText('Its subscription has been deleted').waitFor();
  });

  it('does not offer to send again a cancelled job whose late answer was 200', async () => {
    const answer = deferred();
    const { api, server } = await subscribed(bus, () => answer.promise);
    await api.publish();
    await server.untilRequests(1);
    const [{ id }] = await api.jobs(WEBHOOKS);
    await api.post(`${JOBS}/${id}/cancel`);
    answer.resolve(200);
    await until(async () => (await api.get(`${JOBS}/${id}`)).hasArrived);
    const page = await openAs(api, `/jobs?job=${id}`);
    await dialog(page).getByText('Arrived after the cancel').waitFor();
    expect(await button(dialog(page), 'Send again').getAttribute('aria-disabled')).toBe('true');
  });
});

describeConsole('the runs page', {}, (bus, openAs) => {
  it('says that the retry of a run uses the rule as it was', async () => {
    const [api, server] = [await bus.tenant(), await receiver(() => 400)];
    const actions = [{ type: 'webhook', url: server.url }];
    await api.post(RULES, { name: 'Pay', definitionId: 'purchase', trigger: 'approved', actions });
    await api.publish(approval().ended('approved'));
    await api.untilJobs({ status: 'dead' });
    const page = await openAs(api, '/automations?tab=runs');
    await button(rows(page), 'Retry').click();
    await dialog(page).getByText('as it was when the event came').waitFor();
  });
});

import { expect, it } from 'vitest';
import { goTo } from '../support/browser.js';
import { subscribed } from '../support/bus.js';
import { JOBS, taskEvents } from '../support/client.js';
import { button, describeConsole, dialog, save, seriousViolations } from '../support/console.js';

describeConsole('a cluster in the console', {}, (bus, openAs) => {
  it('of 500 parked jobs is released in a few clicks, once its receiver drops repeats', async () => {
    const { api, server, subscription } = await subscribed(bus, () => 502);
    // Killed workers can park this many. Here the breaker is turned off to the same end.
    await bus.sql(
      'update zenith_bus.gates set failure_threshold = null, ramp = null where key = $1',
      `subscription:${subscription.id}`,
    );
    await api.publish(taskEvents(500));
    await api.untilIdle();
    server.answer = () => 200;

    const page = await openAs(api, '/attention');
    await button(page, 'Send all 500 again').click();
    await dialog(page).getByText('could make it act twice').waitFor();
    await dialog(page).getByRole('button').first().click();

    await goTo(page, '/subscriptions');
    await button(page, 'Edit').click();
    await dialog(page)
      .locator('summary')
      .getByText(/^Order/)
      .click();
    await page.getByLabel('The receiver ignores repeats').click();
    await dialog(page).getByText('offers to release').waitFor();
    await save(page);

    await goTo(page, '/attention');
    await page.getByText('That is safe if it has kept a record of every request since').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await button(page, 'Send all 500 again').click();
    await dialog(page).getByRole('button').last().click();
    await page.getByText('Nothing needs you').waitFor();
    await api.untilIdle();
    expect([server.requests.length, await api.total(JOBS, { status: 'dead' })]).toEqual([1000, 0]);
  });
});

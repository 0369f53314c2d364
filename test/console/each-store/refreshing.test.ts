import { expect, it } from 'vitest';
import { subscribed } from '../../support/bus.js';
import { taskEvents } from '../../support/client.js';
import { button, describeConsole, dialog, field, rows, untilClosed } from '../../support/console.js';

describeConsole('a refresh of the console', {}, (bus, openAs) => {
  async function withDeadJobs(count, status = 400) {
    const { api, server } = await subscribed(bus, () => status, { maxAttempts: 1 });
    await api.publish(taskEvents(count));
    return { api, server, dead: await api.untilJobs({ status: 'dead' }, count) };
  }

  it('leaves ticked rows in their batch while new ones arrive', async () => {
    const { api, server, dead } = await withDeadJobs(20);
    const page = await openAs(api, '/jobs?status=dead');
    await page.getByRole('checkbox', { name: 'Select all' }).check();
    await api.publish(taskEvents(6));
    await api.untilJobs({ status: 'dead' }, 26);
    await page.getByText('waits while rows are ticked').waitFor();
    server.answer = () => 200;
    await button(page, 'Send again').click();
    await page.getByText('20 done.').waitFor();
    await api.untilIdle();
    const sent = await api.jobs({ jobType: 'webhook_delivery', status: 'success' });
    expect(sent.map(({ id }) => id)).toEqual(dead.map(({ id }) => id));
  });

  it('keeps the open cause, and a half-typed note, when a larger cause appears', async () => {
    const { api, server } = await withDeadJobs(1, 500);
    const page = await openAs(api, '/attention');
    await button(rows(page), 'It arrived').click();
    await field(page, 'How do you know?').fill('Finance says');
    server.answer = () => 400;
    await api.publish(taskEvents(3));
    await page.getByText('× 3').waitFor();
    expect([await field(page, 'How do you know?').inputValue(), await rows(page).count()]).toEqual(['Finance says', 1]);
  });

  it('sends one row for a double click, even a slow one', async () => {
    const { api, server } = await withDeadJobs(3);
    server.answer = () => 200;
    const page = await openAs(api, '/attention');
    await button(rows(page).first(), 'Send again').click();
    await expect.poll(() => rows(page).count()).toBe(2);
    // The second click of the pair, which now lands on the next row.
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button(rows(page).last(), 'Give up').click();
    await dialog(page).getByText('Give up on 1 job?').last().waitFor();
    await api.untilIdle();
    expect(await api.jobs({ status: 'dead' })).toHaveLength(2);
  });

  it('asks before Escape or a click outside discards edits, and then gives the focus back', async () => {
    const { api } = await subscribed(bus);
    const page = await openAs(api, '/subscriptions');
    await button(page, 'Edit').click();
    await field(page, 'Description').fill('Half');
    await page.keyboard.press('Escape');
    await button(page, 'Keep editing').click();
    await button(page, 'Keep editing').waitFor({ state: 'detached' });
    expect(await field(page, 'Description').inputValue()).toBe('Half');
    await page.mouse.click(300, 400);
    await button(page, 'Discard').click();
    await untilClosed(page);
    await expect.poll(() => page.evaluate(() => document.activeElement.textContent)).toBe('Edit');

    await button(page, 'Deliveries').click();
    await dialog(page).waitFor();
    await page.keyboard.press('Escape');
    await expect.poll(() => page.evaluate(() => document.activeElement.textContent)).toBe('Deliveries');
  });
});

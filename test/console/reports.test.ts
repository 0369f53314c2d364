import { expect, it } from 'vitest';
import { approval, twoRounds } from '../support/approval.js';
import { receiver } from '../support/bus.js';
import { button, choose, describeConsole, dialog, rows, seriousViolations } from '../support/console.js';

/** The page takes this month from the browser, and the bus reads its days in this zone. */
const IN_BUS_ZONE = { timezoneId: 'Asia/Shanghai' };

describeConsole('the Reports page', {}, (bus, openAs) => {
  it("leads from a holder's figure to the approvals behind it", async () => {
    const api = await bus.tenant();
    const other = approval({ title: '另一张单' });
    await api.publish([...twoRounds().events, other.created(), other.task('created', 1, 9)]);
    await api.untilDispatched();

    const page = await openAs(api, '/reports?groupBy=holder', IN_BUS_ZONE);
    await rows(page).filter({ hasText: '财务主管' }).waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await rows(page).filter({ hasText: '财务主管' }).getByRole('link').nth(1).click();
    await page.getByText('Held by 5 · Rejected').waitFor();
    await expect.poll(() => rows(page).allInnerTexts()).toEqual([expect.stringContaining('采购申请')]);
  });

  it('gets a payment delivered that was never sent, and one that failed', async () => {
    const [api, server] = [await bus.tenant(), await receiver(() => 422)];
    const paid = (title, amount) => approval({ title, formData: { amount } }).ended('approved');
    const missed = await api.publish([paid('漏发', 1200.1), paid('另议', 7)]);
    await api.untilDispatched();
    const { id } = await api.subscribe(server.url, { name: 'ERP', events: ['instance.approved'] });
    await bus.sql('update zenith_bus.gates set max_attempts = 1 where key = $1', `subscription:${id}`);
    await api.publish(paid('被拒', 0.2));
    await api.untilJobs({ status: 'dead' });
    server.answer = () => 200;

    const page = await openAs(api, '/reports?tab=reconciliation&fields=amount', IN_BUS_ZONE);
    await choose(page, page, 'Subscription', 'ERP');
    await page.getByText('amount 1,207.1').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await button(rows(page).filter({ hasText: '漏发' }), 'Send').click();
    await button(dialog(page), 'Send').click();
    await rows(page).filter({ hasText: '漏发' }).getByText('Delivered').waitFor();

    await button(rows(page).filter({ hasText: '被拒' }), 'Repair').click();
    await button(dialog(page), 'Send again').click();
    await page.getByText('amount 1,200.3').waitFor();
    await page.keyboard.press('Escape');
    expect(server.eventIds()).not.toContain(missed[1]);

    const saved = page.waitForEvent('download');
    await button(page, 'Excel').click();
    expect((await saved).suggestedFilename()).toMatch(/^reconciliation-\d+_[\d-]+_[\d-]+\.xlsx$/);
  });
});

import { createRequire } from 'node:module';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { goTo, launchBrowser, openPage, settled } from './browser.js';
import { useBus } from './bus.js';
import { describeStore } from './needs.js';

/** Gives the function that opens the console, signed in. A test fails if its page logs an error or leaves the origin. */
export function useConsole() {
  const running = {};
  beforeAll(async () => {
    running.browser = await launchBrowser();
  });
  afterAll(() => running.browser?.close());

  return async (url, options) => {
    const page = await openPage(running.browser, url, options);
    onTestFinished(async () => {
      await page.context().close();
      // Chromium logs each 4xx and lost reply by itself, so a test that provokes one says so.
      const expected = [page.provoked]
        .flat()
        .map((fault) => (fault === 'lost' ? 'net::ERR_FAILED' : `status of ${fault}`));
      expect(page.problems.filter((problem) => !expected.some((text) => problem.includes(text)))).toEqual([]);
    });
    await settled(page);
    return page;
  };
}

/**
 * A suite of the console, which under each-store/ runs on each store. It is given its bus, and the function that opens
 * a route as a caller. `needs` are programs besides the browser.
 */
export function describeConsole(name, { needs = [], ...options }, suite) {
  const run = () => {
    const [bus, open] = [useBus(options), useConsole()];
    async function openAs({ key }, route, pageOptions) {
      const page = await open(`${bus.url}/#token=${key}`, pageOptions);
      await goTo(page, route);
      return page;
    }
    suite(bus, openAs, open);
  };
  describeStore(name, run, ['chromium', ...needs]);
}

export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const rows = (scope) => scope.locator('tr.ant-table-row');
export const dialog = (page) => page.getByRole('dialog').last();

export const field = (page, label) => dialog(page).getByLabel(label, { exact: true }).last();
export const untilClosed = (page) => expect.poll(() => page.getByRole('dialog').count()).toBe(0);

export async function fill(page, values) {
  for (const [label, value] of Object.entries(values))
    await dialog(page).getByLabel(label, { exact: true }).fill(value);
}

export async function save(page) {
  await button(page, 'Save').click();
  await untilClosed(page);
}

/** From the menu of a row's further actions. */
export async function chooseMore(page, scope, name) {
  await button(scope, 'More').click();
  await page.getByRole('menuitem', { name, exact: true }).click();
}

export async function choose(page, scope, label, option) {
  await scope.getByRole('combobox', { name: label, exact: true }).click();
  await page.locator('.ant-select-dropdown:visible').getByTitle(option, { exact: true }).last().click();
}

export async function seriousViolations(page) {
  if (await page.evaluate(() => !window.axe)) await page.evaluate(createRequire(import.meta.url)('axe-core').source);
  const violations = await page.evaluate(async () => {
    const results = await window.axe.run({ resultTypes: ['violations'] });
    return results.violations;
  });
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) =>
      nodes
        .slice(0, 2)
        .map(({ html, failureSummary }) => `${id}: ${html.slice(0, 160)} ${failureSummary.slice(0, 160)}`),
    );
}

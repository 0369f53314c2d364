import { createRequire } from 'node:module';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser, openPage, settled } from './browser.js';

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
      // Chromium logs each 4xx by itself, so a test that provokes one says so.
      expect(
        page.problems.filter((problem) => !page.provoked || !problem.includes(`status of ${page.provoked}`)),
      ).toEqual([]);
    });
    await settled(page);
    return page;
  };
}

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const rows = (scope) => scope.locator('tr.ant-table-row');
export const dialog = (page) => page.getByRole('dialog').last();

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

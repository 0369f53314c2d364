import { once } from 'node:events';
import express from 'express';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { PERMISSIONS } from '../../src/api/permissions.ts';
import { goTo, ROUTES } from '../support/browser.js';
import { ownBus } from '../support/bus.js';
import { cli } from '../support/cli.js';
import { ADMIN_KEY, apiClient } from '../support/client.js';
import { rows, seriousViolations, useConsole } from '../support/console.js';
import { describeWith } from '../support/needs.js';

const SLOW = { timeout: 180_000 };

async function clippedChartLabels(page) {
  const labels = page.locator('.recharts-cartesian-axis-tick-value');
  await page.locator('.recharts-line-curve').waitFor();
  await labels.first().waitFor();
  return labels.evaluateAll((all) =>
    all.flatMap((label) => {
      const own = label.getBoundingClientRect();
      const chart = label.ownerSVGElement.getBoundingClientRect();
      return own.left < chart.left - 1 || own.right > chart.right ? [`${label.textContent} is clipped`] : [];
    }),
  );
}

describeWith(['chromium'], 'every page of the console', () => {
  const open = useConsole();
  const demo = {};
  // Not waited for here: it fills its store while the first test, which does not need it, runs.
  beforeAll(() => {
    demo.process = cli(['demo']);
  });
  afterAll(() => demo.process?.kill('SIGINT'));

  async function demoConsole() {
    const [, url, key] = await demo.process.untilPrinted(/The console +(\S+)\/#token=(\S+)/, 60_000);
    return { url, key };
  }

  it(
    'works empty under a path prefix, typed without its slash, and with no Chinese left in English',
    SLOW,
    async () => {
      const { bus } = await ownBus();
      const server = express().use('/ops/bus', bus.handler).listen(0, '127.0.0.1');
      onTestFinished(() => server.close().closeAllConnections());
      await once(server, 'listening');
      const url = `http://127.0.0.1:${server.address().port}/ops/bus`;
      expect((await fetch(url)).headers.get('content-security-policy')).toMatch(/^default-src 'none';(?!.*unsafe)/);

      const page = await open(`${url}#token=${ADMIN_KEY}`);
      for (const route of ROUTES.filter((candidate) => !/=\d/.test(candidate))) {
        await goTo(page, route);
        expect(await rows(page).count(), route).toBe(0);
        expect(await page.locator('main').innerText(), route).not.toMatch(/\p{Script=Han}/u);
      }
      await page.reload();
      await page.getByText('Nothing has been changed yet.').waitFor();
    },
  );

  it.each([
    ['zh-CN', 'light'],
    ['en-US', 'dark'],
  ])(
    'in %s and %s has something from the demo to show, and nothing that axe calls serious',
    SLOW,
    async (locale, colorScheme) => {
      const { url, key } = await demoConsole();
      const page = await open(`${url}/#token=${key}`, { locale, colorScheme });
      const found = await clippedChartLabels(page);
      // The demo is its own host, and has no source. sources.test.ts checks that page with one.
      for (const route of ROUTES.filter((each) => each !== '/sources')) {
        await goTo(page, route);
        if (await page.locator('.ant-empty:visible, .ant-alert-error').count())
          found.push(`${route}: empty, or in error`);
        found.push(...(await seriousViolations(page)).map((violation) => `${route}: ${violation}`));
      }
      expect(found).toEqual([]);
    },
  );

  it('sends no query parameter that a route refuses, when it is narrowed to one tenant', SLOW, async () => {
    const { url, key } = await demoConsole();
    const page = await open(`${url}/#token=${key}`);
    const [narrowed, refused] = [[], []];
    page.on('response', (response) => {
      if (response.url().includes('tenantId=elsewhere')) narrowed.push(response.url());
      if (response.status() === 400) refused.push(response.url());
    });
    // That tenant has no instance to show.
    page.provoked = 404;
    for (const route of [...ROUTES, '/subscriptions?deliveries.of=1']) {
      await goTo(page, `${route}${route.includes('?') ? '&' : '?'}tenant=elsewhere`);
    }
    expect(narrowed.length).toBeGreaterThan(ROUTES.length / 2);
    expect(refused).toEqual([]);
  });

  it('offers a read-only key no action that it cannot take', SLOW, async () => {
    const permissions = PERMISSIONS.filter((permission) => permission.endsWith(':view'));
    const { url, key: adminKey } = await demoConsole();
    const { key } = await apiClient(url, adminKey).post('/api/access/keys', { name: 'reader', permissions });
    const page = await open(`${url}/#token=${key}`);
    const offered = new Set();
    for (const route of ROUTES) {
      await goTo(page, route);
      for (const text of await page.locator('button:enabled:visible').allInnerTexts()) offered.add(text.trim());
      expect(
        await page.locator('[role=switch]:enabled, .ant-table input[type=checkbox], [aria-label=More]').count(),
        route,
      ).toBe(0);
    }
    const readings =
      /^(|\d+|中文|Sign out|All deliveries|Deliveries|Details|Timeline|Export|Excel|CSV|(Jobs|Notifications): .*|The event|What was sent|View|Body|Download the PDF|Runs|Calls|Done|Skipped|(Webhook|Message|Chat card update|Write-back|Automation|Approval sheet)( · .*)?)$/;
    expect([...offered].filter((text) => !readings.test(text))).toEqual([]);
  });
});

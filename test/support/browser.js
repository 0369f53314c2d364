import { chromium } from 'playwright-core';
import { findProgram } from './programs.js';

export function launchBrowser() {
  return chromium.launch({ executablePath: findProgram('chromium'), args: ['--disable-quic'] });
}

/** A page that notes, in `page.problems`, every error it logs and every request it makes to another origin than `page.trusted`. */
export async function openPage(browser, url, options = {}) {
  const context = await browser.newContext({
    locale: 'en-US',
    viewport: { width: 1360, height: 860 },
    reducedMotion: 'reduce',
    ...options,
  });
  const page = await context.newPage();
  page.setDefaultTimeout(15_000);
  page.problems = [];
  page.on('console', (message) => message.type() === 'error' && page.problems.push(message.text()));
  page.on('pageerror', (error) => page.problems.push(error.message));
  page.on(
    'request',
    (request) =>
      ![new URL(url).origin, page.trusted].includes(new URL(request.url()).origin) && page.problems.push(request.url()),
  );
  await page.goto(url);
  return page;
}

/** Waits until a page has its heading and is loading nothing. */
export async function settled(page) {
  await page.locator('h1').waitFor();
  await page.waitForFunction(() => !document.querySelector('.ant-skeleton, .ant-spin-spinning'));
}

export async function goTo(page, route) {
  // React renders a navigation during its popstate event, which comes before hashchange.
  await page.evaluate((hash) => {
    const before = location.href;
    location.hash = hash;
    if (location.href === before) return undefined;
    return new Promise((resolve) => addEventListener('hashchange', () => resolve(), { once: true }));
  }, route);
  await settled(page);
}

/** Every page, tab and linkable drawer of the console. The ids are those that a first approval gets. */
export const ROUTES = [
  '/overview',
  '/attention',
  '/approvals',
  '/reports',
  '/events',
  '/events?timeline.instanceId=1001',
  '/sources',
  '/subscriptions',
  '/subscriptions?deliveries.of=all',
  '/automations',
  '/automations?tab=runs',
  '/connectors',
  '/connectors?calls.of=1',
  ...['log', 'definitions', 'policy', 'wording', 'templates', 'recipients', 'bots', 'alerts'].map(
    (tab) => `/notifications?tab=${tab}`,
  ),
  '/jobs',
  '/jobs?job=1',
  '/access',
  '/access?tab=roles',
  '/access?tab=audit',
];

import { expect, it } from 'vitest';
import { cli } from '../support/cli.js';
import { apiClient } from '../support/client.js';
import { owned } from '../support/processes.js';

it('the demo shows verified deliveries and every channel, leaves a refused and an unconfirmed one, and stops cleanly', async () => {
  const demo = owned(cli(['demo']));
  const [, url, key] = await demo.untilPrinted(/ZENITH_URL=(\S+) ZENITH_API_KEY=(\S+)/, 60_000);
  expect(demo.stdout).toMatch(/signature verified {2}instance\.approved/);
  for (const channel of ['WebSocket', 'inbox', 'email', 'SMS', 'card', 'group bot', 'listener', 'write-back', 'ERP']) {
    expect(demo.stdout).toContain(`\n${channel} `);
  }
  expect(demo.stdout).toMatch(
    /two candidates.*to UDEPUTY: 提醒.*\[approve\].*UDEPUTY presses Approve.*UMANAGER's card now ends "已同意（财务主管）"/s,
  );

  const api = apiClient(url, key);
  expect((await api.request('GET', /\/api\S+archive/.exec(demo.stdout)[0])).text).toMatch(/^%PDF/);
  await expect.poll(() => api.records({ deadReason: 'unconfirmed' })).not.toEqual([]);
  await expect.poll(() => api.records({ jobStatus: 'retrying' })).not.toEqual([]);

  const [, portal] = /A company's portal (\S+)/.exec(demo.stdout);
  expect(await (await fetch(portal)).text()).toContain(`<zenith-inbox url="${url}"`);
  for (const [query, browser, shown] of [
    ['', 'en-US,en;q=0.9', 'en'],
    ['', 'zh-CN,zh;q=0.9', 'zh-CN'],
    ['?zh', 'en-US', 'zh-CN'],
    ['?en', 'zh-CN', 'en'],
  ]) {
    const page = await fetch(portal + query, { headers: { 'Accept-Language': browser } });
    expect(await page.text()).toContain(`<html lang="${shown}">`);
  }
  const headers = { Origin: portal, Authorization: `Bearer ${await (await fetch(`${portal}/token`)).text()}` };
  const cards = await fetch(`${url}/api/me/cards`, { headers });
  expect([cards.status, cards.headers.get('Access-Control-Allow-Origin')]).toEqual([200, portal]);
  expect(await demo.kill('SIGINT')).toMatchObject({ code: 0, stderr: '' });
});

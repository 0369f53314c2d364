import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { apiClient } from '../../src/cli/client.ts';
import { PURCHASE, SampleApproval } from '../../src/cli/demo/approvals.ts';
import { configure } from '../../src/cli/demo/configure.ts';
import { startStandIns } from '../../src/cli/demo/stand-ins.ts';
import { ownBus } from '../support/bus.js';
import { cli, ROOT } from '../support/cli.js';
import { ADMIN_KEY, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { until } from '../support/wait.js';
import { RECIPIENTS } from '../support/with-chat.js';

it("the demo's configuration, applied to an empty installation, gives the same file and the same deliveries", async () => {
  const heard = [];
  const outside = await startStandIns((channel, what) => heard.push(`${channel} ${what.replace(/[\da-f-]{36}/, '')}`));
  onTestFinished(outside.close);
  const options = { retryBaseMs: 600_000, host: { startWorkflow: () => ({ instanceId: 2 }) } };
  const [staging, production] = [await ownBus(options), await ownBus(options)];
  await configure(apiClient({ url: staging.url, key: ADMIN_KEY }), outside);
  const config = ({ url }, args, input, env) =>
    cli(['config', ...args], { input, env: { ZENITH_URL: url, ZENITH_API_KEY: ADMIN_KEY, ...env } }).exited;

  const { stdout: file } = await config(staging, ['export']);
  expect(file).not.toContain(outside.secret);
  const env = Object.fromEntries([...file.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, outside.secret]));
  Object.assign(env, {
    CONNECTOR_FINANCE_GROUP_WEBHOOK_URL: `${outside.vendorUrl}/bot`,
    CONNECTOR_CHAT_BOT_TOKEN: 'xoxb-demo',
  });
  expect(await config(production, ['apply', '-'], file, env)).toMatchObject({ code: 0, stderr: '' });
  expect((await config(production, ['export'])).stdout).toBe(file);
  expect((await config(staging, ['plan', '-', '--check', '--prune'], file)).code).toBe(0);

  const schema = z.fromJSONSchema(JSON.parse(readFileSync(`${ROOT}dist/config.schema.json`, 'utf8')));
  expect(
    [file, file.replace('connector:', 'connectorId:')].map((each) => schema.safeParse(parse(each)).success),
  ).toEqual([true, false]);

  // People, and a pause by hand, are not configuration.
  const people = (await staging.admin.list(RECIPIENTS)).map(({ userId, email, phone, chatId }) => ({
    userId,
    email,
    phone,
    chatId,
  }));
  await production.admin.put(RECIPIENTS, people);
  for (const { id } of await staging.admin.list(SUBSCRIPTIONS))
    await staging.admin.post(`${SUBSCRIPTIONS}/${id}/resume`);
  async function deliveriesOf({ admin }) {
    const purchase = new SampleApproval(1, 'purchase', '办公设备', PURCHASE, `${outside.vendorUrl}/listener`, false);
    for (const events of [purchase.submit(), purchase.decide('approved', '同意')]) {
      await admin.publish(events);
      await until(async () =>
        (await admin.get(`${JOBS}/summary`)).every(({ status }) => !['pending', 'running'].includes(status)),
      );
    }
    await until(() => heard.some((line) => line.startsWith('listener')));
    return heard.splice(0).sort();
  }
  const expected = await deliveriesOf(staging);
  expect(expected.join('\n')).toMatch(/ERP.*SMS.*chat app.*email.*group bot.*signature verified/s);
  expect(await deliveriesOf(production)).toEqual(expected);
});

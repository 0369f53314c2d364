// What the guides say beyond their `http` examples, held against a running bus and the console's words.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { ownBus, receiver, useBus } from '../support/bus.js';
import { ROOT } from '../support/cli.js';
import { DELIVERIES, JOBS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { scratchFolder } from '../support/databases.js';
import { snippet } from '../support/docs.js';
import { shell } from '../support/install.js';
import { describeWith } from '../support/needs.js';
import { inTurn } from '../support/server.js';

const read = (file) => readFileSync(ROOT + file, 'utf8');
const rowsOf = (page) =>
  read(page)
    .match(/^\|.*/gm)
    .map((line) => line.split(/ *\| */).slice(1, -1));

it.each(['README.md', 'README.zh-CN.md'])('%s lists every page, and Concepts first', (readme) => {
  const listed = read(readme).match(/(?<=^\| \[[^\]]+\]\(docs\/)[^)]+/gm);
  expect(listed[0]).toBe('concepts.md');
  expect(listed.sort()).toEqual(
    readdirSync(`${ROOT}docs`)
      .filter((name) => name.endsWith('.md') && !name.includes('zh-CN'))
      .sort(),
  );
});

it("the changelog's newest release is the package's version", () => {
  expect(/^## (\d.*)/m.exec(read('CHANGELOG.md'))[1]).toBe(JSON.parse(read('package.json')).version);
});

it("Guarantees gives each state of a job in the console's words", () => {
  const states = rowsOf('docs/guarantees.md').filter(([, , chinese]) => /\p{Script=Han}/u.test(chinese));
  expect(states).toHaveLength(10);
  for (const [code, english, chinese] of states)
    expect(read('console/src/words.ts')).toContain(`${code.replaceAll('`', '')}: t('${english}', '${chinese}')`);
});

describe('the table of ways to send again', () => {
  const bus = useBus();
  const latestRecord = async (api) => (await api.untilRecords({}))[0];
  const compare = (first, second) => (first === second ? 'Same' : 'New');

  // For each way: the receiver's first answer, the subscription's fields, and what a person then does.
  const WAYS = {
    'Automatic retry': { first: 400 },
    'Send now': {
      first: { status: 429, headers: { 'Retry-After': '600' } },
      act: async (api) => api.post(`${JOBS}/${(await latestRecord(api)).jobId}/send-now`),
    },
    Retry: { first: 500, act: async (api) => api.post(`${JOBS}/${(await latestRecord(api)).jobId}/retry`) },
    Confirmation: {
      first: 500,
      fields: async () => ({ confirmUrl: (await receiver(() => ({ body: { applied: false } }))).url }),
    },
    Redeliver: { first: 200, act: async (api) => api.post(`${DELIVERIES}/${(await latestRecord(api)).id}/replay`) },
  };

  it.each(Object.keys(WAYS))('is right about the job, key and body of "%s"', async (way) => {
    const { first, fields, act } = WAYS[way];
    const [api, server] = [await bus.tenant(), await receiver(inTurn(first, 200))];
    await api.subscribe(server.url, await fields?.());
    await api.publish(taskEvent());
    await act?.(api);
    const [before, after] = await server.untilRequests(2);
    const printed = rowsOf('docs/repair-a-delivery.md').find(([name]) => name === way);
    expect(printed.slice(2)).toEqual([
      compare(before.headers['x-zenith-delivery-job'], after.headers['x-zenith-delivery-job']),
      compare(before.headers['x-idempotency-key'], after.headers['x-idempotency-key']),
    ]);
    expect(after.body).toBe(before.body);
  });
});

describeWith(['bash'], 'the guide to configuration as code', () => {
  it('applies its file and the roles of the sign-on guide, and exports them without the secrets', async () => {
    const [bus, erp, folder] = [await ownBus(), await receiver(), scratchFolder()];
    const secrets = { ERP_TOKEN: 'token-of-the-erp', PAYMENTS_SECRET: 'secret-of-payments' };
    const run = (containing) =>
      shell(
        snippet('docs/configuration.md', 'sh', containing).replaceAll('npx zenith-bus', `node ${ROOT}dist/cli/main.js`),
        folder,
        { ZENITH_URL: bus.url, ZENITH_API_KEY: bus.admin.key, ...secrets },
      );
    const file = snippet('docs/configuration.md', 'yaml', 'connectors').replace('https://erp.example.com', erp.url);
    writeFileSync(`${folder}/bus.yaml`, `${file}\n${snippet('docs/sign-on.md', 'yaml', 'roles')}`);

    await run('config apply');
    const [{ id }] = await bus.admin.list(SUBSCRIPTIONS);
    expect((await bus.admin.get(`${SUBSCRIPTIONS}/${id}/secret`)).secret).toBe(secrets.PAYMENTS_SECRET);
    expect(await bus.admin.total('/api/access/roles')).toBe(2);

    await run('config export');
    const exported = readFileSync(`${folder}/bus.yaml`, 'utf8');
    expect(exported).toMatch(/\$\{CONNECTOR_ERP_TOKEN\}/);
    for (const secret of Object.values(secrets)) expect(exported).not.toContain(secret);
  });
});

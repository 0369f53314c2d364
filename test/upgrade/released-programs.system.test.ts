// The manual, examples and host program of each release, taken from the history and run against this package.
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { ownBus, receiver } from '../support/bus.js';
import { launch, ROOT } from '../support/cli.js';
import { apiClient, DELIVERIES, ENCRYPTION_KEY, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { newDatabase, newDataDir, scratchFolder } from '../support/databases.js';
import { snippet } from '../support/docs.js';
import { emptyProject, installWithout, shell } from '../support/install.js';
import { describeWith } from '../support/needs.js';
import { owned } from '../support/processes.js';
import { findProgram } from '../support/programs.js';
import { RELEASED, RELEASES } from '../support/released.js';
import { freePort, until } from '../support/wait.js';

const RELEASED_FILES = 'README.md docs examples test/fixtures/host-program.ts';
const OPTIONAL_PEERS = /^(amqplib|@platformatic\/kafka|@opentelemetry\/(?!api$).*)$/;
const HOST_PACKAGES = [
  '@electric-sql',
  '@hono',
  '@types',
  'bpmn-engine',
  'drizzle-orm',
  'express',
  'hono',
  'kysely',
  'pg',
  'ws',
];

/** A project outside the checkout, with the built package in its node_modules and a release's files beside it. */
async function newProject(release) {
  const [project, main] = [emptyProject(), installWithout(OPTIONAL_PEERS)];
  mkdirSync(`${project}/node_modules/.bin`, { recursive: true });
  symlinkSync(path.resolve(main, '../../..'), `${project}/node_modules/zenith-bus`);
  symlinkSync(main, `${project}/node_modules/.bin/zenith-bus`);
  for (const name of HOST_PACKAGES) symlinkSync(`${ROOT}node_modules/${name}`, `${project}/node_modules/${name}`);
  await shell(`git archive ${RELEASES[release].commit} ${RELEASED_FILES} | tar -x -C '${project}'`, ROOT);
  return project;
}

function programsOf(release) {
  let project = '';
  beforeAll(async () => {
    project = await newProject(release);
  });
  const printed = (page, language, containing) =>
    snippet(path.relative(ROOT, `${project}/${page}`), language, containing);
  const start = (command, env) => owned(launch('bash', ['-c', command], { cwd: project, env, detached: true }));

  function runProgram(name, code) {
    writeFileSync(`${project}/${name}`, code);
    return shell(`node ${name}`, project);
  }

  it("delivers by the README's commands", async () => {
    const env = { ZENITH_PORT: String(await freePort()), ZENITH_DATA_DIR: newDataDir() };
    const serve = start(printed('README.md', 'sh', 'zenith-bus serve'), env);
    const [, key] = await serve.untilPrinted(/export ZENITH_API_KEY=(\S+)/, 50_000);
    const listen = start(printed('README.md', 'sh', 'zenith-bus listen'), { ...env, ZENITH_API_KEY: key });
    await listen.untilPrinted(/Listening on/);
    await shell(printed('README.md', 'sh', 'publish --sample'), project, { ...env, ZENITH_API_KEY: key });
    await listen.untilPrinted(/✓ signature verified {2}task\.approved/);
  });

  describeWith(['curl'], "the manual's requests", () => {
    it('subscribe with a filter, publish, call a listener, run a rule, and verify', async () => {
      const calls = [];
      const host = {
        startWorkflow: ({ formData }) => ({ instanceId: calls.push(formData) }),
        updateField: ({ fields }) => void calls.push(fields),
      };
      const [{ url, admin }, erp] = await Promise.all([ownBus({ host }), receiver()]);
      const local = (...where) => printed(...where).replace('https://erp.example.com', erp.url);
      const curl = async (page) =>
        JSON.parse(await shell(local(page, 'sh', 'curl'), project, { ZENITH_URL: url, ZENITH_API_KEY: admin.key }));

      const { id } = (await curl(release === '0.1.0' ? 'docs/subscriptions.md' : 'docs/api.md')).data;
      await admin.put(`${SUBSCRIPTIONS}/${id}`, { filter: printed('docs/subscription-options.md', 'text', 'amount') });
      await admin.post('/api/workflows/automations', printed('docs/automations.md', 'json', 'trigger'));
      expect(await curl('docs/events.md')).toEqual({
        code: 0,
        message: 'ok',
        data: { events: [{ eventId: 'approve-10011', duplicate: false }] },
      });
      // Later manuals print this as an `http` block.
      if (release === '0.1.0') {
        const refusal = JSON.parse(printed('docs/api.md', 'text', '400').split(/^400/m)[1]);
        expect(await admin.request('POST', SUBSCRIPTIONS, { name: 'ERP', events: ['task.approved'] })).toMatchObject(
          refusal,
        );
      }

      const nodes = [{ data: JSON.parse(local('docs/subscribers.md', 'json', 'nodeListeners')) }];
      const [formData, definitionSnapshot] = [{ amount: 25800, 部门: '财务部' }, { flowData: { nodes } }];
      const instance = { title: '采购', status: 'approved', initiatorId: 7, formData, definitionSnapshot };
      const ids = { instanceId: 1002, definitionId: 'purchase' };
      await admin.publish([
        taskEvent({ ...ids, instance }),
        { ...ids, eventId: 'large', type: 'instance.approved', instance },
      ]);
      const requests = await erp.untilRequests(2);
      expect(requests.find((request) => request.url === '/hook').json.listenerEvent).toBe('onApprove');
      await expect.poll(() => calls).toEqual([{ amount: 25800 }, { paymentId: 1 }]);

      const { body, headers } = requests.find((request) => request.url === '/hooks');
      const { secret } = await admin.get(`${SUBSCRIPTIONS}/${id}/secret`);
      const program = `
        const { body, request, secret } = ${JSON.stringify({ body, request: { headers }, secret })};
        ${printed('docs/subscriptions.md', 'js', 'verifySignature')}
        console.log(event.eventId);`;
      expect(await runProgram('verify.js', program)).toBe('large\n');
    });
  });

  describeWith(['initdb'], 'on PostgreSQL', () => {
    it('embeds the bus, publishes in each kind of transaction, writes back and mounts', async () => {
      const code = (containing) => printed('docs/integrating.md', 'js', containing);
      const [inExpress, inHono, attach] = code('bus.attach').split('\n');
      const program = `
        import { once } from 'node:events';
        import { setTimeout } from 'node:timers/promises';
        import { sql } from 'drizzle-orm';
        import { drizzle } from 'drizzle-orm/node-postgres';
        import express from 'express';
        import { Hono } from 'hono';
        import { CompiledQuery, Kysely, PostgresDialect } from 'kysely';
        import pg from 'pg';
        const [database, encryptionKey] = ${JSON.stringify([await newDatabase('postgres'), ENCRYPTION_KEY])};
        const statuses = [];
        const leaves = { setStatus: (...values) => statuses.push(values) };
        ${code('createBus').replace('await bus.start', `${code('onWorkflowResult')}\n$&`)}

        const pool = new pg.Pool({ connectionString: database });
        const client = await pool.connect();
        const changeBusinessData = () => {};
        const instance = { title: '请假', status: 'approved', initiatorId: 7, bizType: 'leave', bizId: 5 };
        const event = { type: 'instance.approved', instanceId: 1001, definitionId: 'purchase', instance };
        await client.query(${JSON.stringify(printed('docs/integrating.md', 'sql', 'publish'))});
        ${code('tx: client')}
        { const db = new Kysely({ dialect: new PostgresDialect({ pool }) }); ${code('CompiledQuery')} }
        { const db = drizzle(pool); ${code('text.split')} }
        while (statuses.length < 3) await setTimeout(20);
        console.log(JSON.stringify(statuses));

        const app = express();
        ${inExpress}
        const server = app.listen(0, '127.0.0.1');
        ${attach}
        await once(server, 'listening');
        console.log((await fetch('http://127.0.0.1:' + server.address().port + '/bus/readyz')).status);
        {
          const app = new Hono();
          ${inHono}
          console.log((await app.request('/bus/readyz')).status);
        }
        await bus.stop();
        server.close().closeAllConnections();
        client.release();
        await pool.end();`;
      expect((await runProgram('embed.js', program)).trim().split('\n')).toEqual([
        '财务审批',
        '财务审批',
        JSON.stringify(Array(3).fill([5, 'approved'])),
        '200',
        '200',
      ]);
    });

    it('moves from the embedded store', async () => {
      const source = await ownBus({ encryptionKey: undefined });
      const { id } = await source.admin.subscribe('http://127.0.0.1:1/', { secret: 'moved' });
      await source.stop();
      renameSync(source.database.dataDir, `${project}/data`);
      const database = await newDatabase('postgres');
      await shell(printed('docs/operating.md', 'sh', '--moved'), project, { POSTGRES_URL: database });
      const { admin } = await ownBus({
        database,
        encryptionKey: readFileSync(`${project}/data/encryption.key`, 'utf8'),
      });
      expect((await admin.get(`${SUBSCRIPTIONS}/${id}/secret`)).secret).toBe('moved');
    });
  });

  // 0.2.0 has the examples and the host program of 0.1.0, unchanged.
  if (release === '0.1.0') return;

  it('approves and pays in the BPMN example', { timeout: 120_000 }, async () => {
    const example = start('exec node examples/bpmn-approval/main.js', { TMPDIR: scratchFolder() });
    await example.untilPrinted(/approve the card/, 60_000);
    const [, url] = /purchases +(\S+)\/purchases/.exec(example.stdout);
    for (const user of ['manager', 'finance', 'cashier']) {
      const api = apiClient(`${url}/bus`, new RegExp(`${user} +\\S+#token=(\\S+)`).exec(example.stdout)[1]);
      const card = await until(async () => (await api.list('/api/me/cards', { state: 'open' }))[0]);
      await api.post(`/api/me/cards/${card.id}/approve`);
    }
    await example.untilPrinted(/✓ signed instance\.approved of payment 2/);
    await expect
      .poll(async () => (await fetch(`${url}/purchases`)).json())
      .toMatchObject([{ status: 'approved', payment_id: 2 }]);
  });

  describeWith(['python3'], 'the example receivers', () => {
    it('verify, and act once on an event that comes twice', async () => {
      const { admin } = await ownBus();
      const receivers = [
        `node examples/receivers/receiver.mjs`,
        `${findProgram('python3')} examples/receivers/receiver.py`,
      ].map((command) => start(command, { SECRET: '密钥', PORT: '0' }));
      for (const running of receivers)
        await admin.subscribe((await running.untilPrinted(/listening on (\S+)/))[1], { secret: '密钥' });
      await admin.publish(taskEvent({ eventId: 'twice' }));
      for (const { id } of await admin.untilRecords({ status: 'success' }, 2))
        await admin.post(`${DELIVERIES}/${id}/replay`);
      for (const running of receivers)
        await expect.poll(() => running.stdout.split('\n').slice(1)).toEqual(['applied twice', 'duplicate twice', '']);
    });
  });

  it('type-checks and runs the host program', { timeout: 120_000 }, async () => {
    const options = '--strict --module nodenext --target es2023 --types node';
    await shell(`${ROOT}node_modules/.bin/tsc ${options} test/fixtures/host-program.ts`, project);
    // The program names its two stores after its servers.
    for (const name of ['express', 'hono']) renameSync(newDataDir(), `${project}/${name}`);
    expect((await shell('node test/fixtures/host-program.js', project)).trim().split('\n').sort()).toEqual([
      'express 审批 workflow:taskCreated',
      'hono 审批 workflow:taskCreated',
    ]);
  });
}

for (const release of Object.keys(RELEASES))
  describeWith(['git', 'bash', RELEASED], `what was written for ${release}`, () => programsOf(release));

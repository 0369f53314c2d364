// The released service writes the data, and this one takes over from it.
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { approval, twoRounds } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { cli, databaseEnv, launchService, untilListening } from '../support/cli.js';
import { INSTANCES, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { JOBS_AT_ODDS } from '../support/ledger-check.js';
import { describeWith } from '../support/needs.js';
import { answerByName, asValues, populate, readEverything } from '../support/populate.js';
import { queryOnce } from '../support/postgres.js';
import { owned, ownServe } from '../support/processes.js';
import { buildReleased, RELEASED, RELEASES } from '../support/released.js';
import { until } from '../support/wait.js';
import { LOG, POLICY } from '../support/with-chat.js';

const ENV = {
  ZENITH_LEASE_MS: '3000',
  ZENITH_DELIVERY_TIMEOUT_MS: '600000',
  ZENITH_TIMEZONE: 'UTC',
  ZENITH_PUBLIC_URL: 'https://bus.example.com',
};

const formatOf = async (database) =>
  (await queryOnce(database, 'select max(version) from zenith_bus.migrations'))[0].max;

describeWith([RELEASED], 'an upgrade from 0.1.0', () => {
  const released = {};
  beforeAll(async () => {
    released.main = await buildReleased();
  });

  it('keeps its notification log and policy, and checks the mails that it was holding', async () => {
    const database = await newDatabase('embedded');
    const old = await ownServe(database, ENV, released);
    const { smtp } = await withChannels(old.api);
    const clock = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString().slice(11, 16);
    await old.api.put(POLICY, { quietHours: { start: clock(-1), end: clock(1) } });
    const flow = approval({ settings: { notifyChannels: { email: true } } });
    await old.api.publish([
      flow.created(),
      flow.task('created', 1, 2),
      flow.task('created', 2, 3),
      flow.task('approved', 1, 2),
    ]);
    await old.api.untilDispatched();
    const [log, policy] = [await old.api.list(LOG), await old.api.get(POLICY)];
    await old.kill('SIGTERM');

    const { admin, sql } = await ownBus({ database, timeZone: 'UTC' });
    expect(await admin.list(LOG)).toMatchObject(
      log.map((entry) => ({ ...entry, chat: { reason: 'closed_by_definition' } })),
    );
    expect(await admin.get(POLICY)).toMatchObject({ ...policy, quietHours: { channels: ['email', 'sms', 'chat'] } });
    expect(await sql(`select user_id from zenith_bus.cards where by_email`)).toEqual([{ userId: '3' }]);
    await admin.put(POLICY, { quietHours: null });
    await admin.untilIdle();
    expect(smtp.mails).toMatchObject([{ recipients: ['finance@example.com'] }]);
  });

  it('encrypts the URLs that it stored in the clear, and goes on sending to them', async () => {
    const [database, server] = [await newDatabase('embedded'), await receiver(() => 400)];
    const url = `${server.url}/hook?access_token=query-secret`;
    const old = await ownServe(database, ENV, released);
    const { id } = await old.api.subscribe(url, { confirmUrl: url, secret: 'first-secret', maxAttempts: 1 });
    await old.api.post(`${SUBSCRIPTIONS}/${id}/rotate-secret`);
    const actions = [{ type: 'webhook', url: `${url}&id={{instanceId}}` }];
    await old.api.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 'purchase',
      trigger: 'approved',
      actions,
    });
    await old.api.publish([taskEvent(), approval({ instanceId: 'a' }).ended('approved')]);
    await server.untilRequests(2);
    await old.kill('SIGTERM');

    const { admin, sql } = await ownBus({ database });
    for (const table of ['subscriptions', 'automations', 'automation_chains']) {
      expect(JSON.stringify(await sql(`select * from zenith_bus.${table}`))).toMatch(
        /^(?!.*query-secret).*access_token=\*{4}/,
      );
    }
    expect(await admin.get(`${SUBSCRIPTIONS}/${id}/secret`)).toMatchObject({ url, confirmUrl: url });

    server.answer = () => 200;
    const ids = (await admin.jobs()).filter(({ status }) => status !== 'success').map((job) => job.id);
    await admin.post(`${JOBS}/batch-cancel`, { ids });
    await admin.post(`${JOBS}/batch-retry`, { ids });
    await admin.publish(approval({ instanceId: 'b' }).ended('approved'));
    await admin.untilIdle();
    const [before, after] = [server.requests.slice(0, 2), server.requests.slice(2)];
    expect(after.map((request) => request.url).sort()).toEqual(
      ['', '&id=a', '&id=b'].map((more) => `/hook?access_token=query-secret${more}`),
    );
    const keysOf = (requests) => requests.map(({ headers }) => headers['x-idempotency-key']);
    expect(keysOf(after)).toEqual(expect.arrayContaining(keysOf(before)));
    const { body, headers } = after.find((request) => request.headers['x-zenith-signature']);
    expect(verifySignature({ body, header: headers['x-zenith-signature'], secret: 'first-secret' })).toBeTruthy();
  });

  it('carries a running approval on, with its cards, its history and its sheet', async () => {
    const database = await newDatabase('embedded');
    const old = await ownServe(database, ENV, released);
    const [running, rejected] = [twoRounds(), approval({ settings: { print: { autoArchive: true } } })];
    await old.api.publish([
      ...running.events.slice(0, 10),
      rejected.created(),
      rejected.task('created', 1, 8),
      rejected.ended('rejected'),
    ]);
    await old.api.untilIdle();
    const pdf = (await old.api.request('GET', `${INSTANCES}/${rejected.instanceId}/archive`)).text;
    await old.kill('SIGTERM');

    const pressed = [];
    const { admin, asUser } = await ownBus({ database, host: { actOnTask: (input) => void pressed.push(input) } });
    await admin.publish([
      running.events[9],
      rejected.created(),
      rejected.task('created', 1, 8),
      rejected.ended('approved'),
    ]);
    await admin.untilIdle();
    expect(await admin.total('/api/workflows/notifications', { userId: 2 })).toBe(1);
    expect(await admin.total('/api/workflows/notifications', { userId: 8 })).toBe(2);
    const manager = await asUser({ sub: 2 });
    const [card, ...others] = await manager.list('/api/me/cards');
    await manager.post(`/api/me/cards/${card.id}/approve`, {});
    expect([others, pressed]).toMatchObject([[], [{ instanceId: running.instanceId, taskId: 1, userId: 2 }]]);

    await admin.publish(running.events.slice(10));
    await admin.untilIdle();
    const { history, sheets, definitionId } = await admin.get(`${INSTANCES}/${running.instanceId}`);
    expect(history.map(({ round, action }) => `${round} ${action}`).join()).toBe(
      '1 submitted,1 approved,1 claimed,1 transferred,1 rejected,1 returned,2 resubmitted,2 addSigned,2 approved,2 approved,2 finished',
    );
    expect([definitionId, sheets.length]).toEqual(['purchase', 1]);
    expect((await admin.request('GET', `${INSTANCES}/${rejected.instanceId}/archive?version=1`)).text).toBe(pdf);
    expect((await admin.get(`${INSTANCES}/${rejected.instanceId}`)).sheets).toMatchObject([
      { superseded: true },
      { result: 'approved' },
    ]);
  });
});

for (const [release, { format }] of Object.entries(RELEASES)) {
  describeWith([RELEASED], `the jobs of ${release}, at an upgrade`, () => {
    const released = {};
    beforeAll(async () => {
      released.main = await buildReleased(release);
    });

    async function expectWholeAfterKill(store) {
      const [database, server] = [await newDatabase(store), await receiver(answerByName)];
      const old = await ownServe(database, ENV, released);
      await populate(old.api, server.url);
      await until(() => server.eventIds().includes('running'));
      const [before, jobs, sent] = [
        asValues(await readEverything(old.api, old.url)),
        await old.api.jobs(),
        server.requests.length,
      ];
      await old.kill('SIGKILL');

      const reading = await ownServe(database, { ...ENV, ZENITH_ROLE: 'api' });
      const after = asValues(await readEverything(reading.api, reading.url));
      // Replies gain fields, and lose none.
      expect(after).toMatchObject(before);
      expect(await reading.api.jobs()).toMatchObject(jobs);
      await reading.kill('SIGTERM');

      const { api } = await ownServe(database, ENV);
      await api.untilJobs({ eventId: 'running', deadReason: 'unconfirmed', errorCode: 'worker_lost' });
      const [waiting] = await api.jobs({ eventId: 'pending', status: 'pending' });
      server.answer = () => 200;
      await api.post(`/api/workflows/event-subscriptions/${waiting.subscriptionId}/resume`);
      await api.untilJobs({ eventId: 'pending', status: 'success' }, 2);
      expect(server.requests.slice(sent).map(({ headers }) => headers['x-idempotency-key'])).toEqual([
        waiting.operationKey,
      ]);
      return database;
    }

    it('opens an embedded folder with jobs in every state, and parks the send that a kill cut off', () =>
      expectWholeAfterKill('embedded'));

    describeWith(['initdb'], 'on PostgreSQL', () => {
      it('keeps jobs in every state, and parks the send that a kill cut off', async () => {
        expect(await queryOnce(await expectWholeAfterKill('postgres'), JOBS_AT_ODDS)).toEqual([]);
      });

      it("lets a host publish by SQL meanwhile, and keeps its role's grants", async () => {
        const database = await newDatabase('postgres');
        await (await ownServe(database, ENV, released)).kill('SIGTERM');
        const [host, role] = [new pg.Client(database), `host_${Date.now()}`];
        await host.connect();
        onTestFinished(() => host.end());
        await host.query(`
        create role ${role}; grant usage on schema zenith_bus to ${role};
        grant execute on function zenith_bus.publish to ${role}; grant select on zenith_bus.workflow_job_executions, zenith_bus.workflow_jobs to ${role}`);
        const publish = () => host.query('select zenith_bus.publish($1)', [JSON.stringify(taskEvent())]);

        // Where a publish stands between its event and its job.
        await host.query(`begin; lock table zenith_bus.events in row exclusive mode; set role ${role}`);
        const starting = owned(launchService(database, ENV));
        const waiting = `select from pg_locks where not granted and relation = 'zenith_bus.events'::regclass`;
        await until(async () => (await queryOnce(database, waiting)).length > 0, 30_000);
        await publish();
        await host.query('commit');
        await publish();

        await (await untilListening(starting)).api.untilJobs({ status: 'success' }, 2);
        for (const view of ['workflow_jobs', 'workflow_job_executions'])
          expect((await host.query(`select status from zenith_bus.${view}`)).rowCount).toBe(2);
      });

      it("stops at a view of the host's that would lose rows, and goes through under a publication of all tables", async () => {
        const database = await newDatabase('postgres');
        await (await ownServe(database, ENV, released)).kill('SIGTERM');
        await queryOnce(database, 'create view public.my_jobs as select id from zenith_bus.workflow_jobs');
        const refused = await launchService(database, ENV).exited;
        expect(refused.stderr).toContain('this upgrade replaces: public.my_jobs');
        expect(await formatOf(database)).toBe(format);

        await queryOnce(database, 'drop view public.my_jobs; create publication everything for all tables');
        const [{ api }, server] = [await ownServe(database, ENV), await receiver()];
        await api.subscribe(server.url);
        await api.publish();
        await api.untilJobs({ status: 'success' }, 2);
      });

      it('waits for the old process and names it, then goes on with its backlog and sends nothing twice', async () => {
        const [database, server] = [await newDatabase('postgres'), await receiver(() => sleep(100, 200))];
        // A process that stalls past its lease is taken for stopped.
        const old = await ownServe(database, { ...ENV, ZENITH_LEASE_MS: '60000' }, released);
        await old.api.subscribe(server.url, { maxConcurrency: 8 });
        const accepted = await old.api.publish(taskEvents(20));

        const backup = cli(['backup', `${scratchFolder()}/backup.gz`], { env: databaseEnv(database) });
        expect(await backup.exited).toMatchObject({ code: 0 });
        const starting = owned(launchService(database, ENV));
        await starting.untilPrinted(new RegExp(`have stopped: ${hostname()}:${old.pid}`));
        accepted.push(...(await old.api.publish(taskEvents(200))));
        await server.untilRequests(30);
        expect(await formatOf(database)).toBe(format);
        await old.kill('SIGTERM');
        expect(server.requests.length).toBeLessThan(accepted.length);

        const { api } = await untilListening(starting);
        await api.untilIdle();
        expect(server.eventIds().sort()).toEqual(accepted.sort());
        expect(await api.total(JOBS, { status: 'success' })).toBe(2 * accepted.length);

        const refused = await launchService(database, ENV, released).exited;
        expect(refused.code).not.toBe(0);
        expect(refused.stdout + refused.stderr).toContain('Upgrade zenith-bus');
      });
    });
  });
}

// Work that cannot be done now is neither dropped nor done twice.
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed } from '../support/bus.js';
import { CONNECTORS, DELIVERIES, JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { deferred, until } from '../support/wait.js';

const NOTIFICATIONS = '/api/workflows/notifications';

describeStore("a subscriber's write that keeps failing", () => {
  it('ends as a dead job of its own, holds only its instance, and is made by a retry', async () => {
    const bus = await ownBus();
    const { api, server } = await subscribed(bus, undefined, { events: ['task.created'] });
    await bus.sql(`alter table zenith_bus.notifications add constraint broken check (user_id <> '2')`);
    const [stuck, other] = [approval(), approval()];
    await api.publish([
      stuck.created(),
      stuck.task('created', 1, 2),
      other.task('created', 1, 3),
      stuck.ended('approved'),
    ]);

    const [dead] = await api.untilJobs({ status: 'dead' });
    expect(dead).toMatchObject({
      jobType: 'subscriber_write',
      targetName: 'notifications',
      deadReason: 'exhausted',
      errorMessage: expect.stringContaining('broken'),
    });
    expect(await api.jobs({ status: 'pending' })).toMatchObject([{ heldByJobId: dead.id }]);
    expect(await api.jobs({ jobType: 'event_dispatch' })).toMatchObject(
      Array(4).fill({ status: 'success', attempt: 1 }),
    );
    expect(await api.list(NOTIFICATIONS)).toMatchObject([{ userId: 3 }]);
    expect(await (await bus.asUser({ sub: 2, tenantId: api.tenantId })).list('/api/me/cards')).toHaveLength(1);

    await bus.sql('alter table zenith_bus.notifications drop constraint broken');
    await api.post(`${JOBS}/${dead.id}/retry`);
    await api.untilIdle();
    expect((await api.list(NOTIFICATIONS)).map(({ userId }) => userId)).toEqual([1, 2, 3]);
    expect(server.requests).toHaveLength(2);
  });

  it('keeps what it needs of the instance as it was, and not the whole form', async () => {
    const bus = await ownBus();
    await bus.sql(`alter table zenith_bus.cards add constraint broken check (false)`);
    const flow = approval({ formData: { amount: 5, note: 'x'.repeat(500_000) }, settings: { cardFields: ['amount'] } });
    await bus.admin.publish([flow.created(), flow.task('created', 1, 2)]);
    const [dead] = await bus.admin.untilJobs({ status: 'dead' });
    const [{ bytes }] = await bus.sql('select max(length(payload::text)) as bytes from zenith_bus.workflow_jobs');
    expect(bytes).toBeLessThan(2_000);

    await bus.sql('alter table zenith_bus.cards drop constraint broken');
    await bus.admin.post(`${JOBS}/${dead.id}/retry`);
    await bus.admin.untilIdle();
    const cards = await (await bus.asUser({ sub: 2 })).list('/api/me/cards');
    expect(cards).toMatchObject([{ fields: [{ name: 'amount', value: '5' }] }]);
  });
});

describeStore('an attempt that is still connecting', () => {
  it('shows as running, and sends nothing once its lease has gone to a retry in the same process', async () => {
    const [server, connected] = [await receiver(), deferred()];
    let lookingUp = Promise.resolve();
    const resolver = () => lookingUp.then(() => [{ address: '127.0.0.1', family: 4 }]);
    const { admin, sql } = await ownBus({ resolver, leaseMs: 8000, deliveryTimeoutMs: 60_000 });
    await admin.subscribe(`http://erp.test:${server.port}`);
    lookingUp = connected.promise;
    await admin.publish();
    const [first] = await until(async () => (await admin.records()).length && admin.records({ status: 'running' }));
    expect(first).toMatchObject({ attempt: 1, jobStatus: 'running', finishedAt: null });

    // Under another token, so that no renewal can save it.
    await sql(
      `update zenith_bus.job_queue set lease_token = gen_random_uuid(), lease_until = now() where id = ${first.jobId}`,
    );
    await admin.untilJobs({ deadReason: 'unconfirmed' });
    expect(await admin.get(`${DELIVERIES}/${first.id}`)).toMatchObject({
      errorCode: 'worker_lost',
      startedAt: first.startedAt,
    });
    await admin.post(`${JOBS}/${first.jobId}/retry`);
    // Renewed after half a lease, by when the first attempt no longer trusts its own.
    const renewedLong = `select from zenith_bus.workflow_jobs where status = 'running' and lease_until > started_at + interval '12s'`;
    await until(async () => (await sql(renewedLong)).length > 0);
    connected.resolve();

    await admin.untilIdle();
    expect(await admin.records()).toMatchObject([{ generation: 2, status: 'success' }, { id: first.id }]);
    expect(server.requests).toHaveLength(1);
  });
});

describeStore('a result that nobody has a handler for', () => {
  it('leaves a skipped job, which a retry sends once there is one, unless a later result has gone', async () => {
    const before = await ownBus();
    const [waiting, overtaken] = [approval({ bizType: 'leave', bizId: 1 }), approval({ bizType: 'leave', bizId: 2 })];
    await before.admin.publish([waiting.ended('approved'), overtaken.created()]);
    const [second, first] = await before.admin.untilJobs({ status: 'skipped', errorCode: 'no_handler' }, 2);
    expect(first.errorMessage).toContain('no handler for the approved result of leave');
    expect((await before.admin.request('POST', `${JOBS}/${first.id}/retry`)).error).toBe('job_no_handler');
    await before.stop();

    const heard = [];
    const workflowResult = ({ bizId, result }) => void heard.push([bizId, result]);
    const { admin, sql } = await ownBus({ database: before.database, host: { workflowResult } });
    await admin.publish(overtaken.ended('rejected'));
    await admin.untilIdle();
    expect((await admin.request('POST', `${JOBS}/${second.id}/retry`)).error).toBe('job_later_result_sent');
    await admin.post(`${JOBS}/${first.id}/retry`);
    await admin.untilIdle();
    expect(heard).toEqual([
      [2, 'rejected'],
      [1, 'approved'],
    ]);

    // As retention does, which keeps an earlier event while one of its jobs is dead.
    await sql(`delete from zenith_bus.events where type = 'instance.rejected'`);
    expect((await admin.request('POST', `${JOBS}/${second.id}/retry`)).error).toBe('job_later_result_sent');
  });
});

describeStore('a row that only a newer release understands', () => {
  const publishTask = ({ admin }) => admin.publish();
  async function subscribeThroughConnector({ admin }, server) {
    const connector = await admin.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: server.url },
    });
    await admin.subscribe('/', { connectorId: connector.id });
  }
  const addRule = ({ admin }, { url }) =>
    admin.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 'purchase',
      trigger: 'approved',
      actions: [{ type: 'webhook', url }],
    });

  it.each([
    [
      'connector type',
      subscribeThroughConnector,
      publishTask,
      `update zenith_bus.connectors set type = 'NEW'`,
      `update zenith_bus.connectors set type = 'http'`,
    ],
    [
      'subscription option',
      ({ admin }, { url }) => admin.subscribe(url),
      publishTask,
      `alter table zenith_bus.subscriptions add column "NEW" text default 'on'`,
      'update zenith_bus.subscriptions set "NEW" = null',
    ],
    [
      'action type',
      addRule,
      ({ admin }) => admin.publish(approval().ended('approved')),
      `update zenith_bus.automations set actions = replace(actions, '"webhook"', '"NEW"')`,
      `update zenith_bus.automation_chains set rules = replace(rules, '"NEW"', '"webhook"')`,
    ],
  ])('with an unknown %s is left waiting, with no attempt spent', async (_what, setUp, publish, change, undo) => {
    const [bus, server] = [await ownBus(), await receiver()];
    await setUp(bus, server);
    await bus.sql(change);
    await publish(bus);
    const tries = `select job_id from zenith_bus.attempts where error_code = 'needs_newer_release' group by 1 having count(*) > 5`;
    const [{ jobId }] = await until(async () => (await bus.sql(tries)).length > 0 && bus.sql(tries));
    const job = await bus.admin.get(`${JOBS}/${jobId}`);
    expect(job).toMatchObject({ deadReason: null, mayHaveArrived: false, finishedAt: null });
    expect(job.attempts[0].errorMessage).toContain('NEW');
    expect(server.requests).toEqual([]);

    await bus.sql(undo);
    await bus.admin.untilIdle();
    expect(await bus.admin.get(`${JOBS}/${jobId}`)).toMatchObject({ status: 'success', attempt: 1 });
    expect(server.requests).toHaveLength(1);
    expect(bus.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
});

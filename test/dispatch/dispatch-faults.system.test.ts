import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed } from '../support/bus.js';
import { JOBS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { queryOnce } from '../support/postgres.js';
import { ownServe } from '../support/processes.js';
import { until } from '../support/wait.js';

const NOTIFICATIONS = '/api/workflows/notifications';

/** Locks a table from another session. Gives the functions to await somebody meeting the lock, and to let go. */
async function block(database, table, mode = 'exclusive') {
  const client = new pg.Client(database);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin; lock table zenith_bus.${table} in ${mode} mode`);
  const waiting = `select from pg_locks where not granted and relation = 'zenith_bus.${table}'::regclass`;
  return {
    reached: () => until(async () => (await queryOnce(database, waiting)).length > 0),
    release: () => client.query('rollback'),
  };
}

/** Waits until one job has been held up more often than it has attempts, had they been spent. */
function untilHeldUpOften({ sql }) {
  const often = `select from zenith_bus.attempts where error_code = 'database_busy' group by job_id having count(*) > 5`;
  return until(async () => (await sql(often)).length > 0);
}

describeWith(['initdb'], 'faults in the middle of dispatch', () => {
  it.each([
    ['before the fan-out commits', 'subscriptions'],
    ['between the fan-out and the subscribers', 'instances'],
    ['among the subscribers', 'cards'],
  ])('a SIGKILL %s loses no write-back, notification or archive', async (_when, table) => {
    const [database, host] = [
      await newDatabase('postgres'),
      await receiver(({ json }) => (json.operation === 'workflowResult' ? { body: {} } : 501)),
    ];
    // The kill may catch a write-back in flight, which would be parked unless the host deduplicates.
    const env = {
      ZENITH_LEASE_MS: '2000',
      ZENITH_HOST_URL: host.url,
      ZENITH_HOST_SECRET: 's',
      ZENITH_HOST_DEDUPLICATES: 'true',
    };
    const doomed = await ownServe(database, env);
    const blocked = await block(database, table, table === 'subscriptions' ? 'access exclusive' : 'exclusive');
    const flow = approval({ bizType: 'leave', settings: { print: { autoArchive: true } } });
    await doomed.api.publish([flow.created(), flow.task('created', 1, 2), flow.ended('approved')]);
    await blocked.reached();
    await doomed.kill('SIGKILL');
    await blocked.release();

    const { api } = await ownServe(database, env);
    await api.untilIdle();
    const results = host.requests.filter(({ json }) => json.operation === 'workflowResult');
    const byKey = new Map(results.map(({ headers, json }) => [headers['x-idempotency-key'], json.input.result]));
    expect([...byKey.values()]).toEqual(['created', 'approved']);
    expect(await api.jobs({ jobType: 'bridge_call' })).toMatchObject(Array(2).fill({ status: 'success' }));
    expect((await api.list(NOTIFICATIONS)).map(({ kind }) => kind)).toEqual(['result', 'todo']);
    expect((await api.request('GET', `/api/workflows/instances/${flow.instanceId}/archive`)).status).toBe(200);
  });

  it("a subscriber's write that meets a lock is made once the lock is gone, in order, and delays nobody else", async () => {
    const bus = await ownBus({ database: await newDatabase('postgres') });
    const { api, server } = await subscribed(bus, undefined, { events: ['task.created', 'instance.approved'] });
    const blocked = await block(bus.database, 'notifications', 'share');
    const flow = approval();
    await api.publish([flow.created(), flow.task('created', 1, 2)]);
    await api.untilDispatched();
    expect(await (await bus.asUser({ sub: 2, tenantId: api.tenantId })).list('/api/me/cards')).toHaveLength(1);
    await api.publish(flow.ended('approved'));
    await server.untilRequests(2);
    await untilHeldUpOften(bus);
    expect(await api.jobs({ jobType: 'event_dispatch' })).toMatchObject(
      Array(3).fill({ status: 'success', attempt: 1 }),
    );

    await blocked.release();
    await api.untilIdle();
    expect(await api.list(NOTIFICATIONS)).toMatchObject([
      { kind: 'result' },
      { kind: 'todo', title: '【待审批】采购申请 (CG-1)' },
    ]);
    expect(await api.jobs({ jobType: 'subscriber_write' })).toMatchObject([
      { eventType: 'instance.approved', targetName: 'notifications', status: 'success', attempt: 1 },
      { eventType: 'task.created', targetName: 'notifications', status: 'success', attempt: 1 },
    ]);
  });

  it("an instance's next delivery does not wait for the subscribers of its last event", async () => {
    const bus = await ownBus({ database: await newDatabase('postgres') });
    const { api, server } = await subscribed(bus, undefined, { events: ['task.created'] });
    const blocked = await block(bus.database, 'tasks');
    const flow = approval();
    await api.publish(flow.task('created', 1, 2));
    await blocked.reached();
    await api.publish(flow.task('created', 2, 3));
    await server.untilRequests(2);
    expect(await api.total(JOBS, { jobType: 'event_dispatch', status: 'success' })).toBe(0);

    await blocked.release();
    await api.untilIdle();
    expect((await api.list(NOTIFICATIONS)).map(({ userId }) => userId)).toEqual([3, 2]);
  });

  it('a statement timeout in the bridge loses no write-back', async () => {
    const [database, results] = [await newDatabase('postgres'), []];
    await queryOnce(database, `alter database ${new URL(database).pathname.slice(1)} set statement_timeout = '1.5s'`);
    const bus = await ownBus({ database, host: { workflowResult: ({ result }) => void results.push(result) } });
    const blocked = await block(database, 'bridge_handlers', 'access exclusive');
    await bus.admin.publish(approval({ bizType: 'leave' }).ended('approved'));
    await untilHeldUpOften(bus);
    await blocked.release();
    await bus.admin.untilIdle();
    expect(results).toEqual(['approved']);
  });

  it('records how long a dispatch really took', async () => {
    const getInstance = () => new Promise((resolve) => setTimeout(resolve, 300, { instance: null }));
    const { admin } = await ownBus({ database: await newDatabase('postgres'), host: { getInstance } });
    await admin.publish();
    const [{ id }] = await admin.untilJobs({ status: 'success' });
    const [{ durationMs, startedAt, finishedAt }] = (await admin.get(`${JOBS}/${id}`)).attempts;
    expect(durationMs).toBeGreaterThanOrEqual(299);
    expect(finishedAt >= startedAt).toBe(true);
  });
});

import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed } from '../support/bus.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { queryOnce } from '../support/postgres.js';
import { ownServe } from '../support/processes.js';
import { until } from '../support/wait.js';

/** Stops dispatch at the point where it first writes to a table. Gives the functions to await that, and to let go. */
async function block(database, table) {
  const client = new pg.Client(database);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin; lock table zenith_bus.${table} in exclusive mode`);
  const waiting = `select from pg_locks where not granted and relation = 'zenith_bus.${table}'::regclass`;
  return {
    reached: () => until(async () => (await queryOnce(database, waiting)).length > 0),
    release: () => client.query('rollback'),
  };
}

describeWith(['initdb'], 'faults in the middle of dispatch', () => {
  it.each([
    ['before the fan-out commits', 'instances'],
    ['between the fan-out and the subscribers', 'tasks'],
    ['among the subscribers', 'cards'],
  ])('a SIGKILL %s loses no write-back, notification or archive', async (_when, table) => {
    const [database, host] = [
      await newDatabase('postgres'),
      await receiver(({ json }) => (json.operation === 'workflowResult' ? { body: {} } : 501)),
    ];
    const env = { ZENITH_LEASE_MS: '2000', ZENITH_HOST_URL: host.url, ZENITH_HOST_SECRET: 's' };
    const doomed = await ownServe(database, env);
    const blocked = await block(database, table);
    const flow = approval({ bizType: 'leave', settings: { print: { autoArchive: true } } });
    await doomed.api.publish([flow.created(), flow.task('created', 1, 2), flow.ended('approved')]);
    await blocked.reached();
    await doomed.kill('SIGKILL');
    await blocked.release();

    const { api } = await ownServe(database, env);
    await api.untilIdle();
    expect(host.requests.map(({ json }) => json.input.result)).toEqual(['created', 'approved']);
    expect((await api.list('/api/workflows/notifications')).map(({ kind }) => kind)).toEqual(['result', 'todo']);
    expect((await api.request('GET', `/api/workflows/instances/${flow.instanceId}/archive`)).status).toBe(200);
  });

  it('a subscriber that hangs on a lock delays no delivery, and is given up with a note', async () => {
    const bus = await ownBus({ database: await newDatabase('postgres') });
    const { api, server } = await subscribed(bus, undefined, { events: ['task.created'] });
    await block(bus.database, 'notifications');
    await api.publish(approval().task('created', 1, 2));
    await server.untilRequests(1);
    await api.untilIdle();

    expect(await api.jobs({ jobType: 'event_dispatch' })).toMatchObject([
      { status: 'success', errorMessage: expect.stringMatching(/notifications: .*lock timeout/) },
    ]);
    expect(await (await bus.asUser({ sub: 2, tenantId: api.tenantId })).list('/api/me/cards')).toHaveLength(1);
  });
});

import { expect, it } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { receiver } from '../support/bus.js';
import { CONNECTORS, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { END_SLOW_START, newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { startPgBouncer } from '../support/pgbouncer.js';
import { queryOnce } from '../support/postgres.js';
import { owned, ownServe } from '../support/processes.js';
import { deferred, until } from '../support/wait.js';

/** One process for the API, and `count` that only work. */
async function startCluster(count, env = {}) {
  const database = await newDatabase('postgres');
  const startWorker = () => ownServe(database, { ...env, ZENITH_ROLE: 'worker' });
  const [{ api }, ...workers] = await Promise.all([
    ownServe(database, { ...env, ZENITH_ROLE: 'api' }),
    ...Array.from({ length: count }, startWorker),
  ]);
  return { database, api, workers, startWorker };
}

describeWith(['initdb'], 'several processes on one PostgreSQL', () => {
  it('split the roles: the API runs no job, and a worker serves no API', async () => {
    const { api, startWorker } = await startCluster(0);
    await api.publish();
    expect(await api.get(`${JOBS}/runtime-status`)).toMatchObject({ liveWorkers: 0, backlog: 1 });
    const worker = await startWorker();
    await api.untilIdle();
    expect((await worker.api.request('GET', JOBS)).status).toBe(404);
    expect((await worker.api.request('GET', '/readyz')).status).toBe(200);
  });

  it("hold a subscription's cap and a connector's rate limit together, as the receiver counts", async () => {
    // No worker has slots enough to reach the cap alone.
    const { api, database } = await startCluster(3, { ZENITH_CONCURRENCY: '4', ZENITH_DELIVERY_TIMEOUT_MS: '60000' });
    const answer = deferred();
    const [capped, limited] = [await receiver(() => answer.promise), await receiver()];
    const limit = { rateLimitEnabled: true, rateLimitMax: 10, rateLimitWindowSec: 1 };
    const { id: connectorId } = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: limited.url },
      ...limit,
    });
    await api.subscribe(capped.url, { definitionId: 1, maxConcurrency: 5 });
    for (const path of ['/a', '/b']) await api.subscribe(path, { definitionId: 2, connectorId });
    await queryOnce(database, END_SLOW_START);

    await api.publish([...taskEvents(25, { definitionId: 2 }), ...taskEvents(300)]);
    // The cap stays full for as long as the other receiver takes to get two windows' worth.
    await until(() => capped.open >= 5 && limited.requests.length >= 20);
    answer.resolve(200);
    await api.untilIdle();
    expect(capped.requests).toHaveLength(300);
    expect(capped.mostOpen).toBe(5);
    const times = limited.requests.map(({ at }) => at);
    expect(times).toHaveLength(50);
    expect(
      Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + 1000).length)),
    ).toBeLessThanOrEqual(10);
    expect(await api.total(JOBS, { status: 'success' })).toBe(325 + 350);
  });

  it("dispatch each instance's events in publish order", async () => {
    const { api, database } = await startCluster(3);
    const { id } = await api.subscribe((await receiver()).url);
    await api.post(`${SUBSCRIPTIONS}/${id}/pause`);
    for (let batch = 0; batch < 10; batch += 1) {
      await api.publish(Array.from({ length: 300 }, (_item, index) => taskEvent({ instanceId: index % (batch + 2) })));
    }
    await api.untilDispatched();
    const rows = await queryOnce(
      database,
      `select array_agg(seq order by id) = array_agg(seq order by seq) as ordered, count(*)::int
       from zenith_bus.workflow_jobs join zenith_bus.events on seq = event_seq where subscription_id is not null group by instance_id`,
    );
    expect(rows.filter(({ ordered }) => !ordered)).toEqual([]);
    expect(rows.reduce((total, { count }) => total + count, 0)).toBe(3000);
  });

  it("follow another process's change of configuration from the very next event", async () => {
    const database = await newDatabase('postgres');
    const [{ api: editor }, { api: publisher }] = await Promise.all([
      ownServe(database, { ZENITH_ROLE: 'api' }),
      ownServe(database),
    ]);
    const [first, second] = [await receiver(), await receiver()];
    const path = `${SUBSCRIPTIONS}/${(await editor.subscribe(first.url, { secret: 'old-secret' })).id}`;
    async function publishAndCount() {
      await publisher.publish();
      await publisher.untilIdle();
      return [first.requests.length, second.requests.length];
    }
    expect(await publishAndCount()).toEqual([1, 0]);

    await editor.put(path, { secret: 'new-secret' });
    expect(await publishAndCount()).toEqual([2, 0]);
    const { raw: body, headers } = first.requests[1];
    expect(verifySignature({ body, header: headers['x-zenith-signature'], secret: 'new-secret' })).toBeTruthy();

    await editor.subscribe(second.url);
    expect(await publishAndCount()).toEqual([3, 1]);
    await editor.patch(`${path}/toggle`, { enabled: false });
    expect(await publishAndCount()).toEqual([3, 2]);
    expect(await editor.total(JOBS, { jobType: 'webhook_delivery' })).toBe(5);

    await editor.patch(`${path}/toggle`, { enabled: true });
    await editor.post(`${path}/pause`);
    await publisher.publish();
    await editor.untilJobs({ jobType: 'webhook_delivery', status: 'success' }, 6);
    expect(await editor.jobs({ status: 'pending' })).toMatchObject([{ attempt: 0 }]);
    await editor.patch(`${path}/toggle`, { enabled: false });
    await editor.post(`${path}/resume`);
    await editor.untilJobs({ errorCode: 'subscription_disabled' });
    expect(first.requests).toHaveLength(3);
  });

  it('park nothing in a rolling restart by SIGTERM under load', async () => {
    const { api, database, workers, startWorker } = await startCluster(3, {
      ZENITH_CONCURRENCY: '16',
      ZENITH_DELIVERY_TIMEOUT_MS: '60000',
    });
    const server = await receiver();
    await api.subscribe(server.url, { maxConcurrency: 256 });
    await queryOnce(database, END_SLOW_START);
    const accepted = [];
    for (const worker of workers) {
      const answer = deferred();
      server.answer = () => answer.promise;
      accepted.push(...(await api.publish(taskEvents(400))));
      // More than two workers can hold, so each of the three is in mid-send.
      await until(() => server.open > 2 * 13);
      const stopping = worker.kill('SIGTERM');
      await worker.untilPrinted(/Stopping/);
      answer.resolve(200);
      expect((await stopping).code).toBe(0);
      await startWorker();
    }
    await api.untilIdle();
    expect(server.eventIds().sort()).toEqual(accepted.sort());
    expect(await api.total(JOBS, { status: 'success' })).toBe(2 * accepted.length);
  });

  it('park the send of a frozen worker, and settle it by its late result', async () => {
    const {
      api,
      workers: [frozen],
      startWorker,
    } = await startCluster(1, { ZENITH_LEASE_MS: '8000', ZENITH_DELIVERY_TIMEOUT_MS: '60000' });
    const answer = deferred();
    const server = await receiver(() => answer.promise);
    await api.subscribe(server.url);
    await api.publish();
    await server.untilRequests(1);
    frozen.child.kill('SIGSTOP');
    answer.resolve(200);
    await startWorker();

    const [{ id }] = await api.untilJobs({ deadReason: 'unconfirmed' });
    const [lost] = (await api.get(`${JOBS}/${id}`)).attempts;
    frozen.child.kill('SIGCONT');
    await api.untilJobs({ status: 'dead' }, 0);
    expect(await api.get(`${JOBS}/${id}`)).toMatchObject({
      status: 'success',
      mayHaveArrived: false,
      attempts: [
        { ...lost, errorCode: 'worker_lost' },
        { status: 'success', responseStatus: 200 },
      ],
    });
    expect(server.requests).toHaveLength(1);
  });
});

describeWith(['initdb', 'pgbouncer'], 'behind PgBouncer in transaction mode', () => {
  it('two processes start at once, migrate and deliver, and leave no lock', async () => {
    const database = await newDatabase('postgres');
    const bouncer = owned(await startPgBouncer(database));
    const processes = await Promise.all([ownServe(bouncer.url), ownServe(bouncer.url)]);
    const server = await receiver();
    await processes[0].api.subscribe(server.url);
    const accepted = [];
    for (let round = 0; round < 20; round += 1)
      accepted.push(...(await processes[round % 2].api.publish(taskEvents(5))));
    await processes[0].api.untilIdle();
    expect(server.eventIds().sort()).toEqual(accepted.sort());

    for (const running of processes)
      expect(await running.kill('SIGTERM')).toMatchObject({ code: 0, stdout: expect.not.stringContaining('"error"') });
    const locks = `select from pg_locks where pid <> pg_backend_pid() and locktype = 'advisory'
                   and database = (select oid from pg_database where datname = current_database())`;
    expect(await queryOnce(database, locks)).toEqual([]);
  });
});

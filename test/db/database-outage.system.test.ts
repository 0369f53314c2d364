import { expect, it, onTestFinished } from 'vitest';
import { sql } from '../../src/db/sql.ts';
import { ownBus, receiver } from '../support/bus.js';
import { EVENTS, JOBS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { ownServe } from '../support/processes.js';
import { startDatabaseProxy } from '../support/proxy.js';
import { deferred, until } from '../support/wait.js';

async function behindProxy(options) {
  const database = await newDatabase('postgres');
  const proxy = await startDatabaseProxy(database);
  onTestFinished(() => proxy.close());
  return { database, proxy, bus: await ownBus({ ...options, database: proxy.url }) };
}

/** Drops the next reply that hands the worker a job of this type. */
function dropReplyThatStarts(proxy, jobType) {
  proxy.dropReply = (bytes) => {
    if (!bytes.includes(`"jobType":"${jobType}"`) || !bytes.includes('"jobs" : [[')) return false;
    proxy.dropReply = () => false;
    return true;
  };
}

describeWith(['initdb'], 'when the database is lost', () => {
  it('in mid-send, for longer than the lease, the true result is recorded when it is back', async () => {
    const { database, proxy, bus } = await behindProxy({ leaseMs: 1_000 });
    const server = await receiver(() => {
      proxy.down = true;
      proxy.cut();
      return { status: 201, body: 'booked' };
    });
    await bus.admin.subscribe(server.url);
    await bus.admin.publish();
    await server.untilRequests(1);

    expect(await bus.admin.request('POST', EVENTS, taskEvent())).toMatchObject({
      status: 503,
      error: 'database_unavailable',
    });
    expect((await bus.admin.request('GET', '/readyz')).status).toBe(503);
    expect((await bus.admin.request('GET', '/healthz')).status).toBe(200);
    const expired = 'select from zenith_bus.workflow_jobs where subscription_id is not null and lease_until < now()';
    await until(async () => (await queryOnce(database, expired)).length === 1);
    proxy.down = false;

    expect(await bus.admin.untilRecords({ status: 'success' })).toMatchObject([
      { jobStatus: 'success', responseBody: 'booked' },
    ]);
    expect(server.requests).toHaveLength(1);
  });

  it.each(['claim', 'fan-out'])('between a %s and its reply, the job is given back and not parked', async (step) => {
    const { proxy, bus } = await behindProxy();
    const server = await receiver();
    const { id } = await bus.admin.subscribe(server.url);
    if (step === 'claim') await bus.admin.post(`${SUBSCRIPTIONS}/${id}/pause`);
    dropReplyThatStarts(proxy, 'webhook_delivery');
    await bus.admin.publish();
    await bus.admin.untilDispatched();
    await bus.admin.post(`${SUBSCRIPTIONS}/${id}/resume`);

    await server.untilRequests(1);
    expect(await bus.admin.untilRecords({}, 2)).toMatchObject([
      { status: 'success' },
      { status: 'skipped', errorCode: 'lease_in_doubt' },
    ]);
  });

  it('between a publish and its reply, the event is stored once and delivered once', async () => {
    const { proxy, bus } = await behindProxy();
    const server = await receiver();
    await bus.admin.subscribe(server.url);
    dropReplyThatStarts(proxy, 'event_dispatch');
    const event = { ...taskEvent(), eventId: 'once' };

    expect((await bus.admin.request('POST', EVENTS, event)).status).toBe(503);
    expect(await bus.admin.post(EVENTS, event)).toEqual({ events: [{ eventId: 'once', duplicate: true }] });
    expect(await bus.admin.untilRecords({})).toMatchObject([{ status: 'success' }]);
    expect(server.requests).toHaveLength(1);
  });

  it('while a connection is being made, a worker that cannot renew its lease starts no send', async () => {
    const lookup = deferred();
    let lookups = 0;
    const resolver = async () => {
      // The first is the check on saving.
      if (++lookups === 2) await lookup.promise;
      return [{ address: '127.0.0.1', family: 4 }];
    };
    const { database, proxy, bus } = await behindProxy({ leaseMs: 1_000, deliveryTimeoutMs: 60_000, resolver });
    const server = await receiver();
    await bus.admin.subscribe(`http://slow.test:${server.port}/`);
    await bus.admin.publish();
    await until(() => lookups === 2);
    proxy.down = true;
    proxy.cut();

    const other = await ownBus({ database, leaseMs: 1_000, resolver });
    const [{ id }] = await other.admin.untilJobs({ deadReason: 'unconfirmed' });
    await other.admin.post(`${JOBS}/${id}/retry`);
    await server.untilRequests(1);
    lookup.resolve();
    await until(() => server.connections === 2);
    proxy.down = false;
    await bus.stop();
    expect(server.requests).toHaveLength(1);
  });

  it('by a restart under an idle bus, the process lives, listens again and delivers', async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.remove());
    const [running, server] = [await ownServe(postgres.url), await receiver()];
    await running.api.subscribe(server.url);
    const listeners = () => queryOnce(postgres.url, `select from pg_stat_activity where query = 'listen zenith_bus'`);
    await until(async () => (await listeners()).length === 1);

    await postgres.stop('fast');
    await running.untilPrinted(/will keep trying/);
    await postgres.start();
    await until(async () => (await listeners()).length === 1 && running.api.get('/readyz'));
    const published = await running.api.publish();
    await server.untilRequests(1);
    expect(server.eventIds()).toEqual(published);
    expect((await running.kill('SIGTERM')).code).toBe(0);
  });
});

describeWith(['initdb'], 'a worker that stalls inside a transaction', () => {
  it('loses its locks by timeout', async () => {
    const bus = await ownBus({ database: await newDatabase('postgres'), leaseMs: 1_000 });
    const lock = sql`select from zenith_bus.gates for update`;
    const stalled = bus.parts.db.transaction(async (tx) => {
      await tx.query(lock);
      await queryOnce(bus.database, lock.text);
      await tx.query(lock);
    });
    await expect(stalled).rejects.toThrow(/unavailable/);
  });
});

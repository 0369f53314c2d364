// Input that is too slow, too much or fatal stops nothing but itself.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { ownBus, receiver, subscribed } from '../support/bus.js';
import { launchService } from '../support/cli.js';
import { EVENTS, taskEvent, taskEvents } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { queryOnce } from '../support/postgres.js';
import { owned } from '../support/processes.js';
import { until } from '../support/wait.js';

async function openTransaction(database) {
  const client = new pg.Client(database);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query('begin');
  return client;
}

async function expectWorking(bus, { api, server }) {
  const [eventId] = await api.publish();
  await until(() => server.eventIds().includes(eventId));
  expect((await fetch(`${bus.url}/readyz`)).status).toBe(200);
}

describeWith(['initdb'], 'on PostgreSQL', () => {
  it('a batch that runs out of time shrinks, and only the event that is too slow alone fails, by name', async () => {
    const database = await newDatabase('postgres');
    await queryOnce(database, `alter database ${new URL(database).pathname.slice(1)} set statement_timeout = '1200ms'`);
    const bus = await ownBus({ database });
    const { api, server } = await subscribed(bus);
    await bus.sql(`
      create function slowly() returns trigger language plpgsql as $$ begin
        perform pg_sleep(case event_id when 'slow' then 10 else 0.05 end) from zenith_bus.events where seq = new.event_seq;
        return new;
      end $$;
      create trigger slowly before insert on zenith_bus.job_queue for each row
        when (new.job_type = 'webhook_delivery') execute function slowly()`);
    await api.publish([...taskEvents(30), taskEvent({ eventId: 'slow' })]);
    await api.untilIdle();

    expect(new Set(server.eventIds()).size).toBe(30);
    const [dead, ...others] = await api.jobs({ status: 'dead' });
    expect([dead, others]).toMatchObject([{ eventId: 'slow', errorCode: 'statement_timeout', attempt: 5 }, []]);
    expect(bus.logs).toContainEqual(expect.objectContaining({ level: 'error', jobId: dead.id }));
  });

  it('an event that crashes its worker dies alone', { timeout: 120_000 }, async () => {
    const [database, server] = [await newDatabase('postgres'), await receiver()];
    const { admin } = await ownBus({ database, role: 'api' });
    // Each of the crashes may catch the same delivery in flight, and so spend one of its attempts.
    await admin.subscribe(server.url, { receiverDeduplicates: true, maxAttempts: 50 });
    const events = [...taskEvents(3), taskEvent({ eventId: 'poison', note: 'FATAL' }), ...taskEvents(3)];
    await admin.publish(events);

    const preload = `${scratchFolder()}/crash.cjs`;
    writeFileSync(
      preload,
      `const { parse } = JSON;
       JSON.parse = (text, ...rest) => (String(text).includes('FATAL') ? process.kill(process.pid, 'SIGKILL') : parse(text, ...rest));`,
    );
    const startWorker = () =>
      owned(launchService(database, { ZENITH_LEASE_MS: '1000', NODE_OPTIONS: `-r ${preload}` }));
    let worker = startWorker();
    await until(async () => {
      if (worker.code !== undefined) worker = startWorker();
      return (await admin.jobs({ status: 'dead' })).length > 0;
    }, 100_000);
    await admin.untilIdle();

    expect(await admin.jobs({ status: 'dead' })).toMatchObject([
      { eventId: 'poison', errorCode: 'worker_lost', attempt: 5 },
    ]);
    expect(new Set(server.eventIds()).size).toBe(6);
  });

  it('publishes of an id that an open transaction holds wait without a connection, and are then duplicates', async () => {
    const bus = await ownBus({ database: await newDatabase('postgres') });
    const [loud, quiet, host] = [await bus.tenant(), await subscribed(bus), await openTransaction(bus.database)];
    const event = taskEvent({ eventId: 'held', tenantId: loud.tenantId });
    await bus.bus.publish(event, { tx: host });
    const replies = Array.from({ length: 30 }, () => loud.post(EVENTS, event));

    for (let count = 0; count < 3; count += 1) await expectWorking(bus, quiet);
    await host.query('commit');
    expect(await Promise.all(replies)).toEqual(Array(30).fill({ events: [{ eventId: 'held', duplicate: true }] }));
  });

  it('requests that are stuck in the database leave publishing and the ledger their connections', async () => {
    const bus = await ownBus({ database: await newDatabase('postgres') });
    const [quiet, other] = [await subscribed(bus), await openTransaction(bus.database)];
    await other.query('lock table zenith_bus.audit_log');
    const replies = Array.from({ length: 30 }, () => bus.admin.request('GET', '/api/access/audit'));
    const stuck = `select from pg_locks where not granted and relation = 'zenith_bus.audit_log'::regclass`;
    await until(async () => (await queryOnce(bus.database, stuck)).length >= 4);

    await expectWorking(bus, quiet);
    expect(await queryOnce(bus.database, stuck)).toHaveLength(4);
    await other.query('rollback');
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual(Array(30).fill(200));
  });
});

it('a publish that finds no room is told when to come back, and another tenant is served', async () => {
  const bus = await ownBus({ database: await newDatabase('embedded') });
  const [loud, quiet] = [await bus.tenant(), await subscribed(bus)];
  const headers = { Authorization: `Bearer ${loud.key}`, 'Content-Length': 15_000_000 };
  const uploads = [1, 2, 3].map(() => request(bus.url + EVENTS, { method: 'POST', headers }).on('error', () => {}));
  for (const upload of uploads) upload.write('[');

  const refused = Promise.any(uploads.map((upload) => once(upload, 'response')));
  await expectWorking(bus, quiet);
  expect((await refused)[0]).toMatchObject({ statusCode: 429, headers: { 'retry-after': '1' } });
  for (const upload of uploads) upload.destroy();
  await loud.publish(taskEvents(2, { note: 'x'.repeat(1_000_000) }));
});

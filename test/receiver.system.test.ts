// One contract for the receiver kit and its Java and Python twins, through a running bus.

import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import express from 'express';
import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import { signatureOf } from '../src/outbound/signature.ts';
import { createReceiver } from '../src/receiver.ts';
import { ownBus, useBus } from './support/bus.js';
import { launch, ROOT } from './support/cli.js';
import { DELIVERIES, SUBSCRIPTIONS } from './support/client.js';
import { newDatabase } from './support/databases.js';
import { snippet } from './support/docs.js';
import { describeWith } from './support/needs.js';
import { createPayments, JARS, launchReceiver, PAYMENTS_SECRET, paymentEvent } from './support/payments.js';
import { queryOnce } from './support/postgres.js';
import { owned } from './support/processes.js';
import { startDatabaseProxy } from './support/proxy.js';
import { freePort, until } from './support/wait.js';

const LIBRARIES = {
  name: 'psycopg2, Gson and the JDBC driver',
  isMet: () => [...JARS, '/usr/lib/python3/dist-packages/psycopg2'].every(existsSync),
};

/** By language, a failing statement whose error is caught. The kit's own case is further down. */
const SWALLOWED_ERROR = {
  Java: '\ntry { update(tx, "nonsense"); } catch (SQLException ignored) {}',
  Python: '\n    try: tx.execute("nonsense")\n    except psycopg2.Error: pass',
};

function signed(event, secret = PAYMENTS_SECRET) {
  const body = JSON.stringify({ tenantId: null, eventId: crypto.randomUUID(), ...event });
  return {
    method: 'POST',
    body,
    headers: { 'X-Zenith-Signature': signatureOf(body, [secret]), 'Content-Type': 'application/json' },
  };
}

describeWith(['initdb', 'java', LIBRARIES], 'the contract of a receiver', () => {
  const bus = useBus();

  describe.each(['Node', 'Java', 'Python'])('in %s', (language) => {
    async function setUp() {
      const [database, port, api] = [await newDatabase('postgres'), await freePort(), await bus.tenant()];
      await createPayments(database);
      const proxy = await startDatabaseProxy(database);
      onTestFinished(proxy.close);
      const start = async () => owned(await launchReceiver(language, proxy.url, port));
      const running = await start();
      const fields = {
        events: ['instance.approved'],
        secret: PAYMENTS_SECRET,
        receiverDeduplicates: true,
        maxAttempts: 50,
      };
      const { id } = await api.subscribe(running.url, fields);
      const sql = (text) => queryOnce(database, text);

      /** Makes each payment wait, at once or at its commit, until the function that it gives is called. */
      async function hold(when) {
        const holder = new pg.Client(database);
        await holder.connect();
        onTestFinished(() => holder.end());
        await holder.query(`select pg_advisory_lock(1);
          create or replace function wait() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(1); return null; end';
          drop trigger if exists waits on payments;
          create constraint trigger waits after insert on payments initially ${when} for each row execute function wait()`);
        return () => holder.query('select pg_advisory_unlock(1)');
      }
      const untilWaiting = (count) =>
        until(
          async () =>
            (await sql(`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`))
              .length === count,
        );
      const booked = async () =>
        (await sql('select instance_id, amount::text from payments order by 1')).map(Object.values);
      return { api, id, running, start, proxy, sql, hold, untilWaiting, booked };
    }

    it('books a payment once, exactly, and answers a repeat, a test, a stranger and a final no', async () => {
      const { api, id, running, booked } = await setUp();
      const exact = JSON.stringify(paymentEvent('ID', '90071992547409.93')).replace('"ID"', '9007199254740993');
      await bus.bus.publish(exact.replace('{', `{"tenantId":"${api.tenantId}",`));
      const [record] = await api.untilRecords({ status: 'success' });
      await api.post(`${DELIVERIES}/${record.id}/replay`);
      await api.publish(paymentEvent('9007199254740993', 1));
      await api.untilRecords({ status: 'success' }, 3);
      expect(await api.post(`${SUBSCRIPTIONS}/${id}/test`)).toMatchObject({ ok: true });
      expect((await fetch(running.url, signed(paymentEvent(2), 'wrong'))).status).toBe(401);

      await api.publish(paymentEvent(3, '很多'));
      expect(await api.untilJobs({ status: 'dead' })).toMatchObject([
        {
          deadReason: 'permanent',
          attemptCount: 1,
          mayHaveArrived: false,
          errorMessage: expect.stringContaining('The form has no amount'),
        },
      ]);
      expect(await booked()).toEqual([['9007199254740993', '90071992547409.93']]);
      // A refusal records no key, and another tenant's instance is another payment.
      await api.publish(paymentEvent(3, 5));
      await api.untilIdle();
      await fetch(running.url, signed(paymentEvent(3, 5)));
      expect(await booked()).toHaveLength(3);
    });

    it('books every digit of an amount that comes as a number, as a BigDecimal of Camunda does', async () => {
      const { api, booked } = await setUp();
      const exact = JSON.stringify(paymentEvent(1, 'AMOUNT')).replace('"AMOUNT"', '12345678901234567.89');
      await bus.bus.publish(exact.replace('{', `{"tenantId":"${api.tenantId}",`));
      await api.untilRecords({ status: 'success' });
      expect(await booked()).toEqual([['1', '12345678901234567.89']]);
    });

    it('takes two copies at once as one, and says that nothing was done after an error or without its database', async () => {
      const { running, proxy, sql, hold, untilWaiting, booked } = await setUp();
      const release = await hold('immediate');
      const copies = [1, 2].map(() => fetch(running.url, signed(paymentEvent(1))));
      await untilWaiting(2);
      await release();
      expect((await Promise.all(copies)).map(({ status }) => status)).toEqual([200, 200]);

      await sql('alter table payments add constraint closed check (false) not valid');
      const failed = await fetch(running.url, signed(paymentEvent(2)));
      expect([failed.status, failed.headers.get('Retry-After')]).toEqual([503, '5']);
      await sql('alter table payments drop constraint closed');
      await fetch(running.url, signed(paymentEvent(2)));
      expect(await booked()).toEqual([
        ['1', '25800'],
        ['2', '25800'],
      ]);

      const probe = async () => (await fetch(running.url, { method: 'HEAD' })).status;
      expect(await probe()).toBe(200);
      const releaseCommit = await hold('deferred');
      const committing = fetch(running.url, signed(paymentEvent(3)));
      await untilWaiting(1);
      Object.assign(proxy, { down: true }).cut();
      expect([(await committing).status, await probe()]).toEqual([500, 503]);
      await releaseCommit();
    });

    if (language in SWALLOWED_ERROR)
      it('does not call a payment booked whose handle caught an SQL error', async () => {
        const database = await newDatabase('postgres');
        await createPayments(database);
        const edit = (source) => source.replace(/insert into payments.*/, `$&${SWALLOWED_ERROR[language]}`);
        const { url } = owned(await launchReceiver(language, database, await freePort(), edit));
        expect((await fetch(url, signed(paymentEvent(1)))).status).toBe(503);
      });

    it('is killed before and after its commit, and books each payment once', async () => {
      const { api, start, hold, untilWaiting, booked, ...first } = await setUp();
      let { running } = first;
      for (const [index, when] of ['immediate', 'deferred'].entries()) {
        const release = await hold(when);
        await api.publish(paymentEvent(index));
        await untilWaiting(1);
        await running.kill();
        await release();
        await untilWaiting(0);
        await expect.poll(booked).toHaveLength(2 * index);
        running = await start();
        await api.untilIdle();
      }
      expect(await booked()).toEqual([
        ['0', '25800'],
        ['1', '25800'],
      ]);
      expect(await api.jobs({ status: 'dead' })).toEqual([]);
    });
  });
});

describeWith(['initdb'], 'zenith-bus/receiver', () => {
  async function setUp(options) {
    const db = new pg.Pool({ connectionString: await newDatabase('postgres') });
    onTestFinished(() => db.end());
    const [handled, errors] = [[], []];
    const make = (own) =>
      createReceiver({
        secret: PAYMENTS_SECRET,
        db,
        handle: ({ eventId }) => handled.push(eventId),
        onError: (error) => errors.push(error.message),
        ...options,
        ...own,
      });
    return { handled, errors, make };
  }
  const request = (event) => new Request('http://receiver.test/', signed(event));

  it('serves fetch, makes its table once among many, and keeps receivers of one database apart', async () => {
    const { handled, make } = await setUp();
    const replies = await Promise.all(
      [make(), make(), make(), make({ name: 'other' })].map((receive) => receive(request({ eventId: 'e' }))),
    );
    expect([replies.map(({ status }) => status), handled]).toEqual([
      [200, 200, 200, 200],
      ['e', 'e'],
    ]);
  });

  it('serves Express, and names a body parser that came first', async () => {
    const { handled, errors, make } = await setUp();
    const app = express()
      .use('/plain', make())
      .use('/raw', express.raw({ type: '*/*' }), make())
      .use('/json', express.json(), make());
    const server = createServer(app).listen(await freePort(), '127.0.0.1');
    onTestFinished(() => server.close());
    await until(() => server.listening);
    for (const eventId of ['plain', 'raw', 'json'])
      await fetch(`http://127.0.0.1:${server.address().port}/${eventId}`, signed({ eventId }));
    expect([handled, errors]).toEqual([['plain', 'raw'], [expect.stringContaining('before any body parser')]]);
  });

  it.each([
    [
      'a failed statement that handle swallows',
      { handle: (_event, tx) => tx.query('nonsense').catch(() => {}) },
      'rolled back',
    ],
    ['a key that is missing', { key: (event) => event.orderId }, 'no key'],
  ])('does not take %s for a success', async (_name, options, cause) => {
    const { errors, make } = await setUp(options);
    expect([(await make()(request({}))).status, errors]).toEqual([503, [expect.stringContaining(cause)]]);
  });

  it("refuses a template's body that names no tenant", async () => {
    const { errors, make } = await setUp();
    const { status } = await make()(request({ tenantId: undefined }));
    expect([status, errors]).toEqual([503, [expect.stringContaining('no tenantId')]]);
  });

  it('books a payment once by the guide alone', async () => {
    const [DATABASE_URL, PORT, { admin }] = [await newDatabase('postgres'), await freePort(), await ownBus()];
    const guide = (language, words) => snippet('docs/book-once.md', language, words);
    await queryOnce(DATABASE_URL, /create table [^']*/.exec(guide('sh', 'create table'))[0]);
    const env = { DATABASE_URL, PORT, SECRET: /SECRET=(\S+)/.exec(guide('sh', 'SECRET='))[1] };
    owned(launch(process.execPath, ['--input-type=module', '-e', guide('js', 'createReceiver')], { cwd: ROOT, env }));
    await admin.post(SUBSCRIPTIONS, JSON.parse(guide('json', 'Payments').replace('8080', PORT)));
    await admin.publish([paymentEvent(1), paymentEvent(1)]);
    await admin.untilRecords({ status: 'success' }, 2);
    expect(await queryOnce(DATABASE_URL, 'select amount from payments')).toEqual([{ amount: '25800' }]);
  });

  it('loads nothing else of the bus', async () => {
    const allowed = ['package.json', 'dist/receiver.js', 'dist/verify.js'].map(
      (file) => `--allow-fs-read=${ROOT}${file}`,
    );
    const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
    const loading = launch(process.execPath, [flag, ...allowed, `${ROOT}dist/receiver.js`]);
    expect(await loading.exited).toMatchObject({ code: 0 });
  });
});

// Runs the snippets of docs/integrating.md as they are printed.
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { CompiledQuery, Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { Database } from '../../src/db/database.ts';
import { LOCK_NOT_AVAILABLE } from '../../src/db/errors.ts';
import { openPostgres } from '../../src/db/postgres.ts';
import { subscribed, useBus } from '../support/bus.js';
import { launch } from '../support/cli.js';
import { EVENTS, taskEvent } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { runSnippet, snippet } from '../support/docs.js';
import { describeWith } from '../support/needs.js';
import { findProgram } from '../support/programs.js';
import { until } from '../support/wait.js';

const PAGE = 'docs/integrating.md';

describeWith(['initdb', 'psql'], "publishing in the host's transaction", () => {
  const host = {};
  afterAll(() => host.pool.end());
  const bus = useBus(async () => {
    host.url = await newDatabase('postgres');
    host.pool = new pg.Pool({ connectionString: host.url });
    return { database: host.pool };
  });

  const LIBRARIES = {
    async pg(scope) {
      const client = await host.pool.connect();
      // The failure comes after the publish, where the snippet would commit.
      const query = (text, values) =>
        text === 'commit' ? scope.changeBusinessData().then(() => client.query(text)) : client.query(text, values);
      await runSnippet(PAGE, 'tx: client', { ...scope, client: { query }, changeBusinessData: () => {} })
        .catch((error) => client.query('rollback').then(() => Promise.reject(error)))
        .finally(() => client.release());
    },
    Kysely: (scope) =>
      runSnippet(PAGE, 'CompiledQuery', {
        ...scope,
        CompiledQuery,
        db: new Kysely({ dialect: new PostgresDialect({ pool: host.pool }) }),
      }),
    Drizzle: (scope) => runSnippet(PAGE, 'sql(text.split', { ...scope, sql, db: drizzle(host.pool) }),
  };

  it.each(Object.keys(LIBRARIES))(
    'with %s, a rollback delivers nothing and a commit delivers once',
    async (library) => {
      const { api, server } = await subscribed(bus);
      const publish = (eventId, changeBusinessData) =>
        LIBRARIES[library]({
          bus: bus.bus,
          event: taskEvent({ eventId, tenantId: api.tenantId, comment: "it's $1 ?" }),
          changeBusinessData,
        });

      await expect(publish('rolled-back', () => Promise.reject(new Error('no budget')))).rejects.toThrow('no budget');
      await publish('committed', async () => {});
      await expect(publish('committed', async () => {})).rejects.toMatchObject({ code: 'event_id_reused' });
      await api.untilIdle();
      expect(server.requests.map(({ json }) => [json.eventId, json.comment])).toEqual([['committed', "it's $1 ?"]]);
    },
  );

  it('that stays open holds up only the request that repeats its eventId', async () => {
    const [api, client] = [await bus.tenant(), await host.pool.connect()];
    const event = taskEvent({ eventId: 'open', tenantId: api.tenantId });
    await client.query('begin');
    await bus.bus.publish(event, { tx: client });
    // The request waits for the lock only milliseconds at a time, which a look at pg_stat_activity can miss.
    const query = vi.spyOn(Database.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    const repeat = api.post(EVENTS, event);
    await until(() => query.mock.settledResults.some(({ value }) => value?.code === LOCK_NOT_AVAILABLE));
    await api.publish();
    await client.query('commit');
    client.release();
    expect((await repeat).events).toEqual([{ eventId: 'open', duplicate: true }]);
  });

  it("the host's own type parsers do not reach the bus", async () => {
    for (const type of ['TIMESTAMPTZ', 'JSON', 'JSONB'].map((name) => pg.types.builtins[name])) {
      const usual = pg.types.getTypeParser(type);
      pg.types.setTypeParser(type, String);
      onTestFinished(() => pg.types.setTypeParser(type, usual));
    }
    const { api } = await subscribed(bus);
    await api.publish();
    await api.untilIdle();
    expect(await api.jobs()).toMatchObject([{ status: 'success' }, { status: 'success' }]);
  });

  it("outlives the loss of the connections that it leaves idle in the host's pool", async () => {
    const pool = new pg.Pool({ connectionString: host.url });
    onTestFinished(() => pool.end());
    const db = openPostgres(pool, 0);
    const [{ pid }] = await db.query({ text: 'select pg_backend_pid() as pid' });
    await host.pool.query('select pg_terminate_backend($1)', [pid]);
    await until(() => pool.totalCount === 0);
    expect(await db.query({ text: 'select 1 as back' })).toEqual([{ back: 1 }]);
    await db.close();
    expect(pool.listenerCount('error')).toBe(0);
  });

  it("lets maintenance outlast the query timeout of the host's pool", async () => {
    const pool = new pg.Pool({ connectionString: host.url, query_timeout: 20 });
    onTestFinished(() => pool.end());
    const slow = { text: 'select 1 as done from pg_sleep(0.2)' };
    await expect(pool.query(slow)).rejects.toThrow('timeout');
    expect(await openPostgres(pool, 0).withoutTimeouts.query(slow)).toEqual([{ done: 1 }]);
  });

  it('with psql, as a role that may only publish, the same holds', async () => {
    const { api, server } = await subscribed(bus);
    const role = `host_${Date.now()}`;
    await host.pool.query(
      `create role ${role}; grant usage on schema zenith_bus to ${role}; grant execute on function zenith_bus.publish to ${role}`,
    );
    const script = `set role ${role};\n${snippet(PAGE, 'sql', 'zenith_bus.publish')}`.replace('acme', api.tenantId);
    const psql = (input) =>
      launch(findProgram('psql'), ['-X', '-v', 'ON_ERROR_STOP=1', host.url], {
        input,
        env: { PGCLIENTENCODING: 'UTF8' },
      }).exited;

    expect(await psql(script.replace('commit;', 'rollback;'))).toMatchObject({ code: 0, stderr: '' });
    expect(await api.list(EVENTS)).toEqual([]);
    expect(await psql(script)).toMatchObject({ code: 0, stderr: '' });
    await api.untilIdle();
    expect(server.requests.map(({ json }) => json)).toMatchObject([
      { task: { nodeName: '财务审批' }, eventId: expect.any(String) },
    ]);
    expect((await psql(`set role ${role}; select from zenith_bus.subscriptions`)).stderr).toContain(
      'permission denied',
    );
  });
});

// The bus works under whatever defaults its database has, and changes none.
import { execFileSync } from 'node:child_process';
import { chownSync } from 'node:fs';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { cli, databaseEnv, ROOT } from '../support/cli.js';
import { EVENTS, taskEvent } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { queryOnce, serverFolder, startPostgres, unprivileged } from '../support/postgres.js';

const ODD_DEFAULTS = {
  datestyle: 'SQL, DMY',
  intervalstyle: 'sql_standard',
  timezone: 'Asia/Kathmandu',
  default_transaction_isolation: 'serializable',
  synchronous_commit: 'off',
  standard_conforming_strings: 'off',
  array_nulls: 'off',
  bytea_output: 'escape',
  extra_float_digits: '-10',
  search_path: 'nowhere',
};

async function oddDatabase() {
  const database = await newDatabase('postgres');
  for (const [name, value] of Object.entries(ODD_DEFAULTS)) {
    await queryOnce(database, `alter database ${new URL(database).pathname.slice(1)} set ${name} = '${value}'`);
  }
  return database;
}

async function expectWholeApproval({ admin, sql, url }) {
  const [server, flow] = [await receiver(), approval({ settings: { print: { autoArchive: true } } })];
  await admin.subscribe(server.url, { events: ['instance.approved', 'task.created'] });
  await admin.publish({ ...flow.created(), eventId: 'first', occurredAt: '2026-03-04T05:06:07.000Z' });
  await sql('select zenith_bus.publish($1)', JSON.stringify(flow.task('created', 1, 2, { nodeName: 'a\\b\0' })));
  await admin.publish(flow.ended('approved'));
  await admin.untilIdle();
  expect(server.requests).toHaveLength(2);
  expect(await admin.jobs({ status: 'dead' })).toEqual([]);
  expect((await admin.get(`${EVENTS}/first`)).occurredAt).toBe('2026-03-04T05:06:07.000Z');
  const headers = { Authorization: `Bearer ${admin.key}` };
  expect((await fetch(`${url}/api/workflows/instances/${flow.instanceId}/archive`, { headers })).status).toBe(200);
}

describeWith(['initdb'], 'under odd session defaults', () => {
  it('an approval goes through, every commit is durable, and a backup restores', async () => {
    const bus = await ownBus({ database: await oddDatabase() });
    await bus.sql(`
      create table public.commits (setting text);
      create function public.note() returns trigger language plpgsql as $$ begin
        insert into public.commits values (current_setting('synchronous_commit'));
        return null;
      end $$;
      create trigger note after insert or update on zenith_bus.job_queue execute function public.note()`);
    await expectWholeApproval(bus);
    expect(await bus.sql('select distinct setting from public.commits')).toEqual([{ setting: 'on' }]);

    const [file, target] = [`${scratchFolder()}/backup.gz`, await oddDatabase()];
    expect((await cli(['backup', file], { env: databaseEnv(bus.database) }).exited).code).toBe(0);
    expect((await cli(['restore', file, '--moved'], { env: databaseEnv(target) }).exited).code).toBe(0);
    const { admin } = await ownBus({ database: target });
    expect(await admin.list(EVENTS)).toEqual(await bus.admin.list(EVENTS));
  });

  it('publishers on two processes are all accepted', async () => {
    const [database, server] = [await oddDatabase(), await receiver()];
    const buses = [await ownBus({ database }), await ownBus({ database })];
    await buses[0].admin.subscribe(server.url);
    async function publishMany({ admin }) {
      for (let count = 0; count < 30; count += 1) await admin.publish(taskEvent({ instanceId: count % 3 }));
    }
    await Promise.all([...buses, ...buses].map(publishMany));
    await buses[0].admin.untilIdle();
    expect(new Set(server.eventIds()).size).toBe(120);
    expect(buses.flatMap(({ logs }) => logs).filter(({ level }) => level === 'error')).toEqual([]);
  });

  it("a lent pool's session stays as the host had it", async () => {
    const pool = new pg.Pool({ connectionString: await oddDatabase(), max: 1 });
    const settings = async () =>
      (await pool.query(`select name, setting from pg_settings where name !~ 'plpgsql' order by 1`)).rows;
    await pool.query(`set datestyle = 'German'`);
    const before = await settings();
    const bus = await ownBus({ database: pool });
    await expectWholeApproval(bus);
    await bus.stop();
    expect(await settings()).toEqual(before);
    await pool.end();
  });
});

describeWith(['initdb'], 'a role that owns a ready-made schema, and may create none', () => {
  async function ownedSchema() {
    const url = new URL(await newDatabase('postgres'));
    const role = `owner_${url.pathname.slice(1)}`;
    await queryOnce(url.href, `create role ${role} login; create schema zenith_bus authorization ${role}`);
    return Object.assign(url, { username: role }).href;
  }

  it('starts the bus', async () => {
    await expectWholeApproval(await ownBus({ database: await ownedSchema() }));
  });

  it("restores an earlier release's backup", async () => {
    const restore = cli(['restore', `${ROOT}test/fixtures/format-12/backup.gz`], {
      env: databaseEnv(await ownedSchema()),
    });
    expect(await restore.exited).toMatchObject({ code: 0, stderr: '' });
  });
});

describeWith(['initdb', 'openssl'], 'a server with a private certificate', () => {
  it('is refused with two remedies, which both work', async () => {
    const cwd = serverFolder('zenith-tls-');
    const command =
      'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=db -addext subjectAltName=DNS:localhost';
    execFileSync('openssl', command.split(' '), { cwd, stdio: 'ignore' });
    const { uid, gid } = unprivileged();
    if (uid) chownSync(`${cwd}/key`, uid, gid);
    const server = await startPostgres({ ssl: 'on', ssl_cert_file: `${cwd}/cert`, ssl_key_file: `${cwd}/key` });
    onTestFinished(() => server.remove());
    const migrate = (url) => cli(['migrate'], { env: databaseEnv(url) }).exited;

    const refused = await migrate(`${server.url}?sslmode=require`);
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/add sslrootcert=.*use sslmode=no-verify/),
    });
    expect((await migrate(`${server.url}?sslmode=no-verify`)).code).toBe(0);
    const byName = server.url.replace('127.0.0.1', 'localhost');
    expect((await migrate(`${byName}?sslmode=require&sslrootcert=${cwd}/cert`)).code).toBe(0);
  });
});

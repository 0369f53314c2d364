import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { ownBus, receiver } from '../support/bus.js';
import { cli, databaseEnv } from '../support/cli.js';
import { ADMIN_KEY, EVENTS, JOBS, taskEvent, taskEvents } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { JOBS_AT_ODDS } from '../support/ledger-check.js';
import { describeWith } from '../support/needs.js';
import { answerByName, populate, readEverything } from '../support/populate.js';
import { queryOnce } from '../support/postgres.js';
import { ownServe } from '../support/processes.js';

const NEVER_TIMES_OUT = { ZENITH_DELIVERY_TIMEOUT_MS: '600000', ZENITH_LEASE_MS: '600000' };
const run = (args, database, env) => cli(args, { env: { ...databaseEnv(database), ...env } }).exited;

/** A populated service, and a backup made while it runs. */
async function backedUp(store, during = async () => {}) {
  const [database, server] = [await newDatabase(store), await receiver(answerByName)];
  const source = await ownServe(database, NEVER_TIMES_OUT);
  await populate(source.api, server.url);
  const before = await readEverything(source.api, source.url);
  const file = path.join(scratchFolder(), 'backup.gz');
  const backup = run(['backup', file], database, { ZENITH_API_KEY: ADMIN_KEY });
  const [result, load] = await Promise.all([backup, during(source.api, backup)]);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('Wrote') });
  await source.kill('SIGKILL');
  return { database, server, before, file, load };
}

describeWith(['initdb'], 'backup and restore', () => {
  it.each([
    ['embedded', 'postgres'],
    ['postgres', 'embedded'],
  ])('move every row, secret and PDF from %s to %s', { timeout: 120_000 }, async (from, to) => {
    const { before, file } = await backedUp(from);
    const database = await newDatabase(to);
    expect(await run(['restore', file, '--moved'], database)).toMatchObject({ code: 0, stderr: '' });
    const restored = await ownBus({ database, role: 'api' });
    expect(await readEverything(restored.admin, restored.url)).toEqual(before);
    expect(before.pdf[0]).toBe(200);

    // New rows go on from the restored ids.
    await restored.admin.publish();
    await restored.stop();
    expect((await run(['restore', file], database)).stderr).toContain('not empty');
  });

  it('under load, give a consistent copy that sends nothing again by itself', { timeout: 120_000 }, async () => {
    const {
      server,
      file,
      load,
      database: source,
    } = await backedUp('embedded', async (api, backup) => {
      const done = { yet: false };
      backup.then(() => Object.assign(done, { yet: true }));
      let batches = 0;
      for (; !done.yet && batches < 400; batches += 1) await api.publish(taskEvents(10, { definitionId: 'paused' }));
      return batches;
    });
    expect(load).toBeGreaterThan(1);
    expect(readdirSync(path.join(source.dataDir, 'copies'))).toEqual([]);
    const database = await newDatabase('postgres');
    expect((await run(['restore', file], database)).stdout).toMatch(/\d+ unfinished jobs are parked/);

    const [counts] = await queryOnce(
      database,
      `select (select count(*) from zenith_bus.events)::int as events,
              (select count(*) from zenith_bus.workflow_jobs where job_type = 'event_dispatch')::int as dispatches,
              (select count(*) from zenith_bus.workflow_jobs where finished_at is null)::int as unfinished`,
    );
    expect(counts).toEqual({ events: counts.dispatches, dispatches: counts.events, unfinished: 0 });
    expect((counts.events - 12) % 10).toBe(0);
    expect(await queryOnce(database, JOBS_AT_ODDS)).toEqual([]);

    const sentBefore = server.requests.length;
    const { admin } = await ownBus({ database });
    server.answer = () => 200;
    await admin.publish(taskEvent({ eventId: 'after', definitionId: 'main', occurredAt: new Date() }));
    await admin.untilIdle();
    expect(server.eventIds().slice(sentBefore)).toEqual(['after']);
    expect(server.requests.at(-1).headers).toMatchObject({
      authorization: 'Bearer connector-token',
      token: 'subscription-header',
    });

    for (const eventId of ['pending', 'running', 'retrying']) {
      expect((await admin.get(`${EVENTS}/${eventId}`)).jobs[1]).toMatchObject({
        deadReason: 'unconfirmed',
        errorCode: 'restored',
      });
    }
    await admin.post(`${JOBS}/${(await admin.jobs({ eventId: 'retrying' }))[0].id}/retry`);
    await server.untilRequests(sentBefore + 2);
  });

  it('refuse a backup that is cut short, or the wrong key, and leave the target empty', {
    timeout: 120_000,
  }, async () => {
    const { file } = await backedUp('postgres');
    const [whole, database] = [readFileSync(file), await newDatabase('postgres')];
    const lines = gunzipSync(whole).toString().split('\n');
    const damaged = [
      whole.subarray(0, whole.length / 2),
      whole.subarray(0, -4),
      gzipSync(`${lines.slice(0, -2).join('\n')}\n`),
      Buffer.from('hello'),
      Buffer.alloc(0),
    ];
    for (const bytes of damaged) {
      writeFileSync(`${file}.bad`, bytes);
      expect(await run(['restore', `${file}.bad`], database)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/cut short.*Nothing was restored/),
      });
    }
    expect((await run(['restore', file], database, { ZENITH_ENCRYPTION_KEY: 'ab'.repeat(32) })).stderr).toContain(
      'does not open this backup',
    );
    expect(
      await queryOnce(database, 'select from zenith_bus.events union all select from zenith_bus.connectors'),
    ).toEqual([]);
    expect((await run(['restore', file], database)).code).toBe(0);
  });

  it('make no backup of a folder that holds no store', async () => {
    const folder = scratchFolder();
    expect(
      (await run(['backup', path.join(folder, 'backup.gz')], { dataDir: path.join(folder, 'typo') })).stderr,
    ).toContain('There is no store');
    expect(existsSync(path.join(folder, 'typo'))).toBe(false);
  });
});

import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openEmbedded } from '../../src/db/embedded.ts';
import { ownBus } from '../support/bus.js';
import { cli, ROOT } from '../support/cli.js';
import { ADMIN_KEY, apiClient } from '../support/client.js';
import { newDataDir, scratchFolder } from '../support/databases.js';
import { ownServe } from '../support/processes.js';

describe('the embedded store', () => {
  it('reaches fsync before it acknowledges each publish', async () => {
    const FSYNC_LOG = path.join(scratchFolder(), 'fsyncs');
    const NODE_OPTIONS = `--require ${ROOT}test/support/count-fsyncs.cjs`;
    const { api } = await ownServe({ dataDir: newDataDir() }, { FSYNC_LOG, NODE_OPTIONS, ZENITH_ROLE: 'api' });
    for (let round = 0; round < 20; round += 1) {
      const before = statSync(FSYNC_LOG).size;
      await api.publish();
      expect(statSync(FSYNC_LOG).size).toBeGreaterThan(before);
    }
  });

  it('vacuums a small table too, and the catalog that analyzing fills', async () => {
    const bus = await ownBus();
    await bus.sql(`
      insert into zenith_bus.bridge_handlers select n::text, 'approved' from generate_series(1, 1500) n;
      delete from zenith_bus.bridge_handlers;
      ${'analyze zenith_bus.gates;'.repeat(100)}`);
    const vacuumed = 'select relname from pg_stat_all_tables where vacuum_count > 0';
    await expect
      .poll(async () => (await bus.sql(vacuumed)).map(({ relname }) => relname))
      .toEqual(expect.arrayContaining(['bridge_handlers', 'pg_statistic']));
  });

  it('freezes a table that nobody writes to, before its rows seem to be from the future', async () => {
    const bus = await ownBus();
    const table = "oid = 'zenith_bus.sms_templates'::regclass";
    // Transaction ids wrap around, so this one is 300 million before the first.
    const [{ age }] = await bus.sql(
      `update pg_class set relfrozenxid = '${2 ** 32 - 300_000_000}' where ${table} returning age(relfrozenxid)`,
    );
    expect(age).toBeGreaterThan(300_000_000);
    await expect
      .poll(async () => (await bus.sql(`select age(relfrozenxid) from pg_class where ${table}`))[0].age)
      .toBeLessThan(1_000);
  });

  it('refuses a second process, even while the first is frozen, and lets go when it is killed', async () => {
    const dataDir = newDataDir();
    const first = await ownServe({ dataDir });
    first.child.kill('SIGSTOP');
    for (const [command, message] of [
      [['serve', '--port', '0'], 'is in use by another zenith-bus process'],
      [['keys', 'create'], 'Stop it, or set ZENITH_API_KEY'],
    ]) {
      expect(await cli([...command, '--data-dir', dataDir]).exited).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(message),
      });
    }
    await first.kill('SIGKILL');
    expect((await cli(['migrate', '--data-dir', dataDir]).exited).code).toBe(0);
  });

  it('is reached through its own holder, whatever ZENITH_URL names', async () => {
    const [own, other] = [await ownBus(), await ownBus()];
    const env = { ZENITH_URL: other.url, ZENITH_API_KEY: ADMIN_KEY };
    const createKey = () => cli(['keys', 'create', '--data-dir', own.database.dataDir], { env }).exited;
    const key = (await createKey()).stdout.trim();
    expect(await own.as(key).get('/api/access/me')).toMatchObject({ permissions: ['*'] });

    await own.stop();
    const library = await openEmbedded(own.database.dataDir);
    onTestFinished(() => library.close());
    expect(await createKey()).toMatchObject({ code: 1, stderr: expect.stringContaining('--url') });
  });

  it('recovers from an interrupted first start, and makes its keys once', async () => {
    const dataDir = scratchFolder();
    mkdirSync(path.join(dataDir, 'pglite.new'));
    writeFileSync(path.join(dataDir, 'pglite.new', 'PG_VERSION'), 'half-written');
    const env = { ZENITH_ADMIN_KEY: '', ZENITH_ENCRYPTION_KEY: '' };
    const keyFile = path.join(dataDir, 'encryption.key');

    const first = await ownServe({ dataDir }, env);
    const [, adminKey] = await first.untilPrinted(/ZENITH_API_KEY=(\S+)/);
    const encryptionKey = readFileSync(keyFile, 'utf8');
    expect(statSync(keyFile).mode & 0o777).toBe(0o600);
    expect((await first.kill('SIGTERM')).code).toBe(0);

    const second = await ownServe({ dataDir }, env);
    expect(await apiClient(second.url, adminKey).get('/api/access/me')).toMatchObject({ permissions: ['*'] });
    expect(second.stdout + second.stderr).not.toContain('ZENITH_API_KEY');
    expect(readFileSync(keyFile, 'utf8')).toBe(encryptionKey);
  });
});

// What an installation needs in its second year: a size that levels off, and backups in flat memory.
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cli, databaseEnv } from '../../test/support/cli.js';
import { JOBS } from '../../test/support/client.js';
import { mixedEvents } from '../events.js';
import { now, peakMegabytes, printTable } from '../measure.js';
import { publish } from '../rig.js';
import { seed } from '../seed.js';

const KEEP_SEC = 10;
const SAMPLES = 10;

export async function retention(rig, { scaled }) {
  const secondsPerSample = Math.ceil(scaled(30));
  async function sizesOf(name, database) {
    const system = await rig.startProduct(database, 2, { ZENITH_RETENTION_DAYS: KEEP_SEC / 86_400 });
    const sizes = [];
    for (let second = 1; second <= SAMPLES * secondsPerSample; second += 1) {
      await Promise.all([publish(system, JSON.stringify(mixedEvents(50))), sleep(1000)]);
      if (second % secondsPerSample === 0)
        sizes.push(((await system.api.get(`${JOBS}/runtime-status`)).databaseBytes / 1e6).toFixed(1));
    }
    await system.kill();
    return [name, ...sizes];
  }
  const rows = await Promise.all([
    sizesOf('PostgreSQL', await rig.newDatabase()),
    sizesOf('Embedded', rig.newDataDir()),
  ]);
  const times = Array.from({ length: SAMPLES }, (_item, index) => `${(index + 1) * secondsPerSample} s`);
  printTable(`Size in MB at 50 events a second, keeping ${KEEP_SEC} s`, ['Store', ...times], rows);
}

export async function backup(rig, { scaled }) {
  async function run(args, database) {
    const [command, startedAt] = [cli(args, { env: databaseEnv(database) }), now()];
    let peak = 0;
    for (; command.child.exitCode === null; await sleep(50)) peak = peakMegabytes(command.pid) || peak;
    if ((await command.exited).code !== 0) throw new Error(command.stderr);
    return `${((now() - startedAt) / 1000).toFixed(1)} s, ${Math.round(peak)} MB`;
  }
  const rows = [];
  for (const records of [30_000, 300_000]) {
    const [source, target, file] = [
      await rig.newDatabase(),
      await rig.newDatabase(),
      path.join(rig.folder, 'backup.gz'),
    ];
    await (await rig.startProduct(source, 5)).kill();
    await seed(source, { events: scaled(records / 5), subscriptionIds: [1, 2, 3, 4, 5], finished: true });
    rows.push([
      records.toLocaleString('en'),
      await run(['backup', file], source),
      await run(['restore', file], target),
    ]);
    await Promise.all([source, target].map(rig.dropDatabase));
  }
  printTable('Backup and restore on PostgreSQL: time and peak memory', ['Delivery records', 'Backup', 'Restore'], rows);
}

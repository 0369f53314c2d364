// How long /metrics takes while a paused subscription has a million jobs waiting.
import { openParts } from '../../dist/bus.js';
import { openEmbedded } from '../../dist/db/embedded.js';
import { ENCRYPTION_KEY } from '../../test/support/client.js';
import { queryOnce } from '../../test/support/postgres.js';
import { now, printTable, spread, totalCpuMs } from '../measure.js';
import { EMBEDDED, PRODUCT } from '../rig.js';
import { addPaused } from '../seed.js';

const SCRAPES = 7;
const VACUUM = 'vacuum analyze zenith_bus.job_queue';

/** Only the jobs, since a scrape reads no event. In a real flood, the dispatch jobs that come and go cause the vacuum. */
async function addJobs(database, subscriptionId, jobs) {
  const parts = await openParts({ database, encryptionKey: ENCRYPTION_KEY });
  const text = `
    insert into zenith_bus.job_queue (job_type, tenant_id, gate, idempotency_key, subscription_id)
    select 'webhook_delivery', '', 'subscription:${subscriptionId}', number, ${subscriptionId} from generate_series(1, ${jobs}) number`;
  await parts.db.withoutTimeouts.transaction((tx) => tx.query({ text }));
  await parts.stop();
  if (typeof database === 'string') return queryOnce(database, VACUUM);
  const db = await openEmbedded(database.dataDir);
  await db.query({ text: VACUUM }).finally(() => db.close());
}

export async function scrape(rig, { scaled }) {
  const [jobs, rows] = [scaled(1_000_000), []];
  for (const name of [PRODUCT, EMBEDDED]) {
    const database = name === EMBEDDED ? rig.newDataDir() : await rig.newDatabase();
    const empty = await rig.startProduct(database, 0);
    const id = await addPaused(empty.api, rig.receiverUrl);
    await empty.kill('SIGTERM');
    await addJobs(database, id, jobs);

    const system = await rig.startProduct(database, 0);
    const [times, pids] = [[], [system.pid, rig.postgresPid]];
    const cpuBefore = totalCpuMs(pids);
    for (let round = 0; round < SCRAPES; round += 1) {
      const startedAt = now();
      const { text } = await system.api.request('GET', '/metrics');
      times.push(now() - startedAt);
      if (!text.includes(`zenith_jobs_waiting ${jobs}\n`)) throw new Error(`The scrape missed jobs:\n${text}`);
    }
    rows.push([name, spread(times), Math.round((totalCpuMs(pids) - cpuBefore) / SCRAPES)]);
    await system.kill();
  }
  printTable(`A scrape with ${jobs} jobs waiting`, ['System', 'ms', 'CPU, ms'], rows);
}

// The processes under test, and the faults that can befall them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from '../support/cli.js';
import { startPostgres } from '../support/postgres.js';
import { startDatabaseProxy } from '../support/proxy.js';

export const SLOTS = 32;
const LEASE_MS = 2_000;
/** Long enough for a lease to expire and be found. */
const PAST_THE_LEASE_MS = LEASE_MS * 1.5;

const SETTINGS = {
  ZENITH_CONCURRENCY: SLOTS,
  ZENITH_LEASE_MS: LEASE_MS,
  ZENITH_RETRY_BASE_MS: 50,
  ZENITH_DELIVERY_TIMEOUT_MS: 2_500,
};

export async function startCluster(store) {
  const cluster = store === 'postgres' ? await onPostgres() : onEmbedded();
  const { workers, reachedBy, faults } = cluster;
  const startWorker = async (index) => {
    workers[index] = await serve(reachedBy, SETTINGS);
  };

  faults.SIGKILL = {
    workersHit: 1,
    async inflict(index) {
      await workers[index].kill('SIGKILL');
      await Promise.all([startWorker(index), sleep(PAST_THE_LEASE_MS)]);
    },
  };
  await Promise.all(workers.map((_worker, index) => startWorker(index)));
  return cluster;
}

function onEmbedded() {
  const database = { dataDir: mkdtempSync(path.join(tmpdir(), 'zenith-chaos-')) };
  const remove = () => rmSync(database.dataDir, { recursive: true, force: true });
  return { workers: [undefined], database, reachedBy: database, faults: {}, remove };
}

async function onPostgres() {
  const server = await startPostgres();
  const proxy = await startDatabaseProxy(server.url);
  const workers = [undefined, undefined, undefined];
  const faults = {
    'SIGSTOP past the lease': {
      workersHit: 1,
      async inflict(index) {
        workers[index].child.kill('SIGSTOP');
        await sleep(PAST_THE_LEASE_MS);
        workers[index].child.kill('SIGCONT');
      },
    },
    'database crash': {
      workersHit: workers.length,
      async inflict() {
        await server.stop('immediate');
        await sleep(LEASE_MS);
        await server.start();
      },
    },
    'cut connections': {
      workersHit: workers.length,
      async inflict() {
        for (let cuts = 0; cuts < 5; cuts += 1) {
          proxy.cut();
          await sleep(300);
        }
      },
    },
  };
  const remove = () => proxy.close().then(() => server.remove());
  return { workers, database: server.url, reachedBy: proxy.url, faults, remove };
}

// The processes under test, and the faults that can befall them.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from '../support/cli.js';
import { EVENTS, taskEvent } from '../support/client.js';
import { mountDisk, SMALL_DISK } from '../support/disk.js';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { startDatabaseProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import { JWT_SECRET } from './callers.js';

/** The bus has these for decisions, apart from its slots for sends. */
const DECISION_SLOTS = 64;
/** A primary and its standby, each with the ledger of some millions of deliveries. Only what is used takes memory. */
const DISK_MEGABYTES = 16_000;
const LEASE_MS = 2_000;
/** Long enough for a lease to expire and be found. */
const PAST_THE_LEASE_MS = LEASE_MS * 1.5;

const SETTINGS = {
  ZENITH_LEASE_MS: LEASE_MS,
  ZENITH_RETRY_BASE_MS: 50,
  ZENITH_DELIVERY_TIMEOUT_MS: 2_500,
  ZENITH_JWT_SECRET: JWT_SECRET,
};

export async function startCluster(store, slots, settings) {
  const disk = SMALL_DISK.isMet() ? mountDisk(DISK_MEGABYTES) : undefined;
  const cluster = store === 'postgres' ? await onPostgres(disk?.folder) : onEmbedded(disk?.folder);
  const { workers, reachedBy, faults } = cluster;
  const startWorker = async (index) => {
    workers[index] = await serve(reachedBy, { ...SETTINGS, ZENITH_CONCURRENCY: slots, ...settings });
  };

  faults.SIGKILL = {
    workersHit: 1,
    async inflict(index) {
      await workers[index].kill('SIGKILL');
      await Promise.all([startWorker(index), sleep(PAST_THE_LEASE_MS)]);
    },
  };
  if (disk) {
    faults['full disk'] = {
      workersHit: workers.length,
      async inflict() {
        disk.leave(64 * 1024);
        // Events of no subscription, until one is refused, so that the fault cannot pass unfelt.
        const filler = () => taskEvent({ type: 'task.skipped', note: randomBytes(200_000).toString('base64') });
        await until(async () => (await workers[0].api.request('POST', EVENTS, filler())).status === 503);
        await sleep(PAST_THE_LEASE_MS);
        disk.free();
        await cluster.revive();
      },
    };
  }
  // A fault may park only what the workers that it hits have in flight.
  for (const fault of Object.values(faults)) {
    fault.mayPark = { sends: fault.workersHit * slots, decisions: fault.workersHit * DECISION_SLOTS };
  }
  const removeStore = cluster.remove;
  cluster.remove = async () => {
    await Promise.all(workers.map((worker) => worker?.kill()));
    await removeStore().finally(() => disk?.remove());
  };
  await Promise.all(workers.map((_worker, index) => startWorker(index)));
  return cluster;
}

function onEmbedded(parent = tmpdir()) {
  const database = { dataDir: mkdtempSync(path.join(parent, 'zenith-chaos-')) };
  const remove = async () => rmSync(database.dataDir, { recursive: true, force: true });
  return { workers: [undefined], database, reachedBy: database, faults: {}, revive() {}, remove };
}

/** Commits wait for the standby, unless a session says otherwise, as by default these do. */
const REPLICATED = { synchronous_standby_names: "'*'", synchronous_commit: 'off', wal_keep_size: '256MB' };

async function onPostgres(parent) {
  let server = await startPostgres(REPLICATED, { parent });
  const startStandby = () =>
    startPostgres({ ...REPLICATED, wal_retrieve_retry_interval: '200ms' }, { parent, standbyOf: server });
  let standby = await startStandby();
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
    failover: {
      workersHit: workers.length,
      async inflict() {
        const failed = server;
        await failed.stop('immediate');
        await standby.promote();
        server = standby;
        proxy.targetPort = server.port;
        cluster.database = server.url;
        [standby] = await Promise.all([startStandby(), failed.remove()]);
      },
    },
    'database connections cut': {
      workersHit: workers.length,
      async inflict() {
        for (let cuts = 0; cuts < 5; cuts += 1) {
          proxy.cut();
          await sleep(300);
        }
      },
    },
  };
  /** A server that cannot write its log stops, and then needs its supervisor. */
  async function revive() {
    for (const each of [server, standby]) {
      await until(() => queryOnce(each.url, 'select').catch(() => each.start()), 60_000, 250);
    }
  }
  const remove = () => proxy.close().then(() => Promise.all([server.remove(), standby.remove()]));
  const cluster = { workers, database: server.url, reachedBy: proxy.url, faults, revive, remove };
  return cluster;
}

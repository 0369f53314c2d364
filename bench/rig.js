// The servers that a benchmark needs, the systems under test, and the two ways of loading them.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { HEAP_FLAGS } from '../dist/cli/heap.js';
import { openEmbedded } from '../dist/db/embedded.js';
import { EVENT_TYPES } from '../dist/index.js';
import { launch, serve } from '../test/support/cli.js';
import { ADMIN_KEY, EVENTS } from '../test/support/client.js';
import { createDatabase, queryOnce, startPostgres } from '../test/support/postgres.js';
import { findProgram } from '../test/support/programs.js';
import { freePort } from '../test/support/wait.js';
import { VOUCHER } from './events.js';
import { cpuMs, interleave, now, totalCpuMs, untilQuiet } from './measure.js';

export const PRODUCT = 'zenith-bus';
export const EMBEDDED = 'zenith-bus, embedded';
export const TWO_WORKERS = 'zenith-bus, two workers';
export const TEMPLATED = 'zenith-bus, templated';
export const BESIDE = 'zenith-bus, the other checkout';
export const PEERS = ['graphile-worker', 'pg-boss', 'bullmq'];
export const CEILING = 'no-storage';

/** Which of these systems the others are compared with, and the heading of that ratio. */
export function chooseBaselines(names) {
  const peers = names.filter((name) => PEERS.includes(name));
  return peers.length > 0 ? [peers, '÷ fastest peer'] : [[names[0]], '÷ first row'];
}

const IN_FLIGHT = 128;
/** The service keeps a quarter of its slots in reserve, so it is given enough to use as many as a peer. */
const SLOTS = Math.floor((IN_FLIGHT * 4) / 3);

/** `beside` is the folder of another checkout, built, which runs as `BESIDE`. */
export async function startRig({ beside } = {}) {
  const folder = mkdtempSync(path.join(tmpdir(), 'zenith-bench-'));
  const [postgres, redisPort] = await Promise.all([
    startPostgres({ shared_buffers: '1GB', max_wal_size: '8GB' }),
    freePort(),
  ]);
  const redis = launch(
    findProgram('redis-server'),
    ['--bind', '127.0.0.1', '--port', redisPort, '--appendonly', 'yes', '--appendfsync', 'always', '--save', ''],
    { cwd: folder },
  );
  const receiver = fork(new URL('receiver.js', import.meta.url));
  const [receiverUrl] = await once(receiver, 'message');
  await (await openEmbedded(path.join(folder, 'template'))).close();
  const postgresPid = Number.parseInt(readFileSync(path.join(postgres.folder, 'data/postmaster.pid'), 'utf8'), 10);

  /** Resolves once the receiver is counting. `arrivals` then gives `[eventId, time]` for each. */
  async function expect(count) {
    receiver.send(count);
    await once(receiver, 'message');
    return {
      arrivals: once(receiver, 'message', { signal: AbortSignal.timeout(600_000) }).then(([arrivals]) => arrivals),
    };
  }

  async function startSystem(name, database, subscriptions, peerSettings) {
    if (name === TWO_WORKERS) {
      // Each has half of the slots, and gets half of the requests.
      const env = { ZENITH_CONCURRENCY: Math.floor(SLOTS / 2) };
      return together([await rig.startProduct(database, subscriptions, env), await rig.startProduct(database, 0, env)]);
    }
    if (name === TEMPLATED) return rig.startProduct(database, subscriptions, {}, { bodyTemplate: VOUCHER });
    if (name === BESIDE)
      return rig.startProduct(database, subscriptions, {}, {}, path.resolve(beside, 'dist/cli/main.js'));
    if (name.startsWith(PRODUCT)) return rig.startProduct(database, subscriptions);
    const BENCH = JSON.stringify({
      databaseUrl: database,
      redisPort,
      receiverUrl,
      subscriptions,
      inFlight: IN_FLIGHT,
      ...peerSettings,
    });
    const peer = launch(process.execPath, [...HEAP_FLAGS, path.join(import.meta.dirname, 'peers', `${name}.js`)], {
      env: { BENCH },
    });
    [, peer.url] = await peer.untilPrinted(/Listening on (http:[^"]+)/);
    return peer;
  }

  const rig = {
    receiverUrl,
    folder,
    postgresPid,
    newDatabase: () => createDatabase(postgres.url),
    dropDatabase: (url) => queryOnce(postgres.url, `drop database ${new URL(url).pathname.slice(1)} with (force)`),

    newDataDir() {
      const dataDir = mkdtempSync(path.join(folder, 'data-'));
      cpSync(path.join(folder, 'template'), dataDir, { recursive: true });
      return { dataDir };
    },

    /** The shipped service. */
    async startProduct(database, subscriptions, env = {}, fields = {}, main = undefined) {
      const running = await serve(database, { ZENITH_CONCURRENCY: SLOTS, ...env }, { main });
      for (let number = 0; number < subscriptions; number += 1) {
        await running.api.subscribe(`${receiverUrl}/${number}`, {
          events: EVENT_TYPES,
          definitionId: 1,
          maxConcurrency: Math.ceil(IN_FLIGHT / subscriptions),
          ...fields,
        });
      }
      return running;
    },

    /** Runs `work` against a new process of the named system, on a new database. */
    async withSystem(name, subscriptions, work, peerSettings = {}) {
      const database = name === EMBEDDED ? rig.newDataDir() : await rig.newDatabase();
      const system = await startSystem(name, database, subscriptions, peerSettings);
      try {
        return await work(system, database);
      } finally {
        await system.kill();
        if (name === EMBEDDED) rmSync(database.dataDir, { recursive: true });
        else await rig.dropDatabase(database);
      }
    },

    /**
     * Keeps all the named systems running, and gives each a turn of `load` in every round, after one to warm up.
     * A turn starts once the work of the one before has died down. Gives each system's results, by round.
     */
    async inTurn(names, subscriptions, rounds, load, peerSettings = {}) {
      const systems = {};
      async function turn(name) {
        await untilQuiet([postgresPid, redis.pid, ...Object.values(systems).flatMap(pidsOf)]);
        return load(systems[name]);
      }
      async function startAndLoad([name, ...others]) {
        if (name === undefined) {
          await interleave(1, names, turn);
          return interleave(rounds, names, turn);
        }
        function keepRunning(system) {
          systems[name] = system;
          return startAndLoad(others);
        }
        return rig.withSystem(name, subscriptions, keepRunning, peerSettings);
      }
      return startAndLoad(names);
    },

    /** Publishes as fast as the system accepts, and times from the first publish to the last arrival. */
    async flood(system, events, subscriptions, { perRequest = 100, publishers = 4 } = {}) {
      const requests = Array.from({ length: Math.ceil(events.length / perRequest) }, (_item, index) =>
        JSON.stringify(events.slice(index * perRequest, (index + 1) * perRequest)),
      );
      const deliveries = events.length * subscriptions;
      const { arrivals } = await expect(deliveries);
      const processMs = () => totalCpuMs(pidsOf(system));
      const [databaseBefore, processBefore, startedAt] = [cpuMs(postgresPid), processMs(), now()];
      const publisher = async () => {
        while (requests.length > 0) await publish(system, requests.shift());
      };
      await Promise.all(Array.from({ length: publishers }, publisher));
      const seconds = ((await arrivals).at(-1)[1] - startedAt) / 1000;
      const microsecondsEach = (ms) => (1000 * ms) / deliveries;
      return {
        perSecond: deliveries / seconds,
        databaseUs: microsecondsEach(cpuMs(postgresPid) - databaseBefore),
        processUs: microsecondsEach(processMs() - processBefore),
      };
    },

    /** Publishes one event at a time at a steady rate, whatever the replies do, and gives each delivery's latency in ms. */
    async trickle(system, events, subscriptions, perSecond, send = (body) => publish(system, body)) {
      const { arrivals } = await expect(events.length * subscriptions);
      const [sentAt, replies, startedAt] = [new Map(), [], now()];
      for (const [index, event] of events.entries()) {
        await sleep(startedAt + (1000 * index) / perSecond - now());
        sentAt.set(event.eventId, now());
        replies.push(send(JSON.stringify(event)));
      }
      await Promise.all(replies);
      return (await arrivals).map(([eventId, at]) => at - sentAt.get(eventId));
    },

    async stop() {
      receiver.disconnect();
      await Promise.all([redis.kill(), postgres.remove()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return rig;
}

const pidsOf = (system) => system.pids ?? [system.pid];

/** Several processes as one system, which take its requests in turn. */
function together(processes) {
  let requests = 0;
  return {
    pids: processes.map(({ pid }) => pid),
    get url() {
      return processes[requests++ % processes.length].url;
    },
    kill: () => Promise.all(processes.map((each) => each.kill())),
  };
}

export async function publish({ url }, body) {
  const reply = await request(url + EVENTS, {
    method: 'POST',
    headers: { Authorization: `Bearer ${ADMIN_KEY}` },
    body,
  });
  const answer = await reply.body.text();
  if (reply.statusCode !== 200) throw new Error(`Publishing failed: ${answer}`);
}

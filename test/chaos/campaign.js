// Publishes to real processes while faults befall them, lets the work drain, and checks what happened.
import { setTimeout as sleep } from 'node:timers/promises';
import { openStore } from '../../dist/db/store.js';
import { JOBS, taskEvent } from '../support/client.js';
import { until } from '../support/wait.js';
import { check, EVENTS_PER_INSTANCE, LEDGER_QUERY } from './check.js';
import { startCluster } from './cluster.js';
import { chance, pick } from './random.js';
import { startReceivers } from './receivers.js';

const BATCH = 25;
const PATIENCE_MS = 600_000;

export async function runCampaign({ store, events, perSecond, seed, breakRule = false, say = () => {} }) {
  const [cluster, receivers] = await Promise.all([startCluster(store), startReceivers(seed)]);
  const anyApi = () => pick(cluster.workers, Math.random()).api;
  try {
    for (const receiver of receivers) {
      const fields = { name: receiver.name, maxAttempts: 50, ...receiver.fields };
      receiver.subscriptionId = (await anyApi().subscribe(receiver.server.url, fields)).id;
    }

    const accepted = [];
    const [faults] = await Promise.all([
      inflictFaults(
        cluster,
        seed,
        say,
        () => accepted.length >= events,
        () => untilRecovered(anyApi, accepted, events),
      ),
      publishAll(anyApi, accepted, events, perSecond),
    ]);
    const drain = () => until(() => isDrained(anyApi(), receivers), PATIENCE_MS, 500);
    await drain();
    if (breakRule) await repeatOneSend(anyApi(), receivers).then(drain);

    await Promise.all(cluster.workers.map((worker) => worker.kill('SIGTERM')));
    return {
      accepted: accepted.length,
      ...check({ accepted, receivers, faults, jobs: await readLedger(cluster.database) }),
    };
  } finally {
    await Promise.all([
      ...cluster.workers.map((worker) => worker.kill()),
      ...receivers.map(({ server }) => server.close()),
    ]);
    await cluster.remove();
  }
}

/** Nothing is left that will move by itself. What waits behind a parked job of the ordered receiver will not. */
async function isDrained(api, receivers) {
  const idOf = (wanted) => receivers.find(({ name }) => name === wanted).subscriptionId;
  const waiting = async () => {
    const counts = await api.get(`${JOBS}/summary`);
    if (counts.some(({ status }) => status === 'running' || status === 'retrying')) return undefined;
    return counts.filter(({ status }) => status === 'pending').reduce((sum, { count }) => sum + count, 0);
  };
  const before = await waiting();
  if (before === undefined || (await api.total(JOBS, { subscriptionId: idOf('confirming'), status: 'dead' })) > 0)
    return false;
  const parked = new Set();
  for (let page = 1; page === 1 || parked.size === 200 * (page - 1); page += 1) {
    for (const { eventId } of await api.jobs({ subscriptionId: idOf('ordered'), status: 'dead', page }))
      parked.add(eventId);
  }
  const behindParked = [...parked].reduce(
    (sum, eventId) => sum + EVENTS_PER_INSTANCE - 1 - (eventId.slice(1) % EVENTS_PER_INSTANCE),
    0,
  );
  return before === behindParked && (await waiting()) === before;
}

/** As a host should: a batch whose reply is lost is published again, with the same ids. */
async function publishAll(anyApi, accepted, total, perSecond) {
  while (accepted.length < total) {
    const batch = Array.from({ length: Math.min(BATCH, total - accepted.length) }, (_item, offset) => {
      const number = accepted.length + offset;
      return taskEvent({ eventId: `e${number}`, instanceId: Math.floor(number / EVENTS_PER_INSTANCE) });
    });
    const publish = () => Promise.race([anyApi().publish(batch), sleep(1500, undefined, { ref: false })]);
    const [eventIds] = await Promise.all([until(publish, PATIENCE_MS), sleep((1000 * BATCH) / perSecond)]);
    accepted.push(...eventIds);
  }
}

/** Resolves when work has moved on since the last fault. On a slow machine, faults could otherwise leave no time for any. */
function untilRecovered(anyApi, accepted, total) {
  const wanted = Math.min(accepted.length + 4 * BATCH, total);
  const isDispatched = ({ jobType, status, count }) =>
    jobType === 'event_dispatch' && status === 'success' && count >= wanted;
  return until(async () => (await anyApi().get(`${JOBS}/summary`)).some(isDispatched), PATIENCE_MS, 250);
}

/** Every kind of fault once in each round, in an order that the seed decides. */
async function inflictFaults(cluster, seed, say, isDone, recovered) {
  const inflicted = [];
  for (let round = 0; !isDone(); round += 1) {
    const names = Object.keys(cluster.faults).sort((a, b) => chance(seed, round, a) - chance(seed, round, b));
    for (const name of names) {
      await Promise.all([recovered(), sleep(500 + 1000 * chance(seed, 'calm', round, name))]);
      if (round > 0 && isDone()) break;
      say(`fault ${inflicted.length + 1}: ${name}`);
      const { inflict, workersHit } = cluster.faults[name];
      const from = new Date();
      await inflict(pick([...cluster.workers.keys()], seed, 'victim', round, name));
      inflicted.push({ name, workersHit, from, to: new Date() });
    }
  }
  return inflicted;
}

/** Does what a queue library would: sends an unconfirmed request again, with nobody having asked the receiver. */
async function repeatOneSend(api, receivers) {
  const { subscriptionId, log } = receivers.find(({ name }) => name === 'unreliable');
  const parked = await api.jobs({ subscriptionId, deadReason: 'unconfirmed' });
  const job = parked.find(({ eventId }) => log.get(eventId)?.at(-1).acted);
  await api.post(`${JOBS}/${job.id}/retry`);
}

async function readLedger(database) {
  const store = await openStore(database, 60_000, console);
  try {
    return await store.db.query({ text: LEDGER_QUERY });
  } finally {
    await store.close();
  }
}

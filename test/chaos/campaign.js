// Publishes to real processes while faults befall them, lets the work drain, and gives what was observed.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/wait.js';
import { unlessLost } from './callers.js';
import { channelOpeners } from './channels/index.js';
import { startCluster } from './cluster.js';
import { EVENTS_PER_INSTANCE, eventNumbered } from './events.js';
import { isDrained, readJobs, UNFINISHED_INSIDE } from './ledger.js';
import { chance, pick } from './random.js';

const BATCH = 10 * EVENTS_PER_INSTANCE;
/** How far publishing may run ahead of any observer, so that the work is done among the faults, not after them. */
const MAX_EVENTS_AHEAD = 3000;
const MAX_WAIT_MS = 300_000;

/**
 * Goes on until the observers have had `deliveries`, and there have been `faults`, with one of every kind.
 * The result is for `check`.
 */
export async function runCampaign(options) {
  const { store, slots = 32, seed, breakRule = false, say = () => {} } = options;
  const channels = [];
  let cluster;
  try {
    for (const open of channelOpeners(options)) channels.push(await open(seed));
    cluster = await startCluster(store, slots, Object.assign({}, ...channels.map(({ settings }) => settings)));
    const anyWorker = () => pick(cluster.workers, Math.random());
    for (const channel of channels) await channel.start(anyWorker);

    const { accepted, faults } = await publishAmongFaults({ cluster, channels, anyWorker }, { ...options, say });
    say('draining');
    // If it never drains, the check names what is stuck.
    const drain = () => until(() => isDrained(anyWorker().api, channels), MAX_WAIT_MS, 500).catch(say);
    await drain();
    if (breakRule) {
      await channels.find(({ name }) => name === 'unreliable webhook').repeatOneSend();
      await drain();
    }
    await Promise.all(channels.map((channel) => channel.finish?.()));

    await Promise.all(cluster.workers.map((worker) => worker.kill('SIGTERM')));
    const selections = [UNFINISHED_INSIDE, ...channels.map((channel) => channel.jobs?.())];
    const [unfinished, ...jobs] = await readJobs(cluster.database, selections);
    const observed = channels.map(({ name, rules, observer, expected }, index) => ({
      name,
      rules,
      log: observer.log,
      expected: expected(accepted),
      jobs: jobs[index],
    }));
    return { accepted, faults, unfinished, channels: observed };
  } finally {
    await Promise.allSettled([...channels.map((channel) => channel.close?.()), cluster?.remove()]);
  }
}

async function publishAmongFaults({ cluster, channels, anyWorker }, options) {
  const { seed, say, perSecond, signal = new AbortController().signal, ...least } = options;
  const [steady] = channels;
  const followers = channels.filter(({ latestEvent }) => latestEvent !== undefined);
  const faults = [];
  let accepted = 0;
  let isOver = false;
  const delivered = () => channels.reduce((sum, { observer }) => sum + observer.deliveries, 0);
  const isEnough = () => delivered() >= least.deliveries && faults.length >= least.faults;
  const waitFor = (condition) => until(() => isOver || condition(), MAX_WAIT_MS);

  /** As a host should: a batch whose reply is lost is published again, with the same ids. */
  async function publish() {
    while (!isOver) {
      const batch = Array.from({ length: BATCH }, (_item, offset) => eventNumbered(accepted + offset));
      const published = until(() => unlessLost(anyWorker().api.publish(batch)), MAX_WAIT_MS);
      await Promise.all([published, sleep((1000 * BATCH) / perSecond)]);
      accepted += BATCH;
      await Promise.all(channels.map((channel) => channel.afterBatch?.()));
      await waitFor(() => followers.every(({ latestEvent }) => accepted - latestEvent < MAX_EVENTS_AHEAD));
    }
  }

  /** One fault at a time, and every kind once in each pass, in an order that the seed decides. */
  async function inflict({ kinds, witness, isDue, channel }) {
    for (let pass = 0; ; pass += 1) {
      for (const name of Object.keys(kinds).sort((a, b) => chance(seed, pass, a) - chance(seed, pass, b))) {
        const calmUntil = Date.now() + 500 + 1000 * chance(seed, 'calm', pass, name);
        // Work must have moved on since the last fault. On a slow machine, faults could otherwise leave no time for any.
        const movedOn = witness.observer.deliveries + (witness.movesBy ?? 2 * BATCH);
        const isCalm = () => Date.now() >= calmUntil && witness.observer.deliveries >= movedOn;
        const mayStop = () => pass > 0 && isEnough();
        await waitFor(() => mayStop() || (isCalm() && (pass === 0 || isDue())));
        if (isOver || mayStop()) return;

        const from = new Date();
        await kinds[name].inflict(pick([...cluster.workers.keys()], seed, 'victim', pass, name));
        const to = new Date();
        faults.push({ name, channel, mayPark: kinds[name].mayPark, from, to });
        say(`fault ${faults.length}: ${name}, for ${to - from} ms; ${delivered()} deliveries so far`);
      }
    }
  }

  /** Spreads the faults over the deliveries, so that both minimums are reached at about the same time. */
  const isNextDue = () => delivered() >= least.deliveries * Math.min(faults.length / least.faults, 1);
  const inflicting = [inflict({ kinds: cluster.faults, witness: steady, isDue: isNextDue })];
  // A channel's own faults come beside the cluster's, so some overlap. They are at most a fifth of all.
  for (const witness of channels.filter((channel) => channel.faults)) {
    const isDue = () => faults.filter(({ channel }) => channel === witness.name).length < Math.floor(faults.length / 5);
    inflicting.push(inflict({ kinds: witness.faults, witness, isDue, channel: witness.name }));
  }
  const publishing = publish();
  const interrupted = once(signal, 'abort').then(() => signal.throwIfAborted());
  try {
    await Promise.race([Promise.all(inflicting), publishing, interrupted]);
  } finally {
    isOver = true;
    // A fault that is under way may yet start a process, which must be there to be ended.
    await Promise.allSettled(inflicting);
  }
  await publishing;
  return { accepted, faults };
}

// A tenant that publishes one event after another and times each to its own receiver, in a process of its own.
// It is given `{url, key}`, says when it is ready, and answers the next message with what it has measured.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiClient, taskEvent } from '../test/support/client.js';
import { startServer } from '../test/support/server.js';
import { deferred } from '../test/support/wait.js';
import { now } from './measure.js';

const GAP_MS = 100;
const GIVE_UP_MS = 30_000;

const [{ url, key }] = await once(process, 'message');
const api = apiClient(url, key);
let arrived = () => {};
const receiver = await startServer(() => {
  arrived();
  return 200;
});
await api.subscribe(receiver.url);

async function timeOne() {
  const [startedAt, arrival] = [now(), deferred()];
  arrived = arrival.resolve;
  const published = api.publish(taskEvent()).then(() => arrival.promise);
  await Promise.race([published.catch(() => sleep(GIVE_UP_MS)), sleep(GIVE_UP_MS)]);
  return now() - startedAt;
}

await timeOne();
process.send('ready');
const state = { stopped: false };
process.once('message', () => Object.assign(state, { stopped: true }));
const latencies = [];
do {
  latencies.push(await timeOne());
  await sleep(GAP_MS);
} while (!state.stopped);
process.send(latencies, () => process.exit());

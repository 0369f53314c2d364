// One consumer of a feed, beside one webhook subscription, for the same events.
import { request } from 'undici';
import { ADMIN_KEY, SUBSCRIPTIONS } from '../../test/support/client.js';
import { plainEvents } from '../events.js';
import { interleave, now, printTable, spread } from '../measure.js';
import { PRODUCT, publish } from '../rig.js';

const EVENTS = 10_000;
const [WEBHOOK, LIVE, FULL] = ['Webhooks', 'Pulled as they are published', 'Pulled from a full feed'];

/** Parses each page and sends its cursor back, as a consumer does. Gives the last cursor. */
async function consume(url, cursor, count) {
  let latest = cursor;
  for (let read = 0; read < count; ) {
    const headers = { Authorization: `Bearer ${ADMIN_KEY}` };
    const { data } = await (await request(`${url}?limit=1000&waitSec=30&cursor=${latest}`, { headers })).body.json();
    if (data.list.length === 0) throw new Error('The feed has stopped.');
    read += data.list.length;
    latest = data.cursor;
  }
  return latest;
}

async function perSecond(count, work) {
  const startedAt = now();
  await work();
  return (1000 * count) / (now() - startedAt);
}

async function pulled(system, count, isLive) {
  const { id } = await system.api.subscribe(undefined, { mode: 'pull' });
  const url = `${system.url}${SUBSCRIPTIONS}/${id}/feed`;
  function publisherOf(size) {
    const requests = Array.from({ length: size / 100 }, () => JSON.stringify(plainEvents(100)));
    const publisher = async () => {
      while (requests.length > 0) await publish(system, requests.shift());
    };
    return () => Promise.all(Array.from({ length: 4 }, publisher));
  }
  const warmUp = Math.ceil(count / 400) * 100;
  const [, cursor] = await Promise.all([publisherOf(warmUp)(), consume(url, '', warmUp)]);
  const publishAll = publisherOf(count);
  if (isLive) return perSecond(count, () => Promise.all([publishAll(), consume(url, cursor, count)]));
  await publishAll();
  await system.api.untilIdle();
  return perSecond(count, () => consume(url, cursor, count));
}

export async function pull(rig, { rounds, scaled }) {
  const count = Math.ceil(scaled(EVENTS) / 100) * 100;
  const results = await interleave(rounds, [WEBHOOK, LIVE, FULL], (name) =>
    rig.withSystem(PRODUCT, name === WEBHOOK ? 1 : 0, async (system) => {
      if (name !== WEBHOOK) return pulled(system, count, name === LIVE);
      await rig.flood(system, plainEvents(Math.ceil(count / 400) * 100), 1);
      return (await rig.flood(system, plainEvents(count), 1)).perSecond;
    }),
  );
  printTable(
    'One subscription',
    ['How', 'Events a second'],
    Object.entries(results).map(([name, rates]) => [name, spread(rates)]),
  );
}

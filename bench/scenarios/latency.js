import { plainEvents } from '../events.js';
import { interleave, percentile, printTable, ratios, spread } from '../measure.js';
import { CEILING, chooseBaselines, PEERS, PRODUCT } from '../rig.js';

const PER_SECOND = 100;
const EVENTS = 400;
const HANGING = 20;

async function latencies(rig, system, subscriptions, scaled) {
  await rig.trickle(system, plainEvents(scaled(EVENTS / 2)), subscriptions, 2 * PER_SECOND);
  return rig.trickle(system, plainEvents(scaled(EVENTS)), subscriptions, PER_SECOND);
}

function print(title, results) {
  const of = (name, share) => results[name].map((run) => percentile(run, share));
  const names = Object.keys(results);
  const [baselines, ratio] = chooseBaselines(names);
  function cells(name, share) {
    const others = baselines.map((baseline) => of(baseline, share));
    return [spread(of(name, share), 1), spread(ratios(of(name, share), others, Math.min), 2)];
  }
  const rows = names.map((name) => [name, ...cells(name, 0.5), ...cells(name, 0.99)]);
  printTable(title, ['', 'p50, ms', ratio, 'p99, ms', ratio], rows);
}

export async function latency(rig, { rounds, scaled, choose }) {
  const results = await rig.inTurn(choose([PRODUCT, ...PEERS, CEILING]), 5, rounds, (system) =>
    latencies(rig, system, 5, scaled),
  );
  print('Latency at 100 events a second, 5 subscriptions', results);
}

export async function isolation(rig, { rounds, scaled }) {
  const results = await interleave(rounds, ['Alone', `Beside ${HANGING} hanging receivers`], async (name) => {
    const database = await rig.newDatabase();
    // With the default slots, and a timeout so long that the hanging ones never pause.
    const system = await rig.startProduct(database, 1, {
      ZENITH_CONCURRENCY: 256,
      ZENITH_DELIVERY_TIMEOUT_MS: 600_000,
    });
    if (name !== 'Alone') {
      for (let number = 0; number < HANGING; number += 1)
        await system.api.subscribe(`${rig.receiverUrl}/hang`, { definitionId: 2 });
      await system.api.publish(plainEvents(scaled(500)).map((event) => ({ ...event, definitionId: 2 })));
      await system.api.untilDispatched();
    }
    const measured = await latencies(rig, system, 1, scaled);
    await system.kill();
    await rig.dropDatabase(database);
    return measured;
  });
  print("A healthy subscription's latency", results);
}

import { mixedEvents, plainEvents } from '../events.js';
import { interleave, median, printTable, spread } from '../measure.js';
import { CEILING, EMBEDDED, PEERS, PRODUCT, TEMPLATED, TWO_WORKERS } from '../rig.js';

const DELIVERIES = 20_000;

function compare(title, subscriptions, eventsOf, systems, deliveries = DELIVERIES) {
  return async (rig, { rounds, scaled, only }) => {
    const count = Math.ceil(scaled(deliveries) / subscriptions / 10) * 10;
    const results = await interleave(rounds, only ?? systems, (name) =>
      rig.withSystem(name, subscriptions, async (system) => {
        await rig.flood(system, eventsOf(Math.ceil(count / 40) * 10), subscriptions);
        return rig.flood(system, eventsOf(count), subscriptions);
      }),
    );
    const column = (name, field) => results[name]?.map((result) => result[field]) ?? [0];
    const fastestPeer = Math.max(...PEERS.map((name) => median(column(name, 'perSecond'))));
    const rows = Object.keys(results).map((name) => [
      name,
      spread(column(name, 'perSecond')),
      fastestPeer ? (median(column(name, 'perSecond')) / fastestPeer).toFixed(2) : '',
      Math.round(median(column(name, 'processUs'))),
      Math.round(median(column(name, 'databaseUs'))),
    ]);
    printTable(
      title,
      ['System', 'Deliveries a second', '× fastest peer', 'Process µs each', 'PostgreSQL µs each'],
      rows,
    );
  };
}

export const throughput = compare('5 subscriptions', 5, plainEvents, [PRODUCT, ...PEERS, EMBEDDED, CEILING]);
export const one = compare('1 subscription', 1, plainEvents, [PRODUCT, ...PEERS], DELIVERIES / 4);
export const fifty = compare('50 subscriptions', 50, plainEvents, [PRODUCT, ...PEERS]);
export const mix = compare('Whole approvals, 5 subscriptions', 5, mixedEvents, [PRODUCT, ...PEERS]);
export const templated = compare('With a body template, 5 subscriptions', 5, plainEvents, [PRODUCT, TEMPLATED]);
export const workers = compare('Two worker processes, 5 subscriptions', 5, plainEvents, [PRODUCT, TWO_WORKERS]);

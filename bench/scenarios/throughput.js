import { mixedEvents, plainEvents } from '../events.js';
import { median, printTable, ratios, spread } from '../measure.js';
import { CEILING, chooseBaselines, EMBEDDED, PEERS, PRODUCT, TEMPLATED, TWO_WORKERS } from '../rig.js';

const DELIVERIES = 30_000;

function compare(title, { subscriptions = 5, eventsOf = plainEvents, systems = [PRODUCT, ...PEERS], publishing }) {
  return async (rig, { rounds, scaled, choose }) => {
    const count = Math.ceil(scaled(DELIVERIES) / subscriptions / 10) * 10;
    const flood = (system) => rig.flood(system, eventsOf(count), subscriptions, publishing);
    const results = await rig.inTurn(choose(systems), subscriptions, rounds, flood, { isFlooded: true });
    const names = Object.keys(results);
    const column = (name, field = 'perSecond') => results[name].map((result) => result[field]);
    const [baselines, ratio] = chooseBaselines(names);
    const baselineRates = baselines.map((name) => column(name));
    const rows = names.map((name) => [
      name,
      spread(column(name)),
      spread(ratios(column(name), baselineRates, Math.max), 2),
      Math.round(median(column(name, 'processUs'))),
      Math.round(median(column(name, 'databaseUs'))),
    ]);
    printTable(title, ['System', 'Deliveries a second', ratio, 'Process µs each', 'PostgreSQL µs each'], rows);
  };
}

export const throughput = compare('5 subscriptions', { systems: [PRODUCT, ...PEERS, EMBEDDED, CEILING] });
export const one = compare('1 subscription', { subscriptions: 1 });
export const fifty = compare('50 subscriptions', { subscriptions: 50 });
export const mix = compare('Whole approvals, 5 subscriptions', { eventsOf: mixedEvents });
export const singly = compare('One event a request from 64 publishers, 5 subscriptions', {
  publishing: { perRequest: 1, publishers: 64 },
});
export const templated = compare('With a body template, 5 subscriptions', { systems: [PRODUCT, TEMPLATED] });
export const workers = compare('Two worker processes, 5 subscriptions', { systems: [PRODUCT, TWO_WORKERS] });

// npm run chaos -- [--store postgres|embedded] [--deliveries N] [--faults N] [--per-second N] [--seed N]
//                  [--slots N] [--steady-webhooks N] [--without-broker] [--break-rule]
import { parseArgs } from 'node:util';
import { runCampaign } from './campaign.js';
import { check, FINDINGS } from './check.js';

const { values: flags } = parseArgs({
  options: {
    store: { type: 'string', multiple: true, default: ['postgres', 'embedded'] },
    deliveries: { type: 'string', default: '200000' },
    faults: { type: 'string', default: '30' },
    'per-second': { type: 'string', default: '800' },
    slots: { type: 'string', default: '32' },
    'steady-webhooks': { type: 'string', default: '1' },
    seed: { type: 'string', default: '1' },
    'without-broker': { type: 'boolean', default: false },
    'break-rule': { type: 'boolean', default: false },
  },
});

// The databases, the broker and the disk would outlive this process.
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interruption.abort());

for (const store of flags.store) {
  console.log(`\n${store}: at least ${flags.deliveries} deliveries and ${flags.faults} faults, seed ${flags.seed}`);
  const startedAt = Date.now();
  const seconds = () => Math.round((Date.now() - startedAt) / 1000);
  const observed = await runCampaign({
    store,
    deliveries: Number(flags.deliveries),
    faults: Number(flags.faults),
    perSecond: Number(flags['per-second']),
    slots: Number(flags.slots),
    steadyWebhooks: Number(flags['steady-webhooks']),
    seed: flags.seed,
    signal: interruption.signal,
    broker: !flags['without-broker'],
    breakRule: flags['break-rule'],
    say: (news) => console.log(`${seconds()} s:`, news),
  });
  const report = check(observed);

  console.table(report.channels);
  console.table(byKind(report.faults));
  const parked = Object.values(report.channels).reduce((sum, of) => sum + of.parkedByReceiver + of.parkedByFault, 0);
  print('events', observed.accepted);
  print('deliveries', report.deliveries);
  print('faults', report.faults.length);
  print('parked', parked);
  for (const finding of FINDINGS) {
    print(finding, report[finding].length, ...report[finding].slice(0, 5).map((example) => JSON.stringify(example)));
  }
  print('seconds', seconds());
  print('passed', report.passed);
  if (!report.passed) process.exitCode = 1;
}

function print(label, ...values) {
  console.log(label.padEnd(20), ...values);
}

function byKind(faults) {
  const kinds = {};
  for (const { name, parked } of faults) {
    kinds[name] ??= { times: 0, parked: 0, mostParkedByOne: 0 };
    const [kind, count] = [kinds[name], parked.sends + parked.decisions];
    kind.times += 1;
    kind.parked += count;
    kind.mostParkedByOne = Math.max(kind.mostParkedByOne, count);
  }
  return kinds;
}

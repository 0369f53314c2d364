// npm run chaos -- [--store postgres|embedded] [--events N] [--seed N] [--break-rule]
import { parseArgs } from 'node:util';
import { runCampaign } from './campaign.js';

const { values: flags } = parseArgs({
  options: {
    store: { type: 'string', multiple: true, default: ['postgres', 'embedded'] },
    events: { type: 'string', default: '50000' },
    'per-second': { type: 'string', default: '600' },
    seed: { type: 'string', default: '1' },
    'break-rule': { type: 'boolean', default: false },
  },
});

for (const store of flags.store) {
  console.log(`\n${store}: ${flags.events} events, seed ${flags.seed}`);
  const { faults, ...report } = await runCampaign({
    store,
    events: Number(flags.events),
    perSecond: Number(flags['per-second']),
    seed: flags.seed,
    breakRule: flags['break-rule'],
    say: console.log,
  });
  console.table(faults);
  for (const [finding, value] of Object.entries(report)) {
    const examples = Array.isArray(value) && value.length > 0 ? JSON.stringify(value.slice(0, 5)) : '';
    console.log(finding.padEnd(20), Array.isArray(value) ? value.length : value, examples);
  }
  if (!report.passed) process.exitCode = 1;
}

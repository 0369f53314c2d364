// npm run bench -- [scenario…] [--rounds N] [--scale F] [--only SYSTEM]… [--beside CHECKOUT]

import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { BESIDE, startRig } from './rig.js';
import { growth } from './scenarios/growth.js';
import { isolation, latency } from './scenarios/latency.js';
import { neighbours } from './scenarios/neighbours.js';
import { people } from './scenarios/people.js';
import { pull } from './scenarios/pull.js';
import { bytes, rot } from './scenarios/queue.js';
import { scrape } from './scenarios/scrape.js';
import { history, memory } from './scenarios/size.js';
import { fifty, mix, one, singly, templated, throughput, workers } from './scenarios/throughput.js';
import { backup, retention } from './scenarios/years.js';

const SCENARIOS = {
  throughput,
  one,
  fifty,
  mix,
  singly,
  templated,
  pull,
  workers,
  latency,
  isolation,
  neighbours,
  people,
  growth,
  history,
  rot,
  bytes,
  scrape,
  memory,
  retention,
  backup,
};

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    scale: { type: 'string', default: '1' },
    only: { type: 'string', multiple: true },
    beside: { type: 'string' },
  },
});
const chosen = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
const unknown = chosen.find((name) => !SCENARIOS[name]);
if (unknown) throw new Error(`There is no scenario "${unknown}". There are: ${Object.keys(SCENARIOS).join(', ')}.`);

console.log(
  `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}; ${flags.rounds} rounds at scale ${flags.scale}`,
);
const options = {
  rounds: Number(flags.rounds),
  scaled: (size) => Math.ceil(size * flags.scale),
  only: flags.only,
  /** The systems to run, given those that a scenario compares. */
  choose: (systems) => [...(flags.only ?? systems), ...(flags.beside ? [BESIDE] : [])],
};
const rig = await startRig({ beside: flags.beside });
try {
  for (const name of chosen) await SCENARIOS[name](rig, options);
} finally {
  await rig.stop();
}

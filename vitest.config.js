// `npm run test:all` runs every project. `npm test` gives `--mode quick`, and runs what fits in a few minutes.
import path from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** The system tests of `npm test`. */
const QUICK_SYSTEM = 'test/system/{docs,host-transactions,stored-format}.test.ts';
/** These start first in their projects, so that a run does not end with one of them alone. */
const LONGEST = ['package', 'flowable', 'schemathesis', 'chaos', 'kafka', 'neighbours', 'config', 'process'];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) => LONGEST.includes(path.basename(moduleId, '.test.ts'));
    // A project's files stay together, because a worker keeps its loaded modules only within one project.
    return (await super.sort(files)).sort(
      (a, b) => a.project.name.localeCompare(b.project.name) || isLong(b) - isLong(a),
    );
  }
}

const shared = {
  isolate: false,
  setupFiles: 'test/support/keep-compiled.js',
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
};
const project = (name, include, env) => ({ test: { name, include, env, ...shared } });

const unit = project('unit', ['src/**/*.test.ts', 'console/src/**/*.test.ts']);
const embedded = project('embedded', ['test/stores/*.test.ts'], { TEST_STORE: 'embedded' });

const quick = [unit, embedded, project('system', [QUICK_SYSTEM])];
const all = [
  unit,
  embedded,
  project('postgres', ['test/stores/*.test.ts'], { TEST_STORE: 'postgres' }),
  project('console', ['test/console/**/*.test.ts']),
  project('console-postgres', ['test/console/each-store/*.test.ts'], { TEST_STORE: 'postgres' }),
  project('system', ['test/system/*.test.ts']),
];

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: 'test/support/global-setup.js',
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: mode === 'quick' ? quick : all,
  },
}));

// `npm run test:all` runs every project. `npm test` gives `--mode quick`, and runs what fits in about a minute.
import path from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These start first in their projects, so that a run does not end with one of them alone. */
const LONGEST = ['package', 'flowable', 'camunda', 'schemathesis', 'chaos', 'kafka', 'neighbours', 'config', 'process'];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) => LONGEST.includes(path.basename(moduleId).split('.')[0]);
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
const project = (name, include, exclude, store) => ({
  test: { name, include, exclude, env: store && { TEST_STORE: store }, ...shared },
});

const [SLOW, SYSTEM, CONSOLE] = ['test/**/*.slow.test.ts', 'test/**/*.system.test.ts', 'test/console/**/*.test.ts'];
const onStore = (store, ...exclude) => project(store, ['test/**/*.test.ts'], [SYSTEM, CONSOLE, ...exclude], store);
const unit = project('unit', ['src/**/*.test.ts', 'console/src/**/*.test.ts'], []);

const quick = [unit, onStore('embedded', SLOW)];
const all = [
  unit,
  onStore('embedded'),
  onStore('postgres'),
  project('console', [CONSOLE], [SYSTEM]),
  project('console-postgres', ['test/console/each-store/*.test.ts'], [], 'postgres'),
  project('system', [SYSTEM], []),
];

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: 'test/support/global-setup.js',
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: mode === 'quick' ? quick : all,
  },
}));

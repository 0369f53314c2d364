import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { ROOT } from './cli.js';
import { scratchFolder } from './databases.js';
import { shell } from './install.js';

/** 0.1.0, which writes format 12. */
const COMMIT = '5d2fd56';

/** A need for `describeWith`: a download or a shallow clone lacks it. */
export const RELEASED = {
  name: `the commit ${COMMIT}`,
  isMet: () => spawnSync('git', ['cat-file', '-e', COMMIT], { cwd: ROOT }).status === 0,
};

/** Builds the released service from the repository's history, and gives the path of its command line. */
export async function buildReleased() {
  const folder = scratchFolder();
  await shell(`git archive ${COMMIT} src migrations package.json tsconfig.json | tar -x -C '${folder}'`, ROOT);
  symlinkSync(`${ROOT}node_modules`, `${folder}/node_modules`);
  await shell('node_modules/.bin/tsc --noCheck --declaration false', folder);
  for (const built of ['assets', 'console']) symlinkSync(`${ROOT}dist/${built}`, `${folder}/dist/${built}`);
  return `${folder}/dist/cli/main.js`;
}

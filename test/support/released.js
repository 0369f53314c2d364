import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { ROOT } from './cli.js';
import { scratchFolder } from './databases.js';
import { shell } from './install.js';

/** The commit of each release, and the format that it writes. */
export const RELEASES = {
  '0.1.0': { commit: '5d2fd56', format: 12 },
  '0.2.0': { commit: '545bd21', format: 22 },
};

/** A need for `describeWith`: a download or a shallow clone lacks it. */
export const RELEASED = {
  name: 'the commits of earlier releases',
  isMet: () => spawnSync('git', ['cat-file', '-e', RELEASES['0.1.0'].commit], { cwd: ROOT }).status === 0,
};

/** Builds a released service from the repository's history, and gives the path of its command line. */
export async function buildReleased(release = '0.1.0') {
  const folder = scratchFolder();
  await shell(
    `git archive ${RELEASES[release].commit} src migrations package.json tsconfig.json | tar -x -C '${folder}'`,
    ROOT,
  );
  symlinkSync(`${ROOT}node_modules`, `${folder}/node_modules`);
  await shell('node_modules/.bin/tsc --noCheck --declaration false', folder);
  await shell(`cd src && find . -name '*.sql' | tar -c -T - | tar -x -C ../dist`, folder);
  for (const built of ['assets', 'console']) symlinkSync(`${ROOT}dist/${built}`, `${folder}/dist/${built}`);
  return `${folder}/dist/cli/main.js`;
}

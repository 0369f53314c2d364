import { readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { launch, ROOT } from '../support/cli.js';
import { snippet } from '../support/docs.js';
import { cleanCopy, emptyProject, shell } from '../support/install.js';
import { describeWith } from '../support/needs.js';
import { owned } from '../support/processes.js';
import { freePort } from '../support/wait.js';

const SLOW = 300_000;
const FROM_CACHE = { npm_config_prefer_offline: 'true' };

async function followReadme(project) {
  const env = { ZENITH_PORT: String(await freePort()) };
  const start = (command) =>
    owned(launch('bash', ['-c', snippet('README.md', 'sh', command)], { cwd: project, env, detached: true }));

  const serve = start('zenith-bus serve');
  [, env.ZENITH_API_KEY] = await serve.untilPrinted(/export ZENITH_API_KEY=(\S+)/, 60_000);
  const listen = start('zenith-bus listen');
  await listen.untilPrinted(/Listening on/);
  expect((await start('publish --sample').exited).code).toBe(0);
  await listen.untilPrinted(/✓ signature verified {2}task\.approved/);
}

describeWith(['git', 'bash'], 'the installed package', () => {
  const packed = {};
  beforeAll(async () => {
    // By the Dockerfile's own steps, since no image is built here.
    const [build, install] = readFileSync(`${ROOT}Dockerfile`, 'utf8').match(/(?<=^RUN )npm .*/gm);
    const copy = await cleanCopy();
    await shell(build, copy, FROM_CACHE);
    packed.project = emptyProject();
    await shell(`cp ${copy}/zenith-bus-*.tgz . && ${install}`, packed.project, FROM_CACHE);
  }, SLOW);

  it('from npm pack, delivers by the commands in the README', { timeout: SLOW }, () => followReadme(packed.project));

  it('gives a TypeScript host typed events, mounts in Express and Hono, and lets the process end', {
    timeout: SLOW,
  }, async () => {
    const { project } = packed;
    await shell('npm install express @types/express @types/ws @types/node@20', project, FROM_CACHE);
    await shell(
      `cp ${ROOT}test/fixtures/host-program.ts . && ${ROOT}node_modules/.bin/tsc --strict --module nodenext --target es2023 --types node host-program.ts`,
      project,
    );
    const printed = await shell('node host-program.js', project);
    expect(printed.trim().split('\n').sort()).toEqual([
      'express 审批 workflow:taskCreated',
      'hono 审批 workflow:taskCreated',
    ]);
  });

  it('from a git URL, does the same', { timeout: SLOW }, async () => {
    const project = emptyProject();
    const install = snippet('README.md', 'sh', 'npm install git+').replace('/path/to/zenith-bus', await cleanCopy());
    await shell(install, project, FROM_CACHE);
    await followReadme(project);
  });
});

import { existsSync, readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { launch, ROOT } from './support/cli.js';
import { CONNECTORS } from './support/client.js';
import { scratchFolder } from './support/databases.js';
import { snippet } from './support/docs.js';
import { cleanCopy, emptyProject, shell } from './support/install.js';
import { describeWith } from './support/needs.js';
import { owned, ownServe } from './support/processes.js';
import { freePort } from './support/wait.js';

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
    packed.copy = await cleanCopy();
    await shell('npm ci && npm pack', packed.copy, FROM_CACHE);
    packed.project = emptyProject();
    await shell(`npm install ${packed.copy}/zenith-bus-*.tgz`, packed.project, FROM_CACHE);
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

  it("gives a portal the inbox's types, also where React is not installed", { timeout: SLOW }, () =>
    shell(
      `cp ${ROOT}test/fixtures/portals/typed.ts . && ${ROOT}node_modules/.bin/tsc --strict --noEmit --module nodenext --target es2023 typed.ts`,
      packed.project,
    ),
  );

  it("beside a host's own broker clients, installs, and checks their versions at use", { timeout: SLOW }, async () => {
    const project = emptyProject();
    await shell('npm install amqplib@0.10 @platformatic/kafka@2', project, FROM_CACHE);
    await shell(`npm install ${packed.copy}/zenith-bus-*.tgz`, project, FROM_CACHE);
    const main = `${project}/node_modules/zenith-bus/dist/cli/main.js`;
    const { api } = await ownServe({ dataDir: `${project}/data` }, {}, { main });
    const save = (type, config, credentials) =>
      api.post(CONNECTORS, { name: type, code: type, type, config, credentials });
    const port = await freePort();
    await expect(save('rabbitmq', { host: '127.0.0.1', port }, { username: 'bus', password: 'word' })).rejects.toThrow(
      /amqplib 0\.10\.\d+ is installed.*npm install amqplib@2\.4/,
    );
    await expect(save('kafka', { brokers: [`127.0.0.1:${port}`] })).rejects.toThrow(
      /kafka 2\.[\d.]+ is installed.*npm install @platformatic\/kafka@1/,
    );
  });

  it("by the Dockerfile's steps, has its optional peers and passes its health check", { timeout: SLOW }, async () => {
    // No image is built here. The copy stands for the first stage, whose `npm ci` has run, and `app` for the second.
    const dockerfile = readFileSync(`${ROOT}Dockerfile`, 'utf8');
    const [first, ...rest] = dockerfile.split(/^FROM .*/m)[1].match(/(?<=^RUN ).*/gm);
    expect(first).toBe('npm ci');
    await shell(rest.join('\n'), packed.copy, FROM_CACHE);
    const app = scratchFolder();
    for (const paths of dockerfile.match(/(?<=^COPY --from=build ).*/gm))
      await shell(`cp -R ${paths.replaceAll('/build/', `${packed.copy}/`)}`, app);

    const { peerDependencies } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
    for (const name of Object.keys(peerDependencies)) await shell(`node -e "import('${name}')"`, app);
    expect(existsSync(`${app}/node_modules/vitest`)).toBe(false);

    const env = { ZENITH_PORT: String(await freePort()) };
    const [healthCheck] = dockerfile.match(/(?<=^ +CMD ).*/m);
    const checkHealth = async () => (await launch('sh', ['-c', healthCheck], { env }).exited).code;
    expect(await checkHealth()).toBe(1);
    await owned(launch(`${app}/dist/cli/main.js`, ['serve'], { cwd: app, env })).untilPrinted(/Listening on/, 60_000);
    expect(await checkHealth()).toBe(0);
  });

  it('from a git URL, does the same', { timeout: SLOW }, async () => {
    const project = emptyProject();
    const install = snippet('README.md', 'sh', 'npm install git+').replace('/path/to/zenith-bus', await cleanCopy());
    await shell(install, project, FROM_CACHE);
    await followReadme(project);
  });
});

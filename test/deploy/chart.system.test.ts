import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { SECRET_VARIABLES } from '../../src/cli/environment.ts';
import { JWT_SECRET, receiver, signToken } from '../support/bus.js';
import { ROOT } from '../support/cli.js';
import { ADMIN_KEY, apiClient, ENCRYPTION_KEY } from '../support/client.js';
import { snippet } from '../support/docs.js';
import { findDeployment, helm, render, startPod } from '../support/helm.js';
import { describeWith } from '../support/needs.js';
import { startPostgres } from '../support/postgres.js';
import { deferred, freePort, until } from '../support/wait.js';

const ROLES = ['api', 'worker'];
const podOf = (objects, role) => findDeployment(objects, role).spec.template.spec;

describeWith(['helm', 'initdb'], 'the Helm chart', () => {
  it("passes helm's lint with the manual's values", async () => {
    const values = parse(snippet('docs/kubernetes.md', 'yaml', 'image'));
    const { code, stdout } = await helm(['lint', '--strict'], values);
    expect(code, stdout).toBe(0);
    expect((await render(values)).map(({ kind }) => kind)).toContain('PodMonitor');
  });

  it('sends requests only to the API, and has every pod scraped', async () => {
    const objects = await render({ podMonitor: { enabled: true } }, 'a'.repeat(53));
    const specOf = (kind) => objects.find((each) => each.kind === kind).spec;
    const selectedBy = (selector) =>
      ROLES.filter((role) => {
        const { labels } = findDeployment(objects, role).spec.template.metadata;
        return Object.entries(selector).every(([name, value]) => labels[name] === value);
      });
    expect(selectedBy(specOf('Service').selector)).toEqual(['api']);
    expect(selectedBy(specOf('PodMonitor').selector.matchLabels)).toEqual(ROLES);
    for (const { metadata } of objects) expect(metadata.name).toMatch(/^(?=.{1,63}$).*zenith-bus/);
  });

  it('replaces all pods at once unless told otherwise, and lets a migration take its time', async () => {
    const [usual, rolling] = [await render(), await render({ strategy: 'RollingUpdate' })];
    for (const role of ROLES) {
      expect(findDeployment(usual, role).spec.strategy).toEqual({ type: 'Recreate' });
      expect(findDeployment(rolling, role).spec.strategy.rollingUpdate.maxUnavailable).toBe(0);
      const { periodSeconds, failureThreshold } = podOf(usual, role).containers[0].startupProbe;
      expect(periodSeconds * failureThreshold).toBeGreaterThan(1800);
    }
  });

  it.each([
    [undefined, 60],
    [1_000_000, 1_000],
    ['90000', 90],
  ])('outlasts three of the longest requests at a stop, with a timeout of %j', async (timeoutMs, requestSec) => {
    const objects = await render({ settings: { ZENITH_DELIVERY_TIMEOUT_MS: timeoutMs } });
    for (const role of ROLES) {
      const { terminationGracePeriodSeconds, containers } = podOf(objects, role);
      expect(terminationGracePeriodSeconds).toBeGreaterThan(3 * requestSec);
      const variable = containers[0].env.find(({ name }) => name === 'ZENITH_DELIVERY_TIMEOUT_MS');
      expect(variable?.value).toBe(timeoutMs?.toString());
    }
  });

  it('takes every secret setting as a file, and refuses it as a value', async () => {
    const { env } = podOf(await render({ secret: { name: 'bus', extraKeys: SECRET_VARIABLES } }), 'api').containers[0];
    expect(env.map(({ name }) => name)).toEqual(expect.arrayContaining(SECRET_VARIABLES.map((name) => `${name}_FILE`)));
    // A host's URL is secret only if its query is, which the chart cannot tell.
    for (const name of SECRET_VARIABLES.filter((each) => each !== 'ZENITH_HOST_URL'))
      await expect(render({ settings: { [name]: 'x' } })).rejects.toThrow(`settings.${name} is a secret`);
  });

  it.each([
    [{ image: {} }, 'Set image.repository'],
    [{ secret: {} }, 'Set secret.name'],
    [{ secret: { name: 'bus', extraKeys: ['ZENITH_TIMEZONE'] } }, 'ZENITH_TIMEZONE is not a secret'],
    [{ settings: { ZENITH_PORT: 80 } }, 'is set by the chart'],
    [{ workers: { replicas: 3 } }, 'workers'],
  ])('refuses %j', async (values, message) => {
    await expect(render(values)).rejects.toThrow(message);
  });

  it('renders pods that start, deliver, stop without parking, and stay alive without their database', async () => {
    const postgres = await startPostgres({ fsync: 'off' });
    onTestFinished(() => postgres.remove());
    const secret = {
      DATABASE_URL: postgres.url,
      ZENITH_ENCRYPTION_KEY: ENCRYPTION_KEY,
      ZENITH_ADMIN_KEY: ADMIN_KEY,
      ZENITH_JWT_SECRET: JWT_SECRET,
    };
    async function start(role) {
      const objects = await render({
        port: await freePort(),
        secret: { name: 'bus', extraKeys: ['ZENITH_JWT_SECRET'] },
        settings: { ZENITH_OUTBOUND_ALLOWED_HOSTS: ['erp.example.com', '127.0.0.1'], ZENITH_DELIVERY_TIMEOUT_MS: 1e6 },
      });
      const [{ command, env }] = podOf(objects, role).containers;
      expect(readFileSync(`${ROOT}Dockerfile`, 'utf8')).toContain(`ENTRYPOINT ${JSON.stringify(command)}`);
      expect(env).toContainEqual({ name: 'ZENITH_LISTEN', value: '0.0.0.0' });
      const pod = startPod(findDeployment(objects, role), secret);
      await pod.untilPrinted(new RegExp(`"role":"${role}","store":"PostgreSQL"`));
      for (const probe of ['startupProbe', 'livenessProbe', 'readinessProbe'])
        await expect.poll(() => pod.probe(probe)).toBe(200);
      expect((await apiClient(pod.urlOf('http'), ADMIN_KEY).request('GET', '/metrics')).status).toBe(200);
      return pod;
    }
    const [api, worker] = await Promise.all(ROLES.map(start));
    const admin = apiClient(api.urlOf('http'), ADMIN_KEY);
    await apiClient(api.urlOf('http'), await signToken({ sub: '1' })).get('/api/me/cards');

    const answer = deferred();
    const server = await receiver(() => answer.promise);
    await admin.subscribe(server.url);
    await admin.publish();
    await server.untilRequests(1);
    const stopped = worker.kill('SIGTERM');
    await worker.untilPrinted(/Stopping/);
    answer.resolve(200);
    expect((await stopped).code).toBe(0);
    expect(await admin.records()).toMatchObject([{ status: 'success' }]);

    await postgres.stop();
    await until(async () => (await api.probe('readinessProbe')) === 503);
    expect(await api.probe('livenessProbe')).toBe(200);
    expect((await admin.request('GET', '/metrics')).text).toContain('zenith_database_up 0');
  });
});

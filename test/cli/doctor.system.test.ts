import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { VERSION } from '../../src/base/package.ts';
import { ownBus, receiver } from '../support/bus.js';
import { newAuthority } from '../support/certificates.js';
import { cli, databaseEnv, launch, succeed } from '../support/cli.js';
import { ADMIN_KEY, CONNECTORS, ENCRYPTION_KEY, SOURCES } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { PASSWORD as PROXY_PASSWORD, startProxy } from '../support/egress-proxy.js';
import { describeWith } from '../support/needs.js';
import { startSignOn } from '../support/oauth.js';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { ownServe } from '../support/processes.js';
import { findProgram } from '../support/programs.js';
import { loadDump } from '../support/stored-format.js';
import { freePort, until } from '../support/wait.js';

const [WRONG_KEY, WRONG_PASSWORD] = ['7b'.repeat(32), 'wrong-password'];

/** Every run is held to the same promises: no secret, a remedy for each problem, and exit code 1 just for a fault. */
async function doctor(database, env = {}) {
  const { code, stdout, stderr } = await cli(['doctor'], { env: { ...databaseEnv(database), ...env } }).exited;
  expect(stderr).toBe('');
  for (const secret of [ENCRYPTION_KEY, ADMIN_KEY, PROXY_PASSWORD, WRONG_KEY, WRONG_PASSWORD])
    expect(stdout).not.toContain(secret);
  expect(stdout).not.toMatch(/^(fault|warning) .*\n(?! +→)/m);
  expect(code, stdout).toBe(/^fault /m.test(stdout) ? 1 : 0);
  return stdout;
}

async function makeDeadJob(api) {
  await api.subscribe((await receiver(() => 500)).url);
  await api.publish();
  await api.untilJobs({ status: 'dead' });
}

function saveCertificate(api, days) {
  const { cert, key } = newAuthority().issue('payroll', days);
  const credentials = { clientCert: cert, clientKey: key };
  const config = { baseUrl: 'https://127.0.0.1:1' };
  return api.post(CONNECTORS, { name: `bank ${days}`, code: `bank${days}`, type: 'http', config, credentials });
}

async function makeFailingSource(api) {
  const [tenantId, config] = ['acme', { baseUrl: (await receiver(() => 503)).url }];
  const connector = await api.post(CONNECTORS, { tenantId, name: 'bpm', code: 'bpm', type: 'http', config });
  const { id } = await api.post(SOURCES, { tenantId, name: 'BPM', type: 'camunda7', connectorId: connector.id });
  await until(async () => (await api.get(`${SOURCES}/${id}`)).health.state === 'failing');
}

async function runningBus() {
  const bus = await ownBus({ database: await newDatabase('postgres') });
  await until(async () => (await bus.sql('select id from zenith_bus.processes')).length > 0);
  return bus;
}

describeWith(['initdb', 'psql', 'pg_dump', 'openssl', 'tinyproxy'], 'the doctor, on PostgreSQL', () => {
  it('finds nothing wrong with a healthy installation', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const service = await ownServe(server.url);
    await saveCertificate(service.api, 90);
    const printed = await doctor(server.url, {
      ZENITH_PUBLIC_URL: service.url,
      ZENITH_PROXY_URL: (await startProxy()).url,
    });
    expect(printed.match(/(?<=^ok {7}).{16}/gm).map((subject) => subject.trim())).toEqual([
      ...['Settings', 'Database', 'Database', 'Clock', 'Schema', 'Encryption key'],
      ...['Workers', 'Connector types', 'Certificates', 'Sources', 'Dead jobs', 'Public URL', 'Proxy'],
    ]);
    expect(printed).toContain(`:${service.pid} v${VERSION}`);
    expect(printed).toContain('Faults: 0. Warnings: 0. Skipped: 0.');
  });

  it("names each of a server's unfit settings", async () => {
    const server = await startPostgres({
      fsync: 'off',
      full_page_writes: 'off',
      autovacuum: 'off',
      max_connections: 12,
    });
    onTestFinished(() => server.remove());
    await queryOnce(server.url, `create database latin template template0 encoding 'LATIN1'`);
    await queryOnce(server.url, 'alter database latin set default_transaction_read_only = on');
    const printed = await doctor(server.url.replace(/postgres$/, 'latin'), { ZENITH_ENCRYPTION_KEY: '' });
    for (const line of [
      /^fault +Database +fsync is off/m,
      /^fault +Database +It is read-only/m,
      /^fault +Database .*this one has LATIN1/m,
      /^warning +Database +full_page_writes is off/m,
      /^warning +Database +autovacuum is off/m,
      /^warning +Database +Only \d connections are free/m,
      /^warning +Schema +zenith-bus has never run/m,
      /^fault +Encryption key +PostgreSQL needs one/m,
    ])
      expect(printed).toMatch(line);
  });

  it('names what is wrong with a running installation', async () => {
    const bus = await runningBus();
    await makeDeadJob(bus.admin);
    await makeFailingSource(bus.admin);
    await saveCertificate(bus.admin, 3);
    const { id } = await saveCertificate(bus.admin, 4);
    await bus.sql(`update zenith_bus.connectors set cert_expires_at = '2020-01-01Z' where id = $1`, id);
    await bus.sql(`update zenith_bus.migrations set checksum = 'other' where version = 1`);
    await bus.sql(`insert into zenith_bus.processes values (gen_random_uuid(), 'old:1', 8, 0, now(), 'infinity')`);
    const printed = await doctor(bus.database, {
      ZENITH_ENCRYPTION_KEY: WRONG_KEY,
      ZENITH_PUBLIC_URL: (await receiver(() => 200)).url,
    });
    for (const line of [
      /^fault +Schema +001_access.sql is not/m,
      /^fault +Encryption key +It does not open/m,
      /^warning +Workers +Not on this release, \S+: old:1\.$/m,
      /^warning +Certificates .*"bank 3", expires at/m,
      /^fault +Certificates .*"bank 4", expired at 2020/m,
      /^warning +Sources +Source 1, "BPM" of tenant acme, is failing: .*503/m,
      /^warning +Dead jobs +Jobs that need a person: 1/m,
      /^fault +Public URL .*HTTP 200, not the answer of a bus/m,
    ])
      expect(printed).toMatch(line);
  });

  it('finds no worker beside an api process, and a schema that is newer than itself', async () => {
    const bus = await ownBus({ database: await newDatabase('postgres'), role: 'api' });
    expect(await doctor(bus.database)).toMatch(/^fault +Workers +None is alive/m);
    await bus.sql('insert into zenith_bus.migrations (version) values (999)');
    expect(await doctor(bus.database)).toMatch(/^fault +Schema +Version 999 is newer/m);
  });

  it('leaves the database of an older release as it is', async () => {
    const database = await loadDump('format-12');
    async function dump() {
      const dumping = launch(findProgram('pg_dump'), [database]);
      await succeed(dumping);
      // The key of these lines is random.
      return dumping.stdout.replace(/^\\(un)?restrict .*/gm, '');
    }
    const before = await dump();
    expect(await doctor(database)).toMatch(/^warning +Schema +Version 12 is older.*\n.*\nok +Encryption key/m);
    expect(await dump()).toBe(before);
  });

  it.each([
    [15, /^warning +Clock .* seconds ahead of the database/m],
    [-600, /^fault +Clock .* seconds behind the database/m],
  ])('finds a clock that is off by %i seconds', async (seconds, line) => {
    const preload = path.join(scratchFolder(), 'clock.cjs');
    writeFileSync(preload, `const { now } = Date; Date.now = () => now() + ${seconds * 1000};`);
    expect(await doctor(await newDatabase('postgres'), { NODE_OPTIONS: `--require ${preload}` })).toMatch(line);
  });

  it('goes on without a database, and tells a refused login from a proxy that is down', async () => {
    const [port, proxy] = [await freePort(), await startProxy()];
    const run = (proxyPort) =>
      doctor(`postgres://bus:${WRONG_PASSWORD}@127.0.0.1:${port}/bus`, {
        ZENITH_PROXY_URL: `http://bus:${WRONG_PASSWORD}@127.0.0.1:${proxyPort}`,
      });
    const printed = await run(proxy.port);
    expect(printed).toMatch(/^fault +Database .*ECONNREFUSED/m);
    expect(printed).toMatch(/^warning +Public URL +None is set/m);
    expect(printed).toMatch(/^fault +Proxy .*\n.*Correct the user and password/m);
    expect(await run(port)).toMatch(/^fault +Proxy .*did not answer/m);
  });

  it("checks the public URL's certificate", async () => {
    const [authority, database] = [newAuthority(), await newDatabase('postgres')];
    const front = await receiver(() => ({ body: { data: { status: 'alive' } } }), authority.issue('bus', 3));
    const env = { ZENITH_PUBLIC_URL: `https://127.0.0.1:${front.port}` };
    expect(await doctor(database, env)).toMatch(/^fault +Public URL .*certificate/m);
    const trusting = { ...env, NODE_EXTRA_CA_CERTS: authority.certFile };
    expect(await doctor(database, trusting)).toMatch(/^warning +Public URL +The certificate of .* expires at/m);
  });
});

describe('the doctor', () => {
  it('names a setting that is not valid', async () => {
    expect(await doctor({ dataDir: scratchFolder() }, { ZENITH_ROLE: 'boss' })).toMatch(
      /^fault +Settings +ZENITH_ROLE/m,
    );
  });

  it('makes no store in a mistyped folder', async () => {
    const dataDir = path.join(scratchFolder(), 'mistyped');
    expect(await doctor({ dataDir })).toMatch(/^fault +Database +There is no store/m);
    expect(existsSync(dataDir)).toBe(false);
  });
});

describeWith(['openssl'], 'the doctor, on the embedded store', () => {
  it('asks the service that holds it, and reads it once that has stopped', { timeout: 180_000 }, async () => {
    const database = await newDatabase('embedded');
    const withKeyFile = { ZENITH_ENCRYPTION_KEY: '' };
    const service = await ownServe(database, withKeyFile);
    await makeDeadJob(service.api);
    await saveCertificate(service.api, 3);
    await makeFailingSource(service.api);
    const troubles =
      /^warning +Certificates .*"bank 3".*\n.*\nwarning +Sources .*"BPM" of tenant acme, is failing.*\n.*\nwarning +Dead jobs +Jobs that need a person: 1/m;

    const held = await doctor(database, { ZENITH_API_KEY: ADMIN_KEY, ZENITH_PUBLIC_URL: service.url });
    for (const line of [/^ok +Database .*is ready/m, /^ok +Workers +1 alive/m, troubles, /Faults: 0/])
      expect(held).toMatch(line);
    expect(await doctor(database)).toMatch(/^skipped +Workers .*\n.*ZENITH_API_KEY/m);
    const { key } = await service.api.post('/api/access/keys', { name: 'n', permissions: ['*'], tenantId: 1 });
    expect(await doctor(database, { ZENITH_API_KEY: key })).toMatch(/^fault +API key +It is a tenant's/m);

    await service.kill('SIGTERM');
    const stopped = await doctor(database, { ...withKeyFile, ZENITH_PUBLIC_URL: service.url });
    for (const line of [/^ok +Encryption key/m, /^warning +Workers +The service is stopped/m, troubles, /Faults: 0/])
      expect(stopped).toMatch(line);
    const keyFile = path.join(database.dataDir, 'encryption.key');
    expect(stopped).not.toContain(readFileSync(keyFile, 'utf8').trim());
    renameSync(keyFile, `${keyFile}.lost`);
    expect(await doctor(database, withKeyFile)).toMatch(/^fault +Encryption key +There is none/m);
    expect(existsSync(keyFile)).toBe(false);
  });

  it('finds a holder that is not ready', async () => {
    const bus = await ownBus({ database: await newDatabase('embedded') });
    await bus.parts.drain();
    expect(await doctor(bus.database)).toMatch(/^fault +Database .*is not ready: HTTP 503/m);
  });
});

describe('the doctor, with single sign-on', () => {
  it.each([
    [{}, /^ok +Sign-on/m],
    [{ issuerPath: '/realm/' }, /^fault +Sign-on .*\/realm".*\/realm\/".*\n.*ZENITH_OIDC_ISSUER/m],
    [{ algorithms: ['HS256'] }, /^fault +Sign-on .*HS256.*\n.*RS256/m],
  ])('checks a provider with %j', async (provided, expected) => {
    const { oidcIssuer, oidcClientId, oidcClientSecret } = (await startSignOn('http://127.0.0.1', provided)).settings;
    const env = {
      ZENITH_OIDC_ISSUER: oidcIssuer,
      ZENITH_OIDC_CLIENT_ID: oidcClientId,
      ZENITH_OIDC_CLIENT_SECRET: oidcClientSecret,
    };
    expect(await doctor({ dataDir: scratchFolder() }, env)).toMatch(expected);
  });
});

// Each command that reads a secret, given it only as a file.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { receiver } from '../support/bus.js';
import { cli, succeed, untilListening } from '../support/cli.js';
import { ADMIN_KEY, ENCRYPTION_KEY, SUBSCRIPTIONS } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { owned } from '../support/processes.js';

function asFiles(secrets) {
  const folder = scratchFolder();
  return Object.fromEntries(
    Object.entries(secrets).map(([name, secret]) => {
      writeFileSync(path.join(folder, name), `\ufeff${secret}\r\n`);
      return [`${name}_FILE`, path.join(folder, name)];
    }),
  );
}

const serveWith = (env) => untilListening(owned(cli(['serve', '--port', '0', '--allow', '127.0.0.1'], { env })));

describeWith(['initdb'], 'secrets in files', () => {
  it('reach serve, its collector, a client and rekey', async () => {
    const [collector, newKey] = [await receiver(), '7b'.repeat(32)];
    const env = asFiles({
      DATABASE_URL: await newDatabase('postgres'),
      ZENITH_ADMIN_KEY: ADMIN_KEY,
      ZENITH_ENCRYPTION_KEY: ENCRYPTION_KEY,
      OTEL_EXPORTER_OTLP_HEADERS: 'x-token=for-the-collector',
    });
    const service = await serveWith({ ...env, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url });
    const server = await receiver();
    const { id } = await service.api.subscribe(server.url, { secret: 'kept' });
    const client = { ZENITH_URL: service.url, ...asFiles({ ZENITH_API_KEY: ADMIN_KEY }) };
    await succeed(cli(['publish', '--sample', 'task.approved'], { env: client }));
    await server.untilRequests(1);
    await service.kill('SIGTERM');
    expect(collector.requests[0].headers['x-token']).toBe('for-the-collector');

    await succeed(cli(['rekey'], { env: { ...env, ...asFiles({ ZENITH_NEW_ENCRYPTION_KEY: newKey }) } }));
    const { api } = await serveWith({ ...env, ...asFiles({ ZENITH_ENCRYPTION_KEY: newKey }) });
    expect((await api.get(`${SUBSCRIPTIONS}/${id}/secret`)).secret).toBe('kept');
  });

  it('reach the commands that ask the holder of the embedded store', async () => {
    const { dataDir } = await newDatabase('embedded', 'migrated');
    const env = { ZENITH_DATA_DIR: dataDir, ...asFiles({ ZENITH_ADMIN_KEY: ADMIN_KEY }) };
    await serveWith(env);
    await succeed(cli(['keys', 'list'], { env }));
    const { stdout } = await cli(['doctor'], { env: { ...env, ...asFiles({ ZENITH_API_KEY: '' }) } }).exited;
    expect(stdout).toMatch(/^fault +API key +ZENITH_API_KEY_FILE: the file is empty/m);
  });

  it('reach the import from Zenith Admin', async () => {
    const engine = await receiver(() => ({ body: { code: 0, data: { list: [] } } }));
    const env = asFiles({ ZENITH_ADMIN_TOKEN: 'for-the-engine' });
    await succeed(cli(['import', 'zenith-admin', '--url', engine.url], { env, cwd: scratchFolder() }));
    expect(engine.requests[0].headers.authorization).toBe('Bearer for-the-engine');
  });
});

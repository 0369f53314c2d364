import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { SEALED_COLUMNS } from '../../src/secrets/sealed-columns.ts';
import { verifySignature } from '../../src/verify.ts';
import { approval } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { cli, databaseEnv } from '../support/cli.js';
import { DELIVERIES, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { answerByName, populate } from '../support/populate.js';
import { queryOnce } from '../support/postgres.js';
import { until } from '../support/wait.js';
import { startZenithAdmin } from '../support/zenith-admin.js';

const NEW_KEY = 'c3'.repeat(32);

describeWith(['initdb'], 'rekey on PostgreSQL', () => {
  it('killed halfway loses no secret, and run whole moves every one to the new key', { timeout: 120_000 }, async () => {
    const [database, server] = [await newDatabase('postgres'), await receiver(answerByName)];
    const rekey = () => cli(['rekey'], { env: { ...databaseEnv(database), ZENITH_NEW_ENCRYPTION_KEY: NEW_KEY } });
    const first = await ownBus({ database, deliveryTimeoutMs: 600_000 });
    await populate(first.admin, server.url);
    await first.admin.subscribe(`${server.url}?token=query-secret`, { definitionId: 'none' });
    const engine = await startZenithAdmin(receiver);
    await engine.connect(first.admin);
    expect((await rekey().exited).stderr).toContain('Stop every zenith-bus process');
    await Promise.all([first.stop(), server.close()]);
    const reopened = await receiver(undefined, { port: server.port });

    const sealedValues = () =>
      Promise.all(
        Object.keys(SEALED_COLUMNS).map(async (name) => {
          const [table, column] = name.split('.');
          return (await queryOnce(database, `select min(${column}) as value from zenith_bus.${table}`))[0].value;
        }),
      );
    const before = await sealedValues();
    expect(before).not.toContain(null);

    // Connectors come after subscriptions, so a lock on them stops it halfway.
    const blocker = new pg.Client(database);
    await blocker.connect();
    await blocker.query('begin; lock table zenith_bus.connectors in row exclusive mode');
    const doomed = rekey();
    await until(
      async () =>
        (
          await queryOnce(
            database,
            `select from pg_locks where not granted and relation = 'zenith_bus.connectors'::regclass`,
          )
        ).length,
    );
    await doomed.kill('SIGKILL');
    await blocker.end();
    expect(await sealedValues()).toEqual(before);

    expect(await rekey().exited).toMatchObject({ code: 0 });
    expect((await sealedValues()).filter((value) => before.includes(value))).toEqual([]);
    await expect(ownBus({ database })).rejects.toThrow('does not open');

    const { admin, url } = await ownBus({ database, encryptionKey: NEW_KEY });
    const signed = engine.eventOf({ id: 0, definitionId: 0 }, 'task.created', { test: true });
    expect((await engine.post(url + new URL(engine.eventsUrl).pathname, signed)).status).toBe(200);
    const flow = approval({ instanceId: 1 });
    await admin.publish([taskEvent({ definitionId: 'main' }), flow.task('rejected', 1, 2), flow.ended('approved')]);
    const requests = await reopened.untilRequests(3);
    expect(requests.map(({ headers }) => headers.token).sort()).toEqual([
      'automation-header',
      'listener-header',
      'subscription-header',
    ]);
    const { raw, headers } = requests.find((request) => request.headers.authorization === 'Bearer connector-token');
    expect(verifySignature({ body: raw, header: headers['x-zenith-signature'], secret: 'first-secret' })).toBeTruthy();
  });
});

describe('rekey on the embedded store', () => {
  async function withSubscription() {
    const [bus, server] = [await ownBus({ encryptionKey: undefined }), await receiver()];
    const { id } = await bus.admin.subscribe(server.url, { secret: 'kept', headers: { token: 'kept' } });
    await bus.stop();
    const { dataDir } = bus.database;
    return {
      server,
      path: `${SUBSCRIPTIONS}/${id}`,
      keyFile: path.join(dataDir, 'encryption.key'),
      rekey: (...args) => cli(['rekey', '--data-dir', dataDir, ...args]).exited,
      reopen: () => ownBus({ database: bus.database, encryptionKey: undefined }),
    };
  }

  it('makes a new key, keeps the old one, and survives a crash on either side of its commit', async () => {
    const { keyFile, rekey, reopen, path: subscription } = await withSubscription();
    const oldKey = readFileSync(keyFile, 'utf8');
    async function expectSecretKept() {
      const bus = await reopen();
      expect((await bus.admin.get(`${subscription}/secret`)).secret).toBe('kept');
      await bus.stop();
    }

    writeFileSync(`${keyFile}.next`, NEW_KEY);
    await expectSecretKept();
    const [keptAs] = /encryption\.key\.until-\w+/.exec((await rekey()).stdout);
    expect(readFileSync(path.join(path.dirname(keyFile), keptAs), 'utf8')).toBe(oldKey);
    const newKey = readFileSync(keyFile, 'utf8');
    expect(newKey).not.toBe(oldKey);

    renameSync(keyFile, `${keyFile}.next`);
    writeFileSync(keyFile, oldKey);
    await expectSecretKept();
    expect(readFileSync(keyFile, 'utf8')).toBe(newKey);
  });

  it('after --forget, nothing goes unsigned, and saving and retrying mends it', async () => {
    const { keyFile, rekey, reopen, server, path: subscription } = await withSubscription();
    expect((await rekey('--forget')).stderr).toContain('it is not lost');
    rmSync(keyFile);
    await expect(reopen()).rejects.toThrow('rekey --forget');
    expect((await rekey('--forget')).code).toBe(0);

    const { admin } = await reopen();
    expect(await admin.post(`${subscription}/test`)).toMatchObject({ ok: false, errorCode: 'secret_unusable' });
    await admin.publish();
    const [record] = await admin.untilRecords({ deadReason: 'permanent' });
    expect(server.connections).toBe(0);

    const { warnings } = await admin.put(subscription, await admin.get(subscription));
    expect(warnings).toEqual([expect.stringContaining('headers could not be decrypted')]);
    await admin.post(`${DELIVERIES}/${record.id}/retry`);
    const [{ raw, headers }] = await server.untilRequests(1);
    const { secret } = await admin.get(`${subscription}/secret`);
    expect(verifySignature({ body: raw, header: headers['x-zenith-signature'], secret }).eventId).toBe(record.eventId);
  });
});

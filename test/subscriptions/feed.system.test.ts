// A feed across transactions, processes and stores.
import path from 'node:path';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { ownBus } from '../support/bus.js';
import { cli, databaseEnv } from '../support/cli.js';
import { ADMIN_KEY, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { pullSubscription } from '../support/feed.js';
import { describeWith } from '../support/needs.js';
import { ownServe } from '../support/processes.js';

async function run(args, database) {
  const env = { ...databaseEnv(database), ZENITH_API_KEY: ADMIN_KEY };
  expect(await cli(args, { env }).exited).toMatchObject({ code: 0 });
}

describeWith(['initdb'], 'a feed', () => {
  it('is not held back by an open transaction, and gives its event when that commits', async () => {
    const database = await newDatabase('postgres');
    const [{ bus }, reader] = [await ownBus({ database }), await ownBus({ database, role: 'api' })];
    const [feed, tx] = [await pullSubscription(reader.admin), new pg.Client(database)];
    await tx.connect();
    onTestFinished(() => tx.end());
    await tx.query('begin');
    await bus.publish(taskEvent({ eventId: 'early' }), { tx });
    await bus.publish(taskEvent({ eventId: 'late' }));
    const first = await feed.take(1);
    const waiting = feed.take(1, first.cursor);
    await tx.query('commit');
    expect([first.ids, (await waiting).ids]).toEqual([['late'], ['early']]);
  });

  it('skips and repeats nothing when the process is killed while it fills', async () => {
    const database = await newDatabase('postgres');
    const first = await ownServe(database, { ZENITH_LEASE_MS: '1000' });
    const feed = await pullSubscription(first.api);
    const ids = await first.api.publish(taskEvents(500).map((event, index) => ({ ...event, instanceId: index % 10 })));
    const before = await feed.take(50);
    await first.kill('SIGKILL');
    const { api } = await ownServe(database);
    const after = await feed.take(450, before.cursor, api);
    expect([...before.ids, ...after.ids].sort()).toEqual(ids.sort());
    await api.untilIdle();
    expect((await feed.request({ cursor: after.cursor }, api)).data.list).toEqual([]);
  });

  it('keeps its cursors from the embedded store to PostgreSQL, but none from after the backup', async () => {
    const [from, to] = [await newDatabase('embedded'), await newDatabase('postgres')];
    const source = await ownServe(from);
    const feed = await pullSubscription(source.api, { bodyTemplate: { eventId: '{{eventId}}' } });
    const ids = await source.api.publish(taskEvents(3, { instanceId: 1 }));
    const early = await feed.take(1);
    await source.api.untilIdle();
    const file = path.join(scratchFolder(), 'backup.gz');
    await run(['backup', file], from);
    await source.api.publish();
    const late = await feed.take(4);
    await source.kill();

    await run(['restore', file], to);
    const { api } = await ownServe(to);
    const gone = { status: 410, error: 'cursor_restored' };
    expect(await feed.request({ cursor: late.cursor }, api)).toMatchObject(gone);
    ids.push(...(await api.publish(taskEvents(3, { instanceId: 1 }))));
    expect((await feed.take(5, early.cursor, api)).ids).toEqual(ids.slice(1));
    expect(await feed.request({ cursor: late.cursor }, api)).toMatchObject(gone);
  });

  it('is what `listen --pull` reads, and goes when that ends', async () => {
    const { url, admin: api } = await ownBus({ allowedHosts: [] });
    const listening = cli(['listen', '--pull', '--url', url, '--key', ADMIN_KEY]);
    onTestFinished(() => listening.kill());
    await listening.untilPrinted(/Pulling as subscription/);
    await api.publish(JSON.stringify(taskEvent({ n: 'N' })).replace('"N"', '9007199254740993'));
    await listening.untilPrinted(/"n":9007199254740993/);
    await listening.kill('SIGINT');
    expect(await listening.exited).toMatchObject({ code: 0, stderr: '' });
    expect(await api.total(SUBSCRIPTIONS)).toBe(0);
  });
});

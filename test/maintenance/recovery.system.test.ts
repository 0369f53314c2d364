// After a restore, the host publishes again what came after the backup.

import { expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { cli, databaseEnv, ROOT } from '../support/cli.js';
import { CONNECTORS, DELIVERIES, JOBS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { listenersTo } from '../support/heavy.js';
import { describeWith } from '../support/needs.js';
import { until } from '../support/wait.js';
import { IN_CHAT, withChat } from '../support/with-chat.js';

const AUTOMATIONS = '/api/workflows/automations';
const run = (args, database) => cli(args, { env: databaseEnv(database) }).exited;
const keyOf = ({ headers }) => headers['x-idempotency-key'];
const pathsOf = (requests) => requests.map(({ url }) => url).sort();
const past = (event, eventId) => ({ ...event, eventId, occurredAt: '2026-01-01T00:00:00Z' });

async function backUp({ database }) {
  const file = `${scratchFolder()}/backup.gz`;
  expect((await run(['backup', file], database)).code).toBe(0);
  return file;
}

async function restore(file, flags = [], options = {}) {
  const database = await newDatabase('postgres');
  const { code, stdout } = await run(['restore', file, ...flags], database);
  expect(code).toBe(0);
  return Object.assign(await ownBus({ database, ...options }), { stdout });
}

/** Every other type of job must be parked in the first test, so a new type fails it until it is in one or the other. */
const NEVER_PARKED = {
  event_dispatch: 'writes only to the database',
  subscriber_write: 'writes only to the database',
  print_archive: 'writes only to the database',
  instance_read: 'only reads',
  chat_update: 'sets a message to what its card now says',
  task_decision: 'is made by a press, and never by an event',
};

describeWith(['initdb'], 'after a restore', () => {
  it('nothing that an event or a reminder causes is written outside again', async () => {
    const calls = [];
    const note = (input) => void calls.push(input);
    const options = { host: { updateField: note, workflowResult: note } };
    const [source, server] = [await ownBus({ database: await newDatabase('postgres'), ...options }), await receiver()];
    const { admin } = source;
    const [{ smtp, sms }, { app }] = [await withChannels(admin), await withChat(admin, 'slackApp')];
    await admin.subscribe(server.url, { events: ['instance.approved'] });
    const actions = [{ type: 'updateField', fields: { a: 1 } }];
    await admin.post(AUTOMATIONS, { name: 'n', definitionId: 'purchase', trigger: 'approved', actions });
    const remind = { afterSec: 3, everySec: 1, maxTimes: 2, escalateTo: [PEOPLE.copied] };
    const notifyChannels = { chat: true, email: true, sms: true, smsTemplateId: 7 };
    const settings = { ...IN_CHAT, notifyChannels, remind };
    const dated = (events) =>
      events.map((event) => ({ ...event, eventId: crypto.randomUUID(), occurredAt: new Date() }));
    const start = (flow) => dated([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
    const [early, late, timeless] = [1, 2, 3].map(() => approval({ settings, formData: { amount: 1 } }));
    await admin.publish(start(early));
    await admin.untilIdle();
    const file = await backUp(source);
    const changed = { ...early.created().instance, formData: { amount: 2 } };
    const events = [
      ...dated([{ ...early.task('assigned', 1, PEOPLE.finance), instance: changed }]),
      ...start(late),
      ...start(timeless).map(({ occurredAt: _, ...event }) => event),
      ...dated([approval({ settings, bizType: 'order' }).ended('approved')]),
    ];
    const untilAllSent = async (bus) => {
      await bus.admin.publish(events);
      await bus.admin.untilIdle();
      await bus.admin.request('POST', '/api/recovery/end');
      await until(async () => (await bus.sql('select from zenith_bus.reminders')).length === 0);
      await bus.admin.untilIdle();
    };
    await untilAllSent(source);
    await source.stop();
    const countWrites = () => [calls, server.requests, smtp.mails, sms.requests, app.cards].map(({ length }) => length);
    const before = countWrites();
    expect(Math.min(...before)).toBeGreaterThan(0);

    const restored = await restore(file, [], options);
    await untilAllSent(restored);
    expect(countWrites()).toEqual(before);
    const parked = new Set((await restored.admin.jobs({ deadReason: 'unconfirmed' })).map(({ jobType }) => jobType));
    expect([...restored.parts.ledger.types.keys()].filter((type) => !parked.has(type)).sort()).toEqual(
      Object.keys(NEVER_PARKED).sort(),
    );
  });

  it('writes keep their keys, and only receivers that can tell a repeat get it without a person', async () => {
    const source = await ownBus({ database: await newDatabase('postgres') });
    const server = await receiver(({ url }) => (url === '/confirm' ? { body: { applied: true } } : 200));
    const subscribe = ({ admin }, path, fields) =>
      admin.subscribe(server.url + path, { name: path, events: ['instance.approved'], ...fields });
    await subscribe(source, '/plain');
    await subscribe(source, '/deduplicates', { receiverDeduplicates: true });
    await subscribe(source, '/asked', { confirmUrl: `${server.url}/confirm` });
    const pay = { type: 'webhook', url: `${server.url}/pay` };
    const rule = await source.admin.post(AUTOMATIONS, {
      name: 'rule',
      definitionId: 'purchase',
      trigger: 'approved',
      actions: [pay, pay],
    });
    const file = await backUp(source);

    const addLate = (bus) =>
      subscribe(bus, '/late', { receiverDeduplicates: true, confirmUrl: `${server.url}/confirm` });
    await addLate(source);
    const flow = approval({ nodes: listenersTo(`${server.url}/listener`, 1) });
    const events = [flow.created(), flow.task('created', 1, 2), flow.ended('approved')].map((event) =>
      past(event, event.type),
    );
    await source.admin.publish(events);
    await server.untilRequests(7);
    await source.stop();
    const first = server.requests.splice(0).filter(keyOf);
    expect(new Set(first.map(keyOf)).size).toBe(6);

    const restored = await restore(file);
    const { admin } = restored;
    expect(restored.stdout).toContain('zenith-bus end-recovery');
    await addLate(restored);
    // An action that moves keeps its key.
    await admin.put(`${AUTOMATIONS}/${rule.id}`, { actions: [{ type: 'sendMessage', title: 'paid' }, pay, pay] });
    await admin.publish(events);
    await admin.untilJobs({ subscriptionId: 3, status: 'success' });
    const parked = await admin.untilJobs({ deadReason: 'unconfirmed', errorCode: 'restored' }, 3);
    await admin.untilIdle();
    expect(parked.map(({ targetName }) => targetName).sort()).toEqual(['/late', '/plain', 'rule #2']);
    // A question is asked again if its answer is slow to be recorded.
    expect([...new Set(pathsOf(server.requests))]).toEqual(['/confirm', '/deduplicates']);

    for (let dead = parked; dead.length > 0; dead = await admin.jobs({ status: 'dead' })) {
      await admin.post(`${JOBS}/batch-retry`, { ids: dead.map(({ id }) => id) });
      await admin.untilIdle();
    }
    const keysAt = (requests, path) => requests.filter(({ url }) => url === path).map(keyOf);
    for (const path of ['/plain', '/deduplicates', '/pay'])
      expect(keysAt(server.requests, path)).toEqual(keysAt(first, path));
    const asked = server.requests.filter(({ url }) => url === '/confirm').map(({ json }) => json.operationKey);
    expect([...new Set(asked)]).toEqual(keysAt(first, '/asked'));

    const [record] = await admin.records({ subscriptionId: 1 });
    await admin.post(`${DELIVERIES}/${record.id}/replay`);
    await admin.untilIdle();
    expect(new Set(keysAt(server.requests, '/plain')).size).toBe(2);
  });

  it('only events that may be old are parked, and only until the recovery is ended', async () => {
    const [source, server] = [await ownBus({ database: await newDatabase('postgres') }), await receiver()];
    await source.admin.subscribe(server.url);
    await source.admin.subscribe(server.url, {
      definitionId: 2,
      events: ['task.approved'],
      receiverDeduplicates: true,
    });
    const { admin, sql, database } = await restore(await backUp(source));
    const bySql = (event) => sql('select zenith_bus.publish($1)', JSON.stringify(event));
    const now = (eventId) => taskEvent({ eventId, occurredAt: new Date() });

    await admin.publish([now('new'), taskEvent({ eventId: 'timeless' }), past(taskEvent({ definitionId: 2 }))]);
    await bySql([now('new-sql'), taskEvent({ eventId: 'timeless-sql' }), past(taskEvent(), 'old-sql')]);
    await admin.untilJobs({ deadReason: 'unconfirmed' }, 5);
    await admin.untilIdle();
    expect(server.eventIds().sort()).toEqual(['new', 'new-sql']);
    expect(await admin.get('/api/recovery')).toMatchObject({ recovering: true });

    expect((await run(['end-recovery'], database)).code).toBe(0);
    await admin.publish(past(taskEvent(), 'afterwards'));
    await until(() => server.eventIds().includes('afterwards'));
    expect(await admin.jobs({ deadReason: 'unconfirmed' })).toHaveLength(5);
    expect((await admin.request('POST', '/api/recovery/end')).error).toBe('not_recovering');
  });

  it('what a parked job goes on to cause is parked too', async () => {
    const [source, server] = [
      await ownBus({ database: await newDatabase('postgres'), retryBaseMs: 60_000 }),
      await receiver(() => 400),
    ];
    const actions = ['/first', '/pay'].map((path) => ({ type: 'webhook', url: server.url + path }));
    await source.admin.post(AUTOMATIONS, { name: 'n', definitionId: 'purchase', trigger: 'approved', actions });
    await source.admin.publish(approval().ended('approved'));
    const [{ id }] = await source.admin.untilJobs({ status: 'retrying' });

    const { admin } = await restore(await backUp(source));
    await admin.post(`${JOBS}/${id}/resolve`, { note: 'It arrived after the backup' });
    const [next] = await admin.untilJobs({ jobType: 'automation_action', deadReason: 'unconfirmed' });
    expect(next.id).not.toBe(id);
    expect(pathsOf(server.requests)).toEqual(['/first']);
  });

  it('of a backup made during a recovery, a receiver that was subscribed anew is not trusted', async () => {
    const [first, server] = [
      await restore(await backUp(await ownBus({ database: await newDatabase('postgres') }))),
      await receiver(),
    ];
    await first.admin.subscribe(server.url, { receiverDeduplicates: true });
    const { admin } = await restore(await backUp(first));
    await admin.publish(past(taskEvent(), 'again'));
    await admin.untilJobs({ deadReason: 'unconfirmed' });
    expect(server.requests).toEqual([]);
  });

  it('a backfill that may have been made after the backup is parked, but not one to a new subscription', async () => {
    const [original, server] = [await ownBus({ database: await newDatabase('postgres') }), await receiver()];
    await original.admin.publish(past(taskEvent(), 'missed'));
    await original.admin.untilIdle();
    const old = await original.admin.subscribe(`${server.url}/old`);
    const { admin } = await restore(await backUp(original));
    for (const { id } of [old, await admin.subscribe(`${server.url}/new`)])
      await admin.post(`${SUBSCRIPTIONS}/${id}/backfill`, { startAt: '2025-12-01', endAt: '2026-02-01' });
    await admin.untilIdle();
    expect(await admin.jobs({ status: 'dead' })).toMatchObject([{ subscriptionId: old.id, deadReason: 'unconfirmed' }]);
    expect(pathsOf(server.requests)).toEqual(['/new']);
  });

  it('of a backup whose keys were random, no receiver is trusted to tell a repeat', async () => {
    const [{ admin }, server] = [await restore(`${ROOT}test/fixtures/format-12/backup.gz`), await receiver()];
    const [{ id }] = await admin.list(SUBSCRIPTIONS, { keyword: 'once' });
    await admin.put(`${SUBSCRIPTIONS}/${id}`, { url: server.url, receiverDeduplicates: true });
    await admin.publish(past(taskEvent({ definitionId: 'once' }), 'again'));
    await admin.untilJobs({ eventId: 'again', deadReason: 'unconfirmed' });
    expect(server.requests).toEqual([]);
    expect((await admin.subscribe(server.url)).id).toBeGreaterThan(1_000_000);
  });

  it("no id is given out again, and a message never goes through another tenant's connector", async () => {
    const [source, bot] = [await ownBus({ database: await newDatabase('postgres') }), await receiver(() => 400)];
    const addBot = (api) =>
      api.post(CONNECTORS, { name: 'n', code: 'n', type: 'slack', credentials: { webhookUrl: bot.url } });
    const owner = await source.tenant(['*'], 'owner');
    const { id: connectorId } = await addBot(owner);
    await owner.put(`${CONNECTORS}/${connectorId}`, { status: 'disabled' });
    const route = await owner.post('/api/workflows/bot-routes', { name: 'n', connectorId, events: ['task.approved'] });
    await owner.publish();
    await owner.untilDispatched();
    await owner.delete(`/api/workflows/bot-routes/${route.id}`);
    await owner.delete(`${CONNECTORS}/${connectorId}`);
    const [dead] = await owner.untilJobs({ errorCode: 'connector_deleted' });
    await source.sql(`select setval('zenith_bus.connectors_id_seq', 5000000)`);

    const moved = await restore(await backUp(source), ['--moved']);
    expect(await moved.admin.get('/api/recovery')).toMatchObject({ recovering: false });
    const stranger = await addBot(await moved.tenant());
    expect(stranger.id).toBeGreaterThan(6_000_000);

    // As after a restore that the bus did not make.
    await moved.sql(`update zenith_bus.connectors set id = ${connectorId}`);
    await moved.admin.post(`${JOBS}/${dead.id}/retry`);
    await moved.admin.untilJobs({ errorCode: 'connector_not_shared' });
    expect(bot.requests).toEqual([]);
  });
});

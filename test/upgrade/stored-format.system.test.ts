// Data that an earlier version wrote must open, whole, in this one.

import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { READING_JOB } from '../../src/approvals/reading-job.ts';
import { ConnectorTypes } from '../../src/connectors/types.ts';
import { Cipher } from '../../src/secrets/cipher.ts';
import { aadFor, SEALED_COLUMNS } from '../../src/secrets/sealed-columns.ts';
import { verifySignature } from '../../src/verify.ts';
import { ownBus } from '../support/bus.js';
import { cli, databaseEnv, ROOT } from '../support/cli.js';
import { CONNECTORS, ENCRYPTION_KEY, EVENTS, JOBS, SOURCES, SUBSCRIPTIONS } from '../support/client.js';
import { ownTracing } from '../support/collector.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { startOutside } from '../support/format-outside.js';
import {
  DELETED_EVENT,
  HOUR_MS,
  KEYED_CREATION,
  SECRETS,
  SETTINGS,
  START,
  TENANT,
  TRACE_ID,
} from '../support/format-rows.js';
import { resumeSources } from '../support/format-sources.js';
import { describeWith } from '../support/needs.js';
import { unpackFolder } from '../support/packed-folder.js';
import { asValues, readEverything, withoutAdvice } from '../support/populate.js';
import { expectRowsToFollowFromFacts } from '../support/rebuild.js';
import { loadDump } from '../support/stored-format.js';
import { until } from '../support/wait.js';

const FIXTURES = `${ROOT}test/fixtures`;
const FORMATS = readdirSync(FIXTURES).filter((name) => name.startsWith('format-'));
const NEWEST = `format-${Math.max(...FORMATS.map((name) => Number(name.replace('format-', ''))))}`;
/** A row of these is a live process, or a push on its way to one. */
const ALWAYS_EMPTY = ['processes', 'pushes'];
/** A backup leaves out who is signed in, and the embedded folder is made from the backup. */
const ONLY_IN_DUMP = ['sessions'];

const expectedOf = (format) =>
  JSON.parse(gunzipSync(readFileSync(`${FIXTURES}/${format}/expected.json.gz`)).toString());

async function restoreBackup(format) {
  const database = await newDatabase('embedded');
  expect(
    await cli(['restore', `${FIXTURES}/${format}/backup.gz`, '--moved'], { env: databaseEnv(database) }).exited,
  ).toMatchObject({ code: 0 });
  return database;
}

function unpackEmbedded(format) {
  const dataDir = scratchFolder();
  unpackFolder(readFileSync(`${FIXTURES}/${format}/embedded.zip.br`), dataDir);
  return { dataDir };
}

/** By column, what its values open to. */
async function openSealed(bus) {
  const cipher = new Cipher(Buffer.from(ENCRYPTION_KEY, 'hex'));
  const opened = {};
  for (const [name, rowId] of Object.entries(SEALED_COLUMNS)) {
    const [table, column] = name.split('.');
    const rows = await bus.sql(
      `select ${rowId} as id, ${column} as sealed from zenith_bus.${table} where ${column} is not null`,
    );
    opened[name] = rows.map(({ id, sealed }) => cipher.open(sealed, aadFor(name, id)));
  }
  return opened;
}

async function expectWhole(bus, expected) {
  expect(asValues(await readEverything(bus.admin, bus.url))).toMatchObject(asValues(expected));
  expect(new Set((await bus.admin.get(`${JOBS}/summary`)).map(({ status }) => status)).size).toBe(7);

  const opened = Object.values(await openSealed(bus)).flat();
  expect(opened).not.toContain(undefined);
  for (const secret of ['first-secret', 'connector-token', 'automation-header', 'listener-header'])
    expect(opened.join()).toContain(secret);
}

/** Fails once the code has a table, a sealed column, a job type or a connector type that no fixture pins. */
async function expectEveryKind(bus, isDump) {
  const empty = [];
  for (const { tablename } of await bus.sql(`select tablename from pg_tables where schemaname = 'zenith_bus'`)) {
    if ((await bus.sql(`select from zenith_bus.${tablename} limit 1`)).length === 0) empty.push(tablename);
  }
  expect(empty.filter((table) => ![...ALWAYS_EMPTY, ...(isDump ? [] : ONLY_IN_DUMP)].includes(table))).toEqual([]);

  for (const [column, values] of Object.entries(await openSealed(bus))) {
    expect(values, column).not.toEqual([]);
    for (const secret of SECRETS[column]) expect(values.join(), column).toContain(secret);
  }

  const kindsOf = (rows, field) => new Set(rows.map((row) => row[field]));
  // A reading's job holds nothing that its instance's row does not, and is deleted within minutes.
  expect(kindsOf(await bus.admin.get(`${JOBS}/summary`), 'jobType')).toEqual(
    new Set([...bus.parts.ledger.types.keys()].filter((name) => name !== READING_JOB)),
  );
  expect(kindsOf(await bus.admin.list(CONNECTORS), 'type')).toEqual(
    new Set(new ConnectorTypes().all.map(({ name }) => name)),
  );
}

/** A history now also takes names from the recipients. */
function withoutUnknownNames(reply) {
  const isUnknown = (key, value) => value === null && /^(user|toUser|forUser|initiator)Name$/.test(key);
  return reply.history
    ? JSON.parse(JSON.stringify(reply, (key, value) => (isUnknown(key, value) ? undefined : value)))
    : reply;
}

async function expectSameReplies(bus, replies) {
  for (const [sub, path, data] of replies) {
    const caller = sub ? await bus.asUser({ sub, tenantId: TENANT }) : bus.admin;
    expect(withoutAdvice(await caller.get(path)), path).toMatchObject(withoutAdvice(withoutUnknownNames(data)));
  }
}

/** Rows that show only by what they make a request do. */
async function expectRemembered(bus, { feed, session }, isDump) {
  const unread = await bus.admin.get(`${SUBSCRIPTIONS}/${feed.feedId}/feed?cursor=${encodeURIComponent(feed.cursor)}`);
  expect(unread.list).toMatchObject([{ eventId: 'unread' }]);
  expect((await bus.admin.post(EVENTS, DELETED_EVENT)).events).toMatchObject([{ duplicate: true }]);
  const [made] = await bus.admin.list(SUBSCRIPTIONS, { keyword: 'made once' });
  expect((await bus.admin.request(...KEYED_CREATION)).data.id).toBe(made.id);
  const me = await bus.as().request('GET', '/api/access/me', undefined, { Cookie: `zenith_session=${session}` });
  expect(me).toMatchObject(isDump ? { data: { tenantId: TENANT, name: 'user 7 (Operator)' } } : { status: 401 });
}

/** Starts a worker, two days on by the clock of reminders, and enables the connectors that work waits for. */
async function expectWorkToRun(database, outside, jobs) {
  // Only a process that traces passes an event's trace on.
  await ownTracing();
  const calls = [];
  const host = {
    updateField: () => void calls.push('updateField'),
    startWorkflow: () => ({ instanceId: calls.push('startWorkflow') }),
    actOnTask: ({ instanceId }) => void calls.push(`actOnTask ${instanceId}`),
  };
  const onApproved = ({ instanceId }) => void calls.push(`onApproved ${instanceId}`);
  const bus = await ownBus(
    { ...SETTINGS, database, host, retryBaseMs: 30_000, now: () => new Date(START + 49 * HOUR_MS) },
    (embedded) => embedded.onWorkflowResult('expense', { onApproved }),
  );
  const { admin, asUser } = bus;
  for (const { id } of await admin.list(CONNECTORS, { status: 'disabled' }))
    await admin.put(`${CONNECTORS}/${id}`, { status: 'enabled' });
  const [paused] = await admin.list(SUBSCRIPTIONS, { keyword: 'paused' });
  await admin.post(`${SUBSCRIPTIONS}/${paused.id}/resume`);

  // The brokers' subscriptions stay paused, since no broker is here.
  const waiting = jobs.filter(
    ({ status, instanceId }) => status === 'pending' && !['rabbitmq', 'kafka'].includes(instanceId),
  );
  expect(new Set(waiting.map(({ jobType }) => jobType)).size).toBe(8);
  const statusOf = async ({ id, jobType }) => `${jobType} ${(await admin.get(`${JOBS}/${id}`)).status}`;
  for (const job of waiting) await expect.poll(() => statusOf(job)).toBe(`${job.jobType} success`);
  await admin.untilJobs({ eventId: 'running', deadReason: 'unconfirmed', errorCode: 'worker_lost' });

  const approver = await asUser({ sub: 5, tenantId: TENANT });
  const card = (await approver.list('/api/me/cards')).find(({ instanceId }) => instanceId === 'waiting-offer');
  await approver.post(`/api/me/cards/${card.id}/approve`, {});
  await expect
    .poll(() => calls.toSorted())
    .toEqual(['actOnTask waiting-offer', 'onApproved retried', 'startWorkflow', 'updateField']);

  const sentTo = (url) => outside.requests.filter((request) => request.url === url);
  const [{ body, headers }, ...repeats] = sentTo('/ok/templated?key=url-secret');
  expect([JSON.parse(body), headers, repeats]).toMatchObject([
    { voucher: 'waiting' },
    { authorization: 'Bearer access-token', traceparent: expect.stringContaining(TRACE_ID) },
    [],
  ]);
  const { id: subscriptionId } = (await admin.list(SUBSCRIPTIONS, { keyword: 'templated' }))[0];
  const { secret } = await admin.get(`${SUBSCRIPTIONS}/${subscriptionId}/secret`);
  for (const each of [secret, 'older-secret'])
    expect(verifySignature({ body, header: headers['x-zenith-signature'], secret: each })).toBeTruthy();
  expect(sentTo('/ok/action?key=action-url-secret')).toMatchObject([{ headers: { token: 'action-header' } }]);
  await until(() => sentTo('/ok/listener').some((request) => request.headers.token === 'waiting-listener-header'));

  // The second reminder and the second digest.
  await expect.poll(() => admin.total('/api/workflows/notifications', { kind: 'reminder' })).toBe(2);
  await expect.poll(() => outside.mails.filter(({ to }) => to === 'user6@example.com')).toHaveLength(2);

  // Each write went under the key that it had, and what had ended is as it was.
  const keys = outside.requests.map((request) => request.headers['x-idempotency-key']);
  for (const { operationKey } of waiting.filter(({ jobType }) => jobType === 'webhook_delivery'))
    expect(keys.filter((key) => key === operationKey)).toHaveLength(1);
  for (const { id, status, attempt, operationKey } of jobs.filter(
    (job) => job.finishedAt && job.status !== 'retrying',
  )) {
    expect(await admin.get(`${JOBS}/${id}`)).toMatchObject({ status, attempt });
    expect(keys).not.toContain(operationKey);
  }
  if (await admin.total(SOURCES)) expect(await resumeSources(bus, outside)).toBe(200);
}

async function expectToOpen(format, database, { isDump = false } = {}) {
  const { newer, ...expected } = expectedOf(format);
  const outside = newer && (await startOutside(() => 200));
  onTestFinished(() => outside?.close());
  const bus = await ownBus({ ...(newer && SETTINGS), database, role: 'api', host: newer && { actOnTask() {} } });
  if (format === NEWEST) await expectEveryKind(bus, isDump);
  // Before the secrets are read, which adds to the audit log.
  if (newer) await expectSameReplies(bus, newer.replies);
  await expectWhole(bus, expected);
  expect(await expectRowsToFollowFromFacts(bus.sql)).toBeGreaterThan(0);
  if (!newer) return;

  await expectRemembered(bus, newer, isDump);
  const jobs = await bus.admin.jobs();
  expect(jobs).toHaveLength(await bus.admin.total(JOBS));
  await bus.stop();
  await expectWorkToRun(database, outside, jobs);
}

describe.each(FORMATS)('%s', (format) => {
  it('restores from its backup into the embedded store', async () => expectToOpen(format, await restoreBackup(format)));

  // upgrade.test.ts opens an embedded folder of format 12, which the released commit writes there and then.
  if (format !== 'format-12') it('opens from its embedded folder', () => expectToOpen(format, unpackEmbedded(format)));

  describeWith(['initdb', 'psql'], 'on PostgreSQL', () => {
    it('opens from its SQL dump', async () => expectToOpen(format, await loadDump(format), { isDump: true }));
  });
});

import { expect, it } from 'vitest';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { ownBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { cli } from '../support/cli.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { placesWith } from '../support/dump.js';
import { describeStore } from '../support/needs.js';
import { smtpError } from '../support/smtp.js';
import { deferred, until } from '../support/wait.js';
import { LOG, RECIPIENTS, withChat } from '../support/with-chat.js';

const USER = PEOPLE.finance;
const CONTACT = { name: 'MARKNAME', email: 'markmail@example.com', phone: '+8613912345678', chatId: 'UMARKCHAT' };
const MARKERS = ['MARKNAME', 'markmail', '13912345678', 'UMARKCHAT', 'MARKTEXT', 'MARKCOMMENT'];
const EVERY_CHANNEL = { notifyChannels: { ...ALL_CHANNELS.notifyChannels, chat: true } };
const BY_EMAIL = { notifyChannels: { email: true } };
const refuse = (done, address) => done(smtpError(550, `<${address}> is unknown`));

describeStore('erasure', () => {
  const erase = (api, body = {}, userId = USER) => api.post(`${RECIPIENTS}/${encodeURIComponent(userId)}/erase`, body);
  const messages = (api) => api.jobs({ jobType: 'message_send' });
  async function offer(api, settings, assigneeId = USER, task = {}) {
    const flow = approval({ settings });
    await api.publish([flow.created(), flow.task('created', 1, assigneeId, task)]);
    await api.untilDispatched();
    return flow;
  }
  async function setUp(options = {}) {
    const bus = await ownBus({ host: { actOnTask() {} }, ...options });
    const api = await bus.tenant();
    const channels = await withChannels(api);
    const chat = await withChat(api, 'feishuApp');
    await api.put(`${RECIPIENTS}/${USER}`, { ...CONTACT, locale: 'en' });
    const user = await bus.asUser({ sub: USER, tenantId: api.tenantId });
    return { bus, api, user, chat, ...channels };
  }

  it.each(['stored', 'deleted'])('leaves nothing in any table, of a person whose recipient is %s', async (state) => {
    const { bus, api, user, chat, smtp, emailConnectorId } = await setUp();
    // Only this person reads English, so these words are in nobody else's messages.
    const template = await api.post('/api/workflows/notification-templates', {
      kind: 'todo',
      locale: 'en',
      title: 'MARKTEXT',
    });
    smtp.onRecipient = refuse;
    await offer(api, EVERY_CHANNEL, null, { candidateIds: [PEOPLE.manager, USER] });
    await chat.untilCards(2);
    await api.untilIdle();
    const [card] = await user.list('/api/me/cards');
    await user.post(`/api/me/cards/${card.id}/reject`, { comment: 'MARKCOMMENT' });
    await api.untilIdle();
    await api.delete(`/api/workflows/notification-templates/${template.id}`);
    await bus.sql(`delete from zenith_bus.audit_log where target_type = 'notificationTemplate'`);
    await api.post(`${CONNECTORS}/${emailConnectorId}/test`, { to: CONTACT.email });
    if (state === 'deleted') await api.delete(`${RECIPIENTS}/${USER}`);

    const planted = await placesWith(bus, MARKERS);
    expect(planted).toEqual(
      expect.arrayContaining([
        ...['attempts markmail', 'cards MARKNAME', 'pushes MARKNAME', 'pushes MARKTEXT', 'notifications MARKTEXT'],
        ...['chat_messages UMARKCHAT', 'chat_messages MARKTEXT', 'job_history MARKTEXT', 'job_history MARKCOMMENT'],
        ...(state === 'stored' ? ['recipients 13912345678'] : []),
        ...(typeof bus.database === 'string' ? ['pg_dump markmail'] : []),
      ]),
    );
    const plan = await erase(api, { dryRun: true });
    expect(plan).toEqual({
      dryRun: true,
      found: true,
      // Three messages, the decision, and the update of the chat card.
      erased: { recipients: state === 'stored' ? 1 : 0, notifications: 1, cards: 1, chatMessages: 1, jobs: 5 },
      cancelled: 1,
      kept: { events: 1, sheets: 0 },
    });
    expect(await placesWith(bus, MARKERS)).toEqual(planted);

    expect(await erase(api)).toEqual({ ...plan, dryRun: false });
    expect(await placesWith(bus, MARKERS)).toEqual([]);
    const audited = await api.list('/api/access/audit', { targetType: 'recipient', targetId: USER });
    expect(audited[0]).toMatchObject({ action: 'recipient.erase', details: { ...plan.erased, cancelled: 1 } });
    expect(JSON.stringify(audited)).not.toContain('"en"');
    expect(Object.values((await erase(api)).erased)).toEqual([0, 0, 0, 0, 0]);
    for (const { id } of await api.jobs()) await api.get(`${JOBS}/${id}`);
  });

  it("leaves other people alone, and another tenant's user with the same id", async () => {
    const { bus, api, chat } = await setUp();
    const neighbour = await bus.tenant();
    await withChannels(neighbour);
    await offer(neighbour, BY_EMAIL);
    await offer(api, EVERY_CHANNEL, null, { candidateIds: [PEOPLE.manager, USER] });
    await chat.untilCards(2);
    await bus.admin.untilIdle();
    const isOthers = (user) => `not (tenant_id = '${api.tenantId}' and ${user} = '${USER}')`;
    const jobs = await bus.sql(
      `select id from zenith_bus.workflow_jobs where ${isOthers(`coalesce(payload -> 'addressee' ->> 'userId', '')`)}`,
    );
    const ids = jobs.map(({ id }) => id);
    const readOthers = () =>
      Promise.all([
        ...['recipients', 'notifications', 'cards', 'chat_messages'].map((name) =>
          bus.sql(`select own::text from zenith_bus.${name} own where ${isOthers('user_id')} order by 1`),
        ),
        bus.sql('select * from zenith_bus.workflow_jobs where id = any ($1) order by id', ids),
        bus.sql('select * from zenith_bus.workflow_job_executions where job_id = any ($1) order by id', ids),
        bus.sql('select * from zenith_bus.events order by seq'),
      ]);
    const before = await readOthers();
    expect(before.map((rows) => rows.length)).not.toContain(0);
    expect((await erase(bus.admin, { tenantId: api.tenantId })).erased).toMatchObject({ recipients: 1, jobs: 3 });
    expect(await readOthers()).toEqual(before);
  });

  it('keeps the answer to a send that is in flight from being stored', async () => {
    const { bus, api, smtp } = await setUp();
    const asked = deferred();
    smtp.onRecipient = asked.resolve;
    await offer(api, BY_EMAIL);
    const answer = await asked.promise;
    expect(await erase(api)).toMatchObject({ cancelled: 1 });
    refuse(answer, CONTACT.email);
    // Counted once the worker has tried to record it.
    await until(async () =>
      /attempts_total\{job_type="message_send"/.test((await bus.admin.request('GET', '/metrics')).text),
    );
    await bus.parts.drain();
    expect(await placesWith(bus, MARKERS)).toEqual([]);
    expect(await messages(api)).toMatchObject([{ status: 'cancelled' }]);
  });

  it('cancels what waits, which a retry does not send to a new person with that id', async () => {
    const { api, smtp } = await setUp({ retryBaseMs: 600_000 });
    smtp.onRecipient = (done) => done(smtpError(451, 'later'));
    await offer(api, BY_EMAIL);
    const [{ id }] = await api.untilJobs({ status: 'retrying' });
    await erase(api);
    expect(await messages(api)).toMatchObject([{ status: 'cancelled' }]);

    smtp.onRecipient = (done) => done();
    await api.put(`${RECIPIENTS}/${USER}`, { email: 'successor@example.com' });
    await api.post(`${JOBS}/${id}/retry`);
    await api.untilIdle();
    expect([await messages(api), smtp.mails]).toMatchObject([[{ status: 'skipped' }], []]);
  });

  it("finds a digest, and takes the person's id out of its key", async () => {
    const clock = { now: new Date() };
    const { bus, api, user, smtp } = await setUp({ now: () => clock.now });
    smtp.onRecipient = refuse;
    await user.put('/api/me/preferences', { digest: true });
    await offer(api, BY_EMAIL);
    clock.now = new Date(Date.now() + 25 * 60 * 60 * 1000);
    await api.untilJobs({ status: 'dead' });
    const markers = ['markmail', 'digest ['];
    expect(await placesWith(bus, markers)).toEqual(expect.arrayContaining(['attempts markmail', 'job_queue digest [']));
    await erase(api);
    expect(await placesWith(bus, markers)).toEqual([]);
  });

  it('goes through more rows than one batch holds', async () => {
    const bus = await ownBus();
    const flow = approval();
    await bus.admin.publish(flow.created());
    for (let first = 0; first < 600; first += 100) {
      await bus.admin.publish(
        Array.from({ length: 100 }, (_, at) => flow.task('created', first + at, at % 2 ? 7 : 77)),
      );
    }
    await bus.admin.untilIdle();
    expect(await erase(bus.admin, {}, 7)).toMatchObject({
      erased: { notifications: 300, cards: 300 },
      kept: { events: 300 },
    });
    expect([await bus.admin.total(LOG, { userId: 7 }), await bus.admin.total(LOG, { userId: 77 })]).toEqual([0, 300]);
  });

  it('counts the events and sheets that name the person, also once retention has kept only a history', async () => {
    const bus = await ownBus();
    const userId = '财务.(1)';
    const flow = approval({ initiatorId: userId, settings: { print: { autoArchive: true } } });
    const events = [flow.created(), flow.task('approved', 1, '财务x(1)'), flow.ended('approved')];
    // As Python writes JSON.
    const escaped = JSON.stringify(events, null, 1).replaceAll('财务', '\\u8d22\\u52a1');
    await bus.admin.publish(escaped);
    await (await bus.tenant()).publish(flow.created());
    await bus.admin.untilIdle();
    const kept = async (at, id) => (await erase(at.admin, { dryRun: true }, id)).kept;
    expect(await kept(bus, userId)).toEqual({ events: 2, sheets: 1 });
    expect(await kept(bus, 'nobody')).toEqual({ events: 0, sheets: 0 });

    await bus.stop();
    const later = await ownBus({ database: bus.database, retentionDays: 1e-6 });
    await expect.poll(() => kept(later, userId)).toEqual({ events: 0, sheets: 1 });
  });

  it("finds nothing under an address or another tenant's id, and logs neither", async () => {
    const { bus, api } = await setUp();
    const neighbour = await bus.tenant();
    await neighbour.put(`${RECIPIENTS}/theirs`, { name: 'Ann' });
    for (const id of [CONTACT.email, 'theirs']) expect(await erase(api, {}, id)).toMatchObject({ found: false });
    expect(await bus.admin.list('/api/access/audit', { action: 'recipient.erase' })).toEqual([]);
    expect(JSON.stringify(bus.logs)).not.toContain('markmail');
    expect(await erase(neighbour, {}, 'theirs')).toMatchObject({ found: true });
    expect(await erase(neighbour, {}, 'theirs')).toMatchObject({ found: false });
  });

  it('tells them no more of earlier tasks and approvals, but of a task that is offered later', async () => {
    const clock = { now: new Date() };
    const { api, user } = await setUp({ now: () => clock.now });
    const settings = { remind: { afterSec: 3600, escalateTo: [USER, PEOPLE.initiator] } };
    const shared = await offer(api, settings, null, { candidateIds: [PEOPLE.manager, USER] });
    const own = approval({ initiatorId: USER });
    await api.publish(own.created());
    await api.untilIdle();
    await erase(api);

    clock.now = new Date(Date.now() + 2 * 60 * 60 * 1000);
    const kindsOf = async (userId) => (await api.list(LOG, { userId })).map(({ kind }) => kind).sort();
    await expect.poll(() => kindsOf(PEOPLE.initiator)).toEqual(['escalation']);
    await api.publish([shared.task('urged', 1, null, { candidateIds: [PEOPLE.manager, USER] }), own.ended('approved')]);
    await api.untilIdle();
    expect(await kindsOf(PEOPLE.manager)).toEqual(['reminder', 'todo', 'urge']);
    expect([await kindsOf(USER), await user.list('/api/me/cards')]).toEqual([[], []]);

    await api.publish(shared.task('created', 2, USER));
    await api.untilIdle();
    expect([await kindsOf(USER), await user.list('/api/me/cards')]).toMatchObject([['todo'], [{ taskId: 2 }]]);
  });

  it('is a command too, which fails if it finds nothing', async () => {
    const { bus, api } = await setUp();
    const run = (...args) =>
      cli(['recipients', 'erase', ...args], { env: { ZENITH_URL: bus.url, ZENITH_API_KEY: api.key } }).exited;
    expect(await run(CONTACT.email)).toMatchObject({ code: 1, stderr: expect.stringContaining('Nothing was found') });
    expect((await run(`${USER}`, '--dry-run')).stdout).toContain('To erase: recipients 1,');
    expect((await run(`${USER}`)).stdout).toContain('Erased: recipients 1,');
  });

  it("takes their address out of a shared connector's test", async () => {
    const { bus, api } = await setUp();
    const { smtp, emailConnectorId } = await withChannels(bus.admin);
    await bus.admin.put(`${CONNECTORS}/${emailConnectorId}`, { shared: true });
    smtp.onRecipient = refuse;
    await bus.admin.post(`${CONNECTORS}/${emailConnectorId}/test`, { to: CONTACT.email });
    expect(await placesWith(bus, MARKERS)).not.toContain('connector_tests markmail');
    // As 0.2.0 stored it.
    await bus.sql('update zenith_bus.connector_tests set error_message = $1', `<${CONTACT.email}> is unknown`);
    await erase(api);
    expect(await placesWith(bus, MARKERS)).toEqual([]);
  });

  it('refuses a misspelt dryRun', async () => {
    const { api } = await setUp();
    expect((await api.request('POST', `${RECIPIENTS}/${USER}/erase`, { dryrun: true })).status).toBe(400);
    expect(await api.get(`${RECIPIENTS}/${USER}`)).toMatchObject(CONTACT);
  });
});

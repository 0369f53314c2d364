import { expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';
import { LOG, POLICY } from '../support/with-chat.js';

const [HOUR, DAY] = [3_600, 86_400];
const BY_MAIL = { notifyChannels: { email: true } };

/** Two workers, where the store allows them, on a clock that stands at 10:00 in Shanghai until it is moved. */
async function setUp(options = {}) {
  let time = Date.parse('2030-03-04T10:00:00+08:00');
  const start = (database) =>
    ownBus({ database, now: () => new Date(time), appLink: 'https://oa.example.com/{instanceId}', ...options });
  const startAll = async (database) => {
    const first = await start(database);
    return process.env.TEST_STORE === 'postgres' ? [first, await start(first.database)] : [first];
  };
  let buses = await startAll();
  const { key, tenantId } = await buses[0].tenant();
  const world = { api: buses[0].as(key), bus: buses[0], tenantId };
  const due = `select from zenith_bus.reminders where due_at <= $1 union all select from zenith_bus.digests where due_at <= $1`;
  return Object.assign(world, await withChannels(world.api), {
    async publish(events) {
      await world.api.publish(events);
      await world.api.untilIdle();
    },
    async pass(seconds) {
      time += seconds * 1000;
      await until(async () => (await world.bus.sql(due, new Date(time))).length === 0);
      await world.api.untilIdle();
    },
    async stopFor(seconds) {
      await Promise.all(buses.map((bus) => bus.stop()));
      time += seconds * 1000;
      buses = await startAll(buses[0].database);
      Object.assign(world, { api: buses[0].as(key), bus: buses[0] });
      await world.pass(0);
    },
    told: async (kind) => (await world.api.list(LOG, { kind })).map(({ userId }) => userId).sort(),
    subjects: (pattern) => world.smtp.mails.filter(({ subject }) => pattern.test(subject)),
  });
}

describeStore('reminders', () => {
  it.each([
    [{}, 6],
    [BY_MAIL, 7],
  ])(
    'that never end slow down to one a minute, and replace the one before if it is unread: %j',
    async (settings, logged) => {
      const world = await setUp();
      const flow = approval({ settings: { ...settings, remind: { afterSec: 1, everySec: 1 } } });
      await world.publish([flow.created(), flow.task('created', 1, PEOPLE.manager)]);
      const user = await world.bus.asUser({ sub: PEOPLE.manager, tenantId: world.tenantId });
      const reminders = async () =>
        (await user.list('/api/me/notifications')).filter(({ kind }) => kind === 'reminder');
      for (let second = 0; second < 7; second += 1) await world.pass(1);
      const first = await reminders();
      await world.pass(60);
      const [latest, ...kept] = await reminders();
      expect([first.length, latest.id > first[0].id, kept]).toEqual([5, true, first.slice(1)]);
      await user.post(`/api/me/notifications/${latest.id}/read`);
      await world.pass(60);
      expect([(await reminders()).length, (await world.told('reminder')).length]).toEqual([6, logged]);
    },
  );

  it('go on time to every candidate, as often as is set, through a restart, and then escalate once', async () => {
    const world = await setUp();
    const remind = { afterSec: 4 * HOUR, everySec: HOUR, maxTimes: 3, escalateTo: [PEOPLE.copied] };
    const flows = Array.from({ length: 20 }, () => approval({ settings: { ...BY_MAIL, remind } }));
    const candidateIds = [PEOPLE.manager, PEOPLE.finance];
    await world.publish(flows.flatMap((flow) => [flow.created(), flow.task('created', 1, null, { candidateIds })]));
    const counts = async () => [(await world.told('reminder')).length, (await world.told('escalation')).length];

    await world.pass(4 * HOUR - 1);
    expect(await counts()).toEqual([0, 0]);
    expect((await world.api.get(`${JOBS}/runtime-status`)).backlog).toBe(0);
    await world.pass(1);
    expect(await counts()).toEqual([40, 0]);
    // An outage of five intervals ends in one reminder, and loses none of the three.
    await world.stopFor(5 * HOUR);
    expect(await counts()).toEqual([80, 0]);
    await world.pass(HOUR);
    expect(await counts()).toEqual([120, 0]);
    await world.pass(HOUR);
    await world.pass(DAY);
    expect(await counts()).toEqual([120, 20]);
    expect([
      world.subjects(/审批提醒/).length,
      world.subjects(/审批超时/).map(({ recipients }) => recipients[0]),
    ]).toEqual([120, Array(20).fill('copied@example.com')]);
    expect(await world.bus.sql('select from zenith_bus.reminders')).toEqual([]);
  });

  it('follow the task: from its due time, to its new holder, and not past its end', async () => {
    const world = await setUp();
    const [due, moved, claimed, ended, copied] = Array.from({ length: 5 }, () =>
      approval({ settings: { remind: { afterSec: HOUR } } }),
    );
    await world.publish([
      ...[due, moved, claimed, ended, copied].map((flow) => flow.created()),
      due.task('created', 1, 11, { dueAt: '2030/03/04 13:00:00' }),
      moved.task('created', 1, 12),
      claimed.task('created', 1, null, { candidateIds: [13, 14] }),
      ended.task('created', 1, 15),
      copied.task('created', 1, 16, { nodeType: 'ccNode' }),
    ]);
    await world.pass(HOUR / 2);
    await world.publish([moved.task('transferred', 1, 17), claimed.task('assigned', 1, 14), ended.ended('withdrawn')]);
    await world.pass(HOUR / 2);
    expect(await world.told('reminder')).toEqual([14]);
    await world.pass(HOUR / 2);
    expect(await world.told('reminder')).toEqual([14, 17]);
    await world.pass(2.5 * HOUR - 1);
    expect(await world.told('reminder')).toEqual([14, 17]);
    await world.pass(1);
    expect(await world.told('reminder')).toEqual([11, 14, 17]);
  });

  it('escalate once for a task that was offered twice, and take a zero date for no due time', async () => {
    const world = await setUp();
    const flow = approval({ settings: { remind: { afterSec: HOUR, escalateTo: [14] } } });
    await world.publish([
      flow.created(),
      flow.task('created', 1, null, { candidateIds: [12], dueAt: '0001-01-01T00:00:00' }),
    ]);
    await world.publish(flow.task('assigned', 1, null, { candidateIds: [12, 13], dueAt: '1970-01-01T00:00:00Z' }));
    await world.pass(HOUR - 1);
    expect(await world.told('reminder')).toEqual([]);
    await world.pass(1);
    expect([await world.told('reminder'), await world.told('escalation')]).toEqual([[12, 13], [14]]);
  });

  it('outlive retention, which takes their event once they are over', async () => {
    const world = await setUp({ retentionDays: 1 / DAY });
    const flow = approval({ settings: { ...BY_MAIL, remind: { afterSec: DAY, escalateTo: [PEOPLE.copied] } } });
    await world.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
    const eventTypes = async () => (await world.bus.sql('select type from zenith_bus.events')).map(({ type }) => type);
    await expect.poll(eventTypes).toEqual(['task.created']);
    await world.pass(DAY);
    expect(world.subjects(/审批提醒|审批超时/)).toHaveLength(2);
    await expect.poll(eventTypes).toEqual([]);
  });

  it('that fell due before a restore are parked, since they may have gone', async () => {
    const world = await setUp();
    const flow = approval({ settings: { ...BY_MAIL, remind: { afterSec: HOUR } } });
    await world.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
    await world.bus.sql(
      `update zenith_bus.installation set recovering = true, restored_at = '2030-03-04T12:00:00+08:00'`,
    );
    await world.pass(2 * HOUR);
    expect([world.subjects(/审批提醒/), await world.api.jobs({ status: 'dead' })]).toMatchObject([
      [],
      [{ errorCode: 'restored' }],
    ]);
  });

  it('refuse a setting that could not work', async () => {
    const { api } = await setUp();
    const pathOf = async (remind) =>
      (await api.request('PUT', '/api/workflows/definitions/1', { settings: { remind } })).issues?.[0].path;
    expect(await pathOf({ afterSec: 0 })).toBe('settings.remind.afterSec');
    expect(await pathOf({ afterSec: 1, every: 5 })).toBe('settings.remind.every');
    expect(await pathOf({ afterSec: 1, everySec: 5, escalateTo: [1] })).toBe('settings.remind.maxTimes');
  });
});

describeStore('digests', () => {
  it('replace to-do mails by one a day, of what is still pending', async () => {
    const world = await setUp();
    await (await world.bus.asUser({ sub: PEOPLE.finance, tenantId: world.tenantId })).put('/api/me/preferences', {
      digest: true,
    });
    const flows = ['甲', '乙<b>', '丙'].map((title) => approval({ title, settings: BY_MAIL }));
    const unmailed = approval({ title: '丁' });
    await world.publish(
      [...flows, unmailed].flatMap((flow) => [flow.created(), flow.task('created', 1, PEOPLE.finance)]),
    );
    await world.publish(flows[2].task('approved', 1, PEOPLE.finance));
    expect((await world.api.list(LOG, { instanceId: flows[0].instanceId }))[0].email.reason).toBe('in_digest');

    await world.pass(23 * HOUR - 1);
    expect(world.smtp.mails).toEqual([]);
    await world.pass(1);
    const [{ subject, text, html }] = world.smtp.mails;
    expect(subject).toBe('【待办摘要】你有 2 项待审批');
    expect(text).toMatch(new RegExp(`甲.*oa.example.com/${flows[0].instanceId}.*乙<b>`, 's'));
    expect(html).toContain('乙&lt;b&gt;');

    // A later time on the same day sends no second one.
    await world.api.put(POLICY, { digestAt: '17:30' });
    await world.pass(9 * HOUR);
    expect(world.smtp.mails).toHaveLength(1);
    await world.stopFor(3 * DAY);
    expect(world.smtp.mails).toHaveLength(2);
    // At noon, a time that has passed does not lose the day's.
    await world.pass(18 * HOUR);
    await world.api.put(POLICY, { digestAt: '08:00' });
    await world.pass(0);
    expect(world.smtp.mails).toHaveLength(3);
    await world.publish(flows.map((flow) => flow.task('approved', 1, PEOPLE.finance)));
    await world.pass(DAY);
    expect(world.smtp.mails).toHaveLength(3);
  });
});

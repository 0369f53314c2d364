import { readXlsx } from 'hucre/xlsx';
import { expect, it } from 'vitest';
import { parkUnfinished } from '../../src/jobs/park.ts';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { ADMIN_KEY, EVENTS, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { pullSubscription } from '../support/feed.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';

const REPORTS = '/api/workflows/reports';
const APPROVED = { events: ['instance.approved'] };
const paid = (formData, fields) => approval({ formData, ...fields }).ended('approved');
const pathOf = ({ id }, query) => `${REPORTS}/reconciliation?${new URLSearchParams({ subscriptionId: id, ...query })}`;
const statesOf = async (api, subscription) => (await api.get(pathOf(subscription))).list.map(({ state }) => state);

describeStore('a reconciliation', () => {
  const bus = useBus();

  it('counts an entry of a feed as waiting until it is acknowledged', async () => {
    const api = await bus.tenant();
    const feed = await pullSubscription(api, APPROVED);
    await api.publish([paid({}), paid({})]);
    await api.untilIdle();
    const { cursor } = await feed.take(1);
    expect(await statesOf(api, feed)).toEqual(['waiting', 'waiting']);
    await feed.request({ cursor });
    expect((await statesOf(api, feed)).sort()).toEqual(['delivered', 'waiting']);
  });

  it('keeps what an earlier filter let through, and shows what only the new one does as never sent', async () => {
    const filter = (sign) => ({ filter: `instance.formData.amount ${sign} 100` });
    const { api, server, subscription } = await subscribed(bus, () => 200, { ...APPROVED, ...filter('>') });
    const ids = await api.publish([200, 100, 50, 60].map((amount) => paid({ amount, note: 'x'.repeat(5_000) })));
    await api.untilIdle();
    await api.put(`${SUBSCRIPTIONS}/${subscription.id}`, filter('<'));
    const { list } = await api.get(pathOf(subscription, { fields: 'amount，note' }));
    expect(list.map(({ fields, state }) => [fields.amount, fields.note.length, state])).toEqual([
      [200, 501, 'delivered'],
      [50, 501, 'neverSent'],
      [60, 501, 'neverSent'],
    ]);

    const { occurredAt } = list[1];
    const backfill = { startAt: occurredAt, endAt: occurredAt, events: [{ eventId: ids[2] }] };
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/backfill`, backfill);
    await api.untilIdle();
    expect(server.eventIds()).toEqual([ids[0], ids[2]]);
    expect(await statesOf(api, subscription)).toEqual(['delivered', 'delivered', 'neverSent']);
  });

  it('does not call a write failed that may have arrived, though somebody gave up on it', async () => {
    const { api, subscription } = await subscribed(bus, () => 500, APPROVED);
    await api.publish(paid({}));
    const [job] = await api.untilJobs({ status: 'dead' });
    await api.post(`${JOBS}/${job.id}/cancel`);
    expect((await api.get(pathOf(subscription))).list).toMatchObject([{ state: 'unconfirmed', jobId: job.id }]);
  });

  it('does not call an event failed whose dispatch a restore has parked', async () => {
    const own = await ownBus();
    const subscription = await own.admin.subscribe((await receiver()).url, { events: ['instance.rejected'] });
    await own.admin.publish(paid({}));
    await own.admin.untilIdle();
    await own.admin.put(`${SUBSCRIPTIONS}/${subscription.id}`, APPROVED);
    // The state of a backup that was made before the dispatch ran.
    await own.sql('delete from zenith_bus.job_history');
    await own.sql(`
      insert into zenith_bus.job_queue (job_type, gate, tenant_id, event_seq, idempotency_key, run_at)
      select 'event_dispatch', 'event_dispatch', tenant_id, seq, 'dispatch', now() + interval '1 day' from zenith_bus.events`);
    expect(await statesOf(own.admin, subscription)).toEqual(['waiting']);
    await own.parts.db.transaction(parkUnfinished);
    expect(await statesOf(own.admin, subscription)).toEqual(['unconfirmed']);
  });

  it('cuts a number that is too long for a cell, like a text', async () => {
    const { api, subscription } = await subscribed(bus, () => 200, APPROVED);
    await api.post(EVENTS, JSON.stringify(paid({ amount: '#' })).replace('"#"', '9'.repeat(40_000)));
    await api.untilIdle();
    const { list } = await api.get(pathOf(subscription, { fields: 'amount' }));
    expect(list[0].fields.amount).toBe(`${'9'.repeat(500)}…`);
  });

  it('says how many rows a sum leaves out', async () => {
    const { api, subscription } = await subscribed(bus, () => 200, APPROVED);
    await api.publish([0.1, '1,200.20', '1,234', '待定', undefined].map((amount) => paid({ amount, payee: '甲' })));
    await api.untilIdle();
    const { totals } = await api.get(pathOf(subscription, { fields: 'amount, payee, constructor', state: 'failed' }));
    expect(totals.delivered).toEqual({ count: 5, sums: { amount: '1200.30' }, notSummed: { amount: 3 } });
  });

  it("needs both permissions, and is not for another tenant's subscription", async () => {
    const { api, subscription } = await subscribed(bus, () => 200, APPROVED);
    await api.publish(paid({}));
    await api.untilIdle();
    const [manager, other] = [await bus.tenant(['workflow:report:view'], api.tenantId), await bus.tenant()];
    const statusFor = async (caller) => (await caller.request('GET', pathOf(subscription))).status;
    expect([await statusFor(manager), await statusFor(other)]).toEqual([403, 404]);
    expect([await manager.total(`${REPORTS}/approvals`), await other.total(`${REPORTS}/approvals`)]).toEqual([1, 0]);
  });

  it('is a file in which no value is rounded or run, and each export is audited', async () => {
    const { api, subscription } = await subscribed(bus, () => 200, APPROVED);
    const form = { 金额: '#12345678901234567.89', 税: '-12.50', 账号: '6222020200112233445', '=x': '@SUM(A1)' };
    const event = { ...paid(form, { title: '=1+1', serialNo: '007' }), occurredAt: '2026-03-01T01:02:03Z' };
    await api.post(EVENTS, JSON.stringify(event).replace(/"#(.*?)"/, '$1'));
    await api.untilIdle();
    const headers = { Authorization: `Bearer ${api.key}`, 'Accept-Language': 'zh-CN' };
    const read = async (format) =>
      (await fetch(bus.url + pathOf(subscription, { fields: Object.keys(form), format }), { headers })).arrayBuffer();

    const [heading, row, ...notes] = Buffer.from(await read('csv'))
      .toString()
      .split('\r\n');
    expect(heading).toMatch(/^\ufeff单号,标题,金额,税,账号,'=x,状态,/);
    expect(row).toContain(
      "007\t,'=1+1,12345678901234567.89\t,-12.5,6222020200112233445\t,'@SUM(A1),已送达,2026-03-01 09:02:03,",
    );
    expect(notes).toContain('本期间没有记录因保留期被删除。');

    const [{ rows }] = (await readXlsx(await read('xlsx'))).sheets;
    expect(rows[1].slice(0, 7)).toEqual([
      '007',
      '=1+1',
      '12345678901234567.89',
      -12.5,
      form.账号,
      '@SUM(A1)',
      '已送达',
    ]);
    expect(Math.round(rows[1][7] / 1000)).toBe(Date.parse('2026-03-01T09:02:03Z') / 1000);
    expect(await api.total('/api/access/audit', { action: 'report.export' })).toBe(2);
  });

  it('says which part of its period retention has removed, as does the other report', async () => {
    const { admin, url } = await ownBus({ retentionDays: 1 / 86_400 });
    const subscription = await admin.subscribe((await receiver()).url, APPROVED);
    await admin.publish({ ...paid({}), occurredAt: '2026-03-10 12:00:00' });
    await until(async () => (await admin.total(EVENTS)) === 0);

    const removedIn = async (startAt, endAt) =>
      (await admin.get(pathOf(subscription, { startAt, endAt }))).removedUntil;
    expect(await removedIn('2026-03-01', '2026-03-31')).toBe('2026-03-10T04:00:00.000Z');
    expect(await removedIn('2026-02-01', '2026-02-28')).toBe('2026-02-28T15:59:59.999Z');
    expect(await removedIn('2026-03-11', '2026-03-31')).toBeNull();
    const file = await fetch(`${url}${REPORTS}/approvals?format=csv`, {
      headers: { Authorization: `Bearer ${ADMIN_KEY}` },
    });
    expect(await file.text()).toContain('until 2026-03-10 12:00:00');
  });
});

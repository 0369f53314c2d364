import { expect, it } from 'vitest';
import { groupBy as group, inBatches } from '../../src/base/collections.ts';
import { parseExact } from '../../src/json/parse.ts';
import { chance } from '../chaos/random.js';
import { receiver, useBus } from '../support/bus.js';
import { EVENTS, INSTANCES, SUBSCRIPTIONS } from '../support/client.js';
import { listCounted, playApproval, showCents, toBody } from '../support/company.js';
import { describeStore } from '../support/needs.js';

const REPORTS = '/api/workflows/reports';
const SEEDS = (process.env.MODEL_SEEDS ?? '1').split(',').map(Number);
const OUTCOMES = ['approved', 'rejected', 'returned', 'open', 'overdue'];
/** Each with the instants at which it begins and ends in Berlin. The second is a day of 23 hours. */
const PERIODS = [
  [{}, '2000-01-01T00:00Z', '2100-01-01T00:00Z'],
  [{ startAt: '2026-03-29', endAt: '2026-03-29' }, '2026-03-28T23:00Z', '2026-03-29T22:00Z'],
  [{ startAt: '2026-03-31', endAt: '2026-04-01' }, '2026-03-30T22:00Z', '2026-04-01T22:00Z'],
].map(([query, from, until]) => [query, (at) => at >= Date.parse(from) && at < Date.parse(until)]);

describeStore('the reports', () => {
  const bus = useBus({ timeZone: 'Europe/Berlin' });

  it.each(SEEDS)("equal a recount of the company's own books (seed %i)", async (seed) => {
    let draws = 0;
    const random = () => chance(seed, draws++);
    const approvals = Array.from({ length: 260 }, (_item, n) => playApproval(n + 1, random));
    const [imported, missed, live] = [approvals.slice(0, 90), approvals.slice(90, 130), approvals.slice(130)];
    const api = await bus.tenant();
    async function publish(some, query = '') {
      const late = some.flatMap(({ events }) => events).map(({ event }, n) => [n + 6 * random(), event]);
      const events = late.sort(([a], [b]) => a - b).map(([, event]) => event);
      for (const batch of inBatches(events, 200)) await api.post(EVENTS + query, toBody(batch));
      await api.untilDispatched();
    }
    const statusFor = (instanceId) => [200, 200, 422, 200, 500][instanceId % 5];
    const server = await receiver(({ json }) => statusFor(json.instanceId));
    await publish(missed);
    const subscription = await api.subscribe(server.url, { events: ['task.approved', 'instance.approved'] });
    await bus.sql(
      'update zenith_bus.gates set failure_threshold = null, ramp = null, max_attempts = 1 where key = $1',
      `subscription:${subscription.id}`,
    );
    await publish(imported, '?import=true');
    await publish(live.slice(20));
    for (const status of ['pending', 'running']) await api.untilJobs({ jobType: 'webhook_delivery', status }, 0);
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    await publish(live.slice(0, 20));

    for (const [period, isWithin] of PERIODS) {
      for (const groupBy of ['definition', 'node', 'holder', 'month']) {
        const counted = listCounted(
          approvals.filter(({ startedAt }) => isWithin(startedAt)),
          groupBy,
        );
        const groups = [...group(counted, (item) => JSON.stringify(item.group)).values()];
        const rows = await api.list(`${REPORTS}/approvals`, { ...period, groupBy });
        expect(rows).toHaveLength(groups.length);
        for (const items of groups) {
          expect(rows).toContainEqual(expect.objectContaining(recount(items)));
          const { month, holderId, ...filters } = items[0].group;
          if (month || !period.startAt) continue;
          if (holderId !== undefined) Object.assign(filters, holderId ? { heldById: holderId } : { unclaimed: true });
          for (const outcome of [undefined, ...OUTCOMES]) {
            const behind = await api.list(INSTANCES, { ...period, ...filters, ...(outcome && { outcome }) });
            const own = items.filter(({ outcomes }) => !outcome || outcomes.includes(outcome));
            expect(new Set(behind.map(({ id }) => id))).toEqual(new Set(own.map(({ instanceId }) => instanceId)));
          }
        }
      }

      const stateOf = (id) =>
        id <= 130
          ? 'neverSent'
          : id <= 150
            ? 'waiting'
            : { 200: 'delivered', 422: 'failed', 500: 'unconfirmed' }[statusFor(id)];
      const expected = approvals
        .flatMap(({ events }) => events)
        .filter(({ event, at }) => subscription.events.includes(event.type) && isWithin(at))
        .map(({ event: { eventId, instanceId }, cents }) => ({
          eventId,
          instanceId,
          cents,
          state: stateOf(instanceId),
        }));
      const pages = [];
      for (let page = 1; page <= Math.ceil(expected.length / 200); page += 1) {
        const query = new URLSearchParams({
          ...period,
          subscriptionId: subscription.id,
          fields: '金额',
          page,
          pageSize: 200,
        });
        pages.push(parseExact((await api.request('GET', `${REPORTS}/reconciliation?${query}`)).text).data);
      }
      const [{ totals, total }, rows] = [pages[0], pages.flatMap(({ list }) => list)];
      expect(total).toBe(expected.length);
      expect(rows.map(({ occurredAt }) => occurredAt)).toEqual(rows.map(({ occurredAt }) => occurredAt).sort());
      expect(
        new Set(
          rows.map(
            (row) =>
              `${row.eventId} ${row.serialNo} ${row.state} ${toCents(row.fields.金额)} ${row.arrivedAt !== null}`,
          ),
        ),
      ).toEqual(
        new Set(
          expected.map(
            (row) => `${row.eventId} S${row.instanceId} ${row.state} ${row.cents} ${row.state === 'delivered'}`,
          ),
        ),
      );
      for (const [state, { count, sums }] of Object.entries(totals)) {
        const own = expected.filter((row) => row.state === state);
        const cents = own.reduce((sum, row) => sum + row.cents, 0n);
        expect([count, showCents(toCents(sums.金额))]).toEqual([own.length, showCents(cents)]);
        if (!period.startAt) expect(count).toBeGreaterThan(5);
      }
    }
  });

  it('count each row once, though thousands have one time', async () => {
    const api = await bus.tenant();
    const instance = { title: '工资', status: 'approved', initiatorId: 1, formData: { amount: 0.1 } };
    const event = { type: 'instance.approved', definitionId: 1, instance };
    const events = Array.from({ length: 4_100 }, (_item, n) => ({
      ...event,
      instanceId: n,
      eventId: `pay-${n}`,
      occurredAt: n < 20 ? '2019-12-31' : n < 4_070 ? '2020-01-01' : '2020-01-02',
    }));
    for (const batch of inBatches(events, 500)) await api.post(`${EVENTS}?import=true`, batch);
    await api.untilDispatched();
    const { id } = await api.subscribe('http://127.0.0.1:9', { events: ['instance.approved'] });

    // No submission was seen, so no time is known.
    expect(await api.list(`${REPORTS}/approvals`)).toMatchObject([{ count: 4_100, approved: 4_100, p50Sec: null }]);
    const { totals } = await api.get(`${REPORTS}/reconciliation?subscriptionId=${id}&fields=amount`);
    expect(totals.neverSent).toMatchObject({ count: 4_100, sums: { amount: '410.0' } });
  });
});

function toCents(amount) {
  const [whole, fraction = ''] = String(amount).split('.');
  return BigInt(whole + fraction.padEnd(2, '0'));
}

function recount(items) {
  const times = items.flatMap(({ ms }) => ms ?? []);
  const percentile = (percent) => {
    const enough = times.filter(
      (time) => 100 * times.filter((other) => other <= time).length >= percent * times.length,
    );
    return times.length > 0 ? Math.round(Math.min(...enough) / 1000) : null;
  };
  const counts = OUTCOMES.map((outcome) => [
    outcome,
    items.filter(({ outcomes }) => outcomes.includes(outcome)).length,
  ]);
  return {
    ...items[0].group,
    count: items.length,
    ...Object.fromEntries(counts),
    p50Sec: percentile(50),
    p90Sec: percentile(90),
  };
}

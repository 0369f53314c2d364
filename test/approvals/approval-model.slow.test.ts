// The bus behind simulated engines that know the truth.
import { expect, it, onTestFinished, vi } from 'vitest';
import { Approval } from '../../src/approvals/approval.ts';
import { readHistory } from '../../src/approvals/read-history.ts';
import { Reader } from '../../src/approvals/reader.ts';
import { EVENT_TYPES } from '../../src/events/types.ts';
import { HostRefusal } from '../../src/index.ts';
import { Retention } from '../../src/maintenance/retention.ts';
import { chance } from '../chaos/random.js';
import { ownBus, receiver } from '../support/bus.js';
import { JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { APPROVERS, Engine } from '../support/engine.js';
import { describeStore } from '../support/needs.js';
import { expectRowsToFollowFromFacts } from '../support/rebuild.js';
import { until } from '../support/wait.js';

const CARDS = '/api/me/cards';
const SEEDS = (process.env.MODEL_SEEDS ?? '1').split(',').map(Number);
const TEMPLATE = { bodyTemplate: { eventId: '{{eventId}}', amount: '{{formData.amount ?? 0}}' }, events: EVENT_TYPES };

/**
 * Plays approvals at random, and gives what the bus got wrong, by kind. The events of one action always come in any
 * order. With `isLate`, they also come after those of later actions, and actions may share a second.
 */
async function play(seed, { isLate, count = 10, turns = 9 }) {
  let draws = 0;
  const random = () => chance(seed, draws++);
  const engines = Array.from(
    { length: count },
    (_item, n) => new Engine(n + 1, random, isLate ? [0, 1, 1, 5] : [3, 60]),
  );
  const wrong = { cards: [], presses: [], entries: [], bodies: [] };
  const seen = { presses: 0, refusals: 0, decisions: 0 };
  let pressed = null;
  const host = {
    getInstance: ({ instanceId }) => ({ instance: engines[instanceId - 1].read() }),
    actOnTask({ instanceId, taskId, userId, decision, formData }) {
      const engine = engines[instanceId - 1];
      const task = engine.pending.find(({ id, assigneeId }) => id === taskId && assigneeId === userId);
      if (!task) throw new HostRefusal('Not yours');
      const amounts = [Number(pressed.fields[0]?.value), formData?.amount, engine.form.amount];
      if (new Set(amounts).size > 1) wrong.presses.push({ instanceId, amounts });
      seen.presses += 1;
      engine.decide(task, decision);
    },
  };
  const bus = await ownBus({ host, retryBaseMs: isLate ? 20 : 10_000 });
  const { admin, sql } = bus;
  const users = await Promise.all(APPROVERS.map((sub) => bus.asUser({ sub })));
  const openCards = async () =>
    (await Promise.all(users.map((user) => user.list(CARDS, { state: 'open' })))).flatMap((cards, n) =>
      cards.map((card) => ({ ...card, n })),
    );
  const publish = async (share) => {
    const events = engines.flatMap((engine) => engine.takeEvents(share));
    if (events.length > 0) await admin.publish(events);
    await admin.untilIdle();
  };
  const live = await receiver();
  await admin.subscribe(live.url, TEMPLATE);

  for (let turn = 0; turn < turns; turn += 1) {
    await publish(isLate ? 0.6 : 1);
    // These cards are pressed after the engines have moved on.
    const cards = (await openCards()).filter(() => random() < 0.4);
    for (const engine of engines) if (random() < 0.7) engine.step();
    if (!isLate) await publish(1);
    for (pressed of new Map(cards.map((card) => [card.instanceId, card])).values()) {
      const { status } = await users[pressed.n].request('POST', `${CARDS}/${pressed.id}/approve`, {});
      if (status !== 200) seen.refusals += 1;
    }
  }
  await publish(1);
  // As if a minute had passed in quiet.
  await sql('update zenith_bus.instances set read_at = now() where read_at is not null');
  await until(async () => (await sql('select from zenith_bus.instances where read_at <= now()')).length === 0);
  await admin.untilIdle();

  const cards = (await openCards()).map(
    ({ instanceId, taskId, n, fields }) => `${instanceId} ${taskId} ${APPROVERS[n]} ${fields[0]?.value}`,
  );
  const pending = engines.flatMap(({ id, pending, form }) =>
    pending.map((task) => `${id} ${task.id} ${task.assigneeId} ${form.amount}`),
  );
  wrong.cards = [
    ...cards.filter((card) => !pending.includes(card)),
    ...pending.filter((task) => !cards.includes(task)),
  ];
  if (cards.length !== pending.length) wrong.cards.push('count');

  for (const engine of engines) {
    const { entries, getForm } = await readHistory(bus.parts.db, { tenantId: '', instanceId: String(engine.id) });
    const decisions = entries.filter(({ action }) => action === 'approved' || action === 'rejected');
    const told = decisions.map(
      ({ taskId, action, user, automatic }) => `${taskId} ${action} ${automatic ? null : user?.id}`,
    );
    const made = engine.tasks.filter(({ decided }) => decided && decided.status !== 'skipped');
    const truth = made.map(({ id, decided, assigneeId }) => `${id} ${decided.status} ${assigneeId}`);
    if (told.toSorted().join() !== truth.toSorted().join()) wrong.entries.push({ id: engine.id, told, truth });
    seen.decisions += made.length;
    for (const { action, user, taskId, form, isFormInDoubt } of entries) {
      const amount = Number(getForm(form)[0]?.[1]);
      const isBlamed = action === 'formChanged' && user && String(engine.versions[amount / 100 - 1].by) !== user.id;
      const decided = action === 'approved' && !isFormInDoubt && !isLate && engine.tasks[taskId - 1].decided;
      if (isBlamed || (decided && decided.form.amount !== amount))
        wrong.entries.push({ id: engine.id, action, taskId, amount });
    }
  }
  expect(await expectRowsToFollowFromFacts(sql)).toBe(count);

  const amountsOf = (requests) => new Map(requests.map(({ json }) => [json.eventId, json.amount]));
  const bodies = { live: amountsOf(live.requests), ...(await deliverAgain(bus, amountsOf)) };
  for (const engine of engines) {
    for (const [eventId, form] of engine.formAt) {
      const amounts = Object.values(bodies)
        .map((each) => each.get(eventId))
        .filter((amount) => amount !== undefined);
      // An event that comes late has missed the reading that would have shown its form, but is never given a later one.
      const latest = engine.versions.findLast(({ second }) => second <= engine.secondOf.get(eventId)).form.amount;
      const isRight = isLate
        ? amounts.length > 0 && new Set(amounts.slice(1)).size <= 1 && amounts.every((amount) => amount <= latest)
        : amounts.length >= 3 && amounts.every((amount) => amount === form.amount);
      if (!isRight) wrong.bodies.push({ eventId, amounts, truth: form.amount });
    }
  }
  return { wrong, seen };
}

/** Backfills a subscription whose receiver refuses everything, then retries its jobs before and after retention. */
async function deliverAgain({ admin, sql, parts }, amountsOf) {
  const server = await receiver(() => 400);
  const { id } = await admin.subscribe(server.url, TEMPLATE);
  const take = async () => {
    await sql(`update zenith_bus.job_queue set run_at = now() where status = 'pending'`);
    await admin.untilIdle();
    return amountsOf(server.requests.splice(0));
  };
  const retryAll = async () => {
    for (const job of await sql(`select id from zenith_bus.workflow_jobs where status = 'dead'`))
      await admin.post(`${JOBS}/${job.id}/retry`);
    return take();
  };
  await sql(
    'update zenith_bus.gates set max_attempts = 1, failure_threshold = null where key = $1',
    `subscription:${id}`,
  );
  for (let cursor = undefined; cursor !== null; ) {
    ({ cursor } = await admin.post(`${SUBSCRIPTIONS}/${id}/backfill`, {
      startAt: '2020-01-01',
      endAt: '2099-01-01',
      cursor,
    }));
  }
  const [backfilled, retried] = [await take(), await retryAll()];

  // Only the events that carry no instance are left, by their dead jobs.
  await sql(`update zenith_bus.job_queue set status = 'cancelled', dead_reason = null
    where status = 'dead' and event_seq in (select seq from zenith_bus.events where type like 'instance.%')`);
  const retention = new Retention(parts.db, 1 / 86_400_000, { info() {}, warn() {}, error() {} });
  retention.start();
  await until(async () => (await sql(`select from zenith_bus.events where type like 'instance.%'`)).length === 0);
  await retention.stop();
  return { backfilled, retried, afterRetention: await retryAll() };
}

describeStore('behind an engine that tells little', () => {
  const cases = SEEDS.flatMap((seed) => [false, true].map((isLate) => [seed, isLate]));
  it.each(cases)('cards, presses, entries and bodies are true (seed %i, late: %s)', async (seed, isLate) => {
    const { wrong, seen } = await play(seed, { isLate });
    expect(wrong).toEqual({ cards: [], presses: [], entries: [], bodies: [] });
    expect(Math.min(seen.presses, seen.refusals, seen.decisions / 10)).toBeGreaterThan(1);
  });

  it.each([
    [
      'nothing is read but after an event',
      ['presses'],
      Reader,
      'readNow',
      () => Promise.resolve({ kind: 'delivered' }),
    ],
    [
      'a late fact is applied as if it were new',
      ['rows'],
      Approval,
      'append',
      function append(fact) {
        this.apply(fact);
        return true;
      },
    ],
  ])('the check fails if %s', async (_name, kinds, type, method, broken) => {
    const spy = vi.spyOn(type.prototype, method).mockImplementation(broken);
    onTestFinished(() => spy.mockRestore());
    const { wrong } = await play(1, { isLate: true, count: 20 }).catch((error) => ({
      wrong: { rows: error.name === 'AssertionError' ? [error] : [] },
    }));
    for (const kind of kinds) expect(wrong[kind]?.length, kind).toBeGreaterThan(0);
  });
});

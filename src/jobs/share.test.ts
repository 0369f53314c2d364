import fc from 'fast-check';
import { expect, it } from 'vitest';
import { shareSlots } from './share.ts';

const backlog = fc.record({
  tenantId: fc.constantFrom('', 'a', 'b', 'c'),
  gate: fc.constantFrom('1', '2', '3', '4', '5'),
});
const demands = fc
  .uniqueArray(fc.tuple(backlog, fc.oneof(fc.integer({ min: 1, max: 30 }), fc.constant(Infinity))), {
    selector: ([{ tenantId, gate }]) => tenantId + gate,
  })
  .map((all) =>
    all.map(([{ tenantId, gate }, jobs]) => ({ tenantId, gate, jobs, limits: gate > '3' ? [gate, 'parent'] : [gate] })),
  );
const capacities = (reserves) =>
  fc.record({
    free: fc.nat(80),
    reserve: reserves,
    tenantReserve: reserves.map((reserve) => Math.floor(reserve / 2)),
    inFlight: fc.array(backlog, { maxLength: 40, size: 'max' }),
    rooms: fc.array(fc.tuple(fc.constantFrom('1', '2', '4', 'parent'), fc.nat(20))).map((rooms) => new Map(rooms)),
  });

/** Checks `expectation` on what is held after the slots were shared. */
function forAllShares(reserves, expectation) {
  const property = fc.property(demands, capacities(reserves), (asked, capacity) => {
    const shares = shareSlots(asked, capacity);
    const got = (demand) => shares.get(demand) ?? 0;
    const given = (isCounted) => asked.filter(isCounted).reduce((sum, demand) => sum + got(demand), 0);
    const held = (field, value) =>
      [
        capacity.inFlight.filter((job) => job[field] === value).length,
        given((demand) => demand[field] === value),
      ].reduce((a, b) => a + b);
    const roomLeft = (name) => (capacity.rooms.get(name) ?? Infinity) - given(({ limits }) => limits.includes(name));
    const wantsMore = (demand) => got(demand) < demand.jobs && demand.limits.every((name) => roomLeft(name) > 0);
    expectation({ asked, capacity, got, held, roomLeft, wantsMore, left: capacity.free - given(() => true) });
  });
  fc.assert(property, { seed: 1, numRuns: 1_000 });
}

it('gives no more than is free, asked for or allowed', () => {
  forAllShares(fc.nat(40), ({ asked, got, roomLeft, left }) => {
    expect(left).toBeGreaterThanOrEqual(0);
    for (const demand of asked) {
      expect(got(demand)).toBeLessThanOrEqual(demand.jobs);
      for (const name of demand.limits) expect(roomLeft(name)).toBeGreaterThanOrEqual(0);
    }
  });
});

it('leaves a slot free only if nobody can use it, or it is reserved for those who hold nothing', () => {
  forAllShares(fc.nat(40), ({ asked, capacity, held, wantsMore, left }) => {
    for (const { tenantId, gate } of left > 0 ? asked.filter(wantsMore) : []) {
      const isReserved =
        (left <= capacity.reserve && held('gate', gate) > 0) ||
        (left <= capacity.tenantReserve && held('tenantId', tenantId) > 0);
      expect(isReserved).toBe(true);
    }
  });
});

it('gives a tenant nothing while another that holds fewer wants more', () => {
  forAllShares(fc.constant(0), ({ asked, got, held, wantsMore }) => {
    for (const served of asked.filter(got)) {
      for (const { tenantId } of asked.filter(wantsMore))
        expect(held('tenantId', served.tenantId)).toBeLessThanOrEqual(held('tenantId', tenantId) + 1);
    }
  });
});

it("shares a tenant's slots evenly among its own gates", () => {
  forAllShares(fc.constant(0), ({ asked, got, held, wantsMore }) => {
    const unshared = asked.filter(({ gate }) => asked.filter((other) => other.gate === gate).length === 1);
    for (const served of unshared.filter(got)) {
      for (const { gate } of unshared.filter((other) => other.tenantId === served.tenantId && wantsMore(other)))
        expect(held('gate', served.gate)).toBeLessThanOrEqual(held('gate', gate) + 1);
    }
  });
});

it('keeps slots for a newcomer while a few gates hang, of one tenant or of several', () => {
  const property = fc.property(fc.array(backlog, { minLength: 1, maxLength: 20 }), (hanging) => {
    const [slots, inFlight] = [{ reserve: 32, tenantReserve: 8, rooms: new Map() }, []];
    const offer = (demand) =>
      shareSlots([{ ...demand, jobs: Infinity, limits: [] }], { ...slots, free: 128 - inFlight.length, inFlight });
    for (const each of hanging) for (const [, count] of offer(each)) inFlight.push(...Array(count).fill(each));
    expect(offer({ tenantId: 'new', gate: 'new' }).size).toBe(1);
  });
  fc.assert(property, { seed: 1 });
});

// Fairness: which backlogs get a worker's free slots.

import { groupBy } from '../base/collections.ts';

export interface Demand {
  tenantId: string;
  gate: string;
  /** The most jobs that it could start. */
  jobs: number;
  /** The names of the limits that its jobs count against. */
  limits: readonly string[];
}

export interface Capacity {
  free: number;
  /** The last free slots, which are kept for gates that have little in flight. */
  reserve: number;
  /** The last of those, which are kept for tenants that have little in flight. */
  tenantReserve: number;
  inFlight: Iterable<Pick<Demand, 'tenantId' | 'gate'>>;
  /** How many more jobs each limit allows. One that is not here allows any number. */
  rooms: ReadonlyMap<string, number>;
}

/**
 * Gives each slot to the tenant that holds fewest, and there to the gate that has least in flight. Ties go to the demand
 * that is listed first. The result is in the order in which demands got their first slot.
 */
export function shareSlots<Item extends Demand>(demands: Item[], capacity: Capacity): Map<Item, number> {
  const { reserve, tenantReserve, rooms } = capacity;
  const shares = new Map<Item, number>();
  const [byTenant, byGate, byLimit] = [new Tally(), new Tally(), new Tally()];
  for (const { tenantId, gate } of capacity.inFlight) {
    byTenant.add(tenantId);
    byGate.add(gate);
  }
  let { free } = capacity;

  // Receivers that hang must not take the reserves. Within one, a gate may have in flight an eighth of what is left, and
  // a tenant may hold a quarter. Whoever holds nothing always gets a slot.
  const gateMayGrow = (gate: string): boolean =>
    free > reserve || byGate.of(gate) < Math.max(1, Math.floor((free - tenantReserve) / 8));
  const tenantMayGrow = (tenantId: string): boolean =>
    free > tenantReserve || byTenant.of(tenantId) < Math.max(1, Math.floor(free / 4));

  function give(demand: Item): boolean {
    const share = shares.get(demand) ?? 0;
    const isFull = demand.limits.some((name) => byLimit.of(name) >= (rooms.get(name) ?? Infinity));
    if (share >= demand.jobs || isFull || !gateMayGrow(demand.gate)) return false;
    shares.set(demand, share + 1);
    byTenant.add(demand.tenantId);
    byGate.add(demand.gate);
    for (const name of demand.limits) byLimit.add(name);
    return true;
  }

  const tenants = [...groupBy(demands, (demand) => demand.tenantId)].map(([tenantId, own]) => ({
    tenantId,
    turns: leastLoadedFirst(own, ({ gate }) => byGate.of(gate), give),
  }));
  const turns = leastLoadedFirst(
    tenants,
    ({ tenantId }) => byTenant.of(tenantId),
    ({ tenantId, turns }) => tenantMayGrow(tenantId) && !turns.next().done,
  );
  while (free > 0 && !turns.next().done) free -= 1;
  return shares;
}

/** Each step serves the item with the least load. An item that `serve` refuses is not tried again. */
function* leastLoadedFirst<Item>(
  items: Item[],
  loadOf: (item: Item) => number,
  serve: (item: Item) => boolean,
): Generator<void> {
  const waiting = new Set(items);
  while (waiting.size > 0) {
    let least = Infinity;
    for (const item of waiting) least = Math.min(least, loadOf(item));
    for (const item of waiting) {
      if (loadOf(item) > least) continue;
      if (serve(item)) yield;
      else waiting.delete(item);
    }
  }
}

class Tally extends Map<string, number> {
  of(key: string): number {
    return this.get(key) ?? 0;
  }

  add(key: string): void {
    this.set(key, this.of(key) + 1);
  }
}

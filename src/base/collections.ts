export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function indexBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item> {
  return new Map(items.map((item) => [keyOf(item), item]));
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

export function countBy(keys: Iterable<string>): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const key of keys) counts[key] = (counts[key] ?? 0) + 1;
  return counts;
}

export function sumOf<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}

export function mapValues<Key extends string, From, To>(
  record: Record<Key, From>,
  change: (value: From, key: Key) => To,
): Record<Key, To> {
  const entries = Object.entries(record) as [Key, From][];
  return Object.fromEntries(entries.map(([key, value]) => [key, change(value, key)])) as Record<Key, To>;
}

/** The first item of each list, then the second of each, and so on. */
export function interleave<Item>(lists: Item[][]): Item[] {
  if (lists.length < 2) return lists[0] ?? [];
  const turns: Item[][] = [];
  for (const list of lists) {
    for (const [turn, item] of list.entries()) {
      turns[turn] ??= [];
      turns[turn].push(item);
    }
  }
  return turns.flat();
}

/** How many of the first items it takes to reach a weight: at least one, and all if they do not reach it. */
export function countWithin<Item>(items: Item[], maxWeight: number, weigh: (item: Item) => number): number {
  let weight = 0;
  const last = items.findIndex((item) => {
    weight += weigh(item);
    return weight >= maxWeight;
  });
  return last < 0 ? items.length : last + 1;
}

export function inBatches<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** `current`, with each of its fields replaced by the one in `change` unless that is undefined. */
export function applyChange<Fields extends object>(current: Fields, ...changes: Partial<Fields>[]): Fields {
  const merged = { ...current };
  for (const change of changes) {
    for (const field of Object.keys(current) as (keyof Fields)[]) {
      if (change[field] !== undefined) merged[field] = change[field];
    }
  }
  return merged;
}

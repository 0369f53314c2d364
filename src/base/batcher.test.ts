import { expect, it } from 'vitest';
import { Batcher } from './batcher.ts';

const RULES = { blamesItem: () => true, maxWeight: 100 };
const numbers = (count) => Array.from({ length: count }, (_item, index) => index);

it('shrinks a batch that is too large, and fails only the item that fails alone', async () => {
  const done = [];
  const batcher = new Batcher(async (items) => {
    if (items.length > 5 || items.includes(42)) throw new Error('too slow');
    done.push(...items);
    return items;
  }, RULES);
  const results = await Promise.allSettled(numbers(100).map((item) => batcher.add(item)));
  expect(results.flatMap(({ status }, item) => (status === 'rejected' ? item : []))).toEqual([42]);
  expect(done).toEqual(numbers(100).filter((item) => item !== 42));
});

it('serves holders in turn, even when each batch takes only its first item', async () => {
  const done = [];
  const takeFirst = async ([item]) => [done.push(item)];
  const batcher = new Batcher(takeFirst, { ...RULES, holderOf: (item) => item[0] });
  await Promise.all(['a1', 'a2', 'a3', 'b1', 'b2', 'c1'].map((item) => batcher.add(item)));
  expect(done).toEqual(['a1', 'b1', 'c1', 'a2', 'b2', 'a3']);
});

import { expect, it } from 'vitest';
import { Filters } from './filter.ts';

it('reads an instance once, however many filters and events ask about it', () => {
  let reads = 0;
  const instance = {
    get formData() {
      reads += 1;
      return { amount: 5 };
    },
  };
  const filters = new Filters();
  const results = [1, 5, 9].map((limit) => filters.check(`instance.formData.amount > ${limit}`, {}, instance));
  expect(results).toEqual([true, false, false]);
  expect(reads).toBe(1);
});

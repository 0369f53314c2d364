import { expect, it } from 'vitest';
import { deferred } from '../../test/support/wait.js';
import { Budget, BudgetBusy } from './budget.ts';

function holding(budget) {
  const started = [];
  function hold(holder, bytes, maxWaitMs) {
    const { promise, resolve } = deferred();
    const done = budget.run(holder, bytes, () => started.push(holder) && promise, maxWaitMs);
    return { done, end: () => resolve() ?? done };
  }
  return { started, hold };
}

it('leaves room for another holder, however many have taken what they can', async () => {
  const { started, hold } = holding(new Budget(100));
  for (const holder of ['a', 'b']) for (let count = 0; count < 200; count += 1) hold(holder, 1);
  hold('c', 1);
  await expect.poll(() => started).toContain('c');
  expect(started.filter((holder) => holder === 'a')).toHaveLength(75);
  expect(started.length).toBeLessThanOrEqual(100);
});

it('starts work that is larger than all of it, before a busy holder gets more', async () => {
  const { started, hold } = holding(new Budget(100));
  const small = [hold('small', 30), hold('small', 30)];
  hold('large', 1000);
  hold('small', 1);
  expect(started).toEqual(['small', 'small']);
  await small[0].end();
  await expect.poll(() => started[2]).toBe('large');
});

it('lets work give back what it turns out not to need', async () => {
  const budget = new Budget(100);
  const { started, hold } = holding(budget);
  const loaded = deferred();
  void budget.run('a', 50, (shrinkTo) => loaded.promise.then(() => shrinkTo(1) ?? deferred().promise));
  hold('a', 50);
  expect(started).toEqual([]);
  loaded.resolve();
  await expect.poll(() => started).toEqual(['a']);
});

it('turns away work that has waited too long, and keeps nothing for it', async () => {
  const budget = new Budget(100);
  const { hold } = holding(budget);
  const first = hold('a', 50);
  await expect(hold('a', 50, 1).done).rejects.toThrow(BudgetBusy);
  expect(budget.tryRun('a', 50, async () => 1)).toBeUndefined();
  await first.end();
  expect(await budget.tryRun('a', 50, async () => 1)).toBe(1);
});

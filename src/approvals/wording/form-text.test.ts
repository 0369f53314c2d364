import { expect, it } from 'vitest';
import { FormTables } from '../../sheets/form-tables.ts';
import { FormText } from './form-text.ts';

const long = '长'.repeat(10_000);
const labels = { fieldLabels: { a: long }, fieldFormats: { a: { unit: long, options: { 1: long } } } };
const form = new FormText(labels, 'zh-CN');

it('reads no more of a value than it shows', () => {
  let reads = 0;
  const row = Object.defineProperty({}, 'a', { enumerable: true, get: () => ++reads });
  expect(form.line(Array(50_000).fill(row), 'rows', 500)).toMatch(/^长{199}…：长{298}…$/);
  expect(reads).toBeLessThan(5);
});

it('hides nothing behind blanks', () => {
  expect(form.line([`100${' '.repeat(100_000)}`, '900'], 'b', 500)).toBe('100 、900');
});

it('refuses a sheet whose labels make it endless', () => {
  const fields = new Map([['rows', [{ inner: Array(100_000).fill({ a: 2 }) }]]]);
  expect(() => new FormTables(form, '#').buildTables(fields)).toThrow('10,000,000 characters');
});

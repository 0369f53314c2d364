import { expect, it } from 'vitest';
import { stringifyHostValue } from './from-host.ts';

const circle = { rows: [] };
circle.rows.push(circle);

it.each([
  ['tenantId: is NaN', { tenantId: Number(undefined) }],
  ['[0].occurredAt: is Invalid Date', [{ occurredAt: new Date('soon') }]],
  ['formData: JSON would turn this Promise into {}', { formData: Promise.resolve({ amount: 1 }) }],
  ['formData.rows[1]: JSON would turn this Map into {}', { formData: { rows: [1, new Map([['amount', 1]])] } }],
  ['rows[0]: refers to itself', circle],
])('says "%s"', (message, value) => {
  expect(() => stringifyHostValue(value)).toThrow(message);
});

it('writes what JSON can hold, also an object that is used twice', () => {
  class Row {
    id = 2n ** 63n;
  }
  const row = new Row();
  const value = [row, row, new Date(0), { toJSON: () => '1.10' }, {}, Object.create(null), new Array(2)];
  expect(stringifyHostValue(value)).toBe(
    '[{"id":9223372036854775808},{"id":9223372036854775808},"1970-01-01T00:00:00.000Z","1.10",{},{},[null,null]]',
  );
});

import { expect, it } from 'vitest';
import { parseRange, parseTime } from './time.ts';

it.each([
  ['2026-03-01T09:00:00.000Z', '2026-03-01T09:00:00.000Z'],
  ['2026-03-01T09:00:00.123456+01:00', '2026-03-01T08:00:00.123Z'],
  ['2026-03-01T09:00:00 01:00', '2026-03-01T08:00:00.000Z'],
  ['2026-03-01 09:00:00', '2026-03-01T01:00:00.000Z'],
  ['2026-03-01', '2026-02-28T16:00:00.000Z'],
  ['2026-02-30T00:00:00.000Z', undefined],
  ['01/02/2026', undefined],
  ['1772355600', undefined],
  [1772355600, undefined],
  [20260301090000, undefined],
  ['20260301090000', undefined],
  [1773018930123, '2026-03-09T01:15:30.123Z'],
  ['1773018930123', '2026-03-09T01:15:30.123Z'],
  ['2026-03-09T09:15:30+09:00[Asia/Tokyo]', '2026-03-09T00:15:30.000Z'],
  ['2026-03-09T09:15[Asia/Tokyo]', '2026-03-09T00:15:00.000Z'],
  ['2026-03-09T09:15[Nowhere]', undefined],
  ['2026-03-09T09:15:30Z[UTC]', '2026-03-09T09:15:30.000Z'],
  ['2026-03-09T09:15:30-05', '2026-03-09T14:15:30.000Z'],
  ['2026/03/09 09:15:30', '2026-03-09T01:15:30.000Z'],
  ['2026/3/9 9:15', '2026-03-09T01:15:00.000Z'],
])('reads %s at UTC+8 as %s', (written, expected) => {
  expect(parseTime(written, 'Asia/Shanghai')?.toISOString()).toBe(expected);
});

it('ends a range with the whole of its last day, even one of 23 hours', () => {
  const { startAt, endAt } = parseRange({ startAt: '2026-03-08', endAt: '2026-03-08' }, 'America/New_York');
  expect(endAt - startAt).toBe(23 * 3_600_000 - 1);
  expect(() => parseRange({ startAt: '2026-03-02', endAt: '2026-03-01' }, 'UTC')).toThrow(/endAt: is before startAt/);
});

it('reads a zone in any case, and no made-up one', () => {
  const zones = ['Asia/Shanghai', 'aSIA/shanghai', 'UTC+8', 'Asia/Nowhere'];
  const at = '2026-03-09T01:15:00.000Z';
  expect(zones.map((zone) => parseTime(`2026-03-09T09:15[${zone}]`, 'UTC')?.toJSON())).toEqual([at, at, at, undefined]);
});

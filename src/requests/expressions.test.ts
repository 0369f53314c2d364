import { expect, it } from 'vitest';
import { parseExact } from '../json/parse.ts';
import { filterLanguage, toCelObject } from './expressions.ts';

it.each([
  ['1e16', 'event.n * 1.5 > 1.0'],
  ['1234567890123456800', 'event.n == 1234567890123456800'],
  ['9007199254740993', 'event.n == 9007199254740993 && event.n != 9007199254740992'],
  ['9007199254740993.00', 'event.n == 9007199254740993 && event.n != 9007199254740992'],
])('with the number %s, %s holds', (written, source) => {
  expect(filterLanguage.compile(source)({ event: toCelObject(parseExact(`{"n":${written}}`)) })).toBe(true);
});

// What may follow a `|` in a reference.
import { DateTime } from 'luxon';
import { parseTime } from '../api/time.ts';
import { type Text, text } from '../base/text.ts';
import { isRecord, RawJson, stringifyExact, toText } from '../json/raw.ts';
import { decimalJson, multiply, parseDecimal } from './decimal.ts';

/** `'a'`, or `'a' = 'b'`. */
export type Argument = [value: unknown, mapped?: unknown];

/** Gives undefined for a value that it cannot take. */
export type Apply = (value: unknown, zone: string) => unknown;

export interface Filter {
  /** Undefined for arguments that it cannot take. */
  prepare(given: Argument[]): Apply | undefined;
  usage: Text;
  /** What a value must be. */
  needs: string;
  /** In the steps that a rendering counts, of which a look-up is one. */
  cost: number;
  /** A value that it cannot take counts as missing, so that a `??` after it applies. */
  mayMiss?: boolean;
}

/** As Java writes them, with Luxon's name for each. Luxon gives a meaning to most other letters, T too. */
const DATE_TOKENS = new Map([
  ...'yyyy yy MM M dd d HH H mm ss SSS x'.split(' ').map((token) => [token, token] as const),
  ['XXX', 'ZZ'],
  ['T', "'T'"],
]);

const withoutArguments = (name: string, needs: string, apply: Apply): Filter => ({
  prepare: (given) => (given.length === 0 ? apply : undefined),
  usage: text(`${name} takes no argument`, `${name} 不带参数`),
  needs,
  cost: 4,
});

const onlyArgument = (given: Argument[]): unknown =>
  given.length === 1 && given[0]?.length === 1 ? given[0][0] : undefined;

/** An empty field of a form stays empty. */
const keepingNull =
  (apply: Apply): Apply =>
  (value, zone) =>
    value === null || value === '' ? null : apply(value, zone);

function toNumber(value: unknown): unknown {
  if (typeof value === 'number' || value instanceof RawJson) return value;
  const decimal = parseDecimal(value);
  return decimal && decimalJson(decimal);
}

function times(given: Argument[]): Apply | undefined {
  const factor = parseDecimal(onlyArgument(given));
  return (
    factor &&
    keepingNull((value) => {
      const decimal = parseDecimal(value);
      return decimal && decimalJson(multiply(decimal, factor));
    })
  );
}

function date(given: Argument[]): Apply | undefined {
  const written = onlyArgument(given);
  if (typeof written !== 'string' || !/^.{1,64}$/.test(written)) return undefined;
  const letters = /([a-z])\1*/gi;
  const bare = written.replaceAll("'T'", 'T');
  if (bare.includes("'") || !bare.match(letters)?.every((token) => DATE_TOKENS.has(token))) return undefined;
  const format = bare.replace(letters, (token) => DATE_TOKENS.get(token) ?? '');
  return keepingNull((value, zone) => {
    const isWritten = typeof value === 'string' || typeof value === 'number' || value instanceof RawJson;
    const time = isWritten ? parseTime(value, zone) : undefined;
    return time && DateTime.fromJSDate(time, { zone }).toFormat(format, { locale: 'en-US' });
  });
}

function map(given: Argument[]): Apply | undefined {
  const mapped = new Map(given.map(([from, to]) => [toText(from), to]));
  const isSound = mapped.size > 0 && mapped.size === given.length && given.every((pair) => pair.length === 2);
  const isSingle = (value: unknown): boolean => !isRecord(value) && !Array.isArray(value);
  return isSound ? (value) => (isSingle(value) ? mapped.get(toText(value)) : undefined) : undefined;
}

export const FILTERS = new Map<string, Filter>(
  Object.entries({
    text: withoutArguments('text', 'anything', toText),
    json: withoutArguments('json', 'anything', stringifyExact),
    number: withoutArguments('number', 'a number', keepingNull(toNumber)),
    times: {
      prepare: times,
      usage: text('write it as times: 100', '写法如 times: 100'),
      needs: 'a number',
      cost: 8,
    },
    date: {
      prepare: date,
      usage: text(
        `write it as date: 'yyyy-MM-dd HH:mm:ss', with the letters ${[...DATE_TOKENS.keys()].join(' ')}`,
        `写法如 date: 'yyyy-MM-dd HH:mm:ss'，可用的字母有 ${[...DATE_TOKENS.keys()].join(' ')}`,
      ),
      needs: 'a time',
      cost: 150,
    },
    map: {
      prepare: map,
      usage: text(
        "write it as map: 'a' = 'A', 'b' = 'B', with each value once",
        "写法如 map: 'a' = 'A', 'b' = 'B'，每个值只写一次",
      ),
      needs: 'in the map',
      cost: 2,
      mayMiss: true,
    },
  }),
);

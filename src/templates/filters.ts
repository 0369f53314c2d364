// The filters that may follow a `|` in a reference.
import { DateTime } from 'luxon';
import { parseTime } from '../api/time.ts';
import { type Text, text } from '../base/text.ts';
import { isRecord, RawJson, stringifyExact, toText } from '../json/raw.ts';
import { type Decimal, decimalToJson, multiply, parseDecimal, round } from './decimal.ts';

/** `'a'`, or `'a' = 'b'`. */
export type Argument = [value: unknown, mapped?: unknown];

/** Returns undefined for a value that the filter cannot take. */
export type ApplyFilter = (value: unknown, zone: string) => unknown;

export interface Filter {
  /** Returns undefined for arguments that the filter cannot take. */
  prepare(args: Argument[]): ApplyFilter | undefined;
  usage: Text;
  /** What the value must be, for error messages. */
  needs: string;
  /** The cost in rendering steps. Looking up a key costs one. */
  cost: number;
  /** A value that the filter cannot take counts as missing, so that a later `??` applies. */
  allowsFallback?: boolean;
}

/** Java's date tokens, each with Luxon's equivalent. Only these pass, because Luxon interprets most other letters. */
const DATE_TOKENS = new Map([
  ...'yyyy yy MM M dd d HH H mm ss SSS x'.split(' ').map((token) => [token, token] as const),
  ['XXX', 'ZZ'],
  ['T', "'T'"],
]);

const MAX_PLACES = 20;

const withoutArguments = (name: string, needs: string, apply: ApplyFilter): Filter => ({
  prepare: (args) => (args.length === 0 ? apply : undefined),
  usage: text(`${name} takes no argument`, `${name} 不带参数`),
  needs,
  cost: 4,
});

const onlyArgument = (args: Argument[]): unknown =>
  args.length === 1 && args[0]?.length === 1 ? args[0][0] : undefined;

/** An empty field of a form stays empty. */
const keepEmpty =
  (apply: ApplyFilter): ApplyFilter =>
  (value, zone) =>
    value === null || value === '' ? null : apply(value, zone);

function toNumber(value: unknown): unknown {
  if (typeof value === 'number' || value instanceof RawJson) return value;
  const decimal = parseDecimal(value);
  return decimal && decimalToJson(decimal);
}

function calculate(operation: (decimal: Decimal) => Decimal): ApplyFilter {
  return keepEmpty((value) => {
    const decimal = parseDecimal(value);
    return decimal && decimalToJson(operation(decimal));
  });
}

function times(args: Argument[]): ApplyFilter | undefined {
  const factor = parseDecimal(onlyArgument(args));
  return factor && calculate((decimal) => multiply(decimal, factor));
}

function rounded(args: Argument[]): ApplyFilter | undefined {
  const places = args.length === 0 ? 0 : onlyArgument(args);
  if (typeof places !== 'number' || !Number.isInteger(places) || places < 0 || places > MAX_PLACES) return undefined;
  return calculate((decimal) => round(decimal, places));
}

function date(args: Argument[]): ApplyFilter | undefined {
  const written = onlyArgument(args);
  if (typeof written !== 'string' || !/^.{1,64}$/.test(written)) return undefined;
  const letters = /([a-z])\1*/gi;
  const bare = written.replaceAll("'T'", 'T');
  if (bare.includes("'") || !bare.match(letters)?.every((token) => DATE_TOKENS.has(token))) return undefined;
  const format = bare.replace(letters, (token) => DATE_TOKENS.get(token) ?? '');
  return keepEmpty((value, zone) => {
    const isTextOrNumber = typeof value === 'string' || typeof value === 'number' || value instanceof RawJson;
    const time = isTextOrNumber ? parseTime(value, zone) : undefined;
    return time && DateTime.fromJSDate(time, { zone }).toFormat(format, { locale: 'en-US' });
  });
}

function map(args: Argument[]): ApplyFilter | undefined {
  const mapped = new Map(args.map(([from, to]) => [toText(from), to]));
  const isValid = mapped.size > 0 && mapped.size === args.length && args.every((pair) => pair.length === 2);
  const isScalar = (value: unknown): boolean => !isRecord(value) && !Array.isArray(value);
  return isValid ? (value) => (isScalar(value) ? mapped.get(toText(value)) : undefined) : undefined;
}

export const FILTERS = new Map<string, Filter>(
  Object.entries({
    text: withoutArguments('text', 'anything', toText),
    json: withoutArguments('json', 'anything', stringifyExact),
    number: withoutArguments('number', 'a number', keepEmpty(toNumber)),
    times: {
      prepare: times,
      usage: text('write it as times: 100', '写法如 times: 100'),
      needs: 'a number',
      cost: 8,
    },
    round: {
      prepare: rounded,
      usage: text(
        'write it as round, or as round: 2, with up to 20 places',
        '写法如 round 或 round: 2，最多 20 位小数',
      ),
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
      allowsFallback: true,
    },
  }),
);

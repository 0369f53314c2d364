// Decimal arithmetic on digits, so that an amount never passes through a double.
import { RawJson } from '../json/raw.ts';

const MAX_DIGITS = 400;
const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i;
/** A number with thousands separators. `1,234` alone is not matched, because in many countries it is a fraction. */
const GROUPED = /^[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d*|(?:,\d{3}){2,})$/;

/** `units` divided by ten to the power of `scale`. */
export interface Decimal {
  units: bigint;
  scale: number;
}

/** Parses a number, or a string that holds one. */
export function parseDecimal(value: unknown): Decimal | undefined {
  if (typeof value !== 'string' && typeof value !== 'number' && !(value instanceof RawJson)) return undefined;
  if (String(value).length > MAX_DIGITS) return undefined;
  const written = String(value)
    .trim()
    .replace(/[＋-９]/g, (wide) => wide.normalize('NFKC'));
  const match = DECIMAL.exec(GROUPED.test(written) ? written.replaceAll(',', '') : written);
  if (!match) return undefined;
  const [, sign, whole, fraction = '', exponent = 0] = match;
  return { units: BigInt(`${sign}${whole}${fraction}`), scale: fraction.length - Number(exponent) };
}

export function add(a: Decimal, b: Decimal): Decimal {
  const scale = Math.max(a.scale, b.scale);
  return { units: round(a, scale).units + round(b, scale).units, scale };
}

/** Drops trailing zeros from the fraction, so 19.99 times 100 is 1999. */
export function multiply(a: Decimal, b: Decimal): Decimal {
  const [units, scale] = [a.units * b.units, a.scale + b.scale];
  if (units === 0n) return { units, scale: 0 };
  const digits = String(units);
  let zeros = 0;
  while (zeros < scale && digits.at(-1 - zeros) === '0') zeros += 1;
  return { units: BigInt(digits.slice(0, digits.length - zeros)), scale: scale - zeros };
}

export function decimalToJson({ units, scale }: Decimal): RawJson {
  if (scale <= 0) return new RawJson(String(units * 10n ** BigInt(-scale)));
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0');
  return new RawJson(`${units < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
}

/** Gives exactly `places` decimal places. Halves go away from zero. */
export function round({ units, scale }: Decimal, places: number): Decimal {
  if (scale <= places) return { units: units * 10n ** BigInt(places - scale), scale: places };
  const step = 10n ** BigInt(scale - places);
  return { units: (units + (units < 0n ? -step : step) / 2n) / step, scale: places };
}

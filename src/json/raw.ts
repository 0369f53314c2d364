import { mapValues } from '../base/collections.ts';

/** JSON text that is written out as it is: a stored event, or a number that a double would change. */
export class RawJson {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof RawJson);
}

/** Like `JSON.stringify`, but a `RawJson` or a bigint keeps its digits. */
export function stringifyExact(value: unknown): string {
  // Scanning the value and then calling `JSON.stringify` is several times as fast as writing it by hand.
  return mayHaveExactNumbers(value) ? stringifyByHand(value) : (JSON.stringify(value) ?? 'null');
}

function mayHaveExactNumbers(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint';
  if (value instanceof RawJson || 'toJSON' in value) return true;
  if (Array.isArray(value)) return value.some(mayHaveExactNumbers);
  for (const key in value) if (mayHaveExactNumbers((value as Record<string, unknown>)[key])) return true;
  return false;
}

function stringifyByHand(value: unknown): string {
  if (value instanceof RawJson || typeof value === 'bigint') return value.toString();
  if (Array.isArray(value)) return `[${Array.from(value, stringifyByHand).join(',')}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? 'null';
  if (typeof value.toJSON === 'function') return stringifyByHand(value.toJSON());
  let members = '';
  for (const key of Object.keys(value)) {
    const member = value[key];
    if (member !== undefined && typeof member !== 'function')
      members += `,${JSON.stringify(key)}:${stringifyByHand(member)}`;
  }
  return `{${members.slice(1)}}`;
}

/** The digits of a number that is written as an integer, with or without a fraction of zeros. */
export function integerDigits(value: RawJson | number): string | undefined {
  return /^(-?\d+)(\.0+)?$/.exec(String(value))?.[1];
}

/** A copy for the host's own code: an integer beyond 2^53 is a bigint, and other numbers are numbers. */
export function toPlain(value: unknown): unknown {
  if (value instanceof RawJson || typeof value === 'number') {
    const whole = integerDigits(value);
    return whole && !Number.isSafeInteger(Number(whole)) ? BigInt(whole) : Number(String(value));
  }
  if (Array.isArray(value)) return value.map(toPlain);
  return isRecord(value) ? mapValues(value, toPlain) : value;
}

/** Formats a value for people: a string as it is, null as nothing, and anything else as JSON. */
export function toText(value: unknown): string {
  return typeof value === 'string' ? value : value === null || value === undefined ? '' : stringifyExact(value);
}

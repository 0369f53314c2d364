import { hash } from 'node:crypto';
import { isRecord, RawJson } from './raw.ts';

/** Values that differ only in the order of their keys, or in trailing zeros of a fraction, get the same hash. */
export function hashJsonValue(value: unknown): string {
  return hash('sha256', toCanonicalJson(value), 'base64url').slice(0, 22);
}

function toCanonicalJson(value: unknown): string {
  if (value instanceof RawJson) return value.text.replace(/^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$/, '$1$2');
  if (Array.isArray(value)) return `[${value.map(toCanonicalJson).join()}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? 'null';
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${toCanonicalJson(value[key])}`).join()}}`;
}

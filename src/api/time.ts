import { DateTime, IANAZone } from 'luxon';
import { z } from 'zod';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { saying } from './validate.ts';

const DATE_ONLY = /^\d{4}-\d\d-\d\d$/;
// A space stands before the offset when its + was left unescaped in a query string.
const TIME = /^(?!0000)(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)(Z|[ +-]\d\d(?::?\d\d)?)?)?$/i;
const UTC_TIME = /^(?!0000)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

// An offset can push .NET's year 1, or a "never" of 9999, out of the years that PostgreSQL reads.
const EARLIEST = Date.parse('0001-01-01T00:00:00Z');
const LATEST = Date.parse('9999-12-31T23:59:59Z');

export function parseTime(written: string, zone: string): Date | undefined {
  // What JavaScript itself writes is by far the commonest form, and the quickest to read.
  if (UTC_TIME.test(written) && new Date(written).toJSON() === written) return new Date(written);
  const [, date, clock = '00:00', offset = ''] = TIME.exec(written.trim()) ?? [];
  if (!date) return undefined;
  const time = DateTime.fromISO(`${date}T${clock}${offset.replace(' ', '+')}`, { zone });
  return time.isValid ? new Date(Math.min(Math.max(time.toMillis(), EARLIEST), LATEST)) : undefined;
}

export const writtenTime = z
  .string()
  .refine(
    (written) => parseTime(written, 'UTC'),
    saying('must be ISO 8601, YYYY-MM-DD HH:mm:ss or YYYY-MM-DD', '须为 ISO 8601、YYYY-MM-DD HH:mm:ss 或 YYYY-MM-DD'),
  );

export const timeZone = z
  .string()
  .refine(
    (zone) => IANAZone.isValidZone(zone),
    saying('must be a time zone such as Asia/Shanghai', '须为时区名，如 Asia/Shanghai'),
  );

export const timeRange = { startAt: writtenTime.nullish(), endAt: writtenTime.nullish() };

export interface TimeRange {
  startAt?: Date;
  endAt?: Date;
}

/** Both ends are inclusive, and a date alone as the end means that whole day. */
export function parseRange(range: { startAt?: string | null; endAt?: string | null }, zone: string): TimeRange {
  const startAt = range.startAt ? parseTime(range.startAt, zone) : undefined;
  let endAt = range.endAt ? parseTime(range.endAt, zone) : undefined;
  if (endAt && DATE_ONLY.test(range.endAt?.trim() ?? '')) {
    endAt = DateTime.fromJSDate(endAt, { zone }).endOf('day').toJSDate();
  }
  if (startAt && endAt && startAt > endAt) throw invalidField('endAt', text('is before startAt', '早于 startAt'));
  return { startAt, endAt };
}

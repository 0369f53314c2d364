import { DateTime, FixedOffsetZone, IANAZone, type Zone } from 'luxon';
import { z } from 'zod';
import { invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { RawJson } from '../json/raw.ts';
import { addIssue, issueMessage } from './validate.ts';

const DATE_ONLY = /^\d{4}([-/])\d\d?\1\d\d?$/;
// A space stands before the offset when its + was left unescaped in a query string. Java adds the zone in brackets.
const TIME =
  /^(?!0000)(\d{4}([-/])\d\d?\2\d\d?)(?:[T ](\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(Z|[ +-]\d\d(?::?\d\d)?)?(?:\[([\w/+:-]{1,64})\])?)?$/i;
const YEAR_LAST = /^\d\d?[-/.]\d\d?[-/.]\d{2,4}\b/;
const UTC_TIME = /^(?!0000)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

// An offset can push .NET's year 1, or a "never" of 9999, out of the years that PostgreSQL reads.
const EARLIEST_MS = Date.parse('0001-01-01T00:00:00Z');
const LATEST_MS = Date.parse('9999-12-31T23:59:59Z');

/** As milliseconds this is in 1973, and as seconds in the year 5138. */
const MIN_EPOCH_MS = 1e11;
/** The year 2286. A larger number is more likely yyyyMMddHHmmss, or microseconds. */
const MAX_EPOCH_MS = 1e13;

export type TimeInput = string | number | RawJson;

export function parseTime(input: TimeInput, zone: string): Date | undefined {
  // The format of `Date.toJSON` is by far the most common, and the quickest to parse.
  if (typeof input === 'string' && UTC_TIME.test(input) && new Date(input).toJSON() === input) {
    return new Date(input);
  }
  const epoch = parseEpoch(input);
  if (epoch !== undefined) return epoch >= MIN_EPOCH_MS && epoch < MAX_EPOCH_MS ? new Date(epoch) : undefined;

  const [, date, , clock = '00:00', offset = '', ownZone] = TIME.exec(String(input).trim()) ?? [];
  if (!date) return undefined;
  const padded = `${date.replaceAll('/', '-')}T${clock}`.replace(/(?<=[-T])\d(?=[-T:])/g, '0$&');
  const inZone = !offset && ownZone ? findZone(ownZone.toLowerCase()) : zone;
  if (!inZone) return undefined;
  const time = DateTime.fromISO(padded + offset.replace(' ', '+'), { zone: inZone });
  return time.isValid ? new Date(Math.min(Math.max(time.toMillis(), EARLIEST_MS), LATEST_MS)) : undefined;
}

export function dependsOnZone(input: TimeInput): boolean {
  return parseTime(input, 'UTC')?.getTime() !== parseTime(input, 'UTC+1')?.getTime();
}

const knownZones = new Set<string>();

/** Luxon caches a large formatter forever for each spelling of a zone, so it gets only valid, lower-case names. */
function findZone(name: string): Zone | undefined {
  if (knownZones.has(name) || IANAZone.isValidZone(name)) {
    knownZones.add(name);
    return IANAZone.create(name);
  }
  return FixedOffsetZone.parseSpecifier(name) ?? undefined;
}

/** A string counts as an epoch only with 10 or 13 digits. Fourteen are more likely yyyyMMddHHmmss, and eight a date. */
function parseEpoch(input: TimeInput): number | undefined {
  return typeof input !== 'string' || /^(\d{10}|\d{13})$/.test(input) ? Number(String(input)) : undefined;
}

function describeInvalidTime(input: TimeInput): Text {
  const epoch = parseEpoch(input);
  if (epoch !== undefined && epoch < MIN_EPOCH_MS) {
    return text('looks like epoch seconds; give milliseconds', '像是以秒为单位的时间戳，请改用毫秒');
  }
  if (YEAR_LAST.test(String(input).trim())) {
    return text('has a day and month that could be swapped; put the year first', '日和月可能混淆，请把年份写在最前');
  }
  return text(
    'must be ISO 8601, YYYY-MM-DD HH:mm:ss, YYYY-MM-DD or epoch milliseconds',
    '须为 ISO 8601、YYYY-MM-DD HH:mm:ss、YYYY-MM-DD 或毫秒时间戳',
  );
}

export const timeInput = z
  .custom<string | number>()
  .superRefine((input: unknown, context) => {
    const mayBeTime = typeof input === 'string' || typeof input === 'number' || input instanceof RawJson;
    if (!mayBeTime || !parseTime(input, 'UTC')) addIssue(context, describeInvalidTime(mayBeTime ? input : ''));
  })
  .meta({ type: ['string', 'number'] });

export const timeZone = z
  .string()
  .refine(
    (zone) => IANAZone.isValidZone(zone),
    issueMessage('must be a time zone such as Asia/Shanghai', '须为时区名，如 Asia/Shanghai'),
  );

export const timeRange = { startAt: timeInput.nullish(), endAt: timeInput.nullish() };

export interface TimeRange {
  startAt?: Date;
  endAt?: Date;
}

/** Both ends are inclusive, and a date alone as the end means that whole day. */
export function parseRange(range: { startAt?: TimeInput | null; endAt?: TimeInput | null }, zone: string): TimeRange {
  const startAt = range.startAt ? parseTime(range.startAt, zone) : undefined;
  let endAt = range.endAt ? parseTime(range.endAt, zone) : undefined;
  if (endAt && DATE_ONLY.test(String(range.endAt).trim())) {
    endAt = DateTime.fromJSDate(endAt, { zone }).endOf('day').toJSDate();
  }
  if (startAt && endAt && startAt > endAt) throw invalidField('endAt', text('is before startAt', '早于 startAt'));
  return { startAt, endAt };
}

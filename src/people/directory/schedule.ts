// Works out when quiet hours end and when digests are due, from a policy and the bus's clock.
import { DateTime } from 'luxon';
import type { Channel } from './kinds.ts';
import type { Policy } from './policy.ts';

export interface Clock {
  now(): Date;
  /** For a policy that names no zone. */
  timeZone: string;
}

/** The first time after `from` at which the local time is `timeOfDay` (`HH:mm`). */
function nextOccurrence(from: DateTime, timeOfDay: string): DateTime {
  const [hour, minute] = timeOfDay.split(':').map(Number);
  const afterDays = (days: number): DateTime => from.plus({ days }).set({ hour, minute }).startOf('minute');
  return afterDays(0) > from ? afterDays(0) : afterDays(1);
}

/** The milliseconds until the quiet hours end for this channel, or 0 outside them. */
export function quietMsLeft({ quietHours: hours, timeZone }: Policy, channel: Channel, clock: Clock): number {
  if (!hours?.channels.includes(channel)) return 0;
  const local = DateTime.fromJSDate(clock.now(), { zone: hours.timeZone ?? timeZone ?? clock.timeZone });
  const [time, { start, end }] = [local.toISOTime()?.slice(0, 5) ?? '', hours];
  const isQuiet = start <= end ? time >= start && time < end : time >= start || time < end;
  return isQuiet ? nextOccurrence(local, end).toMillis() - local.toMillis() : 0;
}

export function localTime(time: Date, policy: Policy, clock: Clock): DateTime {
  return DateTime.fromJSDate(time, { zone: policy.timeZone ?? clock.timeZone });
}

export function nextDigestAt(policy: Policy, clock: Clock): Date {
  return nextOccurrence(localTime(clock.now(), policy, clock), policy.digestAt).toJSDate();
}

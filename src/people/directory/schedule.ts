// Works out when quiet hours end and when digests are due, from a policy, a recipient's preferences and the bus's clock.
import { DateTime } from 'luxon';
import { CHANNELS, type Channel } from './kinds.ts';
import type { Policy } from './policy.ts';
import type { Recipient } from './recipients.ts';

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

/** The milliseconds until the recipient's quiet hours end for this channel, or 0 outside them. */
export function quietMsLeft(policy: Policy, recipient: Recipient | undefined, channel: Channel, clock: Clock): number {
  const own = recipient?.preferences;
  const hours: Policy['quietHours'] = own?.quietHours
    ? { ...own.quietHours, channels: [...CHANNELS] }
    : policy.quietHours;
  if (!hours?.channels.includes(channel)) return 0;
  const zone = hours.timeZone ?? own?.timeZone ?? policy.timeZone ?? clock.timeZone;
  const local = DateTime.fromJSDate(clock.now(), { zone });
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

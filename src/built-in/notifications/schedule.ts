// When messages go: a policy's times of day, on the bus's clock.
import { DateTime } from 'luxon';
import { sql } from '../../db/sql.ts';
import type { Channel } from './kinds.ts';
import type { Policy } from './policy.ts';

export interface Clock {
  now(): Date;
  /** For a policy that names no zone. */
  timeZone: string;
}

/** The time of the last restore, until its recovery is ended. What fell due before it may have gone already. */
export const RECOVERING_SINCE = sql`(select restored_at from zenith_bus.installation where recovering)`;

/** The first time after `from` that the clock shows `HH:mm`. */
function next(from: DateTime, clock: string): DateTime {
  const [hour, minute] = clock.split(':').map(Number);
  const on = (days: number): DateTime => from.plus({ days }).set({ hour, minute }).startOf('minute');
  return on(0) > from ? on(0) : on(1);
}

/** How long the quiet hours still hold this channel; zero outside them. */
export function quietMsLeft({ quietHours: hours, timeZone }: Policy, channel: Channel, clock: Clock): number {
  if (!hours?.channels.includes(channel)) return 0;
  const local = DateTime.fromJSDate(clock.now(), { zone: hours.timeZone ?? timeZone ?? clock.timeZone });
  const [time, { start, end }] = [local.toISOTime()?.slice(0, 5) ?? '', hours];
  const isQuiet = start <= end ? time >= start && time < end : time >= start || time < end;
  return isQuiet ? next(local, end).toMillis() - local.toMillis() : 0;
}

export function localTime(time: Date, policy: Policy, clock: Clock): DateTime {
  return DateTime.fromJSDate(time, { zone: policy.timeZone ?? clock.timeZone });
}

export function nextDigestAt(policy: Policy, clock: Clock): Date {
  return next(localTime(clock.now(), policy, clock), policy.digestAt).toJSDate();
}

import dayjs from 'dayjs';
import { locale } from './language.ts';

export const EMPTY_VALUE = '—';

export function formatTime(time: string): string {
  return dayjs(time).format('YYYY-MM-DD HH:mm:ss');
}

/** The browser's zone, in which every time is shown, such as UTC+8. */
export function formatZone(time?: string): string {
  return `UTC${dayjs(time)
    .format('Z')
    .replace(/(?<=[+-])0|:00$/g, '')}`;
}

export function formatCount(count: number): string {
  return count.toLocaleString(locale);
}

export function formatDuration(ms: number | null): string {
  if (ms === null) return EMPTY_VALUE;
  const [size, unit] = (
    [
      [86_400_000, 'day'],
      [3_600_000, 'hour'],
      [60_000, 'minute'],
      [1_000, 'second'],
    ] as const
  ).find(([least]) => ms >= least) ?? [1, 'millisecond'];
  return (ms / size).toLocaleString(locale, { style: 'unit', unit, maximumFractionDigits: size === 1 ? 0 : 1 });
}

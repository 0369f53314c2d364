// What commands write to the terminal: logs, progress, and text from users.
import { pino } from 'pino';
import pretty from 'pino-pretty';
import type { Log } from '../base/log.ts';

/** JSON lines, or readable lines on a terminal. */
export function createLog(level: 'info' | 'warn', stream: NodeJS.WriteStream = process.stdout): Log {
  const options = {
    level,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  return pino(
    options,
    stream.isTTY ? pretty({ destination: stream, ignore: 'pid,hostname', singleLine: true }) : stream,
  );
}

/** Users' text must not be able to move the cursor or recolour the terminal. */
export function printable(content: string): string {
  return content.replace(/\p{Cc}+/gu, ' ');
}

const PROGRESS_INTERVAL_MS = 2_000;

/** Returns a function that prints progress on stderr at intervals, so a short command prints none. */
export function createProgressReporter(): (message: string) => void {
  let reportedAt = Date.now();
  return (message) => {
    if (Date.now() - reportedAt < PROGRESS_INTERVAL_MS) return;
    reportedAt = Date.now();
    console.error(`${message}…`);
  };
}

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

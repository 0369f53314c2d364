import { messageOf } from '../../base/errors.ts';

/** A fault stops work or risks data. A warning needs a look. */
export interface Finding {
  level: 'ok' | 'skipped' | 'warning' | 'fault';
  message: string;
  remedy?: string;
}

/** Runs one check, and prints what it finds under a subject. */
export type Report = (
  subject: string,
  check: () => Finding | Finding[] | Promise<Finding | Finding[]>,
) => Promise<void>;

export const ok = (message: string): Finding => ({ level: 'ok', message });
export const skipped = (message: string, remedy?: string): Finding => ({ level: 'skipped', message, remedy });
export const warning = (message: string, remedy: string): Finding => ({ level: 'warning', message, remedy });
export const fault = (message: string, remedy: string): Finding => ({ level: 'fault', message, remedy });

export function failedCheck(error: unknown): Finding {
  return fault(`Could not be checked: ${messageOf(error)}`, 'Remove that cause, and run the doctor again.');
}

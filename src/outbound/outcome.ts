// What a send can mean, and which HTTP status or network error means what.
import { codeOf, messageOf } from '../base/errors.ts';
import { AddressRefused } from './guard.ts';
import { isCertificateRefusal } from './tls-alerts.ts';

export type OutcomeKind =
  /** The other side has it. */
  | 'delivered'
  /** No byte of the request left. */
  | 'notSent'
  /** The other side said no, so nothing took effect. */
  | 'refused'
  /** It may have taken effect. */
  | 'unknown'
  /** Nothing took effect, and trying again cannot help until a person changes something. */
  | 'permanent'
  /** There is no longer anything to send. */
  | 'skipped'
  /** The worker gave the job back before it started. */
  | 'released';

export interface Outcome {
  kind: OutcomeKind;
  /** Stable, for grouping failures by cause. */
  errorCode?: string;
  errorMessage?: string;
  retryAfterMs?: number;
  /** Its cause has been fixed, so the next attempt need not back off. */
  retryAtOnce?: boolean;
  /** The other side would no longer drop a repeat, so a job that is in doubt must be parked. */
  isUnsafeToRepeat?: boolean;
  /** Whether this suggests that the receiver as a whole is down. Unset when it says nothing of the receiver. */
  blamesReceiver?: boolean;
  /** The failure counts against its own target, but not against the connector or host that the request went through. */
  sparesParent?: boolean;
  /** The failure concerns only the person or mailbox addressed, so it counts against the health of nothing. */
  concernsAddressee?: boolean;
  requestUrl?: string;
  requestHeaders?: Record<string, string>;
  responseStatus?: number;
  responseBody?: string;
  /** What a successful attempt made, for its job type's `onSettled`. */
  result?: string;
  /** The job's own transaction has written this to the ledger already. */
  recorded?: boolean;
}

/** The code of a 4xx with `X-Zenith-Retry: never`. */
export const FINAL_NO = 'receiver_refused';

export function failure(kind: OutcomeKind, errorCode: string, errorMessage: string): Outcome {
  return { kind, errorCode, errorMessage };
}

/** The other side works, but has no such person, number or mailbox. That is final for this addressee alone. */
export function badAddressee(errorCode: string, errorMessage: string): Outcome {
  return { ...failure('permanent', errorCode, errorMessage), blamesReceiver: false, concernsAddressee: true };
}

export function leaseInDoubt(): Outcome {
  return failure('released', 'lease_in_doubt', 'Not sent: the worker could not be sure that it still held the job');
}

/** For a 2xx whose body should say whether it succeeded, and could not be read. */
export function unreadableAnswer(): Outcome {
  return { ...failure('unknown', 'unreadable_reply', 'Sent, but the answer could not be read'), blamesReceiver: true };
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

export function outcomeOfStatus(status: number, retryAfter: string | undefined): Outcome {
  if (isSuccess(status)) return { kind: 'delivered', blamesReceiver: false };

  const retryAfterMs = parseRetryAfter(retryAfter);
  // A 5xx may follow a commit, and some receivers answer 302 or 303 after acting.
  const refused =
    (status >= 400 && status < 500 && status !== 408) ||
    [301, 307, 308].includes(status) ||
    (status === 503 && retryAfterMs !== undefined);
  const hint = status < 400 ? ' (redirects are never followed)' : '';
  return {
    ...failure(refused ? 'refused' : 'unknown', `http_${status}`, `The receiver answered HTTP ${status}${hint}`),
    retryAfterMs,
    blamesReceiver: !refused || status === 429 || status === 503,
  };
}

/** A failure with a code for the record. It is "not sent" or unknown by when it happens. */
export class SendError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** Most error codes can come before or after writing, so `started` decides. */
export function outcomeOfError(error: unknown, started: boolean): Outcome {
  if (error instanceof LeaseLost) return leaseInDoubt();
  if (error instanceof AddressRefused) return failure('permanent', 'address_refused', `Not sent: ${error.message}`);
  const code = codeOf(error) ?? 'network_error';
  // Under TLS 1.3 a certificate is refused after the request has been written, but the server has read none of it.
  const outcome = isCertificateRefusal(code)
    ? failure('notSent', code, 'Not sent: the server refused the client certificate, or wants one')
    : started
      ? failure('unknown', code, `Sent, but no answer came: ${messageOf(error)}`)
      : failure('notSent', code, `Not sent: ${messageOf(error)}`);
  return { ...outcome, blamesReceiver: true };
}

function parseRetryAfter(header: string | undefined): number | undefined {
  const value = header?.trim() ?? '';
  if (/^\d+$/.test(value)) return Number(value) * 1000;
  // Date.parse takes nearly anything, "-3" included; an HTTP date starts with the day's name.
  const delayMs = /^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)/.test(value) ? Date.parse(value) - Date.now() : Number.NaN;
  return Number.isNaN(delayMs) ? undefined : Math.max(delayMs, 0);
}

/** A failure in a job's own preparation, which therefore sent nothing. */
export class NotStarted extends Error {}

/** For what a job loads after it has begun to run, so that a failure there does not count as an unknown outcome. */
export function beforeSending<Result>(loading: Promise<Result>): Promise<Result> {
  return loading.catch((cause) => Promise.reject(new NotStarted('The job could not start', { cause })));
}

/** Stops work whose job may no longer be ours, such as a send whose `mayStart` said no. */
export class LeaseLost extends Error {}

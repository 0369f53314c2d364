// What an error from the database means.
import { BusError, codeOf, messageOf } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';

export const LOCK_NOT_AVAILABLE = '55P03';
export const DEADLOCK = '40P01';
const QUERY_CANCELED = '57014';

/** Connection failure, lack of resources, shutdown, a standby, or a transaction ended by timeout. */
const OUTAGE_STATES = /^(08|53|57P|58|25006|25P03|25P04)/;
export const DISK_FULL_CODES = ['53100', 'ENOSPC', 'EDQUOT'];
const UNTRUSTED_CERTIFICATE = /SELF_SIGNED|^UNABLE_TO_(VERIFY|GET_ISSUER)/;

export class DatabaseUnavailable extends BusError {
  constructor(override readonly cause: unknown) {
    super(503, 'database_unavailable', outageText(cause));
    this.message = `The database is unavailable: ${messageOf(cause)}${remedyFor(cause)}`;
  }
}

/** For any caller, so it says nothing of the database's address or name. */
function outageText(cause: unknown): Text {
  return DISK_FULL_CODES.includes(codeOf(cause) ?? '')
    ? text("The database's disk is full. Free some space, then try again.", '数据库所在磁盘已满，请释放空间后重试。')
    : text('The database is unavailable. Try again shortly.', '数据库暂时不可用，请稍后重试。');
}

/** Our driver checks the certificate under every sslmode that encrypts, where psql checks it only under verify-…. */
function remedyFor(cause: unknown): string {
  const code = codeOf(cause) ?? '';
  const unchecked = 'To encrypt without checking it, as psql does for sslmode=require, use sslmode=no-verify.';
  if (UNTRUSTED_CERTIFICATE.test(code)) {
    return `. To trust its certificate, add sslrootcert=/path/to/ca.pem to the database URL. ${unchecked}`;
  }
  return code === 'ERR_TLS_CERT_ALTNAME_INVALID' ? `. Connect by a name that its certificate has. ${unchecked}` : '';
}

export function isOutage(error: unknown): boolean {
  const fromServer = error instanceof Error && 'severity' in error;
  return !fromServer || OUTAGE_STATES.test(codeOf(error) ?? '');
}

/** The statement waited for another session, which says nothing against what it was writing. */
export function metLock(error: unknown): boolean {
  return [LOCK_NOT_AVAILABLE, DEADLOCK].includes(codeOf(error) ?? '');
}

/** Locks give up sooner, so a statement that ran out of time had too much to do. */
export function timedOut(error: unknown): boolean {
  return codeOf(error) === QUERY_CANCELED;
}

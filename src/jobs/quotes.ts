// What an attempt records may quote the form or a message, so only those who may see that get all of it.
import { type Caller, can } from '../api/caller.ts';

/** The errors whose message holds another system's words, or a value that an expression met. */
const QUOTING_ERRORS = /^(host_|handler_|receiver_|vendor_|smtp|filter_failed|unreadable_reply)/;

interface Recorded {
  errorCode?: string | null;
  errorMessage: string | null;
  requestUrl?: string | null;
  responseBody?: string | null;
}

export function seesQuotes(caller: Caller, { subscriptionId }: { subscriptionId?: number | null } = {}): boolean {
  return can(caller, 'workflow:event:view') || (Boolean(subscriptionId) && can(caller, 'workflow:event-delivery:view'));
}

/** A URL's path may be made from the form, and an answer may echo what was sent. */
export function withoutQuotes<Row extends Recorded>(row: Row): Row {
  return {
    ...row,
    errorMessage: QUOTING_ERRORS.test(row.errorCode ?? '') ? null : row.errorMessage,
    requestUrl: row.requestUrl?.replace(/(?<=\/\/[^/?]*)[/?].+/s, '/…') ?? null,
    responseBody: null,
  };
}

/** For a job, or a cluster of them. */
export function shownTo<Row extends Recorded & { subscriptionId?: number | null }>(caller: Caller, row: Row): Row {
  return seesQuotes(caller, row) ? row : withoutQuotes(row);
}

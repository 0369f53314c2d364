// Which entries of a history a sheet shows, and what it thereby claims.
import type { Entry } from '../approvals/history.ts';
import { hashJsonValue } from '../json/canonical.ts';

/**
 * The history up to one ending, with the cc entries that follow it and its round's own task entries. Undefined if the
 * ending only repeats the one before.
 */
export function entriesOfSheet<Each extends Entry>(entries: Each[], eventSeq: number): Each[] | undefined {
  const at = entries.findIndex(({ action, id }) => action === 'finished' && id === eventSeq);
  if (at < 0) return undefined;
  const belongs = ({ action, round, seq, taskId }: Each): boolean =>
    action === 'copied' ||
    (taskId !== undefined &&
      round === entries[at]?.round &&
      (seq < eventSeq || action === 'approved' || action === 'rejected'));
  const next = entries.findIndex((entry, index) => index > at && !belongs(entry));
  return next < 0 ? entries : entries.slice(0, next);
}

/** A hash of who submitted and who decided, on which form. A name, a comment or a later cc does not change it. */
export function digestOf(entries: Entry[]): string {
  const claims = entries
    .filter(({ action }) => ['submitted', 'resubmitted', 'approved', 'rejected', 'finished'].includes(action))
    .map(({ action, taskId, user, form, isFormInDoubt }) =>
      JSON.stringify([action, taskId, user?.id, isFormInDoubt || form]),
    );
  return hashJsonValue(claims.sort());
}

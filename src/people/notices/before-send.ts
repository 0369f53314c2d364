// A message to a recipient may wait for hours, so it is checked against the current task, recipient and policy just
// before each attempt.

import { isHeldBy } from '../../approvals/offers.ts';
import { readTask } from '../../approvals/rows.ts';
import type { ConnectorRow } from '../../connectors/connector.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { makeDue } from '../../jobs/edit.ts';
import type { ClaimedJob } from '../../jobs/job.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import { readPolicy } from '../directory/policy.ts';
import { readRecipients } from '../directory/recipients.ts';
import { quietMsLeft } from '../directory/schedule.ts';
import { MESSAGE_JOB, type MessagePayload, type ReadyMessage } from '../messages.ts';
import { findAddress, findOptOut, missingAddressReason, REASONS, type Reason } from './channels.ts';
import { readDigest } from './digests.ts';
import type { Addressee, NotifyDeps } from './notice.ts';

export function skipMessage(reason: Reason): Outcome {
  return failure('skipped', reason, `Not sent: ${REASONS[reason].en}`);
}

export async function checkBeforeSend(
  db: Queryable,
  deps: NotifyDeps,
  job: ClaimedJob,
  connector: ConnectorRow,
): Promise<ReadyMessage | Outcome> {
  const { message, addressee } = job.payload as Required<MessagePayload<Addressee>>;
  const { userId, kind, channel, offer } = addressee;
  const user = { tenantId: job.tenantId, userId };
  if (offer) {
    const task = await readTask(db, { ...offer, tenantId: job.tenantId });
    if (!isHeldBy(task, offer.userId, offer.seq)) return skipMessage('task_moved');
  }

  const [recipient] = (await readRecipients(db, [user])).values();
  if (!recipient) return skipMessage('recipient_deleted');
  const optOut = findOptOut(channel, kind, recipient);
  if (optOut) return skipMessage(optOut);
  const to = findAddress(channel, recipient);
  if (!to) return skipMessage(missingAddressReason(channel));

  const policy = await readPolicy(db, job.tenantId);
  // A chat id is valid at only one vendor. At another it may belong to somebody else.
  if (channel === 'chat' && policy.chatConnectorId !== connector.id) return skipMessage('connector_changed');
  const retryAfterMs = quietMsLeft(policy, recipient, channel, deps);
  if (retryAfterMs > 0) return { ...failure('released', 'quiet_hours', REASONS.quiet_hours.en), retryAfterMs };

  const current = kind === 'digest' ? await readDigest(db, user, recipient.locale ?? policy.locale) : message;
  return current ? { message: { ...current, to } } : skipMessage('nothing_pending');
}

/**
 * Makes the held messages of a tenant, or of one of its users, due at once, after their quiet hours have changed. A
 * message that the new quiet hours cover is held again when it is checked.
 */
export function releaseHeldMessages(tx: Writable, tenantId: string, userId?: string): Promise<void> {
  const isTheirs = userId === undefined ? sql`true` : sql`payload -> 'addressee' ->> 'userId' = ${userId}`;
  // A job that waits after a failed attempt keeps its backoff.
  return makeDue(tx, MESSAGE_JOB, tenantId, sql`(attempt_count = 0 or error_code = 'quiet_hours') and ${isTheirs}`);
}

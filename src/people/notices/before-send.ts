// A message to a recipient may wait for hours, so it is checked against the current task, recipient and policy just
// before each attempt.
import { isHeldBy } from '../../approvals/offers.ts';
import { readTask } from '../../approvals/rows.ts';
import type { ConnectorRow } from '../../connectors/connector.ts';
import type { Database, Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { makeDue } from '../../jobs/edit.ts';
import type { ClaimedJob } from '../../jobs/job.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import { saveReceipts, storeChatMessage } from '../chat/sending.ts';
import { readPolicy } from '../directory/policy.ts';
import { readRecipients } from '../directory/recipients.ts';
import { quietMsLeft } from '../directory/schedule.ts';
import { MESSAGE_JOB, type MessagePayload, type ReadyMessage, type RecipientMessageHooks } from '../messages.ts';
import { findAddress, findOptOut, missingAddressReason, REASONS, type Reason } from './channels.ts';
import { readDigest } from './digests.ts';
import type { Addressee, NotifyDeps } from './notice.ts';

export function recipientMessageHooks(db: Database, deps: NotifyDeps): RecipientMessageHooks {
  return { check: (job, connector) => checkBeforeSend(db, deps, job, connector), onSettled: saveReceipts };
}

function skip(reason: Reason): Outcome {
  return failure('skipped', reason, `Not sent: ${REASONS[reason].en}`);
}

async function checkBeforeSend(
  db: Database,
  deps: NotifyDeps,
  job: ClaimedJob,
  connector: ConnectorRow,
): Promise<ReadyMessage | Outcome> {
  const { message, addressee } = job.payload as Required<MessagePayload<Addressee>>;
  const { userId, kind, channel, offer } = addressee;
  const user = { tenantId: job.tenantId, userId };
  if (offer) {
    const task = await readTask(db, { ...offer, tenantId: job.tenantId });
    if (!isHeldBy(task, offer.userId, offer.seq)) return skip('task_moved');
  }

  const [recipient] = (await readRecipients(db, [user])).values();
  if (!recipient) return skip('recipient_deleted');
  const optOut = findOptOut(channel, kind, recipient);
  if (optOut) return skip(optOut);
  const to = findAddress(channel, recipient);
  if (!to) return skip(missingAddressReason(channel));

  const policy = await readPolicy(db, job.tenantId);
  // A chat id is valid at only one vendor. At another it may belong to somebody else.
  if (channel === 'chat' && policy.chatConnectorId !== connector.id) return skip('connector_changed');
  const retryAfterMs = quietMsLeft(policy, channel, deps);
  if (retryAfterMs > 0) return { ...failure('released', 'quiet_hours', REASONS.quiet_hours.en), retryAfterMs };

  if (channel === 'chat') {
    return db.transaction(async (tx) => {
      // The recipient is locked, so that an erasure either finds the message stored here or prevents it from being
      // stored.
      const locked = await tx.query(sql`
        select user_id from zenith_bus.recipients where tenant_id = ${job.tenantId} and user_id = ${userId} for key share`);
      if (locked.length === 0) return skip('recipient_deleted');
      return (await storeChatMessage(tx, job, connector, to, deps)) ?? skip('task_moved');
    });
  }
  const current = kind === 'digest' ? await readDigest(db, user, recipient.locale ?? policy.locale) : message;
  return current ? { message: { ...current, to } } : skip('nothing_pending');
}

/**
 * Makes a tenant's held messages due at once, after its quiet hours have changed. A message that the new quiet hours
 * cover is held again when it is checked.
 */
export function releaseHeldMessages(tx: Writable, tenantId: string): Promise<void> {
  // A job that waits after a failed attempt keeps its backoff.
  return makeDue(tx, MESSAGE_JOB, tenantId, sql`(attempt_count = 0 or error_code = 'quiet_hours')`);
}

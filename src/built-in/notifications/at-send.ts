// A message to a person may wait for hours. When it is about to go, it is checked against how things are by then.
import type { ConnectorRow } from '../../connectors/connector.ts';
import type { Database, Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { isHeldBy } from '../../events/task-changes.ts';
import { readCopies } from '../../events/tasks.ts';
import { IS_IN_THAT_LINE, LINES } from '../../jobs/conditions.ts';
import type { ClaimedJob } from '../../jobs/job.ts';
import { MESSAGE_JOB, type MessagePayload, type PersonalMessages, type ReadyMessage } from '../../messages/send.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import { saveReceipts, storeChatMessage } from '../chat-apps/sending.ts';
import { readRecipients } from '../recipients/recipients.ts';
import { addressOf, REASONS, type Reason, whyNoAddress, whyUnwanted } from './channels.ts';
import { readDigest } from './digests.ts';
import type { Addressee } from './notice.ts';
import type { NotifyDeps } from './notify.ts';
import { readPolicy } from './policy.ts';
import { quietMsLeft } from './schedule.ts';

export function personalMessages(db: Database, deps: NotifyDeps): PersonalMessages {
  return { check: (job, connector) => check(db, deps, job, connector), onSettled: saveReceipts };
}

function skip(reason: Reason): Outcome {
  return failure('skipped', reason, `Not sent: ${REASONS[reason].en}`);
}

async function check(
  db: Database,
  deps: NotifyDeps,
  job: ClaimedJob,
  connector: ConnectorRow,
): Promise<ReadyMessage | Outcome> {
  const { message, addressee } = job.payload as Required<MessagePayload<Addressee>>;
  const { userId, kind, channel, offer } = addressee;
  const user = { tenantId: job.tenantId, userId };
  if (offer) {
    const [task] = await readCopies(db, [{ ...offer, tenantId: job.tenantId }]);
    if (!isHeldBy(task, offer.userId, offer.seq)) return skip('task_moved');
  }

  const [recipient] = (await readRecipients(db, [user])).values();
  if (!recipient) return skip('recipient_deleted');
  const unwanted = whyUnwanted(channel, kind, recipient);
  if (unwanted) return skip(unwanted);
  const to = addressOf(channel, recipient);
  if (!to) return skip(whyNoAddress(channel));

  const policy = await readPolicy(db, job.tenantId);
  // A chat id means somebody else, or nobody, at another vendor.
  if (channel === 'chat' && policy.chatConnectorId !== connector.id) return skip('connector_changed');
  const retryAfterMs = quietMsLeft(policy, channel, deps);
  if (retryAfterMs > 0) return { ...failure('released', 'quiet_hours', REASONS.quiet_hours.en), retryAfterMs };

  if (channel === 'chat') {
    return db.transaction(async (tx) => {
      // Locked, so that an erasure either finds the message that is stored here, or keeps it from being stored.
      const kept = await tx.query(sql`
        select user_id from zenith_bus.recipients where tenant_id = ${job.tenantId} and user_id = ${userId} for key share`);
      if (kept.length === 0) return skip('recipient_deleted');
      return (await storeChatMessage(tx, job, connector, to, deps)) ?? skip('task_moved');
    });
  }
  const current = kind === 'digest' ? await readDigest(db, user, recipient.locale ?? policy.locale) : message;
  return current ? { message: { ...current, to } } : skip('nothing_pending');
}

/** For a change of the quiet hours. A message that the new ones cover is held again when it is checked. */
export async function releaseHeldMessages(tx: Writable, tenantId: string): Promise<void> {
  await tx.query(sql`
    update zenith_bus.workflow_jobs set run_at = now(), scheduled_at = now()
    where id = any (array(
      select id from ${LINES}, lateral (
        select id from zenith_bus.workflow_jobs
        where ${IS_IN_THAT_LINE} and run_at > now() and (attempt_count = 0 or error_code = 'quiet_hours')
        for no key update skip locked) held
      where line.job_type = ${MESSAGE_JOB} and line.tenant_id = ${tenantId}))`);
  tx.signal(MESSAGE_JOB);
}

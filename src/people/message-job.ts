// The message_send job. A message to a person is checked first, and one for a chat app is then stored with its card.

import { unique } from '../base/collections.ts';
import { chatRulesOf } from '../connectors/chat-apps/apps.ts';
import type { ConnectorRow } from '../connectors/connector.ts';
import { connectorDeletedOutcome, readConnectors } from '../connectors/connector.ts';
import { sendMessage } from '../connectors/destination.ts';
import type { Destinations } from '../connectors/destinations.ts';
import type { Database, Queryable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { milliseconds, sql } from '../db/sql.ts';
import type { ClaimedJob, Job, JobType } from '../jobs/job.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { beforeSending, failure } from '../outbound/outcome.ts';
import { saveReceipts, storeChatMessage } from './chat/sending.ts';
import type { MessagePayload, ReadyMessage } from './messages.ts';
import { MESSAGE_JOB } from './messages.ts';
import { checkBeforeSend } from './notices/before-send.ts';
import type { NotifyDeps } from './notices/notice.ts';

/**
 * A message is repeated only in this part of the vendor's deduplication window, so that a slow request still arrives
 * within the window.
 */
const SAFE_WINDOW_FRACTION = 0.9;

export function messageJobType(db: Database, destinations: Destinations, deps: NotifyDeps): JobType {
  const readPayload = (job: Job): MessagePayload => job.payload as MessagePayload;

  async function prepareMessage(job: ClaimedJob, connector: ConnectorRow): Promise<ReadyMessage | Outcome> {
    if (job.unknownThisGeneration && !(await isStillDeduplicated(db, job, connector))) {
      const reason = 'Not sent: an earlier attempt may have arrived, and the vendor would no longer drop a repeat';
      return { ...failure('permanent', 'earlier_attempt_unknown', reason), isUnsafeToRepeat: true };
    }
    if (!readPayload(job).addressee) return readPayload(job);
    const checked = await checkBeforeSend(db, deps, job, connector);
    if ('kind' in checked || connector.kind !== 'chatApp') return checked;
    return db.transaction((tx) => storeChatMessage(tx, job, connector, checked.message.to ?? '', deps));
  }

  return {
    name: MESSAGE_JOB,
    pool: 'sends',
    async prepare(jobs) {
      const rows = await readConnectors(db, unique(jobs.map((job) => readPayload(job).connectorId)));
      return async (job, mayStart) => {
        const row = rows.get(readPayload(job).connectorId);
        if (!row) return connectorDeletedOutcome();
        const ready = await beforeSending(prepareMessage(job, row));
        if ('kind' in ready) return ready;
        const attempt = { operationKey: ready.key ?? job.operationKey, mayStart };
        return destinations.useFor(job.tenantId, row, (destination) =>
          sendMessage(destination, ready.message, attempt),
        );
      };
    },
    onSettled: saveReceipts,
  };
}

/**
 * Whether the vendor would still drop a repeat. False for a job that a restore put in doubt, because it has no earlier
 * attempt to measure from. `between` also rules out an attempt in the future, after the clock has been set back.
 */
async function isStillDeduplicated(db: Queryable, job: ClaimedJob, connector: ConnectorRow): Promise<boolean> {
  const windowMs = Math.floor((chatRulesOf(connector)?.deduplicatesForMs ?? 0) * SAFE_WINDOW_FRACTION);
  const { isRecent } = await one<{ isRecent: boolean | null }>(
    db,
    sql`select min(started_at) between now() - ${milliseconds(windowMs)} and now() as is_recent from zenith_bus.attempts
        where job_id = ${job.id} and generation = ${job.generation} and status = 'failed'`,
  );
  return isRecent === true;
}

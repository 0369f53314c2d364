// The message_send job: one email, SMS, direct message or bot card, through a connector.

import { unique } from '../base/collections.ts';
import { type ConnectorRow, connectorDeletedOutcome, connectorGate, readConnectors } from '../connectors/connector.ts';
import { sendMessage } from '../connectors/destination.ts';
import type { Destinations } from '../connectors/destinations.ts';
import type { Message } from '../connectors/message.ts';
import { getConnectorType, isKnownConnectorType } from '../connectors/types.ts';
import { one, type Queryable, type Writable } from '../db/database.ts';
import { milliseconds, sql } from '../db/sql.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';
import type { ClaimedJob, Job, JobType, SettledJob } from '../jobs/job.ts';
import { beforeSending, failure, type Outcome } from '../outbound/outcome.ts';

export const MESSAGE_JOB = 'message_send';
/** For each connector. Mail servers in particular refuse a client that opens many connections. */
export const MAX_IN_FLIGHT = 8;
/**
 * A message is repeated only in this part of the vendor's deduplication window, so that a slow request still arrives
 * within the window.
 */
const SAFE_WINDOW_FRACTION = 0.9;

export interface MessagePayload<Addressee = unknown> {
  connectorId: number;
  message: Message;
  /** Set for a message to one recipient, whose address is looked up just before each attempt. */
  addressee?: Addressee;
}

export type NewMessage = MessagePayload &
  Pick<NewJob, 'tenantId' | 'eventSeq' | 'idempotencyKey' | 'delayMs' | 'keySource' | 'doubt'>;

export interface ReadyMessage {
  message: Message;
  /** Sent instead of the job's operation key. */
  key?: string;
}

/** The steps that only a message to one recipient needs. They are passed in, because they belong to a higher layer. */
export interface RecipientMessageHooks {
  /** Returns the message to send now, or an outcome that says why it is not sent. */
  check(job: ClaimedJob, connector: ConnectorRow): Promise<ReadyMessage | Outcome>;
  onSettled(tx: Writable, settled: SettledJob[]): Promise<void>;
}

export async function enqueueMessages(tx: Writable, messages: NewMessage[]): Promise<void> {
  const gateKey = (connectorId: number): string => `messages:${connectorId}`;
  const ids = unique(messages.map((message) => message.connectorId));
  const connectors = await readConnectors(tx, ids);
  for (const id of ids) {
    const type = connectors.get(id)?.type ?? '';
    await ensureGate(tx, {
      key: gateKey(id),
      queue: MESSAGE_JOB,
      parent: connectorGate(id),
      maxConcurrency: MAX_IN_FLIGHT,
      repeat: isKnownConnectorType(type) && getConnectorType({ type }).deduplicatesForMs ? 'deduplicated' : 'unsafe',
    });
  }
  await enqueueJobs(
    tx,
    messages.map(({ connectorId, message, addressee, ...job }) => ({
      ...job,
      jobType: MESSAGE_JOB,
      gate: gateKey(connectorId),
      payload: { connectorId, message, addressee },
    })),
  );
}

export function messageJobType(db: Queryable, destinations: Destinations, hooks: RecipientMessageHooks): JobType {
  const readPayload = (job: Job): MessagePayload => job.payload as MessagePayload;

  async function prepareMessage(job: ClaimedJob, connector: ConnectorRow): Promise<ReadyMessage | Outcome> {
    if (job.unknownThisGeneration && !(await isStillDeduplicated(db, job, connector))) {
      const reason = 'Not sent: an earlier attempt may have arrived, and the vendor would no longer drop a repeat';
      return { ...failure('permanent', 'earlier_attempt_unknown', reason), isUnsafeToRepeat: true };
    }
    return readPayload(job).addressee ? hooks.check(job, connector) : readPayload(job);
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
    onSettled: hooks.onSettled,
  };
}

/**
 * Whether the vendor would still drop a repeat. False for a job that a restore put in doubt, because it has no earlier
 * attempt to measure from. `between` also rules out an attempt in the future, after the clock has been set back.
 */
async function isStillDeduplicated(db: Queryable, job: ClaimedJob, connector: ConnectorRow): Promise<boolean> {
  const windowMs = Math.floor((getConnectorType(connector).deduplicatesForMs ?? 0) * SAFE_WINDOW_FRACTION);
  const { isRecent } = await one<{ isRecent: boolean | null }>(
    db,
    sql`select min(started_at) between now() - ${milliseconds(windowMs)} and now() as is_recent from zenith_bus.attempts
        where job_id = ${job.id} and generation = ${job.generation} and status = 'failed'`,
  );
  return isRecent === true;
}

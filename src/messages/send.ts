// The message_send job: one email, SMS or bot card, through a connector.

import { unique } from '../base/collections.ts';
import {
  connectorDeleted,
  connectorGate,
  connectorNotShared,
  credentialsUnreadable,
  isUsableBy,
  openConnector,
  readConnectors,
} from '../connectors/connector.ts';
import type { Message } from '../connectors/message.ts';
import { typeOf } from '../connectors/types.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';
import type { Job, JobType } from '../jobs/job.ts';
import type { HttpClient } from '../outbound/http.ts';
import type { Cipher } from '../secrets/cipher.ts';

/** Mail servers in particular turn away a client that opens many connections. */
const MAX_IN_FLIGHT = 8;

interface Payload {
  connectorId: number;
  message: Message;
}

export type NewMessage = Payload &
  Pick<NewJob, 'tenantId' | 'eventSeq' | 'idempotencyKey' | 'delayMs' | 'keySource' | 'doubt'>;

export async function enqueueMessages(tx: Writable, messages: NewMessage[]): Promise<void> {
  const gateOf = (connectorId: number): string => `messages:${connectorId}`;
  for (const id of unique(messages.map((message) => message.connectorId))) {
    await ensureGate(tx, {
      key: gateOf(id),
      queue: 'message_send',
      parent: connectorGate(id),
      maxConcurrency: MAX_IN_FLIGHT,
    });
  }
  await enqueueJobs(
    tx,
    messages.map(({ connectorId, message, ...job }) => ({
      ...job,
      jobType: 'message_send',
      gate: gateOf(connectorId),
      payload: { connectorId, message },
    })),
  );
}

export function messageJobType(db: Queryable, cipher: Cipher, http: HttpClient): JobType {
  const payloadOf = (job: Job): Payload => job.payload as Payload;
  return {
    name: 'message_send',
    pool: 'sends',
    async prepare(jobs) {
      const rows = await readConnectors(db, unique(jobs.map((job) => payloadOf(job).connectorId)));
      return async (job, mayStart) => {
        const { connectorId, message } = payloadOf(job);
        const row = rows.get(connectorId);
        if (!row) return connectorDeleted();
        if (!isUsableBy(row, job.tenantId)) return connectorNotShared();
        const connector = openConnector(row, cipher);
        if (!connector) return credentialsUnreadable();
        const outcome = await typeOf(row).send(http, connector, message, { operationKey: job.operationKey, mayStart });
        return row.tenantId === job.tenantId ? outcome : { ...outcome, responseBody: undefined };
      };
    },
  };
}

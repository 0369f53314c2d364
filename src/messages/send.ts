// The message_send job: one email, SMS or bot card, through a connector.

import { unique } from '../base/collections.ts';
import { connectorDeleted, connectorGate, readConnectors } from '../connectors/connector.ts';
import { tell } from '../connectors/destination.ts';
import type { Destinations } from '../connectors/destinations.ts';
import type { Message } from '../connectors/message.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';
import type { Job, JobType } from '../jobs/job.ts';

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

export function messageJobType(db: Queryable, destinations: Destinations): JobType {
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
        const attempt = { operationKey: job.operationKey, mayStart };
        return destinations.useFor(job.tenantId, row, (destination) => tell(destination, message, attempt));
      };
    },
  };
}

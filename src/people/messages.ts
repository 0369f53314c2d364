// Makes message_send jobs, each for one email, SMS, direct message or bot card. message-job.ts runs them.

import { unique } from '../base/collections.ts';
import { chatRulesOf } from '../connectors/chat-apps/apps.ts';
import { connectorGate, readConnectors } from '../connectors/connector.ts';
import type { Message } from '../connectors/message.ts';
import type { Writable } from '../db/database.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';

export const MESSAGE_JOB = 'message_send';
/** For each connector. Mail servers in particular refuse a client that opens many connections. */
export const MAX_IN_FLIGHT = 8;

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

export async function enqueueMessages(tx: Writable, messages: NewMessage[]): Promise<void> {
  const gateKey = (connectorId: number): string => `messages:${connectorId}`;
  const ids = unique(messages.map((message) => message.connectorId));
  const connectors = await readConnectors(tx, ids);
  for (const id of ids) {
    await ensureGate(tx, {
      key: gateKey(id),
      queue: MESSAGE_JOB,
      parent: connectorGate(id),
      maxConcurrency: MAX_IN_FLIGHT,
      repeat: chatRulesOf(connectors.get(id))?.deduplicatesForMs ? 'deduplicated' : 'unsafe',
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

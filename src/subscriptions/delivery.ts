import { unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { JobType } from '../jobs/job.ts';
import { failure } from '../outbound/outcome.ts';
import type { Delivery, Sender } from './sender.ts';

type Payload = Pick<Delivery, 'eventId' | 'type' | 'body'>;

export function deliveryJobType(db: Queryable, sender: Sender): JobType {
  return {
    name: 'webhook_delivery',
    pool: 'sends',
    async prepare(jobs) {
      const [receivers, payloads] = await Promise.all([
        sender.readReceivers(unique(jobs.map((job) => job.subscriptionId ?? 0))),
        readPayloads(db, unique(jobs.map((job) => job.eventSeq ?? 0))),
      ]);
      return async (job, mayStart) => {
        const receiver = receivers.get(job.subscriptionId ?? 0);
        const payload = payloads.get(job.eventSeq ?? 0);
        if (!receiver || receiver.subscription.deletedAt) {
          return failure('skipped', 'subscription_deleted', 'Not sent: the subscription has been deleted');
        }
        if (!receiver.subscription.enabled) {
          return failure('skipped', 'subscription_disabled', 'Not sent: the subscription is disabled');
        }
        if (!payload) return failure('permanent', 'event_missing', 'Not sent: the event is not stored');
        const { id: jobId, attempt, operationKey } = job;
        return sender.deliver(receiver, { ...payload, jobId, attempt, operationKey, mayStart });
      };
    },
  };
}

/** Each body is read and encoded once, however many subscriptions get it. */
async function readPayloads(db: Queryable, seqs: number[]): Promise<Map<number, Payload>> {
  const rows = await db.query<{ seq: number; eventId: string; type: string; body: string }>(
    sql`select seq, event_id, type, body from zenith_bus.events where seq = any (${seqs})`,
  );
  return new Map(rows.map(({ seq, eventId, type, body }) => [seq, { eventId, type, body: Buffer.from(body) }]));
}

import { enqueueJobs } from '../../jobs/enqueue.ts';
import type { Subscriber } from '../subscriber.ts';

export const archiveSubscriber: Subscriber = {
  name: 'archive',
  wants: ({ type, settings }) =>
    (type === 'instance.approved' || type === 'instance.rejected') && settings.print?.autoArchive === true,
  async write(tx, events) {
    await enqueueJobs(
      tx,
      events.map(({ tenantId, seq }) => ({
        jobType: 'print_archive',
        gate: 'print_archive',
        tenantId,
        eventSeq: seq,
        idempotencyKey: 'archive',
      })),
    );
  },
};

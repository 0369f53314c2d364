// The archive subscriber and its print_archive job, which make a sheet each time that an instance is approved or
// rejected, if its definition asks for one.

import type { News } from '../approvals/news.ts';
import { withRoomForHistory } from '../approvals/store.ts';
import type { Subscriber } from '../approvals/subscriber.ts';
import type { Budget } from '../base/budget.ts';
import { codeOf } from '../base/errors.ts';
import type { Queryable } from '../db/database.ts';
import { enqueueJobs } from '../jobs/enqueue.ts';
import type { JobType } from '../jobs/job.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import { MAX_PAGES, TOO_MANY_PAGES } from './limits.ts';
import { type ArchiveOptions, makeSheet } from './make-sheet.ts';

const ARCHIVE_JOB = 'print_archive';
/** An engine may publish a result just before the decision that led to it. */
const LATE_DECISION_MS = 2_000;

/** The `seq` of the result that is due a sheet: the news' own, or one that the news may correct or was first asked for by. */
function findEnding({ type, seq, settings, approval, repair, changes }: News): number | undefined {
  if (settings.print?.autoArchive !== true) return undefined;
  if (type === 'instance.approved' || type === 'instance.rejected') return seq;
  return repair || (changes.length > 0 && (type === 'task.approved' || type === 'task.rejected'))
    ? approval.finishedSeq
    : undefined;
}

export const archiveSubscriber: Subscriber = {
  name: 'archive',
  wants: (news) => findEnding(news) !== undefined,
  async write(tx, all) {
    const jobs = all.map((news) => ({
      jobType: ARCHIVE_JOB,
      gate: ARCHIVE_JOB,
      tenantId: news.tenantId,
      eventSeq: news.eventSeq,
      idempotencyKey: 'archive',
      doubt: undefined,
      payload: { instanceId: news.instanceId, seq: findEnding(news) },
    }));
    await enqueueJobs(tx, jobs);
  },
};

export function archiveJobType(db: Queryable, budget: Budget, options: ArchiveOptions): JobType {
  return {
    name: ARCHIVE_JOB,
    pool: 'archives',
    queues: () => ['workflow-print-archive'],
    prepare: async () => async (job) => {
      const { instanceId, seq } = job.payload as { instanceId: string; seq: number };
      const key = { tenantId: job.tenantId, instanceId };
      const make = (): Promise<Outcome> =>
        makeSheet(db, options, key, seq, job.attemptCount === 1 ? LATE_DECISION_MS : 0);
      return withRoomForHistory(db, budget, key, make).catch(failIfTooLarge);
    },
  };
}

function failIfTooLarge(error: unknown): Outcome {
  if (codeOf(error) === TOO_MANY_PAGES) {
    return failure(
      'permanent',
      'too_large',
      `An approval sheet may have at most ${MAX_PAGES.toLocaleString('en')} pages`,
    );
  }
  throw error;
}

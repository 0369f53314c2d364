// The archive subscriber and its print_archive job, which make a sheet each time that an instance is approved or
// rejected, if its definition asks for one.

import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Budget } from '../../base/budget.ts';
import { BusError, codeOf } from '../../base/errors.ts';
import { nextSlice } from '../../base/event-loop.ts';
import { startThread } from '../../base/package.ts';
import { one, type Queryable } from '../../db/database.ts';
import { cleanText, sql, values } from '../../db/sql.ts';
import type { InstanceKey } from '../../events/dispatched.ts';
import type { DefinitionSettings } from '../../events/schema.ts';
import { instanceEvent } from '../../events/schema.ts';
import { type Result, resultOf } from '../../events/types.ts';
import { type History, type HistoryEntry, readHistory } from '../../history/history.ts';
import { withRoomForHistory } from '../../history/store.ts';
import { enqueueJobs } from '../../jobs/enqueue.ts';
import type { JobType } from '../../jobs/job.ts';
import { parseExact } from '../../json/parse.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import { readPolicy } from '../notifications/policy.ts';
import type { Subscriber } from '../subscriber.ts';
import { MAX_PAGES, TOO_MANY_PAGES } from './limits.ts';
import { composeSheet, type Sheet } from './sheet.ts';
import { listSheets } from './store.ts';

export const VERIFY_PATH = '/api/workflows/print-verify';

const ARCHIVE_JOB = 'print_archive';
const RENDER_DEADLINE_MS = 5 * 60 * 1000;

interface ArchiveOptions {
  publicUrl?: string;
  timeZone: string;
}

interface Ending extends InstanceKey {
  seq: number;
  body: string;
  settings: string | null;
}

export const archiveSubscriber: Subscriber = {
  name: 'archive',
  wants: ({ type, settings }) =>
    (type === 'instance.approved' || type === 'instance.rejected') && settings.print?.autoArchive === true,
  async write(tx, events) {
    await enqueueJobs(
      tx,
      events.map(({ tenantId, seq }) => ({
        jobType: ARCHIVE_JOB,
        gate: ARCHIVE_JOB,
        tenantId,
        eventSeq: seq,
        idempotencyKey: 'archive',
      })),
    );
  },
};

export function archiveJobType(db: Queryable, budget: Budget, options: ArchiveOptions): JobType {
  return {
    name: ARCHIVE_JOB,
    pool: 'archives',
    queues: () => ['workflow-print-archive'],
    prepare: async () => async (job) => {
      const ending = await one<Ending>(
        db,
        sql`
        select tenant_id, instance_id, seq, body, settings
        from zenith_bus.events left join zenith_bus.instances using (instance_id, tenant_id) where seq = ${job.eventSeq}`,
      );
      return withRoomForHistory(db, budget, ending, () => archiveEnding(db, options, ending)).catch(failIfTooLarge);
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
  if (error instanceof BusError && error.code === 'too_large') return failure('permanent', error.code, error.message);
  throw error;
}

async function archiveEnding(
  db: Queryable,
  { publicUrl, timeZone: zone }: ArchiveOptions,
  ending: Ending,
): Promise<Outcome> {
  const { seq: eventSeq, body, settings, ...key } = ending;
  const [history, sheets] = [cutHistoryAt(await readHistory(db, key, zone), eventSeq), await listSheets(db, key)];
  const finished = history?.entries.findLast(({ action }) => action === 'finished');
  // A sheet from an earlier release may have no `eventSeq`, and is then matched by its result and time.
  const isArchived = sheets.some((sheet) =>
    sheet.eventSeq ? sheet.eventSeq === eventSeq : sheet.result === finished?.result && sheet.decidedAt >= finished.at,
  );
  if (!history || !finished || isArchived) {
    return failure('skipped', 'already_archived', 'This ending of the instance already has its approval sheet');
  }
  // A sheet is never replaced, so it must not be made with a QR code that has no working address.
  if (!publicUrl) {
    return failure('permanent', 'no_public_url', 'Set ZENITH_PUBLIC_URL (publicUrl) for the QR code, then retry');
  }

  const { locale } = await readPolicy(db, key.tenantId);
  await nextSlice(key.tenantId);
  const { type, instance } = instanceEvent.parse(parseExact(body));
  const token = randomBytes(18).toString('base64url');
  const facts = { result: resultOf({ type }) as Result, decidedAt: finished.at };
  const createdAt = new Date();
  const pdf = await renderOnThread(
    composeSheet({
      ...facts,
      instanceId: key.instanceId,
      instance,
      archivedAt: createdAt,
      history,
      supersedes: sheets.findLast(({ decidedAt }) => decidedAt <= finished.at),
      labels: (JSON.parse(settings ?? '{}') as DefinitionSettings).fieldLabels,
      verifyUrl: `${publicUrl.replace(/\/$/, '')}${VERIFY_PATH}/${token}`,
      locale,
      zone,
    }),
  );

  const serialNo = instance.serialNo && cleanText(instance.serialNo);
  const row = {
    ...key,
    ...facts,
    version: sheets.length + 1,
    eventSeq,
    token,
    title: cleanText(instance.title),
    serialNo,
    createdAt,
    sha256: hash('sha256', pdf),
    pdf,
  };
  // If another ending has taken this version number meanwhile, the insert fails and the job is retried.
  await db.query(sql`insert into zenith_bus.archives ${values(row)} on conflict (event_seq) do nothing`);
  return { kind: 'delivered' };
}

/**
 * Cuts the history after one ending. It keeps the CC entries that follow the ending, and the round's task entries that
 * were published before it with a later time. Returns undefined if the ending only repeats the one before.
 */
function cutHistoryAt({ entries, getForm }: History, eventSeq: number): History | undefined {
  const at = entries.findIndex(({ action, seq }) => action === 'finished' && seq === eventSeq);
  if (at < 0) return undefined;
  const belongs = ({ action, round, seq, taskId }: HistoryEntry): boolean =>
    action === 'copied' || (taskId !== undefined && round === entries[at]?.round && seq < eventSeq);
  const next = entries.findIndex((entry, index) => index > at && !belongs(entry));
  return { entries: next < 0 ? entries : entries.slice(0, next), getForm };
}

async function renderOnThread(sheet: Sheet): Promise<Buffer> {
  const thread = startThread('built-in/archive/render.js', sheet);
  try {
    const [pdf] = await once(thread, 'message', { signal: AbortSignal.timeout(RENDER_DEADLINE_MS) });
    return Buffer.from(pdf);
  } finally {
    await thread.terminate();
  }
}

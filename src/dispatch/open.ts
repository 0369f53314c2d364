// Reads the events of jobs.

import type { Context } from '@opentelemetry/api';
import type { Reading } from '../approvals/readings.ts';
import type { BatchRules } from '../base/batcher.ts';
import { indexBy } from '../base/collections.ts';
import { BusError, NeedsNewerRelease } from '../base/errors.ts';
import { Slice } from '../base/event-loop.ts';
import type { Database } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { listenersAad } from '../events/accept.ts';
import { parseFact } from '../events/facts.ts';
import { type OpenedEvent, openedEvent } from '../events/opened.ts';
import type { RecentEvents } from '../events/recent.ts';
import { EVENT_LABELS } from '../events/types.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { estimateParsedBytes } from '../json/fast-parse.ts';
import { parseExact } from '../json/parse.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type CheckDeps, checkEvents, type StoredEvent, selectStoredEvents } from './check.ts';

/** Large events go through each step a few at a time. */
export const BATCH_BYTES = 2 ** 20;

export interface OpenDeps extends CheckDeps {
  db: Database;
  recent: RecentEvents;
}

/** A job on its way through dispatch. */
export interface OpenedJob {
  job: ClaimedJob;
  event: OpenedEvent;
  /** What the engine answered after this event, if it was asked. */
  reading?: Reading;
  startedAt: number;
  /** Kept with the job, since a batch runs in the context of whichever job started it. */
  traceContext: Context;
}

/** Batches of `OpenedJob` are sorted by id, because a job that was released may arrive after a later one. */
export const IN_ORDER: BatchRules<OpenedJob> = {
  blamesItem: blamesJob,
  weigh: ({ event }) => event.bytes,
  maxWeight: BATCH_BYTES,
  rank: ({ job }) => job.id,
};

/** For each job, its event, or else the outcome that ends it. */
export async function openEvents(deps: OpenDeps, jobs: ClaimedJob[]): Promise<(OpenedEvent | Outcome)[]> {
  const remembered = jobs.map((job) => deps.recent.takeOpened(job));
  const missing = jobs.filter((_job, index) => !remembered[index]).map((job) => job.eventSeq);
  const rows =
    missing.length > 0 ? await deps.db.query<StoredEvent>(selectStoredEvents(sql`seq = any (${missing})`)) : [];
  const checked = await checkEvents(
    deps,
    rows.filter(({ unchecked }) => unchecked !== null),
  );
  const stored = indexBy(rows, (row): number | null => row.seq);

  const opened: (OpenedEvent | Outcome)[] = [];
  const slice = new Slice();
  for (const [index, job] of jobs.entries()) {
    const row = checked.get(job.eventSeq ?? 0) ?? stored.get(job.eventSeq);
    if (row && 'body' in row && slice.isOver(row.body?.length)) await slice.next(job.tenantId);
    opened.push(remembered[index] ?? openStored(row, deps.cipher));
  }
  return opened;
}

export function isOpened(result: OpenedEvent | Outcome): result is OpenedEvent {
  return 'seq' in result;
}

function openStored(stored: StoredEvent | BusError | undefined, cipher: Cipher): OpenedEvent | Outcome {
  if (!stored) return failure('permanent', 'event_missing', 'The event is not stored');
  if (stored instanceof BusError) return failure('permanent', 'invalid_event', stored.message);
  if (!Object.hasOwn(EVENT_LABELS, stored.type)) throw new NeedsNewerRelease(`the event type ${stored.type}`);
  const body = stored.body ?? '';
  const value = parseExact(body) as Record<string, unknown>;
  return openedEvent(stored, {
    bytes: Buffer.byteLength(body),
    parsedBytes: estimateParsedBytes(body),
    value,
    fact: parseFact({ id: stored.seq, seq: stored.seq, at: stored.occurredAt, body: stored.fact ?? '' }),
    listeners: cipher.openJson(stored.listeners, listenersAad(stored)),
  });
}

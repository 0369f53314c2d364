// Reads the events of jobs, and validates those that were published by SQL.

import type { Context } from '@opentelemetry/api';
import { NO_TENANT } from '../api/caller.ts';
import type { Reading } from '../approvals/readings.ts';
import type { BatchRules } from '../base/batcher.ts';
import { indexBy } from '../base/collections.ts';
import { BusError, NeedsNewerRelease } from '../base/errors.ts';
import { Slice } from '../base/event-loop.ts';
import { type Database, one } from '../db/database.ts';
import { DatabaseUnavailable } from '../db/errors.ts';
import { assignments, sql, values } from '../db/sql.ts';
import { type AcceptedEvent, acceptEvent, eventTooLarge, listenersAad, MAX_EVENT_BYTES } from '../events/accept.ts';
import { parseFact } from '../events/facts.ts';
import { removeStoredListeners } from '../events/listeners.ts';
import { type OpenedEvent, openedEvent } from '../events/opened.ts';
import type { RecentEvents } from '../events/recent.ts';
import { EVENT_LABELS } from '../events/types.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { EventIdentity } from '../jobs/enqueue.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { estimateParsedBytes } from '../json/fast-parse.ts';
import { parseExact } from '../json/parse.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';

/** Large events go through each step a few at a time. */
export const BATCH_BYTES = 2 ** 20;

export interface OpenDeps {
  db: Database;
  recent: RecentEvents;
  cipher: Cipher;
  timeZone: string;
  isZoneGuessed: boolean;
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

interface StoredEvent {
  seq: number;
  tenantId: string;
  eventId: string;
  type: string;
  instanceId: string;
  definitionId: string;
  occurredAt: Date;
  fact: string | null;
  sameKeysBefore: Date | null;
  body: string | null;
  /** Cut short if it is over the limit, which 0.1.0 did not enforce. */
  unchecked: string | null;
  isTooLarge: boolean | null;
  predatesLimits: boolean;
  listeners: string | null;
}

/** For each job, its event, or else the outcome that ends it. */
export async function openEvents(deps: OpenDeps, jobs: ClaimedJob[]): Promise<(OpenedEvent | Outcome)[]> {
  const remembered = jobs.map((job) => deps.recent.takeOpened(job));
  const missing = jobs.filter((_job, index) => !remembered[index]).map((job) => job.eventSeq);
  const rows =
    missing.length > 0
      ? await deps.db.query<StoredEvent>(sql`
          select seq, tenant_id, event_id, type, instance_id, definition_id, occurred_at, same_keys_before, body, listeners,
            (select body from zenith_bus.facts where (instance_id, tenant_id, id) = (events.instance_id, events.tenant_id, events.seq)) as fact,
            left(unchecked, ${MAX_EVENT_BYTES}) as unchecked, octet_length(unchecked) > ${MAX_EVENT_BYTES} as is_too_large,
            created_at < (select applied_at from zenith_bus.migrations where version = 14) as predates_limits
          from zenith_bus.events where seq = any (${missing})`)
      : [];
  const stored = indexBy(rows, (row): number | null => row.seq);

  const opened: (OpenedEvent | Outcome)[] = [];
  const slice = new Slice();
  for (const [index, job] of jobs.entries()) {
    const row = stored.get(job.eventSeq);
    if (row && slice.isOver((row.body ?? row.unchecked)?.length)) await slice.next(job.tenantId);
    opened.push(remembered[index] ?? (await openStored(deps, row)));
  }
  return opened;
}

export function isOpened(result: OpenedEvent | Outcome): result is OpenedEvent {
  return 'seq' in result;
}

async function openStored(deps: OpenDeps, stored: StoredEvent | undefined): Promise<OpenedEvent | Outcome> {
  if (!stored) return failure('permanent', 'event_missing', 'The event is not stored');
  if (stored.unchecked === null) return parseStored(stored, deps.cipher);
  try {
    return parseStored(await checkEvent(deps, stored, stored.unchecked.trim()), deps.cipher);
  } catch (error) {
    if (!(error instanceof BusError) || error instanceof DatabaseUnavailable) throw error;
    return failure('permanent', 'invalid_event', error.message);
  }
}

/** Gives an event from `zenith_bus.publish` the checks that the others had. Throws a `BusError` if it fails them. */
async function checkEvent(
  { db, cipher, timeZone, isZoneGuessed }: OpenDeps,
  stored: StoredEvent,
  source: string,
): Promise<StoredEvent> {
  let accepted: AcceptedEvent;
  try {
    if (stored.isTooLarge) throw eventTooLarge();
    accepted = acceptEvent(
      { source, path: [], parse: () => parseExact(source) },
      { cipher, timeZone, isZoneGuessed, tenantOf: (named) => named ?? NO_TENANT, storedAs: stored },
    );
  } catch (error) {
    if (error instanceof BusError) await removeStoredListeners(db, stored.seq);
    throw error;
  }
  const { idSupplied: _idSupplied, carries, timeSupplied = false, ...row } = accepted.row;
  const checked = { ...row, timeSupplied, body: accepted.body, unchecked: null };
  const { tenantId, instanceId, occurredAt: at } = row;
  const fact = { tenantId, instanceId, id: stored.seq, seq: stored.seq, at, carries, body: accepted.fact };
  // In a recovery it was stored as maybe delivered, since its own time was not yet known. That is decided now.
  const { sameKeysBefore } = await one<EventIdentity>(
    db,
    sql`
      with noted as (insert into zenith_bus.facts ${values(fact)} on conflict do nothing)
      update zenith_bus.events set ${assignments(checked)}, same_keys_before = case
        when ${timeSupplied} or ${row.occurredAt} < (select restored_at from zenith_bus.installation) then same_keys_before end
      where seq = ${stored.seq} returning same_keys_before`,
  );
  return { ...stored, ...checked, sameKeysBefore, fact: accepted.fact };
}

function parseStored(stored: StoredEvent, cipher: Cipher): OpenedEvent {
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

// Reads the events of jobs, and validates those that were published by SQL.
import { NO_TENANT } from '../api/caller.ts';
import { indexBy } from '../base/collections.ts';
import { BusError, NeedsNewerRelease } from '../base/errors.ts';
import { type Database, DatabaseUnavailable } from '../db/database.ts';
import { assignments, sql } from '../db/sql.ts';
import { acceptEvent, listenersPlace } from '../events/accept.ts';
import { type OpenedEvent, openedEvent } from '../events/dispatched.ts';
import { withoutListeners } from '../events/listeners.ts';
import type { RecentEvents } from '../events/recent.ts';
import { eventSchema } from '../events/schema.ts';
import { EVENT_WORDS } from '../events/types.ts';
import type { ClaimedJob } from '../jobs/job.ts';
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
}

/** A job on its way through dispatch. */
export interface OpenedJob {
  job: ClaimedJob;
  event: OpenedEvent;
  startedAt: number;
}

interface StoredEvent {
  seq: number;
  tenantId: string;
  eventId: string;
  type: string;
  instanceId: string;
  definitionId: string;
  occurredAt: Date;
  body: string | null;
  unchecked: string | null;
  listeners: string | null;
}

/** For each job, its event, or else the outcome that ends it. */
export async function openEvents(deps: OpenDeps, jobs: ClaimedJob[]): Promise<(OpenedEvent | Outcome)[]> {
  const remembered = jobs.map((job) => deps.recent.takeOpened(job));
  const missing = jobs.filter((_job, index) => !remembered[index]).map((job) => job.eventSeq);
  const rows =
    missing.length > 0
      ? await deps.db.query<StoredEvent>(sql`select * from zenith_bus.events where seq = any (${missing})`)
      : [];
  const stored = indexBy(rows, (row): number | null => row.seq);

  const opened: (OpenedEvent | Outcome)[] = [];
  for (const [index, job] of jobs.entries()) {
    opened.push(remembered[index] ?? (await openStored(deps, stored.get(job.eventSeq))));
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
  { db, cipher, timeZone }: OpenDeps,
  stored: StoredEvent,
  source: string,
): Promise<StoredEvent> {
  const update = (fields: object): Promise<unknown> =>
    db.query(sql`update zenith_bus.events set ${assignments(fields)} where seq = ${stored.seq}`);
  let checked: Omit<StoredEvent, 'seq'>;
  try {
    const { row, body } = acceptEvent(
      { value: parseExact(source), source },
      { cipher, timeZone, tenantOf: (named) => named ?? NO_TENANT, filedAs: stored },
    );
    checked = { ...row, body, unchecked: null };
  } catch (error) {
    // It stays as evidence, but its credentials do not.
    if (error instanceof BusError && error.code !== 'too_deep') await update({ unchecked: withoutListeners(source) });
    throw error;
  }
  await update(checked);
  return { ...checked, seq: stored.seq };
}

function parseStored(stored: StoredEvent, cipher: Cipher): OpenedEvent {
  if (!Object.hasOwn(EVENT_WORDS, stored.type)) throw new NeedsNewerRelease(`the event type ${stored.type}`);
  const body = stored.body ?? '';
  const value = parseExact(body) as Record<string, unknown>;
  return openedEvent(stored.seq, stored, {
    bytes: Buffer.byteLength(body),
    value,
    event: eventSchema.parse(value),
    listeners: cipher.openJson(stored.listeners, listenersPlace(stored)),
  });
}

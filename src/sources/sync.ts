// Reads instances from their engine and publishes what is new. An event's id follows from what happened, so a second
// look repeats nothing. An instance that fails is put aside as a problem, and holds up no other.

import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type Caller, NO_TENANT } from '../api/caller.ts';
import { formatTenant, hostIdText } from '../api/host-id.ts';
import type { Reader } from '../approvals/reader.ts';
import { MAX_GAP_MS } from '../approvals/readings.ts';
import { countWithin, inBatches } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import { oneLine } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { cleanText, milliseconds, sql } from '../db/sql.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import { type InstanceKey, isOfInstance } from '../events/opened.ts';
import type { Publisher } from '../events/publish.ts';
import { hasUnfinishedDispatch } from '../jobs/conditions.ts';
import { stringifyExact } from '../json/raw.ts';
import type { OpenedSource } from './open.ts';
import type { SourceRow } from './schema.ts';
import type { History, PastEvent } from './type.ts';

const MAX_READS_IN_FLIGHT = 8;
/** These many instances are in memory at once. Their publishes share commits. */
const BATCH_SIZE = 32;
/** Counts for each event, so that a request has at most 500. */
const MIN_EVENT_WEIGHT = MAX_EVENT_BYTES / 500;
/** Changes each time that a problem is noted. */
const PROBLEM_MARK = sql`instance_id || ' ' || extract(epoch from due_at)`;
const DISPATCH_POLL_MS = 25;
const MAX_DISPATCH_WAIT_MS = 1_000;

export interface SyncDeps {
  db: Queryable;
  publisher: Publisher;
  reader: Reader;
  importReader: Reader;
  timeoutMs: number;
}

/** The platform's source publishes for any tenant that its engine names. */
export function callerOf({ id, tenantId }: SourceRow): Caller {
  return { name: `source ${id}`, platform: tenantId === NO_TENANT, tenantId, permissions: [] };
}

export async function syncInstances(
  deps: SyncDeps,
  source: OpenedSource,
  connectedAt: Date,
  instanceIds: string[],
  signal: AbortSignal,
): Promise<void> {
  const { db } = deps;
  const [sourceId, reading] = [source.row.id, pLimit(MAX_READS_IN_FLIGHT)];
  for (const batch of inBatches(instanceIds, BATCH_SIZE)) {
    if (signal.aborted) return;
    // A success solves only a problem from before it began. A later one may be about a change that it has not seen.
    const earlier = await db.query<{ mark: string }>(sql`
      select ${PROBLEM_MARK} as mark from zenith_bus.source_problems where source_id = ${sourceId} and instance_id = any (${batch})`);
    const problems = await Promise.all(
      batch.map(async (instanceId) => {
        try {
          const history = await reading(() => source.engine.readHistory(instanceId));
          await publishHistory(deps, source, connectedAt, instanceId, history);
          return history.problem;
        } catch (error) {
          return messageOf(error);
        }
      }),
    );
    const messages = problems.map((problem) => problem && cleanText(oneLine(problem, 1_000)));
    await db.query(sql`
      with given as (select * from unnest(${batch}::text[], ${messages}::text[]) as given (id, message)), solved as (
        delete from zenith_bus.source_problems
        where source_id = ${sourceId} and instance_id = any (array(select id from given where message is null))
          and ${PROBLEM_MARK} = any (${earlier.map(({ mark }) => mark)}::text[])
      )
      insert into zenith_bus.source_problems as known (source_id, instance_id, message, due_at)
      select ${sourceId}, id, message, now() + interval '1 second' from given where message is not null
      on conflict (source_id, instance_id) do update
      set message = excluded.message, tries = known.tries + 1, due_at = now() + 2 ^ least(known.tries, 10) * interval '1 second'`);
  }
}

export async function listDueProblems(db: Queryable, sourceId: number): Promise<string[]> {
  const rows = await db.query<{ instanceId: string }>(sql`
    select instance_id from zenith_bus.source_problems where source_id = ${sourceId} and due_at <= now() order by due_at limit ${BATCH_SIZE}`);
  return rows.map(({ instanceId }) => instanceId);
}

/** What happened before the source was connected is imported. An engine that posts its events sends the rest itself. */
async function publishHistory(
  { db, publisher, reader, importReader, timeoutMs }: SyncDeps,
  { row, timeZone }: OpenedSource,
  connectedAt: Date,
  instanceId: string,
  { events, isAhead, changedAt }: History,
): Promise<void> {
  const tenantId = row.tenantId || (hostIdText(events[0]?.tenantId) ?? NO_TENANT);
  const idOf = (key: string): string => toUuid(`${row.id} ${instanceId} ${key}`);
  // What has been said stays said, even if the source's settings would now make another event of it.
  const known = await db.query<{ eventId: string }>(
    sql`select event_id from zenith_bus.events where ${isOfInstance({ tenantId, instanceId })}`,
  );
  const knownIds = new Set(known.map(({ eventId }) => eventId));
  const toJson = ({ key, at, ...event }: PastEvent): string =>
    stringifyExact({
      eventId: idOf(key),
      occurredAt: new Date(at).toISOString(),
      ...event,
      tenantId: formatTenant(tenantId),
    });
  async function publish(chosen: PastEvent[], imported?: true): Promise<void> {
    for (const texts = chosen.filter(({ key }) => !knownIds.has(idOf(key))).map(toJson); texts.length > 0; ) {
      const count = countWithin(texts, MAX_EVENT_BYTES, ({ length }) => Math.max(length, MIN_EVENT_WEIGHT));
      await publisher.publish(callerOf(row), `[${texts.splice(0, count)}]`, null, {
        sourceId: row.id,
        imported,
        timeZone,
      });
    }
  }

  const isPast = ({ at }: PastEvent): boolean => at < connectedAt.getTime();
  const live = events.filter((event) => !isPast(event));
  await publish(events.filter(isPast), true);
  if (row.isPolled) await publish(live);
  const key = { tenantId, instanceId };
  const isImport = live.length === 0 && (changedAt ?? Infinity) < connectedAt.getTime();
  if (isAhead || (!row.isPolled && live.length > 0)) {
    await untilDispatched(db, key);
    const { kind, errorMessage } = await (isImport ? importReader : reader).readNow(key, timeoutMs);
    if (kind !== 'delivered') throw new Error(errorMessage);
  }
  if (isImport && row.isPolled) await readRarely(db, key);
}

/** An imported instance has long been quiet. If it counted as active, each would be read ten more times that day. */
async function readRarely(db: Queryable, key: InstanceKey): Promise<void> {
  await db.query(sql`
    update zenith_bus.instances set read_at = now() + random() * ${milliseconds(MAX_GAP_MS)}, read_gap_ms = ${MAX_GAP_MS}
    where ${isOfInstance(key)} and read_at is not null`);
}

/** A reading that came before an instance's first events would be dropped, and one before its later ones would tell their news. */
async function untilDispatched(db: Queryable, key: InstanceKey): Promise<void> {
  const waiting = sql`
    select seq from zenith_bus.events where ${isOfInstance(key)} and ${hasUnfinishedDispatch(sql`seq`)}
    limit 1`;
  for (let waitedMs = 0; (await db.query(waiting)).length > 0; waitedMs += DISPATCH_POLL_MS) {
    if (waitedMs >= MAX_DISPATCH_WAIT_MS) throw new Error('It is to be read once its events have been dispatched');
    await sleep(DISPATCH_POLL_MS);
  }
}

/** In the form of a version 4 UUID, since receivers may validate that form. */
function toUuid(name: string): string {
  return hash('sha256', name).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
}

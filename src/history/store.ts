// Reads and stores the parts of a history. They come from stored events, and from `history_parts` for deleted events.

import type { Budget } from '../base/budget.ts';
import { countWithin } from '../base/collections.ts';
import { tooLarge } from '../base/errors.ts';
import { Slice } from '../base/event-loop.ts';
import { MIB } from '../base/memory.ts';
import { text } from '../base/text.ts';
import { one, type Queryable } from '../db/database.ts';
import { type Sql, sql, valuesOfEach } from '../db/sql.ts';
import { type InstanceKey, instanceKey } from '../events/dispatched.ts';
import { eventSchema } from '../events/schema.ts';
import { parseExact } from '../json/parse.ts';
import { type HistoryEvent, type HistoryPart, reduceToParts } from './parts.ts';

export const MAX_HISTORY_BYTES = 32 * MIB;
/** The memory that building a history takes, for each byte that is stored. */
const MEMORY_PER_BYTE = 8;
const PAGE_ROWS = 1_000;
const PAGE_BYTES = MIB;

export interface StoredEvent extends InstanceKey, Omit<HistoryEvent, 'event' | 'value'> {
  type: string;
  body: string;
}

export function isOfInstance({ tenantId, instanceId }: InstanceKey): Sql {
  return sql`instance_id = ${instanceId} and tenant_id = ${tenantId}`;
}

/**
 * Yields the rows that meet a condition, in the order of a unique column, about a megabyte of `body` at a time. Sizes
 * are read first, so that no query loads more than that.
 */
async function* readPages<Row extends object>(
  db: Queryable,
  from: Sql,
  condition: Sql,
  column: Sql,
): AsyncGenerator<Row[]> {
  for (let after = sql`true`; ; ) {
    const sizes = await db.query<{ position: unknown; bytes: number }>(sql`
      select ${column} as position, octet_length(body) as bytes from ${from}
      where ${condition} and ${after} and body is not null order by ${column} limit ${PAGE_ROWS}`);
    const isLast = sizes.length < PAGE_ROWS;
    while (sizes.length > 0) {
      const last = sizes
        .splice(
          0,
          countWithin(sizes, PAGE_BYTES, ({ bytes }) => bytes),
        )
        .at(-1)?.position;
      yield await db.query<Row>(sql`
        select * from ${from} where ${condition} and ${after} and body is not null and ${column} <= ${last} order by ${column}`);
      after = sql`${column} > ${last}`;
    }
    if (isLast) return;
  }
}

export function readEvents(db: Queryable, condition: Sql): AsyncGenerator<StoredEvent[]> {
  return readPages(db, sql`zenith_bus.events`, condition, sql`seq`);
}

async function* readPartsOfEvents(
  db: Queryable,
  condition: Sql,
  zone: string,
): AsyncGenerator<[StoredEvent, HistoryPart[]][]> {
  for await (const rows of readEvents(db, condition)) {
    const slice = new Slice();
    const page: [StoredEvent, HistoryPart[]][] = [];
    for (const row of rows) {
      if (slice.isOver(row.body.length)) await slice.next(row.tenantId);
      const value = parseExact(row.body) as HistoryEvent['value'];
      // An event of a type that only a newer release knows fails to parse, and is left out.
      const { data: event } = eventSchema.safeParse(value);
      if (event) page.push([row, reduceToParts({ ...row, event, value }, zone)]);
    }
    yield page;
  }
}

/** Returns the JSON of an instance's parts, by key. */
export async function readParts(db: Queryable, instance: InstanceKey, zone: string): Promise<Map<string, string>> {
  const parts = new Map<string, string>();
  let bytes = 0;
  function set(key: string, body: string): void {
    bytes += body.length - (parts.get(key)?.length ?? 0);
    if (bytes > MAX_HISTORY_BYTES) throw historyTooLarge();
    parts.set(key, body);
  }

  // Read the events first. Retention stores an event's parts before it deletes the event, so in this order a concurrent
  // deletion loses nothing.
  for await (const page of readPartsOfEvents(db, isOfInstance(instance), zone)) {
    for (const [key, body] of page.flatMap(([, eventParts]) => eventParts)) if (!parts.has(key)) set(key, body());
  }
  const stored = readPages<{ key: string; body: string }>(
    db,
    sql`zenith_bus.history_parts`,
    isOfInstance(instance),
    sql`key`,
  );
  for await (const rows of stored) for (const { key, body } of rows) set(key, body);
  return parts;
}

/** Reserves the memory for an instance's history, and then runs `work`. */
export async function withRoomForHistory<Result>(
  db: Queryable,
  budget: Budget,
  instance: InstanceKey,
  work: () => Promise<Result>,
): Promise<Result> {
  const totalBytes = (from: Sql): Sql =>
    sql`(select coalesce(sum(octet_length(body)), 0) from ${from} where ${isOfInstance(instance)})`;
  const { bytes } = await one<{ bytes: number }>(
    db,
    sql`select ${totalBytes(sql`zenith_bus.events`)} + ${totalBytes(sql`zenith_bus.history_parts`)} as bytes`,
  );
  return budget.run(budget.bySize(instance.tenantId, bytes), MEMORY_PER_BYTE * bytes, work);
}

export function historyTooLarge(): Error {
  return tooLarge(text("An instance's history may be at most 32 MiB.", '单个实例的历史不能超过 32 MiB。'));
}

/** Stores the parts of events that retention is about to delete. */
export async function storePartsOfEvents(db: Queryable, seqs: number[], zone: string): Promise<void> {
  for await (const page of readPartsOfEvents(db, sql`seq = any (${seqs})`, zone)) await storeHistoryParts(db, page);
}

export async function storeHistoryParts(db: Queryable, instances: [InstanceKey, HistoryPart[]][]): Promise<void> {
  const rows = new Map<string, InstanceKey & { key: string; body: string }>();
  for (const [{ tenantId, instanceId }, parts] of instances) {
    for (const [key, body] of parts) {
      const id = `${key} ${instanceKey({ tenantId, instanceId })}`;
      if (!rows.has(id)) rows.set(id, { tenantId, instanceId, key, body: body() });
    }
  }
  if (rows.size === 0) return;
  const values = valuesOfEach([...rows.values()], { tenantId: 'text', instanceId: 'text', key: 'text' }, 'body');
  // Many events repeat a part, so its key may be stored already. The first copy stays.
  await db.query(sql`insert into zenith_bus.history_parts ${values} on conflict do nothing`);
}

// Reads a row for each event of a period that a subscription matches, a stretch at a time.
import { z } from 'zod';
import { NO_TENANT } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownTenant, shownTime } from '../../api/fields.ts';
import type { TimeRange } from '../../api/time.ts';
import { bytesOf, findVersionsAt, loadVersions, type Written } from '../../approvals/instances.ts';
import { IS_WANTED, readEvents, wantedRows } from '../../approvals/store.ts';
import type { Budget } from '../../base/budget.ts';
import { countWithin, indexBy } from '../../base/collections.ts';
import { Slice } from '../../base/event-loop.ts';
import { MIB } from '../../base/memory.ts';
import type { Queryable } from '../../db/database.ts';
import { all, equals, type Sql, sql } from '../../db/sql.ts';
import { bitOf, PARTS } from '../../events/facts.ts';
import { EVENT_TYPES, type EventType } from '../../events/types.ts';
import { parseExact } from '../../json/parse.ts';
import { isRecord, RawJson, toText } from '../../json/raw.ts';
import { Filters, partsOfFilter } from '../../subscriptions/filter.ts';
import type { SubscriptionRow } from '../../subscriptions/schema.ts';
import { readPeriod } from '../period.ts';
import { type Arrival, arrivalState, JOIN_DISPATCH, joinArrival } from './states.ts';

export const reconciliationRow = z.object({
  eventId: z.string(),
  eventType: z.enum(EVENT_TYPES),
  occurredAt: shownTime,
  tenantId: shownTenant,
  instanceId: shownHostId,
  serialNo: z.string().nullable(),
  title: z.string().nullable(),
  /** As they were at the event. Null for one that the form did not have. */
  fields: z.record(z.string(), z.unknown()),
  imported: z.boolean(),
  state: arrivalState,
  arrivedAt: shownTime.nullable(),
  /** The job that its state is due to. */
  jobId: z.int().nullable(),
});
nameSchemas({ ReconciliationRow: reconciliationRow });
export type Row = z.input<typeof reconciliationRow>;

export interface Scope {
  subscription: SubscriptionRow;
  eventType?: EventType;
  fields: string[];
  range: TimeRange;
  /** The tenant whose turn at the processor and whose share of memory the work takes. */
  holder: string;
}

const EVENTS = { table: 'events', time: 'occurred_at', seq: 'seq', stretchRows: 4_000 };
/** Larger bodies are read a megabyte at a time. */
const SMALL_BYTES = 2 * 1024;
const STRETCH_BYTES = 32 * MIB;
const MAX_VALUE_LENGTH = 500;

interface Stored extends Arrival, Pick<Row, 'eventId' | 'occurredAt' | 'tenantId' | 'instanceId' | 'imported'> {
  seq: number;
  type: EventType;
  body: string | null;
  dispatchId: number | null;
  dispatchState: Arrival['state'];
}

export function readRows(db: Queryable, budget: Budget, scope: Scope): AsyncGenerator<Row[]> {
  const { subscription, eventType, holder } = scope;
  const matches = all(
    sql`type = any (${subscription.events}) and body is not null`,
    equals('type', eventType),
    equals('definition_id', subscription.definitionId),
    subscription.tenantId !== NO_TENANT && equals('tenant_id', subscription.tenantId),
  );
  // `offset 0` keeps the planner on the index of times.
  const selectEvents = (stretch: Sql): Sql => sql`
    select seq, event_id, type, occurred_at, tenant_id, instance_id, imported, arrival.*, dispatch.*,
      case when octet_length(body) <= ${SMALL_BYTES} then body end as body
    from (select * from zenith_bus.events where ${stretch} offset 0) event ${joinArrival(subscription)} ${JOIN_DISPATCH}
    where ${matches} order by occurred_at, seq`;
  return readPeriod(db, EVENTS, scope.range, (stretch) =>
    budget.run(budget.bySize(holder, STRETCH_BYTES), STRETCH_BYTES, async () =>
      readStretch(db, scope, await db.query<Stored>(selectEvents(stretch))),
    ),
  );
}

async function readStretch(db: Queryable, scope: Scope, events: Stored[]): Promise<Row[]> {
  const { subscription, fields, holder } = scope;
  const [filters, rows] = [new Filters(), new Map<number, Row>()];
  const [formPart, filterParts] = [fields.length > 0 ? bitOf('formData') : 0, partsOfFilter(subscription.filter)];
  // An event that has a delivery has passed the filter of its day, which may since have changed.
  const filterOf = ({ state }: Stored): string | null => (state ? null : subscription.filter);
  function add(stored: Stored, event: Written, instance: Written | undefined): void {
    if (filters.check(filterOf(stored), event, instance)) rows.set(stored.seq, describe(stored, instance, fields));
  }

  for await (const batch of withBodies(db, events)) {
    const lacking: [Stored, Written][] = [];
    const slice = new Slice();
    for (const [stored, body] of batch) {
      if (slice.isOver(body.length)) await slice.next(holder);
      const event = parseExact(body) as { instance?: Written };
      const parts = formPart | (filterOf(stored) ? filterParts : 0);
      if (PARTS.some((part) => parts & bitOf(part) && lacks(event.instance, part))) lacking.push([stored, event]);
      else add(stored, event, event.instance);
    }
    await withInstances(db, holder, lacking, add);
  }
  return events.flatMap(({ seq }) => rows.get(seq) ?? []);
}

function lacks(instance: Written | undefined, part: string): boolean {
  return part === 'rest' ? !instance : instance?.[part] == null;
}

async function* withBodies(db: Queryable, events: Stored[]): AsyncGenerator<[Stored, string][]> {
  const small = events.flatMap((stored): [Stored, string][] => (stored.body ? [[stored, stored.body]] : []));
  while (small.length > 0)
    yield small.splice(
      0,
      countWithin(small, MIB / 2, ([, body]) => body.length),
    );
  const large = indexBy(
    events.filter(({ body }) => !body),
    ({ seq }) => seq,
  );
  if (large.size === 0) return;
  for await (const read of readEvents(db, sql`seq = any (${[...large.keys()]})`))
    yield read.map(({ seq, body }) => [large.get(seq) as Stored, body]);
}

/** Calls `add` with each event's instance as it then was. */
async function withInstances(
  db: Queryable,
  holder: string,
  events: [Stored, Written][],
  add: (stored: Stored, event: Written, instance: Written | undefined) => void,
): Promise<void> {
  const versions = await findVersionsAt(
    db,
    events.map(([stored]) => stored),
  );
  const bytesAt = ([{ seq }]: [Stored, Written]): number => bytesOf(versions.get(seq) ?? { sources: {} });
  while (events.length > 0) {
    const batch = events.splice(0, countWithin(events, MIB, bytesAt));
    const parse = await loadVersions(
      db,
      batch.flatMap(([{ seq }]) => versions.get(seq) ?? []),
    );
    const slice = new Slice();
    for (const each of batch) {
      if (slice.isOver(bytesAt(each))) await slice.next(holder);
      const version = versions.get(each[0].seq);
      add(...each, version && parse(version));
    }
  }
}

function describe(stored: Stored, instance: Written | undefined, fields: string[]): Row {
  const form = isRecord(instance?.formData) ? instance.formData : {};
  const state = stored.state ?? stored.dispatchState ?? 'neverSent';
  const textOf = (value: unknown): string | null => (value == null ? null : cut(toText(value)));
  function read(field: string): unknown {
    const value = Object.hasOwn(form, field) ? form[field] : null;
    const isNumber = typeof value === 'number' || (value instanceof RawJson && value.text.length <= MAX_VALUE_LENGTH);
    return isNumber || typeof value === 'boolean' ? value : textOf(value);
  }
  return {
    eventId: stored.eventId,
    eventType: stored.type,
    occurredAt: stored.occurredAt,
    tenantId: stored.tenantId,
    instanceId: stored.instanceId,
    serialNo: textOf(instance?.serialNo),
    title: textOf(instance?.title),
    fields: Object.fromEntries(fields.map((field) => [field, read(field)])),
    imported: stored.imported,
    state,
    arrivedAt: state === 'delivered' ? stored.arrivedAt : null,
    jobId: stored.jobId ?? stored.dispatchId,
  };
}

function cut(value: string): string {
  return value.length > MAX_VALUE_LENGTH ? `${value.slice(0, MAX_VALUE_LENGTH).toWellFormed()}…` : value;
}

/** Fills in the titles and serial numbers that the events left out. Totals need none, so this is only for rows that are shown. */
export async function withTitles(db: Queryable, rows: Row[]): Promise<Row[]> {
  const lacking = rows.filter(({ title, serialNo }) => title === null || serialNo === null);
  if (lacking.length === 0) return rows;
  const known = await db.query<Pick<Row, 'title' | 'serialNo'> & { n: number }>(sql`
    select n, known.* from ${wantedRows(lacking)}, lateral (
      select left(title, ${MAX_VALUE_LENGTH + 1}) as title, serial_no from zenith_bus.instances where ${IS_WANTED} limit 1) known`);
  for (const { n, title, serialNo } of known) {
    const row = lacking[n] as Row;
    row.title ??= title && cut(title);
    row.serialNo ??= serialNo;
  }
  return rows;
}

// Reads and stores facts.
import type { Budget } from '../base/budget.ts';
import { countWithin, groupBy } from '../base/collections.ts';
import { tooLarge } from '../base/errors.ts';
import { MIB } from '../base/memory.ts';
import { text } from '../base/text.ts';
import { one, type Queryable } from '../db/database.ts';
import { type Sql, sql, toJson, valuesOfEach } from '../db/sql.ts';
import { bitOf, type Fact, type StoredFact } from '../events/facts.ts';
import { type InstanceKey, isOfInstance } from '../events/opened.ts';

export const MAX_HISTORY_BYTES = 32 * MIB;
/** The memory that building a history takes, for each byte that is stored. */
const MEMORY_PER_BYTE = 8;
const PAGE_ROWS = 1_000;
/** How many of an instance's latest events a reading looks back on. */
export const MAX_PROMPTS = 200;

/** For a row of `facts`. */
export const LACKS_FORM = sql`carries & ${bitOf('formData')} = 0`;

/** Joins to the alias `wanted`, which `wantedRows` makes. */
export const IS_WANTED = sql`instance_id = wanted."instanceId" and tenant_id = wanted."tenantId"`;

/** A list of instances as a table. `columns` declares the other fields that it needs. Its `n` is the index. */
export function wantedRows<Row extends InstanceKey>(rows: Row[], more?: (row: Row) => object, columns = sql``): Sql {
  const given = rows.map((row, n) =>
    Object.assign({ n, tenantId: row.tenantId, instanceId: row.instanceId }, more?.(row)),
  );
  return sql`json_to_recordset(${toJson(given)}) as wanted (n integer, "tenantId" text, "instanceId" text ${columns})`;
}

export function historyTooLarge(): Error {
  return tooLarge(text("An instance's history may be at most 32 MiB.", '单个实例的历史不能超过 32 MiB。'));
}

/** The facts of each instance. One whose facts are over the limit has none. */
export async function readFacts(db: Queryable, instances: InstanceKey[]): Promise<(StoredFact[] | undefined)[]> {
  const rows = await db.query<StoredFact & { n: number }>(sql`
    select n, fact.* from ${wantedRows(instances)}, lateral (
      select id, seq, at, body from zenith_bus.facts where ${IS_WANTED}
        and (select sum(octet_length(body)) from zenith_bus.facts where ${IS_WANTED}) <= ${MAX_HISTORY_BYTES} offset 0) fact`);
  const facts = groupBy(rows, ({ n }) => n);
  return instances.map((_instance, n) => facts.get(n));
}

export async function storeFacts(db: Queryable, facts: [InstanceKey, Fact][]): Promise<void> {
  if (facts.length === 0) return;
  const rows = facts.map(([{ tenantId, instanceId }, { id, seq, at, ...statement }]) => {
    const carries = statement.instance?.carries ?? 0;
    return { tenantId, instanceId, id, seq, at: new Date(at), carries, body: JSON.stringify(statement) };
  });
  const types = {
    tenantId: 'text',
    instanceId: 'text',
    id: 'bigint',
    seq: 'bigint',
    at: 'timestamptz',
    carries: 'smallint',
  };
  await db.query(sql`insert into zenith_bus.facts ${valuesOfEach(rows, types, 'body')} on conflict do nothing`);
}

/** Adds `formWhenRead` to the facts with these ids. */
export async function noteFormsRead(
  db: Queryable,
  facts: (InstanceKey & { id: number; form: string })[],
): Promise<void> {
  if (facts.length === 0) return;
  await db.query(sql`
    update zenith_bus.facts set body = '{"formWhenRead":' || to_json(form) || ',' || substr(body, 2)
    from ${wantedRows(facts, (fact) => fact, sql`, id bigint, form text`)} where ${IS_WANTED} and facts.id = wanted.id`);
}

/** Whether an event of the wanted instance between these two calls for a reading, as `isPrompt` has it. */
export function hasPrompt(afterSeq: Sql, upToSeq: Sql): Sql {
  return sql`exists (
    select from (
      select id, carries from zenith_bus.facts
      where ${IS_WANTED} and id > ${afterSeq} and id <= ${upToSeq} order by id desc limit ${MAX_PROMPTS}) recent
    where ${LACKS_FORM} and (select not imported from zenith_bus.events where seq = recent.id))`;
}

export interface StoredEvent extends InstanceKey {
  seq: number;
  type: string;
  body: string;
  occurredAt: Date;
  timeSupplied: boolean;
}

/** Yields events in order, about a megabyte at a time. Sizes are read first, so that no query loads more than that. */
export async function* readEvents(db: Queryable, condition: Sql): AsyncGenerator<StoredEvent[]> {
  for (let after = 0; ; ) {
    const sizes = await db.query<{ seq: number; bytes: number }>(sql`
      select seq, octet_length(body) as bytes from zenith_bus.events
      where ${condition} and seq > ${after} and body is not null order by seq limit ${PAGE_ROWS}`);
    const isLast = sizes.length < PAGE_ROWS;
    after = sizes.at(-1)?.seq ?? after;
    while (sizes.length > 0) {
      const page = sizes.splice(
        0,
        countWithin(sizes, MIB, ({ bytes }) => bytes),
      );
      yield await db.query(
        sql`select * from zenith_bus.events where seq = any (${page.map(({ seq }) => seq)}) order by seq`,
      );
    }
    if (isLast) return;
  }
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
  const sums = [sql`zenith_bus.events`, sql`zenith_bus.facts`, sql`zenith_bus.forms`].map(totalBytes);
  const { bytes } = await one<{ bytes: number }>(db, sql`select ${sums[0]} + ${sums[1]} + ${sums[2]} as bytes`);
  return budget.run(budget.bySize(instance.tenantId, bytes), MEMORY_PER_BYTE * bytes, work);
}

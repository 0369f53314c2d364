// Counts the events and sheets that name a person, for the reply of an erasure. No index covers the user ids inside an
// event, and one would slow every publish for the sake of a rare request. So the records are read a page at a time,
// which locks nothing and frees the embedded store's one connection between pages.
import { one, type Queryable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import type { UserKey } from '../directory/user.ts';

const EVENT_PAGE_SIZE = 500;
const SHEET_PAGE_SIZE = 50;

export async function countMentions(db: Queryable, user: UserKey): Promise<{ events: number; sheets: number }> {
  return { events: await countEvents(db, user), sheets: await countSheets(db, user) };
}

/**
 * A pattern for the ways in which JSON writers spell an id: as a string, with non-ASCII characters escaped, or as a
 * number.
 */
function buildIdPattern(userId: string): string {
  const quoted = JSON.stringify(userId);
  const hex = (unit: string): string => unit.charCodeAt(0).toString(16).padStart(4, '0');
  const spellings = new Set([
    quoted,
    quoted.replace(/[^ -~]/g, (unit) => `\\u${hex(unit)}`),
    quoted.replace(/[^ -~]/g, (unit) => `\\u${hex(unit).toUpperCase()}`),
    ...(/^-?\d+$/.test(userId) ? [userId] : []),
  ]);
  return `(?:${[...spellings].map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')})`;
}

/** The body is matched as text, because an event may hold characters that jsonb refuses. */
function buildEventPattern(userId: string): string {
  const id = buildIdPattern(userId);
  return String.raw`"(?:userId|initiatorId|assigneeId)"\s*:\s*${id}\s*[,}]|"candidateIds"\s*:\s*\[(?:[^\]]*,)?\s*${id}\s*[,\]]`;
}

function countEvents(db: Queryable, { tenantId, userId }: UserKey): Promise<number> {
  // events_by_tenant is a partial index, which the planner uses only if the query repeats `tenant_id <> ''`. Events
  // without a tenant are not in it, so for them all events are paged through.
  const countPage = (after: number): Sql => sql`
    select max(seq) as last,
      count(*) filter (where tenant_id = ${tenantId} and coalesce(body, unchecked) ~ ${buildEventPattern(userId)})
    from (
      select seq, tenant_id, body, unchecked from zenith_bus.events
      where seq > ${after} and ${tenantId ? sql`tenant_id = ${tenantId} and tenant_id <> ''` : sql`true`}
      order by seq limit ${EVENT_PAGE_SIZE}) page`;
  return sumPages(db, 0, countPage);
}

/** A sheet is made from its instance's facts. */
function countSheets(db: Queryable, { tenantId, userId }: UserKey): Promise<number> {
  const factPattern = String.raw`(?:"actor": ?\{"id"|"initiatorId"|"assigneeId"): ?${buildIdPattern(userId)}[,}]`;
  const isOfInstance = sql`instance_id = page.instance_id and tenant_id = ${tenantId}`;
  // Pages follow the primary key, across all tenants. Each `offset 0` keeps its subquery one index look-up for each
  // instance, instead of a scan of the whole table.
  const countPage = (after: string): Sql => sql`
    select max(instance_id) as last, coalesce(sum(sheets) filter (where sheets > 0 and (
      exists (select from zenith_bus.facts where ${isOfInstance} and body ~ ${factPattern} offset 0)
    )), 0)::integer as count
    from (
      select instance_id, count(*) filter (where tenant_id = ${tenantId}) as sheets from zenith_bus.archives
      where instance_id > ${after} group by instance_id order by instance_id limit ${SHEET_PAGE_SIZE}) page`;
  return sumPages(db, '', countPage);
}

/** `countPage` selects the `count` of the page after a key, and its `last` key, which is null past the end. */
async function sumPages<Key>(db: Queryable, start: Key, countPage: (after: Key) => Sql): Promise<number> {
  let total = 0;
  for (let after: Key | null = start; after !== null; ) {
    const page: { last: Key | null; count: number } = await one(db, countPage(after));
    total += page.count;
    after = page.last;
  }
  return total;
}

// Counts the business records that name a person. No index knows that, so they are read a page at a time, which locks
// nothing and lets others use the embedded store's one connection in between.
import { one, type Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { UserKey } from '../../messages/user.ts';

const EVENTS_AT_ONCE = 500;
const SHEETS_AT_ONCE = 50;

export async function countMentions(db: Queryable, user: UserKey): Promise<{ events: number; sheets: number }> {
  return { events: await countEvents(db, user), sheets: await countSheets(db, user) };
}

/** As a pattern, the ways in which JSON writers spell an id: as text, with escapes beyond ASCII, or as a number. */
function spellingsOf(userId: string): string {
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

/** Text is matched, because an event may hold what jsonb refuses. */
function eventPattern(userId: string): string {
  const id = spellingsOf(userId);
  return String.raw`"(?:userId|initiatorId|assigneeId)"\s*:\s*${id}\s*[,}]|"candidateIds"\s*:\s*\[(?:[^\]]*,)?\s*${id}\s*[,\]]`;
}

async function countEvents(db: Queryable, { tenantId, userId }: UserKey): Promise<number> {
  let total = 0;
  for (let after: number | null = 0; after !== null; ) {
    // Events without a tenant are not in the index by tenant, so their pages are those of all events.
    const page: { last: number | null; count: number } = await one(
      db,
      sql`
        select max(seq) as last,
          count(*) filter (where tenant_id = ${tenantId} and coalesce(body, unchecked) ~ ${eventPattern(userId)})
        from (
          select seq, tenant_id, body, unchecked from zenith_bus.events
          where seq > ${after} and ${tenantId ? sql`tenant_id = ${tenantId} and tenant_id <> ''` : sql`true`}
          order by seq limit ${EVENTS_AT_ONCE}) page`,
    );
    total += page.count;
    after = page.last;
  }
  return total;
}

/** A sheet is made from its instance's events, or from the parts that retention kept of them. */
async function countSheets(db: Queryable, { tenantId, userId }: UserKey): Promise<number> {
  const partPattern = String.raw`"(?:actor|initiator|assignee)":\{"id":${spellingsOf(userId)}[,}]`;
  const isOfInstance = sql`instance_id = page.instance_id and tenant_id = ${tenantId}`;
  let total = 0;
  for (let after: string | null = ''; after !== null; ) {
    const page: { last: string | null; count: number } = await one(
      db,
      sql`
        select max(instance_id) as last, coalesce(sum(sheets) filter (where sheets > 0 and (
          exists (select from zenith_bus.events where ${isOfInstance} and body ~ ${eventPattern(userId)} offset 0)
          or exists (select from zenith_bus.history_parts where ${isOfInstance} and body ~ ${partPattern} offset 0)
        )), 0)::integer as count
        from (
          select instance_id, count(*) filter (where tenant_id = ${tenantId}) as sheets from zenith_bus.archives
          where instance_id > ${after} group by instance_id order by instance_id limit ${SHEETS_AT_ONCE}) page`,
    );
    total += page.count;
    after = page.last;
  }
  return total;
}

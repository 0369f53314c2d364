import { z } from 'zod';
import { one, type Queryable } from '../db/database.ts';
import { all, type Condition, empty, type Sql, sql } from '../db/sql.ts';
import { intParam } from './fields.ts';
import { hostId } from './host-id.ts';

export const MAX_PAGE_SIZE = 200;
const MAX_TOTAL = 10_000;
/** Counting one row beyond the maximum shows whether the total is capped. */
export const COUNT_LIMIT = MAX_TOTAL + 1;

export const paging = z.object({
  page: intParam.max(1_000_000).default(1),
  pageSize: intParam.max(MAX_PAGE_SIZE).default(10),
});
export type Paging = z.output<typeof paging>;

/** The platform may narrow what it reads to one tenant. */
export const tenantQuery = z.object({ tenantId: hostId.optional() });
export const listQuery = paging.extend(tenantQuery.shape);

export interface Page<Item> extends Paging {
  list: Item[];
  total: number;
  totalCapped?: boolean;
}

const PAGE_FIELDS = { total: z.int(), page: z.int(), pageSize: z.int(), totalCapped: z.boolean().optional() };

export function pageOf<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ list: z.ZodArray<Item> } & typeof PAGE_FIELDS> {
  return z.object({ list: z.array(item), ...PAGE_FIELDS });
}

interface PageQuery {
  /** By default, every column. */
  select?: Sql;
  from: Sql;
  /** Tables that only `select` reads. A filter on one is a subquery, so that the count can stay within an index. */
  joins?: Sql;
  where: Condition[];
  /** By default, the highest id first. */
  orderBy?: Sql;
}

export function readPage<Row>(db: Queryable, pageQuery: PageQuery, paging: Paging): Promise<Page<Row>> {
  const { select = sql`*`, from, joins = empty, where, orderBy = sql`id desc` } = pageQuery;
  const inOrder = sql`where ${all(...where)} order by ${orderBy}`;
  // The count is ordered too, or the planner may read the table from its oldest row for matches that are all new.
  const countQuery = sql`select count(*) from (select from ${from} ${inOrder} limit ${COUNT_LIMIT}) counted`;
  return readPageWithCount(db, sql`select ${select} from ${from} ${joins} ${inOrder}`, countQuery, paging);
}

/** Reads a page of `rows`. `countQuery` selects their `count`, and may stop at `COUNT_LIMIT`. */
export async function readPageWithCount<Row>(
  db: Queryable,
  rows: Sql,
  countQuery: Sql,
  paging: Paging,
): Promise<Page<Row>> {
  const { page, pageSize } = paging;
  const offset = (page - 1) * pageSize;
  const list = await db.query<Row>(sql`${rows} limit ${pageSize} offset ${offset}`);
  // A page that is not full is the last, so the total is known without counting.
  if (list.length < pageSize && (list.length > 0 || page === 1)) {
    return { list, total: offset + list.length, page, pageSize };
  }
  const { count } = await one<{ count: number }>(db, countQuery);
  return { list, total: Math.min(count, MAX_TOTAL), page, pageSize, totalCapped: count > MAX_TOTAL || undefined };
}

import { z } from 'zod';
import { one, type Queryable } from '../db/database.ts';
import { all, type Condition, type Sql, sql } from '../db/sql.ts';
import { numeral } from './fields.ts';
import { hostId } from './host-id.ts';

export const MAX_PAGE_SIZE = 200;
const MAX_TOTAL = 10_000;

export const paging = z.object({
  page: numeral.max(1_000_000).default(1),
  pageSize: numeral.max(MAX_PAGE_SIZE).default(10),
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

export function pageOf<Item extends z.ZodType>(item: Item): z.ZodType<Page<z.output<Item>>, Page<z.input<Item>>> {
  return z.object({
    list: z.array(item),
    total: z.int(),
    page: z.int(),
    pageSize: z.int(),
    totalCapped: z.boolean().optional(),
  }) as z.ZodType<Page<z.output<Item>>, Page<z.input<Item>>>;
}

export interface Listing {
  /** By default, every column. */
  select?: Sql;
  from: Sql;
  where: Condition[];
  /** By default, the highest id first. */
  orderBy?: Sql;
}

export async function readPage<Row>(db: Queryable, listing: Listing, { page, pageSize }: Paging): Promise<Page<Row>> {
  const { select = sql`*`, from, where, orderBy = sql`id desc` } = listing;
  const rows = sql`from ${from} where ${all(...where)} order by ${orderBy}`;
  const skipped = (page - 1) * pageSize;
  const list = await db.query<Row>(sql`select ${select} ${rows} limit ${pageSize} offset ${skipped}`);
  if (list.length < pageSize && (list.length > 0 || page === 1)) {
    return { list, total: skipped + list.length, page, pageSize };
  }
  const { count } = await one<{ count: number }>(
    db,
    sql`select count(*) from (select ${rows} limit ${MAX_TOTAL + 1}) counted`,
  );
  return { list, total: Math.min(count, MAX_TOTAL), page, pageSize, totalCapped: count > MAX_TOTAL || undefined };
}

// The cursor of a replay or a backfill. Both work a page at a time, and space their deliveries to spare the receiver.

import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { batchResult } from '../../api/fields.ts';
import { addIssue } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { one } from '../../db/database.ts';
import type { Sql } from '../../db/sql.ts';
import { sql } from '../../db/sql.ts';
import type { Pace } from '../../jobs/repair.ts';

export const PAGE_SIZE = 500;
const GAP_MS = 50;
const MAX_WAIT_MS = 24 * 60 * 60 * 1000;

export interface BulkCursor {
  after: number;
  /** The highest id at the first call. Rows made later are left out, so that a replay never replays its own jobs. */
  upTo: number;
  /**
   * When the deliveries of the earlier pages will have been sent. The next page starts then, so the rate stays the
   * same.
   */
  busyUntil: number;
}

export const cursorField = z
  .string()
  .transform((given, context): BulkCursor => {
    const [, after, upTo, busyUntil] = /^(\d{1,15})-(\d{1,15})-(\d{1,15})$/.exec(given) ?? [];
    if (after) return { after: Number(after), upTo: Number(upTo), busyUntil: Number(busyUntil) };
    return addIssue(context, text('must be the cursor of the previous reply', '须为上一次返回的 cursor'));
  })
  .nullish();

export function readFirstCursor(db: Queryable, lastId: Sql): Promise<BulkCursor> {
  return one(db, sql`select 0 as after, coalesce((${lastId}), 0) as up_to, 0 as busy_until`);
}

export function computePace(cursor: BulkCursor, jobsBefore = 0): Pace {
  const waitMs = Math.min(Math.max(cursor.busyUntil - Date.now(), 0), MAX_WAIT_MS);
  return { firstMs: waitMs + jobsBefore * GAP_MS, gapMs: GAP_MS };
}

export function formatNextCursor(cursor: BulkCursor, after: number, jobCount: number): string {
  return `${after}-${cursor.upTo}-${Date.now() + computePace(cursor, jobCount).firstMs}`;
}

export const pagedResult = batchResult.extend({ cursor: z.string().nullable() });
nameSchemas({ BackfillResult: pagedResult });
export type PagedResult = z.infer<typeof pagedResult>;

// Replay and backfill go through history a page at a time, and feed the receiver at a gentle pace.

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

export interface Cursor {
  after: number;
  /** The last id that existed at the first call. What is made later, by this very run too, is out of reach. */
  upTo: number;
  /** When the pages so far will have gone out, so that the next one follows them and does not double the pace. */
  busyUntil: number;
}

export const cursorField = z
  .string()
  .transform((written, context): Cursor => {
    const [, after, upTo, busyUntil] = /^(\d{1,15})-(\d{1,15})-(\d{1,15})$/.exec(written) ?? [];
    if (after) return { after: Number(after), upTo: Number(upTo), busyUntil: Number(busyUntil) };
    return addIssue(context, text('must be the cursor of the previous reply', '须为上一次返回的 cursor'));
  })
  .nullish();

export function firstCursor(db: Queryable, lastId: Sql): Promise<Cursor> {
  return one(db, sql`select 0 as after, coalesce((${lastId}), 0) as up_to, 0 as busy_until`);
}

export function paceOf(cursor: Cursor, alreadyMade = 0): Pace {
  const waitMs = Math.min(Math.max(cursor.busyUntil - Date.now(), 0), MAX_WAIT_MS);
  return { firstMs: waitMs + alreadyMade * GAP_MS, gapMs: GAP_MS };
}

export function nextCursor(cursor: Cursor, after: number, made: number): string {
  return `${after}-${cursor.upTo}-${Date.now() + paceOf(cursor, made).firstMs}`;
}

export const pagedResult = batchResult.extend({ cursor: z.string().nullable() });
nameSchemas({ BackfillResult: pagedResult });
export type PagedResult = z.infer<typeof pagedResult>;

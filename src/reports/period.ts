// A report's period: its rows in stretches, and the part of it that retention has removed.
import { z } from 'zod';
import { shownTime } from '../api/fields.ts';
import type { TimeRange } from '../api/time.ts';
import { one, type Queryable } from '../db/database.ts';
import { all, between, raw, type Sql, sql, table } from '../db/sql.ts';

interface Timeline {
  table: string;
  /** An indexed time, and a number that orders the rows of one time. */
  time: string;
  seq: string;
  stretchRows: number;
}

/**
 * Yields what `read` makes of each stretch of the period, in order. A stretch is a condition that selects a bounded number
 * of rows, whoever owns them, so that no query holds a connection for long. The embedded store has only one.
 */
export async function* readPeriod<Result>(
  db: Queryable,
  timeline: Timeline,
  range: TimeRange,
  read: (stretch: Sql) => Promise<Result>,
): AsyncGenerator<Result> {
  const reading: Promise<Result>[] = [];
  for await (const stretch of splitPeriod(db, timeline, range)) {
    // The database works on one stretch while this process works on the last. A failure is thrown in its turn.
    const result = read(stretch);
    result.catch(() => {});
    if (reading.push(result) > 1) yield await (reading.shift() as Promise<Result>);
  }
  yield* reading;
}

async function* splitPeriod(db: Queryable, timeline: Timeline, range: TimeRange): AsyncGenerator<Sql> {
  const [from, time, seq, rows] = [table(timeline.table), raw(timeline.time), raw(timeline.seq), timeline.stretchRows];
  for (let rest = between(timeline.time, range); ; ) {
    // The index alone gives this time. As JSON it keeps its microseconds.
    const [last] = await db.query<{ at: string }>(sql`
      select to_json(at) as at from (select ${time} as at from ${from} where ${rest} order by 1 offset ${rows} limit 1) last`);
    if (!last) return yield rest;
    const at = sql`${last.at}::timestamptz`;
    // Very many rows may have one time, as when only dates were published.
    const tied = await db.query<{ seq: number }>(sql`
      select seq from (select ${seq} as seq, row_number() over (order by ${seq} + 0) as n from ${from} where ${time} = ${at}) tied
      where n % ${rows} = 0 order by n`);
    let part = all(rest, sql`${time} <= ${at}`);
    for (const each of tied) {
      yield all(part, sql`${time} < ${at} or ${seq} <= ${each.seq}`);
      part = sql`${time} = ${at} and ${seq} > ${each.seq}`;
    }
    yield part;
    rest = all(between(timeline.time, { endAt: range.endAt }), sql`${time} > ${at}`);
  }
}

export const removedUntil = shownTime
  .nullable()
  .describe('Retention has removed history from the start of the period up to this time');

/** `isOwn` is a condition on `tenant_id`. */
export async function findRemovedUntil(db: Queryable, isOwn: Sql, { startAt, endAt }: TimeRange): Promise<Date | null> {
  const { until } = await one<{ until: Date | null }>(
    db,
    sql`select greatest(removed_until, (select max(until_at) from zenith_bus.removed_history where ${isOwn})) as until
        from zenith_bus.installation`,
  );
  if (!until || (startAt && until < startAt)) return null;
  return endAt && endAt < until ? endAt : until;
}

export const fileFormat = z.enum(['csv', 'xlsx']).describe('Gives every row as a file, in place of a page');
export type FileFormat = z.infer<typeof fileFormat>;

import { indexBy, unique } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';

export interface EventBody {
  seq: number;
  eventId: string;
  type: string;
  body: string;
}

/** The events that caused these jobs, by `eventSeq`. Each is read once, however many jobs it caused. */
export async function readBodies(
  db: Queryable,
  jobs: { eventSeq: number | null }[],
): Promise<Map<number | null, EventBody>> {
  const rows = await db.query<EventBody>(
    sql`select seq, event_id, type, body from zenith_bus.events
        where seq = any (${unique(jobs.map((job) => job.eventSeq))})`,
  );
  return indexBy(rows, (row): number | null => row.seq);
}

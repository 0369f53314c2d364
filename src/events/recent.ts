// Events travel from publish to dispatch to delivery in memory. What is not there is read from its row.
import { Cache } from '../base/cache.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import type { AcceptedEvent } from './accept.ts';
import { type OpenedEvent, openedEvent } from './dispatched.ts';
import { listenersOf } from './listeners.ts';

const MAX_BODY_BYTES = 16 * 2 ** 20;
/** Of their bodies. Parsed, they take several times as much. */
const MAX_OPENED_BYTES = 8 * 2 ** 20;

export interface EventBody {
  eventId: string;
  type: string;
  /** Encoded once, however many receivers get it. */
  body: Buffer;
}

export class RecentEvents {
  readonly #bodies = new Cache<number, EventBody>(MAX_BODY_BYTES, ({ body }) => body.length);
  readonly #opened = new Cache<number, OpenedEvent>(MAX_OPENED_BYTES, ({ bytes }) => bytes);

  constructor(private readonly db: Queryable) {}

  /** Keeps an event that this process has just stored. */
  remember(version: string, seq: number, { row, body: text, value, event }: AcceptedEvent): void {
    const body = Buffer.from(text);
    const listeners = listenersOf(event.instance);
    this.#bodies.set(version, seq, { eventId: row.eventId, type: event.type, body });
    this.#opened.set(version, seq, openedEvent(seq, row, { bytes: body.length, value, event, listeners }));
  }

  /** A job's event as it was parsed at its publish. It is given out once. */
  takeOpened({ cacheVersion, eventSeq }: ClaimedJob): OpenedEvent | undefined {
    return this.#opened.take(cacheVersion, eventSeq ?? 0);
  }

  /** The events that caused the jobs of one claim, by `eventSeq`. */
  readBodies(jobs: ClaimedJob[]): Promise<Map<number, EventBody>> {
    const seqs = jobs.map((job) => job.eventSeq ?? 0);
    return this.#bodies.read(jobs[0]?.cacheVersion ?? '', seqs, async (missing) => {
      const rows = await this.db.query<{ seq: number; eventId: string; type: string; body: string }>(
        sql`select seq, event_id, type, body from zenith_bus.events where seq = any (${missing}) and body is not null`,
      );
      return new Map(rows.map(({ seq, eventId, type, body }) => [seq, { eventId, type, body: Buffer.from(body) }]));
    });
  }
}

import { type Caller, tenantFor } from '../api/caller.ts';
import { Batcher } from '../base/batcher.ts';
import { codeOf, conflict, tooLarge } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import type { Metrics } from '../base/metrics.ts';
import { text } from '../base/text.ts';
import { type Database, DatabaseUnavailable, LOCK_NOT_AVAILABLE, one, type Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { empty, joinJson, sql, toJson } from '../db/sql.ts';
import type { Claim, Offer } from '../jobs/claim.ts';
import type { Worker } from '../jobs/worker.ts';
import { isArrayText, parseItems } from '../json/parse.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type AcceptedEvent, acceptEvent, eventTooLarge, MAX_EVENT_BYTES } from './accept.ts';
import type { RecentEvents } from './recent.ts';

export const MAX_PUBLISH_EVENTS = 1_000;
export const MAX_PUBLISH_BYTES = 16 * 2 ** 20;

export const DISPATCH_JOB = 'event_dispatch';

/** A statement that requests share must not wait long for one request's lock. */
const SHORT_LOCK_TIMEOUT = sql`set_config('lock_timeout', '100', true),`;

/** Each event's place in the publish order, or null for a duplicate. */
type Seqs = (number | null)[];

export interface PublisherDeps {
  db: Database;
  worker: Worker;
  /** Absent in a process that does not dispatch. */
  recent: RecentEvents | undefined;
  cipher: Cipher;
  timeZone: string;
  metrics: Metrics;
}

export interface Published {
  events: { eventId: string; duplicate: boolean }[];
}

/** The host's open transaction, in any library: a `pg` client as it is, others through a small adapter. */
export interface HostTransaction {
  query(text: string, values: string[]): Promise<{ rows: unknown[] } | unknown[]>;
}

export class Publisher {
  /** Requests that arrive together share one statement and one commit. */
  readonly #batcher: Batcher<AcceptedEvent[], Seqs>;
  readonly #storing = new InFlight();

  constructor(private readonly deps: PublisherDeps) {
    const storeTogether = async (requests: AcceptedEvent[][]): Promise<Seqs[]> => {
      const seqs = await this.#storeShared(requests.flat());
      return requests.map((events) => seqs.splice(0, events.length));
    };
    this.#batcher = new Batcher(storeTogether, {
      blamesItem: (error) => !(error instanceof DatabaseUnavailable),
      weigh: (events) => events.reduce((size, event) => size + event.body.length, 0),
      maxWeight: MAX_EVENT_BYTES,
    });
  }

  /** Stores the events of a JSON text, all or none. Without `tx`, they are durable when this resolves. */
  async publish(caller: Caller, source: string, tx?: HostTransaction): Promise<Published> {
    const events = this.#accept(caller, source);
    const seqs = tx
      ? (await storeEvents(asQueryable(tx), events)).seqs
      : await this.#storing.track(this.#store(events));
    this.deps.metrics.published.inc(seqs.filter((seq) => seq !== null).length);
    return { events: events.map(({ row }, index) => ({ eventId: row.eventId, duplicate: seqs[index] === null })) };
  }

  /** Waits for the events that have been handed over, and are still in line to be stored. */
  settled(): Promise<void> {
    return this.#storing.settled();
  }

  async #store(events: AcceptedEvent[]): Promise<Seqs> {
    try {
      return await this.#batcher.add(events);
    } catch (error) {
      if (codeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
      // An open transaction holds one of these ids. This request waits for it alone, and the others go on.
      const { seqs } = await storeEvents(this.deps.db, events);
      this.deps.db.signal(DISPATCH_JOB);
      return seqs;
    }
  }

  /** If this process has room, the events' dispatch is claimed in the same commit, and reads them from memory. */
  async #storeShared(events: AcceptedEvent[]): Promise<Seqs> {
    const { db, worker, recent } = this.deps;
    const { seqs } = await worker.makeJobs(DISPATCH_JOB, events.length, async (offer) => {
      const stored = await storeEvents(db, events, offer, SHORT_LOCK_TIMEOUT);
      for (const [index, seq] of stored.seqs.entries()) {
        if (seq !== null) recent?.remember(stored.version, seq, events[index] as AcceptedEvent);
      }
      return stored;
    });
    return seqs;
  }

  #accept(caller: Caller, source: string): AcceptedEvent[] {
    const isArray = isArrayText(source);
    if (!isArray && source.trim().length > MAX_EVENT_BYTES) throw eventTooLarge();
    if (Buffer.byteLength(source) > MAX_PUBLISH_BYTES) {
      throw tooLarge(text('One publish may be at most 16 MiB. Split it.', '单次发布不能超过 16 MiB，请分批发送。'));
    }

    const { cipher, timeZone } = this.deps;
    const rules = { cipher, timeZone, tenantOf: (named: string | null | undefined) => tenantFor(caller, named) };
    const events: AcceptedEvent[] = [];
    parseItems(source, (item) => {
      if (events.length === MAX_PUBLISH_EVENTS) {
        throw tooLarge(
          text('One publish may hold at most 1,000 events. Split it.', '单次最多发布 1,000 个事件，请分批发送。'),
        );
      }
      events.push(acceptEvent(item, rules, isArray ? [events.length] : []));
    });
    return events;
  }
}

async function storeEvents(
  db: Queryable,
  events: AcceptedEvent[],
  offer?: Offer,
  setting = empty,
): Promise<{ seqs: Seqs; claim: Claim | null; version: string }> {
  const rows = toJson(events.map((event) => event.row));
  const bodies = joinJson(events.map((event) => event.body));
  try {
    // Text in and text out, so that it does not matter how the host's driver converts types.
    const { stored } = await one<{ stored: string }>(
      db,
      sql`select ${setting} ${fn('store_events')}(
            ${rows}::text::json, ${bodies}::text, ${offer ? sql`${toJson(offer)}` : sql`null`})::text as stored`,
    );
    return JSON.parse(stored);
  } catch (error) {
    // Some query libraries wrap the driver's error.
    const clash = [error, (error as Error).cause].find((candidate) => codeOf(candidate) === 'ZB409');
    if (!clash) throw error;
    const { detail: eventId } = clash as { detail: string };
    throw conflict(
      'event_id_reused',
      text(
        `eventId ${eventId} is already used by an event of another type or instance. Give each event its own id.`,
        `eventId ${eventId} 已被另一个类型或实例的事件使用，请为每个事件使用独立的 ID。`,
      ),
    );
  }
}

function asQueryable(tx: HostTransaction): Queryable {
  return {
    async query<Row>(statement: { text: string; values: unknown[] }) {
      const result = await tx.query(statement.text, statement.values as string[]);
      return (Array.isArray(result) ? result : result.rows) as Row[];
    },
  };
}

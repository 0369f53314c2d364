import { type Caller, tenantFor } from '../api/caller.ts';
import { Batcher } from '../base/batcher.ts';
import { codeOf, conflict, tooLarge } from '../base/errors.ts';
import { InFlight } from '../base/in-flight.ts';
import type { Metrics } from '../base/metrics.ts';
import { text } from '../base/text.ts';
import { type Database, DatabaseUnavailable, LOCK_NOT_AVAILABLE, one, type Queryable } from '../db/database.ts';
import type { Signals } from '../db/signals.ts';
import { empty, sql, toJson } from '../db/sql.ts';
import { isArrayText, parseItems } from '../json/parse.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type AcceptedEvent, acceptEvent, eventTooLarge, MAX_EVENT_BYTES } from './accept.ts';

export const MAX_PUBLISH_EVENTS = 1_000;
export const MAX_PUBLISH_BYTES = 16 * 2 ** 20;

const SHARED_LOCK_TIMEOUT = sql`set_config('lock_timeout', '100', true),`;

export interface Published {
  events: { eventId: string; duplicate: boolean }[];
}

/** The host's open transaction, in any library: a `pg` client as it is, others through a small adapter. */
export interface HostTransaction {
  query(text: string, values: string[]): Promise<{ rows: unknown[] } | unknown[]>;
}

export class Publisher {
  /** Requests that arrive together share one statement and one commit. */
  readonly #batcher: Batcher<AcceptedEvent[], boolean[]>;
  readonly #storing = new InFlight();

  constructor(
    private readonly db: Database,
    private readonly signals: Signals,
    private readonly cipher: Cipher,
    private readonly timeZone: string,
    private readonly metrics: Metrics,
  ) {
    const storeTogether = async (requests: AcceptedEvent[][]): Promise<boolean[][]> => {
      const duplicates = await storeEvents(db, requests.flat(), SHARED_LOCK_TIMEOUT);
      signals.send('dispatch');
      return requests.map((events) => duplicates.splice(0, events.length));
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
    const duplicates = await (tx ? storeEvents(asQueryable(tx), events) : this.#storing.track(this.#store(events)));
    this.metrics.published.inc(duplicates.filter((duplicate) => !duplicate).length);
    return { events: events.map(({ eventId }, index) => ({ eventId, duplicate: duplicates[index] === true })) };
  }

  /** Waits for the events that have been handed over, and are still in line to be stored. */
  settled(): Promise<void> {
    return this.#storing.settled();
  }

  async #store(events: AcceptedEvent[]): Promise<boolean[]> {
    try {
      return await this.#batcher.add(events);
    } catch (error) {
      if (codeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
      // An open transaction holds one of these ids. This request waits for it alone, and the others go on.
      return storeEvents(this.db, events).finally(() => this.signals.send('dispatch'));
    }
  }

  #accept(caller: Caller, source: string): AcceptedEvent[] {
    const isArray = isArrayText(source);
    if (!isArray && source.trim().length > MAX_EVENT_BYTES) throw eventTooLarge();
    if (Buffer.byteLength(source) > MAX_PUBLISH_BYTES) {
      throw tooLarge(text('One publish may be at most 16 MiB. Split it.', '单次发布不能超过 16 MiB，请分批发送。'));
    }

    const { cipher, timeZone } = this;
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

async function storeEvents(db: Queryable, events: AcceptedEvent[], setting = empty): Promise<boolean[]> {
  try {
    // Text in and text out, so that it does not matter how the host's driver converts types.
    const { duplicates } = await one<{ duplicates: string }>(
      db,
      sql`select ${setting} to_json(zenith_bus.store_events(${toJson(events)}::text::json))::text as duplicates`,
    );
    return JSON.parse(duplicates);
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

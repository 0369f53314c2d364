import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type Caller, resolveTenant } from '../api/caller.ts';
import { Batcher } from '../base/batcher.ts';
import type { Budget } from '../base/budget.ts';
import { BusError, busy, codeOf, conflict, tooLarge } from '../base/errors.ts';
import { Slice } from '../base/event-loop.ts';
import { InFlight } from '../base/in-flight.ts';
import { MIB } from '../base/memory.ts';
import type { Metrics } from '../base/metrics.ts';
import { text } from '../base/text.ts';
import { type Database, one, type Queryable } from '../db/database.ts';
import { metLock } from '../db/errors.ts';
import { fn } from '../db/functions.ts';
import { empty, joinJson, sql, toJson } from '../db/sql.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { Claim, Offer } from '../jobs/claim.ts';
import type { NewJob } from '../jobs/enqueue.ts';
import type { Worker } from '../jobs/worker.ts';
import { splitJsonItems } from '../json/items.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type AcceptedEvent, acceptEvent, type EventRow, MAX_EVENT_BYTES, type Origin } from './accept.ts';
import type { RecentEvents } from './recent.ts';
import { tracePublish } from './traces.ts';

export const MAX_PUBLISH_EVENTS = 1_000;
export const MAX_PUBLISH_BYTES = 16 * 2 ** 20;

export const DISPATCH_JOB = 'event_dispatch';

/** A host's open transaction may hold an event's id for long. So a publish gives up its connection, and tries again. */
const SHARED_LOCK_MS = 20;
const RETRY_LOCK_MS = 1;
const MAX_LOCK_WAIT_MS = 25_000;
const LOCKED_RETRY_MS = 100;
const IMPORT_POLL_MS = 25;
const MAX_IMPORT_WAIT_MS = 5_000;
/** How much of one publish is kept parsed. The events past this are parsed again at their dispatch. */
const MAX_PARSED_BYTES = 4 * MIB;

/** Each event's place in the publish order, or null for a duplicate. */
type Seqs = (number | null)[];

/** The deliveries of a batch of events, whose `eventSeq` is a position in it, and the cache version that they assume. */
export interface FanOutPlan {
  version: string;
  deliveries: NewJob[];
}

export type PlanFanOut = (events: EventRow[]) => FanOutPlan | undefined;

export interface PublisherDeps {
  db: Database;
  worker: Worker;
  /** Absent in a process that does not dispatch. */
  recent: RecentEvents | undefined;
  planFanOut: PlanFanOut;
  cipher: Cipher;
  timeZone: string;
  isZoneGuessed: boolean;
  metrics: Metrics;
  requests: Budget;
}

/** A source has its own time zone. */
type PublishOrigin = Origin & { timeZone?: string };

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

  readonly #inFlight = new InFlight();
  /** So that any number of requests that wait for a lock use one connection between them. */
  readonly #retrying = pLimit(1);

  constructor(private readonly deps: PublisherDeps) {
    const storeTogether = async (requests: AcceptedEvent[][]): Promise<Seqs[]> => {
      const seqs = await this.#storeShared(requests.flat(), SHARED_LOCK_MS);
      return requests.map((events) => seqs.splice(0, events.length));
    };
    this.#batcher = new Batcher(storeTogether, {
      blamesItem: blamesJob,
      holderOf: (events) => events[0]?.row.tenantId ?? '',
      weigh: (events) => events.reduce((size, event) => size + event.body.length, 0),
      maxWeight: MAX_EVENT_BYTES,
    });
  }

  /** Stores the events of a JSON text, all or none. They are durable when this resolves. */
  publish(caller: Caller, source: string, traceHeader: string | null, origin: PublishOrigin = {}): Promise<Published> {
    return this.#inFlight.track(
      tracePublish(traceHeader, (traceparent) => this.#publish(caller, source, origin, traceparent)),
    );
  }

  /** The same for the library, whose callers wait for room for as long as it takes. */
  publishForHost(caller: Caller, source: string, tx?: HostTransaction): Promise<Published> {
    const publish = (): Promise<Published> =>
      tracePublish(null, (traceparent) => this.#publish(caller, source, {}, traceparent, tx));
    // The host's transaction may wait for a lock, and must not keep a stop, or its holder's next publish, waiting.
    if (tx) return publish();
    const { requests } = this.deps;
    return this.#inFlight.track(requests.run(requests.bySize('library', source.length), source.length, publish));
  }

  /** Waits for the events that have been handed over, and are not yet stored. */
  settled(): Promise<void> {
    return this.#inFlight.settled();
  }

  async #publish(
    caller: Caller,
    source: string,
    origin: PublishOrigin,
    traceparent?: string,
    tx?: HostTransaction,
  ): Promise<Published> {
    const events = await this.#accept(caller, source, origin);
    if (traceparent) for (const { row } of events) row.traceparent = traceparent;
    const seqs = tx ? (await storeEvents(asQueryable(tx), events)).seqs : await this.#store(events);
    this.deps.metrics.published.inc(seqs.filter((seq) => seq !== null).length);
    if (origin.imported) await waitForDispatch(this.deps.db, seqs);
    return { events: events.map(({ row }, index) => ({ eventId: row.eventId, duplicate: seqs[index] === null })) };
  }

  async #store(events: AcceptedEvent[]): Promise<Seqs> {
    const deadline = performance.now() + MAX_LOCK_WAIT_MS;
    for (let tries = 0; ; tries += 1) {
      try {
        if (tries === 0) return await this.#batcher.add(events);
        // After a lock, each request is stored alone. Most were only in the same batch as the one that met the lock.
        if (tries === 1) return await this.#storeShared(events, RETRY_LOCK_MS);
        return await this.#retrying(() => this.#storeShared(events, RETRY_LOCK_MS));
      } catch (error) {
        if (!metLock(error)) throw error;
        if (performance.now() > deadline) throw stillLocked();
        await sleep(Math.min(tries, 10) * LOCKED_RETRY_MS * Math.random());
      }
    }
  }

  async #storeShared(events: AcceptedEvent[], lockMs: number): Promise<Seqs> {
    const plan = this.deps.planFanOut(events.map(({ row }) => row));
    if (!plan) return this.#storeAndClaim(events, lockMs);
    // A fan-out that fails must not refuse its events. It is then left to their dispatch.
    return this.#storeAndClaim(events, lockMs, plan).catch((error) =>
      blamesJob(error) && !(error instanceof BusError) ? this.#storeAndClaim(events, lockMs) : Promise.reject(error),
    );
  }

  /** If this process has room, the same commit claims the events' deliveries, or else their dispatch. */
  async #storeAndClaim(events: AcceptedEvent[], lockMs: number, plan?: FanOutPlan): Promise<Seqs> {
    const { db, worker, recent } = this.deps;
    const dispatches = events.map(({ row: { tenantId } }) => ({ jobType: DISPATCH_JOB, gate: DISPATCH_JOB, tenantId }));
    const [jobs, toStart] = [
      [...dispatches, ...(plan?.deliveries ?? [])],
      plan?.deliveries[0]?.jobType ?? DISPATCH_JOB,
    ];
    const { seqs } = await worker.makeJobs(toStart, jobs, async (offer) => {
      const setting = sql`set_config('lock_timeout', ${String(lockMs)}, true),`;
      const stored = await storeEvents(db, events, offer && { offer, plan }, setting);
      // In a recovery nothing is cached, since only an event's row says whether it may have been delivered.
      for (const [index, seq] of stored.recovering ? [] : stored.seqs.entries()) {
        if (seq !== null) recent?.remember(stored.version, seq, events[index] as AcceptedEvent);
      }
      return stored;
    });
    return seqs;
  }

  async #accept(caller: Caller, source: string, origin: PublishOrigin): Promise<AcceptedEvent[]> {
    if (Buffer.byteLength(source) > MAX_PUBLISH_BYTES) {
      throw tooLarge(text('One publish may be at most 16 MiB. Split it.', '单次发布不能超过 16 MiB，请分批发送。'));
    }

    const { cipher, timeZone, isZoneGuessed } = this.deps;
    const rules = {
      cipher,
      ...origin,
      timeZone: origin.timeZone ?? timeZone,
      isZoneGuessed: isZoneGuessed && !origin.timeZone,
      // An engine's own tenants mean nothing to a source that belongs to one of ours.
      tenantOf: (named: string | null | undefined) =>
        resolveTenant(caller, origin.sourceId && !caller.platform ? undefined : named),
    };
    const events: AcceptedEvent[] = [];
    const slice = new Slice();
    let parsedBytes = 0;
    for (const item of splitJsonItems(source)) {
      if (events.length === MAX_PUBLISH_EVENTS) {
        throw tooLarge(
          text('One publish may hold at most 1,000 events. Split it.', '单次最多发布 1,000 个事件，请分批发送。'),
        );
      }
      // The platform publishes for any tenant, which is known only from an event.
      if (slice.isOver(item.source.length)) await slice.next(events[0]?.row.tenantId ?? caller.tenantId);
      const event = acceptEvent(item, rules);
      parsedBytes += event.parsed?.parsedBytes ?? 0;
      events.push(parsedBytes > MAX_PARSED_BYTES ? { ...event, parsed: undefined } : event);
    }
    return events;
  }
}

/** An import goes no faster than it is dispatched, so that no live event finds a backlog ahead of it. */
async function waitForDispatch(db: Queryable, seqs: Seqs): Promise<void> {
  const last = seqs.findLast((seq) => seq !== null);
  const unfinished = sql`select id from zenith_bus.job_queue where event_seq = ${last} and finished_at is null`;
  for (let waitedMs = 0; last && waitedMs < MAX_IMPORT_WAIT_MS; waitedMs += IMPORT_POLL_MS) {
    await sleep(IMPORT_POLL_MS);
    if ((await db.query(unfinished)).length === 0) return;
  }
}

function stillLocked(): BusError {
  return busy(
    503,
    text(
      'Another transaction, still open, holds one of these event ids or the table. Try again shortly.',
      '另一个尚未结束的事务占用了其中的 eventId 或事件表，请稍后重试。',
    ),
  );
}

async function storeEvents(
  db: Queryable,
  events: AcceptedEvent[],
  { offer, plan }: { offer?: Offer; plan?: FanOutPlan } = {},
  setting = empty,
): Promise<{ seqs: Seqs; claim: Claim | null; version: string; recovering: boolean }> {
  const rows = toJson(events.map((event) => event.row));
  const bodies = joinJson(events.map((event) => event.body));
  const facts = joinJson(events.map((event) => event.fact));
  const more = offer
    ? sql`${toJson(offer)}, ${plan && toJson(plan.deliveries)}, ${plan?.version}`
    : sql`null, null, null`;
  try {
    // Text in and text out, so that it does not matter how the host's driver converts types.
    const { stored } = await one<{ stored: string }>(
      db,
      sql`select ${setting} ${fn('store_events')}(
            ${rows}::text::json, ${bodies}::text, ${facts}::text, ${more})::text as stored`,
    );
    return JSON.parse(stored);
  } catch (error) {
    // Some query libraries wrap the driver's error.
    throw explainConflict(error) ?? explainConflict((error as Error).cause) ?? error;
  }
}

/** For the errors that publish.sql raises. */
function explainConflict(error: unknown): BusError | undefined {
  const { detail } = Object(error) as { detail: string };
  if (codeOf(error) === 'ZB409') {
    return conflict(
      'event_id_reused',
      text(
        `eventId ${detail} is already used by an event of another type or instance. Give each event its own id.`,
        `eventId ${detail} 已被另一个类型或实例的事件使用，请为每个事件使用独立的 ID。`,
      ),
    );
  }
  if (codeOf(error) !== 'ZB410') return undefined;
  const { instanceId, owner } = JSON.parse(detail) as { instanceId: string; owner: string | null };
  return conflict(
    'instance_taken',
    text(
      `Instance ${instanceId} belongs to ${owner ? `the source "${owner}"` : 'the host'}, which published it first.`,
      `实例 ${instanceId} 属于最先发布它的${owner ? `事件源“${owner}”` : '宿主'}。`,
    ),
  );
}

function asQueryable(tx: HostTransaction): Queryable {
  return {
    async query<Row>(statement: { text: string; values: unknown[] }) {
      const result = await tx.query(statement.text, statement.values as string[]);
      return (Array.isArray(result) ? result : result.rows) as Row[];
    },
  };
}

// Events travel from publish to dispatch to delivery in memory. What is not there is read from its row.

import type { Budget } from '../base/budget.ts';
import { Cache } from '../base/cache.ts';
import { LARGE_BYTES } from '../base/event-loop.ts';
import { MIB } from '../base/memory.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { withMemory } from '../jobs/attempt.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { beforeSending } from '../outbound/outcome.ts';
import type { AcceptedEvent } from './accept.ts';
import { type InstanceKey, type OpenedEvent, openedEvent } from './opened.ts';

const MAX_BODY_BYTES = 16 * MIB;
const MAX_OPENED_BYTES = 24 * MIB;

/** A large body is left out until there is room for it. */
export interface FoundEvent extends InstanceKey {
  eventId: string;
  type: string;
  /** The parts of the instance that it carries, as bits. */
  carries: number;
  bytes: number;
  /** Encoded once, however many receivers get it. */
  body?: Buffer;
}

export type EventBody = Required<FoundEvent>;

/** Runs `work` with the event that caused a job. Undefined if that is not stored. */
export type WithBody = (job: ClaimedJob, work: (event: EventBody | undefined) => Promise<Outcome>) => Promise<Outcome>;

export function hasBody(event: FoundEvent): event is EventBody {
  return event.body !== undefined;
}

export class RecentEvents {
  readonly #bodies = new Cache<number, FoundEvent>(MAX_BODY_BYTES, ({ body }) => body?.length ?? 0);
  readonly #opened = new Cache<number, OpenedEvent>(MAX_OPENED_BYTES, ({ parsedBytes }) => parsedBytes);
  /** Large bodies that jobs are using. The jobs of one event share one copy. */
  readonly #inUse = new Map<string, { body: Promise<EventBody | undefined>; jobs: number }>();

  constructor(
    private readonly db: Queryable,
    private readonly sends: Budget,
  ) {}

  /** Keeps an event that this process has just stored, unless it is large. */
  remember(version: string, seq: number, { row, body: text, parsed }: AcceptedEvent): void {
    if (text.length > LARGE_BYTES) return;
    const body = Buffer.from(text);
    const { tenantId, instanceId, eventId, type, carries } = row;
    this.#bodies.set(version, seq, { tenantId, instanceId, eventId, type, carries, bytes: body.length, body });
    if (!parsed) return;
    const { value, listeners, statement, parsedBytes } = parsed;
    const fact = Object.assign(statement, { id: seq, seq, at: row.occurredAt.getTime() });
    this.#opened.set(version, seq, openedEvent(row, { bytes: body.length, parsedBytes, value, fact, listeners }));
  }

  /** A job's event as it was parsed at its publish. It is given out once. */
  takeOpened({ cacheVersion, eventSeq }: ClaimedJob): OpenedEvent | undefined {
    return this.#opened.take(cacheVersion, eventSeq ?? 0);
  }

  /**
   * For the jobs of one claim, whose work takes `bytesPerByte` of memory for each byte of its event.
   * Small bodies are read now, together. A job with a large one waits for room in the budget, and reads it then.
   */
  async prepareBodies(jobs: ClaimedJob[], bytesPerByte = 1): Promise<WithBody> {
    return this.withBodies(await this.find(jobs), bytesPerByte);
  }

  /** The events of one claim's jobs, by `seq`. */
  find(jobs: ClaimedJob[]): Promise<Map<number, FoundEvent>> {
    const seqs = jobs.map((job) => job.eventSeq ?? 0);
    return this.#bodies.read(jobs[0]?.cacheVersion ?? '', seqs, (missing) => this.#read(missing, LARGE_BYTES));
  }

  withBodies(all: Map<number, FoundEvent>, bytesPerByte = 1): WithBody {
    return (job, work) => {
      const found = all.get(job.eventSeq ?? 0);
      if (!found) return work(undefined);
      const bytes = found.bytes * bytesPerByte;
      if (!hasBody(found)) return withMemory(this.sends, job, bytes, () => this.#withLarge(job, work));
      return bytes > LARGE_BYTES ? withMemory(this.sends, job, bytes, () => work(found)) : work(found);
    };
  }

  async readBody(seq: number): Promise<EventBody | undefined> {
    return (await this.#read([seq], null)).get(seq) as EventBody | undefined;
  }

  async #withLarge(...[{ cacheVersion, eventSeq }, work]: Parameters<WithBody>): Promise<Outcome> {
    const key = `${cacheVersion} ${eventSeq}`;
    const use = this.#inUse.get(key) ?? { body: beforeSending(this.readBody(eventSeq ?? 0)), jobs: 0 };
    this.#inUse.set(key, use);
    use.jobs += 1;
    try {
      return await work(await use.body);
    } finally {
      use.jobs -= 1;
      if (use.jobs === 0) this.#inUse.delete(key);
    }
  }

  async #read(seqs: number[], maxBytes: number | null): Promise<Map<number, FoundEvent>> {
    const rows = await this.db.query<Omit<FoundEvent, 'body'> & { seq: number; body: string | null }>(sql`
      select seq, tenant_id, instance_id, event_id, type, octet_length(body) as bytes,
        (select carries from zenith_bus.facts where (instance_id, tenant_id, id) = (events.instance_id, events.tenant_id, events.seq)),
        case when octet_length(body) > ${maxBytes} then null else body end as body
      from zenith_bus.events where seq = any (${seqs}) and body is not null`);
    return new Map(
      rows.map(({ seq, body, ...event }) => [seq, { ...event, body: body === null ? undefined : Buffer.from(body) }]),
    );
  }
}

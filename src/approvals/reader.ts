// Reads the engine: after events that carry no form, before a decision, and by a job when a reading has failed or an
// instance has been quiet.

import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { formatHostId, formatTenant } from '../api/host-id.ts';
import { Batcher } from '../base/batcher.ts';
import { Budget } from '../base/budget.ts';
import { messageOf } from '../base/errors.ts';
import { countCpuTime, runInSlice } from '../base/event-loop.ts';
import { errorFields, type Log } from '../base/log.ts';
import { MIB, PARSED_PER_BYTE } from '../base/memory.ts';
import { steadyNow, withDeadline } from '../base/time.ts';
import type { Database, Queryable, Writable } from '../db/database.ts';
import { milliseconds, sql } from '../db/sql.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import { isPrompt, type Statement } from '../events/facts.ts';
import { withoutListeners } from '../events/listeners.ts';
import { type InstanceKey, instanceKey, isOfInstance, type OpenedEvent } from '../events/opened.ts';
import { hostGateSql } from '../host/gates.ts';
import type { HostPort, Owner } from '../host/host.ts';
import { isPaused } from '../jobs/gates.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { applyUpdates } from './cache.ts';
import type { News } from './news.ts';
import { type AgedFact, type Question, type Reading, type ReadingRules, toReading } from './readings.ts';
import { IS_WANTED, LACKS_FORM, MAX_PROMPTS, wantedRows } from './store.ts';

/** How long a new offer waits for a reading. */
export const OFFER_WAIT_MS = 2_000;
/** The events of one action arrive within about this long, and share a reading. */
const BURST_MS = 25;
/** Each answer may be 1 MiB. One tenant gets three quarters of these. */
const MAX_IN_FLIGHT = 16;
/**
 * Events that wait hold slots and memory of dispatch, so they may have only a part of each. The rest go on, and leave
 * the reading to a job.
 */
const MAX_WAITING_EVENTS = 400;
const MAX_WAITING_BYTES = 32 * MIB;
/** How long a host that has answered 501 is asked about that tenant only before decisions. */
const NOT_OFFERED_MS = 60_000;

export interface ReaderDeps extends ReadingRules {
  db: Database;
  cipher: Cipher;
  host: HostPort;
  log: Log;
  /** Runs the subscribers' writes. */
  tell(tx: Writable, news: News[]): Promise<unknown>;
}

interface StoredQuestion extends Question {
  hostIds: string | null;
  sourceId: number;
  isPaused: boolean;
}

type HostIds = { tenantId: unknown; instanceId: unknown };

class ReadingFailed extends Error {
  constructor(readonly outcome: Outcome) {
    super(outcome.errorMessage);
  }
}

export class Reader {
  readonly #inFlight = new Budget(MAX_IN_FLIGHT);
  readonly #waiting = new Budget(MAX_WAITING_BYTES);
  /** By instance, the reading that has not begun yet, and so is new enough for any event that comes now. */
  readonly #next = new Map<string, Promise<Reading | undefined>>();
  readonly #questions: Batcher<InstanceKey, StoredQuestion | undefined>;
  /** By instance, the turn of its last event that waits. */
  readonly #turns = new Map<string, Promise<Reading | undefined>>();
  readonly #notOffered = new LRUCache<string, true>({ max: 10_000, ttl: NOT_OFFERED_MS });

  constructor(private readonly deps: ReaderDeps) {
    this.#questions = new Batcher((keys) => readQuestions(deps.db, keys), {
      blamesItem: () => false,
      maxWeight: Infinity,
    });
  }

  get cipher(): Cipher {
    return this.deps.cipher;
  }

  get isOfferedByHost(): boolean {
    return this.deps.host.offers('getInstance');
  }

  isReadable({ tenantId, sourceId }: Owner): boolean {
    return Boolean(sourceId) || (this.isOfferedByHost && !this.#notOffered.has(tenantId));
  }

  /**
   * Gives the reading that dispatch is to apply with an event, if it needs one and that comes in time. An instance's
   * events stay behind one that waits, so that they keep their order. For one that cannot, it gives `later`.
   */
  after(event: OpenedEvent): Promise<Reading | undefined> | 'later' | undefined {
    const needsReading = isPrompt(event.fact) && this.isReadable(event);
    if (!needsReading && this.#turns.size === 0) return undefined;
    const key = instanceKey(event);
    const earlier = this.#turns.get(key);
    if (!needsReading && !earlier) return undefined;

    const bytes = Math.max(PARSED_PER_BYTE * event.bytes, MAX_WAITING_BYTES / MAX_WAITING_EVENTS);
    const turn = this.#waiting.tryRun(event.tenantId, bytes, async () => {
      const reading = needsReading ? (this.#next.get(key) ?? this.#readBurst(key, event)) : undefined;
      if (reading) this.#next.set(key, reading);
      await earlier;
      return reading;
    });
    if (!turn) return earlier && 'later';
    this.#turns.set(key, turn);
    return turn.finally(() => this.#turns.get(key) === turn && this.#turns.delete(key));
  }

  async #readBurst(key: string, { tenantId, instanceId, value }: OpenedEvent): Promise<Reading | undefined> {
    const ids = { tenantId: value.tenantId, instanceId: value.instanceId };
    await sleep(BURST_MS);
    this.#next.delete(key);
    const read = async (signal: AbortSignal): Promise<Reading | undefined> => {
      const question = signal.aborted ? undefined : await this.#questions.add({ tenantId, instanceId });
      if (!question || question.isPaused || question.prompts.length === 0) return undefined;
      return this.#ask(tenantId, ids, question, OFFER_WAIT_MS);
    };
    try {
      return await withDeadline(OFFER_WAIT_MS, (signal) =>
        this.#inFlight.run(tenantId, 1, () => read(signal), OFFER_WAIT_MS),
      );
    } catch (error) {
      this.deps.log.warn({ instanceId, ...errorFields(error) }, 'The host gave no instance');
      return undefined;
    }
  }

  /** Reads an instance and applies what that shows. The outcome is `delivered` also if the host cannot say. */
  async readNow(key: InstanceKey, timeoutMs: number): Promise<Outcome> {
    const [{ db, tell }, askedAt] = [this.deps, steadyNow()];
    const question = await this.#questions.add(key);
    if (!question) return { kind: 'delivered' };
    const [tenantId, instanceId] = question.hostIds
      ? (parseExact(question.hostIds) as unknown[])
      : [formatTenant(key.tenantId), formatHostId(key.instanceId)];
    const reading = await this.#ask(key.tenantId, { tenantId, instanceId }, question, timeoutMs).catch(
      (error: unknown) => {
        return error instanceof ReadingFailed
          ? error.outcome
          : failure('refused', 'invalid_instance', messageOf(error));
      },
    );
    if ('kind' in reading) return reading;
    await db.transaction(async (tx) => {
      await tell(tx, (await applyUpdates(tx, this, [{ ...key, events: [], reading }])).news);
      const pending =
        reading.tasks?.listed?.filter(({ status }) => status === 'pending').map(({ taskId }) => taskId) ?? [];
      if (pending.length === 0) return;
      await tx.query(sql`
        update zenith_bus.tasks set read_pending_at = clock_timestamp() - ${milliseconds(Math.ceil(steadyNow() - askedAt))}
        where ${isOfInstance(key)} and task_id = any (${pending})`);
    });
    return { kind: 'delivered', blamesReceiver: false };
  }

  async #ask(
    holder: string,
    { tenantId, instanceId }: HostIds,
    question: StoredQuestion,
    timeoutMs: number,
  ): Promise<Reading> {
    const { host } = this.deps;
    const call = { operationKey: crypto.randomUUID(), sourceId: question.sourceId, tenantId, timeoutMs };
    const {
      outcome,
      reply,
      timeZone = this.deps.timeZone,
    } = await runInSlice(holder, 0, () => host.call({ operation: 'getInstance', input: { instanceId }, ...call }));
    if (outcome.errorCode === 'host_not_offered' && !question.sourceId) this.#notOffered.set(holder, true);
    else if (outcome.kind !== 'delivered') throw new ReadingFailed(outcome);
    if (outcome.kind !== 'delivered' || !isRecord(reply)) return question;
    if ('title' in reply) throw new Error('getInstance must answer {instance}, not the instance itself');
    if (!reply.instance || Object.keys(reply.instance).length === 0) return question;

    // Through JSON, so that a function's answer is read just as a published one would be.
    const json = countCpuTime(() => stringifyExact(reply.instance));
    if (Buffer.byteLength(json) > MAX_EVENT_BYTES) throw new Error('An instance may be at most 1 MiB');
    return runInSlice(holder, json.length, () =>
      toReading(question, { tenantId, instanceId, instance: parseExact(withoutListeners(json)) }, json.length, {
        ...this.deps,
        timeZone,
      }),
    );
  }
}

async function readQuestions(db: Queryable, keys: InstanceKey[]): Promise<(StoredQuestion | undefined)[]> {
  type Brief = [id: number, seq: number, at: number, body: string, ageMs: number | null];
  const ageMs = sql`(select extract(epoch from now() - created_at) * 1000 from zenith_bus.events where seq = facts.id)`;
  const brief = sql`json_build_array(id, seq, floor(extract(epoch from at) * 1000), body, ${ageMs})`;
  const own = sql`from zenith_bus.facts where ${IS_WANTED}`;
  const rows = await db.query<
    Question['cause'] & {
      n: number;
      ids: [number, number];
      hostIds: string | null;
      sourceId: number;
      isPaused: boolean;
      seq: number;
      last: Brief;
      form: Brief | null;
      since: Brief[];
    }
  >(sql`
    select n, (select host_ids from zenith_bus.instances where ${IS_WANTED}), event_id, event.seq as event_seq, (select max(seq) ${own}) as seq,
      json_build_array(nextval('zenith_bus.events_seq_seq'), nextval('zenith_bus.events_seq_seq')) as ids,
      owner.source_id, ${isPaused(hostGateSql('getInstance', sql`owner.source_id`))} as is_paused,
      -- What a reading causes in a recovery may have been caused before, by an event that was lost.
      (select 'epoch'::timestamptz from zenith_bus.installation where recovering) as same_keys_before,
      (select ${brief} ${own} order by at desc, seq desc limit 1) as last,
      (select ${brief} ${own} and carries > 0 and not ${LACKS_FORM} order by at desc, seq desc, id desc limit 1) as form,
      to_json(array(select ${brief} ${own} and id > read_seq and ${LACKS_FORM} order by id desc limit ${MAX_PROMPTS})) as since
    from ${wantedRows(keys)},
      lateral (select coalesce((select read_seq from zenith_bus.instances where ${IS_WANTED}), 0) as read_seq) known
      left join lateral (select seq, event_id, source_id from zenith_bus.events where ${IS_WANTED} order by seq + 0 desc limit 1) event on true,
      coalesce((select source_id from zenith_bus.instances where ${IS_WANTED}), event.source_id, 0) owner (source_id)
    where exists (select ${own} offset 0)`);
  const toFact = ([id, seq, at, body, age]: Brief): AgedFact => ({
    ...(JSON.parse(body) as Statement),
    id,
    seq,
    at,
    ageMs: age ?? Number.MAX_VALUE,
  });
  const found = new Map(rows.map((row) => [row.n, row]));
  return keys.map((_key, n) => {
    const row = found.get(n);
    if (!row) return undefined;
    const { ids, hostIds, sourceId, eventId, eventSeq, sameKeysBefore } = row;
    const { at, timeSupplied } = toFact(row.last);
    return {
      ids,
      hostIds,
      sourceId,
      isPaused: row.isPaused,
      last: { seq: row.seq, at, timeSupplied },
      lastForm: row.form ? toFact(row.form) : undefined,
      prompts: row.since.map(toFact).filter(isPrompt).reverse(),
      cause: { eventId: eventId ?? '', eventSeq, sameKeysBefore },
    };
  });
}

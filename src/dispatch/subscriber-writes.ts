// Subscribers' writes. They join the dispatch's transaction, each under a savepoint so that it can harm no other.
// One that fails there becomes a subscriber_write job, which retries it and keeps its instance's order.

import { bytesOf } from '../approvals/instances.ts';
import type { News } from '../approvals/news.ts';
import type { Subscriber } from '../approvals/subscriber.ts';
import { Batcher } from '../base/batcher.ts';
import { NeedsNewerRelease } from '../base/errors.ts';
import { errorFields, type Log } from '../base/log.ts';
import type { Metrics } from '../base/metrics.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { DatabaseUnavailable, metLock } from '../db/errors.ts';
import { sql } from '../db/sql.ts';
import { instanceKey, type OpenedEvent } from '../events/opened.ts';
import { blamesJob, waitsForLock } from '../jobs/attempt.ts';
import { IS_UNFINISHED } from '../jobs/conditions.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';
import type { ClaimedJob, JobType } from '../jobs/job.ts';
import type { Ledger } from '../jobs/ledger.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { BATCH_BYTES } from './open.ts';

/** Short, because other events wait meanwhile, and a write that gives up loses nothing. */
export const LOCK_TIMEOUT_MS = 250;

const WRITE_JOB = 'subscriber_write';
/** While a table stays locked, the breaker stops every waiting job from running into that lock again and again. */
const GATE_RULES = {
  queue: WRITE_JOB,
  repeat: 'harmless',
  maxConcurrency: 100,
  failureThreshold: 5,
  cooldownMs: 500,
  maxCooldownMs: 10_000,
} as const;

interface Payload {
  subscriber: string;
  news: News;
}

export interface WritesDeps {
  db: Queryable;
  ledger: Ledger;
  metrics: Metrics;
  log: Log;
}

export class SubscriberWrites {
  readonly #writers: Subscriber[];

  constructor(
    subscribers: Subscriber[],
    private readonly deps: WritesDeps,
  ) {
    this.#writers = subscribers.filter((subscriber) => subscriber.write);
  }

  /** Gives the function that says about how many bytes are written for one of these events, beyond its own size. */
  async weigh(events: OpenedEvent[]): Promise<(event: OpenedEvent) => number> {
    const weighers = await Promise.all(this.#writers.flatMap((writer) => writer.weigh?.(this.deps.db, events) ?? []));
    return (event) => weighers.reduce((bytes, weigh) => bytes + weigh(event), 0);
  }

  /** Gives the names of the subscribers whose write failed, by the `seq` of the event. */
  async write(tx: Writable, events: News[]): Promise<Map<number, string[]>> {
    const failures = new Map<number, string[]>();
    const behind = await this.#readBlockedKeys(tx, events);
    for (const subscriber of this.#writers) {
      const wanted = events.filter(
        (event) => (!event.imported || subscriber.hearsImports) && subscriber.wants?.(event),
      );
      const isBehind = (event: News): boolean => behind.size > 0 && behind.has(orderKey(subscriber, event));
      const now = wanted.filter((event) => !isBehind(event));
      const failed = now.length > 0 && !(await this.#tryWrite(tx, subscriber, now));
      for (const { seq } of failed ? now : []) failures.set(seq, [...(failures.get(seq) ?? []), subscriber.name]);
      await enqueueWrites(tx, subscriber, failed ? wanted : wanted.filter(isBehind));
    }
    return failures;
  }

  get jobType(): JobType {
    const rules = {
      blamesItem: blamesJob,
      weigh: (job: ClaimedJob) => 1_000 + bytesOf(payloadOf(job).news.approval),
      maxWeight: BATCH_BYTES,
      holderOf: (job: ClaimedJob) => job.tenantId,
    };
    const batchers = new Map(
      this.#writers.map((writer) => [writer.name, new Batcher((jobs) => this.#retryWrite(writer, jobs), rules)]),
    );
    const run = async (job: ClaimedJob): Promise<Outcome> => {
      const { subscriber } = payloadOf(job);
      const batcher = batchers.get(subscriber);
      if (!batcher) throw new NeedsNewerRelease(`the subscriber ${subscriber}`);
      return batcher
        .add(job)
        .catch((error) =>
          metLock(error) ? { ...waitsForLock(job, error), blamesReceiver: true } : Promise.reject(error),
        );
    };
    return { name: WRITE_JOB, pool: 'dispatch', isolatesCrashes: true, prepare: async () => run };
  }

  /** The order keys, among those of these events, that still have a job. Later writes must queue behind it. */
  async #readBlockedKeys(tx: Queryable, events: News[]): Promise<Set<string>> {
    // Usually there is no such job at all. ';' is the character after ':', so this is a prefix search by index.
    const any = await tx.query(sql`
      select order_key from zenith_bus.job_queue job
      where order_key > 'subscriber:' and order_key < 'subscriber;' and ${IS_UNFINISHED} order by order_key limit 1`);
    if (any.length === 0) return new Set();
    const keys = this.#writers.flatMap((writer) => events.map((event) => orderKey(writer, event)));
    const rows = await tx.query<{ key: string }>(sql`
      select key from unnest(${keys}::text[]) key,
      lateral (select from zenith_bus.job_queue job where order_key = key and ${IS_UNFINISHED} limit 1) job`);
    return new Set(rows.map((row) => row.key));
  }

  async #tryWrite(tx: Writable, subscriber: Subscriber, events: News[]): Promise<boolean> {
    await tx.query(sql`savepoint subscriber`);
    try {
      await subscriber.write?.(tx, events);
      return true;
    } catch (error) {
      if (error instanceof DatabaseUnavailable) throw error;
      await tx.query(sql`rollback to savepoint subscriber`);
      this.deps.metrics.subscriberFailures.inc({ subscriber: subscriber.name }, events.length);
      const fields = { subscriber: subscriber.name, events: events.length, ...errorFields(error) };
      this.deps.log.warn(fields, "A subscriber's write failed, and will be retried");
      return false;
    }
  }

  async #retryWrite(subscriber: Subscriber, jobs: ClaimedJob[]): Promise<Outcome[]> {
    const { ledger } = this.deps;
    const startedAt = performance.now();
    const news = jobs.map((job) => payloadOf(job).news);
    const outcome: Outcome = { kind: 'delivered', recorded: true, blamesReceiver: false };
    await ledger.db.transaction(
      async (tx) => {
        await subscriber.write?.(tx, await withDoubts(tx, news));
        const durationMs = Math.round(performance.now() - startedAt);
        await ledger.finishWithin(
          tx,
          jobs.map((job) => ({ job, outcome, durationMs })),
        );
      },
      { lockTimeoutMs: LOCK_TIMEOUT_MS },
    );
    return jobs.map(() => outcome);
  }
}

/** Whether a write may have been made before a restore is not in its payload, which may be older than the restore. */
async function withDoubts(tx: Queryable, news: News[]): Promise<News[]> {
  const rows = await tx.query<Pick<News, 'sameKeysBefore'>>(sql`
    select case when event.seq is not null then same_keys_before
      else (select 'epoch'::timestamptz from zenith_bus.installation where recovering) end as same_keys_before
    from unnest(${news.map(({ seq }) => seq)}::bigint[]) with ordinality as given (fact_id, position)
      left join lateral (select seq, same_keys_before from zenith_bus.events where seq = fact_id limit 1) event on true
    order by position`);
  return news.map((each, index) => ({ ...each, ...rows[index] }));
}

function gateOf({ name }: Subscriber): string {
  return `subscriber:${name}`;
}

function orderKey(subscriber: Subscriber, event: News): string {
  return `${gateOf(subscriber)} ${instanceKey(event)}`;
}

async function enqueueWrites(tx: Writable, subscriber: Subscriber, events: News[]): Promise<void> {
  if (events.length === 0) return;
  const gate = gateOf(subscriber);
  await ensureGate(tx, { key: gate, name: subscriber.name, ...GATE_RULES });
  const jobs = events.map(
    (news): NewJob => ({
      jobType: WRITE_JOB,
      gate,
      tenantId: news.tenantId,
      eventSeq: news.eventSeq,
      idempotencyKey: news.eventSeq === news.seq && news.type !== 'listed' ? gate : `${gate} ${news.type} ${news.seq}`,
      doubt: undefined,
      orderKey: orderKey(subscriber, news),
      payload: { subscriber: subscriber.name, news } satisfies Payload,
    }),
  );
  await enqueueJobs(tx, jobs);
}

function payloadOf(job: ClaimedJob): Payload {
  return job.payload as Payload;
}

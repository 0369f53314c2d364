// Stores rendered bodies. Each is committed before its first byte is sent. So a job that may have arrived is only ever
// sent again with the same bytes, and records show what was sent.

import { Batcher } from '../base/batcher.ts';
import { MIB } from '../base/memory.ts';
import { one, type Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { joinJson, type Sql, sql } from '../db/sql.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { claimArguments } from '../jobs/ledger.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { beforeSending, LeaseLost } from '../outbound/outcome.ts';

const ROW_BYTES = 500;

interface Body {
  job: ClaimedJob;
  /** Null means that the job sends the plain event. */
  text: string | null;
}

type Send = (body: Buffer | string) => Promise<Outcome>;

/** Each gives a body to `send`, and holds its memory until that ends. */
export interface BodySource {
  /** Absent if the job has no template. */
  render?(send: (body: string) => Promise<Outcome>): Promise<Outcome>;
  plain(send: Send): Promise<Outcome>;
  /** Reserves the memory for a stored body. */
  reserve(bytes: number, work: () => Promise<Outcome>): Promise<Outcome>;
}

export type SendBody = (job: ClaimedJob, source: BodySource, send: Send) => Promise<Outcome>;

export class SentBodies {
  readonly #batcher = new Batcher<Body, boolean>((bodies) => this.#write(bodies), {
    blamesItem: blamesJob,
    holderOf: ({ job }) => job.tenantId,
    weigh: ({ text }) => ROW_BYTES + (text?.length ?? 0),
    maxWeight: MIB,
  });

  constructor(private readonly db: Queryable) {}

  /** Gives the function that sends a job's stored body if that may have arrived, and otherwise a new one. */
  async prepare(jobs: ClaimedJob[]): Promise<SendBody> {
    const sent = await this.#measure(jobs);
    return async (job, source, send) => {
      const bytes = sent.get(job.id);
      const mustRepeat = job.mayHaveArrived && bytes !== undefined;
      if (mustRepeat && bytes > 0) return source.reserve(3 * bytes, async () => send(await this.#readLast(job)));
      if (!mustRepeat && source.render) return source.render((body) => this.#keep(job, body).then(() => send(body)));
      if (bytes) await this.#keep(job, null);
      return source.plain(send);
    };
  }

  /** The size in bytes of each job's last body. Zero, or no entry, means the plain event. */
  async #measure(jobs: ClaimedJob[]): Promise<Map<number, number>> {
    const ids = jobs.filter((job) => job.attemptCount > 1 || job.mayHaveArrived).map(({ id }) => id);
    if (ids.length === 0) return new Map();
    const rows = await this.db.query<{ jobId: number; bytes: number }>(sql`
      select distinct on (job_id) job_id, coalesce(octet_length(body), 0) as bytes from zenith_bus.sent_bodies
      where job_id = any (${ids}) order by job_id, attempt_id desc`);
    return new Map(rows.map(({ jobId, bytes }) => [jobId, bytes]));
  }

  async #readLast({ id }: ClaimedJob): Promise<string> {
    return (await beforeSending(one<{ body: string }>(this.db, sql`select ${sentBodySql(sql`${id}`)} as body`))).body;
  }

  /** Commits what this attempt is about to send. */
  async #keep(job: ClaimedJob, text: string | null): Promise<void> {
    if (!(await beforeSending(this.#batcher.add({ job, text })))) throw new LeaseLost();
  }

  async #write(bodies: Body[]): Promise<boolean[]> {
    const [claims, texts] = [
      claimArguments(bodies.map(({ job }) => job)),
      joinJson(bodies.map(({ text }) => text ?? '')),
    ];
    const { ids } = await one<{ ids: number[] }>(this.db, sql`select ${fn('keep_bodies')}(${claims}, ${texts}) as ids`);
    const kept = new Set(ids);
    return bodies.map(({ job }) => kept.has(job.id));
  }
}

/**
 * Selects the body of one of a job's attempts, by default the last. It is null for the plain event. A repeated body is
 * stored once, so this takes the latest row at or before the attempt.
 */
export function sentBodySql(jobId: Sql, attemptId?: Sql): Sql {
  return sql`(
    select body from zenith_bus.sent_bodies
    where job_id = ${jobId} and ${attemptId ? sql`attempt_id <= ${attemptId}` : sql`true`}
    order by attempt_id desc limit 1)`;
}

/**
 * Call this when a gate's jobs are given a template. A job without a template writes no row, so this writes one for
 * each job that may already have arrived as the plain event. The caller holds the gate's lock, so no more can start.
 */
export async function recordPlainBodies(tx: Queryable, gate: string): Promise<void> {
  // Attempt id 0 sorts before every real attempt.
  await tx.query(sql`
    insert into zenith_bus.sent_bodies (job_id, attempt_id)
    select id, 0 from zenith_bus.job_queue
    where gate = ${gate} and attempt_count > 0 and (status = 'running' or may_have_arrived)
    on conflict do nothing`);
}

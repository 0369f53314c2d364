// Rendered bodies. Each is committed before its first byte leaves, so that a job which may have arrived is only ever
// sent again with the same bytes, and so that records show what was sent.
import { Batcher } from '../base/batcher.ts';
import { MIB } from '../base/memory.ts';
import { one, type Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { joinJson, type Sql, sql } from '../db/sql.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { claimsOf } from '../jobs/ledger.ts';
import { beforeSending, LeaseLost } from '../outbound/outcome.ts';

const ROW_BYTES = 500;

interface Body {
  job: ClaimedJob;
  /** Null for the event itself. */
  text: string | null;
}

export class SentBodies {
  readonly #writing = new Batcher<Body, boolean>((bodies) => this.#write(bodies), {
    blamesItem: blamesJob,
    holderOf: ({ job }) => job.tenantId,
    weigh: ({ text }) => ROW_BYTES + (text?.length ?? 0),
    maxWeight: MIB,
  });

  constructor(private readonly db: Queryable) {}

  /** By job, the size of what it last sent. Zero stands for the event itself, and so does no entry. */
  async measure(jobs: ClaimedJob[]): Promise<Map<number, number>> {
    const ids = jobs.filter((job) => job.attemptCount > 1 || job.mayHaveArrived).map(({ id }) => id);
    if (ids.length === 0) return new Map();
    const rows = await this.db.query<{ jobId: number; bytes: number }>(sql`
      select distinct on (job_id) job_id, coalesce(octet_length(body), 0) as bytes from zenith_bus.sent_bodies
      where job_id = any (${ids}) order by job_id, attempt_id desc`);
    return new Map(rows.map(({ jobId, bytes }) => [jobId, bytes]));
  }

  /** For a job that `measure` has found a body of. */
  async readLast({ id }: ClaimedJob): Promise<string> {
    return (await beforeSending(one<{ body: string }>(this.db, sql`select ${sentBody(sql`${id}`)} as body`))).body;
  }

  /** Commits what this attempt is about to send. */
  async keep(job: ClaimedJob, text: string | null): Promise<void> {
    if (!(await beforeSending(this.#writing.add({ job, text })))) throw new LeaseLost();
  }

  async #write(bodies: Body[]): Promise<boolean[]> {
    const [claims, texts] = [claimsOf(bodies.map(({ job }) => job)), joinJson(bodies.map(({ text }) => text ?? ''))];
    const { ids } = await one<{ ids: number[] }>(this.db, sql`select ${fn('keep_bodies')}(${claims}, ${texts}) as ids`);
    const kept = new Set(ids);
    return bodies.map(({ job }) => kept.has(job.id));
  }
}

/** The body of one of a job's attempts, by default its last. Null for the event itself. */
export function sentBody(jobId: Sql, attemptId?: Sql): Sql {
  return sql`(
    select body from zenith_bus.sent_bodies
    where job_id = ${jobId} and ${attemptId ? sql`attempt_id <= ${attemptId}` : sql`true`}
    order by attempt_id desc limit 1)`;
}

/**
 * For a gate whose jobs get a template. A job without one writes no row, so one is written here for each that may have
 * arrived as the plain event. The caller holds the gate's lock, which keeps more from starting.
 */
export async function keepPlainBodies(tx: Queryable, gate: string): Promise<void> {
  await tx.query(sql`
    insert into zenith_bus.sent_bodies (job_id, attempt_id)
    select id, 0 from zenith_bus.workflow_jobs job
    where gate = ${gate} and attempt_count > 0
      and (status = 'running' or (status in ('retrying', 'dead', 'cancelled') or (status = 'pending' and (held or not held))) and may_have_arrived)
    on conflict do nothing`);
}

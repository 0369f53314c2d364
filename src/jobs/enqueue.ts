import { unique } from '../base/collections.ts';
import { one, type Writable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { sql, toJson } from '../db/sql.ts';
import type { Doubt } from './job.ts';

export interface NewJob {
  jobType: string;
  gate: string;
  tenantId: string;
  /** The event that caused it, if one did. */
  eventSeq: number | null;
  /** Unique among that event's jobs. */
  idempotencyKey: string;
  subscriptionId?: number;
  /** Jobs with one order key run in the order they were made. They must share a gate. */
  orderKey?: string;
  /** The job type's own. Operators are shown its `holdsBack`, if it has one: how many jobs are made only once it succeeds. */
  payload?: unknown;
  delayMs?: number;
  /** What its operation key is derived from, beside the installation's id. Without it, the key is random. */
  keySource?: string;
  /**
   * Whether its write may have been made before a restore. Every maker of jobs must say, mostly by `firstSend`. It is
   * undefined for a job that is harmless to repeat, or that a person has just asked for.
   */
  doubt: Doubt | undefined;
}

/** Adds the jobs that do not exist yet, in order, and gives their ids. They wait for a claim. */
export async function enqueueJobs(tx: Writable, jobs: NewJob[]): Promise<number[]> {
  if (jobs.length === 0) return [];
  const batch = sql`array(select job from json_populate_recordset(null::${fn('new_job')}, ${toJson(jobs)}) job)`;
  const { ids } = await one<{ ids: number[] }>(tx, sql`select to_json(${fn('enqueue_jobs')}(${batch})) as ids`);
  if (ids.length > 0) for (const jobType of unique(jobs.map((job) => job.jobType))) tx.signal(jobType);
  return ids;
}

/** What an operation key is derived from. */
export interface EventIdentity {
  tenantId: string;
  eventId: string;
  /** Set if the event may have been delivered before a restore: see migrations/015_restores.sql. */
  sameKeysBefore: Date | null;
}

/**
 * For an event's first write to a target: gives its job an operation key that a restore does not change.
 * `target` must tell this write from every other that the event could cause, and so cannot be a position, or an id
 * that might be reused. If a person made the target, `targetCreatedAt` is that time in milliseconds.
 */
export function firstSend(
  event: EventIdentity,
  target: string,
  targetCreatedAt = 0,
): Pick<NewJob, 'keySource' | 'doubt'> {
  const { tenantId, eventId, sameKeysBefore } = event;
  const keySource = `${tenantId.length} ${tenantId}${eventId} ${target} ${targetCreatedAt}`;
  if (!sameKeysBefore) return { keySource, doubt: undefined };
  return { keySource, doubt: targetCreatedAt < sameKeysBefore.getTime() ? 'same_key' : 'other_key' };
}

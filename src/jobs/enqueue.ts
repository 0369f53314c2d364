import type { Queryable } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';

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
  payload?: unknown;
  delayMs?: number;
}

/** Adds the jobs that do not exist yet, in order, and gives those. */
export async function enqueueJobs(tx: Queryable, jobs: NewJob[]): Promise<{ id: number; tenantId: string }[]> {
  if (jobs.length === 0) return [];
  return tx.query(sql`
    insert into zenith_bus.workflow_jobs (
      job_type, gate, tenant_id, event_seq, idempotency_key, subscription_id, order_key, payload, run_at)
    select "jobType", gate, "tenantId", "eventSeq", "idempotencyKey", "subscriptionId", "orderKey", payload,
           clock_timestamp() + coalesce("delayMs", 0) * interval '1 millisecond'
    from json_to_recordset(${toJson(jobs)}) as job (
      "jobType" text, gate text, "tenantId" text, "eventSeq" bigint, "idempotencyKey" text,
      "subscriptionId" bigint, "orderKey" text, payload json, "delayMs" integer)
    on conflict on constraint workflow_jobs_idempotency do nothing
    returning id, tenant_id`);
}

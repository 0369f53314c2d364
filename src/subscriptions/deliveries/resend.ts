// Retry and redelivery of the records that a person picked.
import { audit } from '../../access/audit.ts';
import type { Caller } from '../../api/caller.ts';
import type { BatchResult } from '../../api/fields.ts';
import { unique } from '../../base/collections.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { enqueueJobs } from '../../jobs/enqueue.ts';
import type { Job } from '../../jobs/job.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import { onlyRepaired, refusalError } from '../../jobs/refusals.ts';
import { lockJobs, type Pace, type RepairResult, repairJobs, retry, summarise } from '../../jobs/repair.ts';
import { deliveryJob } from '../router.ts';
import { findReplayRefusal, isFinished, noSuchRecord, type RecordRow, readRecords } from './records.ts';

export async function retryRecord(ledger: Ledger, caller: Caller, id: number): Promise<{ jobId: number }> {
  const record = await findRecord(ledger.db, caller, id);
  return { jobId: onlyRepaired(await retryJobsOfRecords(ledger, caller, [record])).id };
}

export async function retryRecords(ledger: Ledger, caller: Caller, ids: number[]): Promise<BatchResult> {
  const records = await readRecords(ledger.db, caller, ids);
  const { repaired, refusals } = await retryJobsOfRecords(ledger, caller, records);
  const missing = Array(unique(ids).length - records.length).fill('notFound');
  return summarise({ repaired, refusals: [...refusals, ...missing] });
}

/** Makes a successor for a finished job, and retries any other job. */
export async function replayRecord(ledger: Ledger, caller: Caller, id: number): Promise<{ jobId: number }> {
  const record = await findRecord(ledger.db, caller, id);
  if (!isFinished(record.jobStatus, record.hasArrived))
    return { jobId: onlyRepaired(await retryJobsOfRecords(ledger, caller, [record])).id };

  const refusal = findReplayRefusal(record);
  if (refusal) throw refusalError(refusal);
  const [jobId] = await ledger.db.transaction(async (tx) =>
    redeliverJobs(tx, caller, await lockJobs(tx, caller, [record.jobId])),
  );
  if (!jobId) throw refusalError('superseded');
  return { jobId };
}

/** The idempotency key of a job's successor. It allows only one, so two people who replay at once cause one send. */
export function successorKey(jobId: number): string {
  return `redelivery:${jobId}`;
}

export async function redeliverJobs(tx: Writable, caller: Caller, jobs: Job[], pace?: Pace): Promise<number[]> {
  const successors = jobs.map((job, index) => ({
    ...deliveryJob({ id: job.subscriptionId ?? 0, tenantId: job.tenantId }, job.eventSeq ?? 0),
    payload: job.payload,
    idempotencyKey: successorKey(job.id),
    delayMs: pace && pace.firstMs + index * pace.gapMs,
  }));
  const jobIds = await enqueueJobs(tx, successors);
  await audit(tx, caller, 'job.redeliver', await lockJobs(tx, caller, jobIds));
  return jobIds;
}

/** Checks that a record is its job's latest while the job is locked, so that a stale page cannot retry a job twice. */
function retryJobsOfRecords(ledger: Ledger, caller: Caller, records: RecordRow[]): Promise<RepairResult> {
  const recordIds = new Set(records.map((record) => record.id));
  const jobIds = records.map((record) => record.jobId);
  return repairJobs(ledger, caller, jobIds, retry(), (job) =>
    recordIds.has(job.executionId ?? 0) ? undefined : 'notLatest',
  );
}

async function findRecord(db: Queryable, caller: Caller, id: number): Promise<RecordRow> {
  const [record] = await readRecords(db, caller, [id]);
  if (!record) throw noSuchRecord();
  return record;
}

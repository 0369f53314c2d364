// The instance_read job. An instance's row says when it is due, and the job gives it the gate's limits and breaker. One
// that fails is not retried: its instance falls due again.

import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import type { Database, Queryable, Writable } from '../db/database.ts';
import { milliseconds, type Sql, sql } from '../db/sql.ts';
import { type InstanceKey, isOfInstance } from '../events/opened.ts';
import { hostGate, hostQueues } from '../host/gates.ts';
import type { HostPort, Owner } from '../host/host.ts';
import { isInBacklog } from '../jobs/conditions.ts';
import { deleteFinishedJobs } from '../jobs/delete.ts';
import { enqueueJobs } from '../jobs/enqueue.ts';
import type { JobType } from '../jobs/job.ts';
import type { Reader } from './reader.ts';
import { MAX_GAP_MS, QUIET_GAP_MS } from './readings.ts';

export const READING_JOB = 'instance_read';

const POLL_MS = 1_000;
/** For each tenant and engine. Instances beyond these wait in their own table, where they slow nothing. */
const MAX_QUEUED = 100;
/** Long enough for an operator to see why readings fail. */
const KEPT_MS = 10 * 60 * 1000;

export function readingJobType(db: Queryable, reader: Reader, host: HostPort, timeoutMs: number): JobType {
  return {
    name: READING_JOB,
    pool: 'sends',
    isInteractive: true,
    queues: () => hostQueues(host, 'getInstance'),
    prepare: async () => async (job) => {
      const key = { tenantId: job.tenantId, instanceId: (job.payload as { instanceId: string }).instanceId };
      const outcome = await reader.readNow(key, timeoutMs);
      const hasThrown = outcome.errorCode === 'host_failed' || outcome.errorCode === 'http_500';
      const isSpared = hasThrown && (await mayBeFaultOfInstance(db, key, job.gate));
      return isSpared ? { ...outcome, blamesReceiver: undefined } : outcome;
    },
  };
}

/** An engine that works may fail for an instance that it has archived, or for one instance again and again. */
async function mayBeFaultOfInstance(db: Queryable, key: InstanceKey, gate: string): Promise<boolean> {
  const found = await db.query(sql`
    select from zenith_bus.instances where ${isOfInstance(key)} and ended
    union all
    select from zenith_bus.workflow_jobs
    where id = any (array(${failedReadings(sql`key = ${gate}`)}))
      and tenant_id = ${key.tenantId} and payload ->> 'instanceId' = ${key.instanceId}`);
  return found.length > 0;
}

/** The jobs that the breakers of these gates have counted. Having no order key, they are counted by id. */
function failedReadings(isWanted: Sql): Sql {
  return sql`select unnest(failed_jobs)::bigint from zenith_bus.gates where ${isWanted}`;
}

export function deleteOldReadingJobs(db: Database): Promise<void> {
  const stillCounted = failedReadings(sql`key ~ '^(host|source:[0-9]+):getInstance$'`);
  return deleteFinishedJobs(db, READING_JOB, KEPT_MS, stillCounted);
}

export function readingLoop(db: Database, reader: Reader, log: Log): Loop {
  let hasScheduled = false;
  return new Loop('Scheduling readings', POLL_MS, log, async () => {
    if (!hasScheduled && reader.isOfferedByHost) hasScheduled = await scheduleUnscheduled(db);
    // The recursion skips through the index from owner to owner, and reads only each one's earliest instance.
    const owners = await db.query<Required<Owner>>(sql`
      with recursive earliest as (
        (select tenant_id, source_id, read_at from zenith_bus.instances where read_at is not null order by 1, 2, 3 limit 1)
        union all
        select next.* from earliest, lateral (
          select tenant_id, source_id, read_at from zenith_bus.instances
          where read_at is not null and (tenant_id, source_id) > (earliest.tenant_id, earliest.source_id) order by 1, 2, 3 limit 1) next
      )
      select tenant_id, source_id from earliest
      where read_at <= now() and (source_id = 0 or (select enabled from zenith_bus.sources where id = source_id))`);
    for (const owner of owners) if (reader.isReadable(owner)) await db.transaction((tx) => enqueueDue(tx, owner));
  });
}

/** Takes in some of the open instances from before the host could be read, and says whether that was all of them. */
async function scheduleUnscheduled(db: Queryable): Promise<boolean> {
  const scheduled = await db.query(sql`
    update zenith_bus.instances set read_at = now() + random() * ${QUIET_GAP_MS} * interval '1 ms', read_gap_ms = ${2 * QUIET_GAP_MS}
    where ctid = any (array(select ctid from zenith_bus.instances where read_at is null and not ended limit 1000 for no key update skip locked))
    returning 1`);
  return scheduled.length === 0;
}

async function enqueueDue(tx: Writable, { tenantId, sourceId }: Required<Owner>): Promise<void> {
  const gate = hostGate('getInstance', sourceId);
  const due = await tx.query<{ instanceId: string }>(sql`
    update zenith_bus.instances
    set read_at = now() + read_gap_ms * interval '1 ms', read_gap_ms = least(2 * read_gap_ms, ${MAX_GAP_MS})
    where ctid = any (array(
      select ctid from zenith_bus.instances where tenant_id = ${tenantId} and source_id = ${sourceId} and read_at <= now() order by read_at
      limit (
        select greatest(0, ${MAX_QUEUED} - count(*)) from zenith_bus.job_queue job
        where ${isInBacklog(sql`${READING_JOB}`, sql`${tenantId}`, sql`${gate}`)})
      for no key update skip locked))
    returning instance_id`);
  const job = { jobType: READING_JOB, gate, tenantId, eventSeq: null, doubt: undefined };
  await enqueueJobs(
    tx,
    due.map((payload) => ({ ...job, payload, idempotencyKey: `reading ${crypto.randomUUID()}` })),
  );
}

/**
 * Brings an instance's next reading forward, and those that follow if it fails. A row that is locked is left alone, so
 * the caller should ask again.
 */
export async function readWithin(db: Queryable, key: InstanceKey, waitMs: number): Promise<void> {
  const dueAt = sql`now() + ${milliseconds(waitMs)}`;
  await db.query(sql`
    update zenith_bus.instances set read_at = ${dueAt}, read_gap_ms = least(read_gap_ms, ${Math.max(POLL_MS, 2 * waitMs)})
    where ctid = (select ctid from zenith_bus.instances where ${isOfInstance(key)} and read_at > ${dueAt} for no key update skip locked)`);
}

import { z } from 'zod';
import { type Caller, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownTime } from '../api/fields.ts';
import { one, type Queryable } from '../db/database.ts';
import { join, sql } from '../db/sql.ts';
import { endedAttempts } from './attempt-rows.ts';
import { IS_DEAD, IS_RUNNING, IS_WAITING } from './conditions.ts';
import { JOB_STATUSES } from './job.ts';

/** Rates and percentiles describe the latest attempts of the last hour, so their cost does not grow with traffic. */
const SAMPLE_SIZE = 10_000;

export const DATABASE_BYTES = sql`(
  select sum(pg_total_relation_size(oid))::bigint from pg_class where relnamespace = 'zenith_bus'::regnamespace and relkind = 'r')`;

export const jobCount = z.object({ jobType: z.string(), status: z.enum(JOB_STATUSES), count: z.int() });

export function countJobs(db: Queryable, caller: Caller, tenantId?: string): Promise<z.input<typeof jobCount>[]> {
  return db.query(sql`
    select job_type, status, count(*) from zenith_bus.workflow_jobs
    where ${visibleTo(caller, 'tenant_id', tenantId)} group by job_type, status order by job_type, status`);
}

const workerView = z.object({
  id: z.string(),
  name: z.string(),
  slots: z.int(),
  slotsInUse: z.int(),
  /** Those that its host or its plugins have added. */
  connectorTypes: z.array(z.string()),
  startedAt: shownTime,
});

export const runtimeStatus = z.object({
  liveWorkers: z.int(),
  /** Only the platform sees the machines. A tenant gets an empty list here, and null in `databaseBytes`. */
  workers: z.array(workerView),
  slotsInUse: z.int(),
  backlog: z.int(),
  /** Events in the feeds of pull subscriptions that their receivers have not acknowledged. */
  unreadInFeeds: z.int(),
  oldestAgeSec: z.number().nullable(),
  dead: z.int(),
  queueWaitP95Ms: z.number().nullable(),
  failureRate: z.number().nullable(),
  databaseBytes: z.int().nullable(),
});
type RuntimeStatus = z.input<typeof runtimeStatus>;

export async function readRuntimeStatus(db: Queryable, caller: Caller, tenantId?: string): Promise<RuntimeStatus> {
  const mine = visibleTo(caller, 'tenant_id', tenantId);
  const workers = await db.query<z.input<typeof workerView>>(
    sql`select * from zenith_bus.processes where slots > 0 and alive_until > now() order by started_at`,
  );
  const isOfEveryTenant = caller.platform && tenantId === undefined;
  const latest = endedAttempts(!isOfEveryTenant && mine).map(
    (attempts) => sql`(
      select status, queue_wait_ms, started_at from ${attempts} attempt
      where started_at > now() - interval '1 hour' and status in ('success', 'failed')
      order by started_at desc limit ${SAMPLE_SIZE})`,
  );
  const figures = await one<Omit<RuntimeStatus, 'workers' | 'liveWorkers'>>(
    db,
    sql`
      select waiting.*, recent.*,
        (select count(*) from zenith_bus.job_queue job where ${IS_RUNNING} and ${mine}) as slots_in_use,
        (select count(*) from zenith_bus.job_queue job where ${IS_DEAD} and ${mine}) as dead,
        (select coalesce(sum(last - acknowledged), 0)::bigint
          from zenith_bus.feeds join zenith_bus.subscriptions on id = subscription_id where ${mine}) as unread_in_feeds,
        case when ${caller.platform} then ${DATABASE_BYTES} end as database_bytes
      from (
        select count(*) as backlog, extract(epoch from now() - min(created_at))::float8 as oldest_age_sec
        from zenith_bus.job_queue job where ${IS_WAITING} and ${mine}
      ) waiting, (
        select percentile_cont(0.95) within group (order by queue_wait_ms) as queue_wait_p95_ms,
               avg((status = 'failed')::int)::float8 as failure_rate
        from (select * from (${join(latest, ' union all ')}) each order by started_at desc limit ${SAMPLE_SIZE}) sample
      ) recent`,
  );
  return { ...figures, liveWorkers: workers.length, workers: caller.platform ? workers : [] };
}

nameSchemas({ JobCount: jobCount, Worker: workerView, RuntimeStatus: runtimeStatus });

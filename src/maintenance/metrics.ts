import { Gauge, Registry } from 'prom-client';
import { z } from 'zod';
import { type Route, route } from '../api/route.ts';
import type { Metrics } from '../base/metrics.ts';
import { one, type Queryable } from '../db/database.ts';
import { DatabaseUnavailable } from '../db/errors.ts';
import { all, sql } from '../db/sql.ts';
import { BACKLOGS, hasDeadReason, IS_RUNNING } from '../jobs/conditions.ts';
import type { AttemptResult } from '../jobs/ledger.ts';
import { DATABASE_BYTES } from '../jobs/statistics.ts';
import { type HealthRow, SOURCES_WITH_HEALTH } from '../sources/health.ts';
import { readTargets, type Target } from './targets.ts';

export function countAttempt(metrics: Metrics, { job, outcome, durationMs }: AttemptResult): void {
  metrics.attempts.inc({ job_type: job.jobType, outcome: outcome.kind });
  if (durationMs !== undefined) metrics.attemptSeconds.observe({ job_type: job.jobType }, durationMs / 1000);
}

type Sample = [labels: Record<string, string>, value: number];
type Readings = Record<string, [help: string, value: number | null | Sample[]]>;

interface Figures {
  bytes: number;
  workers: number;
  running: number;
  unconfirmed: number;
  paused: number;
  overdueSec: number | null;
}

/**
 * Only a subscription's gate is `probed`, so connectors' open breakers are not counted as paused. A backlog's gate has
 * the "C" collation of the claiming index, which the join must name.
 */
const FIGURES = sql`
  select ${DATABASE_BYTES} as bytes,
         (select count(*) from zenith_bus.processes where slots > 0 and alive_until > now()) as workers,
         (select count(*) from zenith_bus.job_queue job where ${IS_RUNNING}) as running,
         (select count(*) from zenith_bus.job_queue job where ${all(hasDeadReason('unconfirmed'))}) as unconfirmed,
         (select count(*) from zenith_bus.gates where paused_until is not null and key like 'subscription:%') as paused,
         (select extract(epoch from now() - min(head))::float8 from ${BACKLOGS} join zenith_bus.gates on key = backlog.gate collate "C"
      where not paused_by_hand and head < now()) as overdue_sec`;

const DATABASE_UP_HELP = 'Whether this process can reach the database';

/** These gauges describe the whole installation, so every process reports the same values. */
async function readDatabaseGauges(db: Queryable): Promise<Readings> {
  const { bytes, workers, running, unconfirmed, paused, overdueSec } = await one<Figures>(db, FIGURES);
  const { targets, omitted, waitingJobs, deadJobs } = await readTargets(db);
  return {
    zenith_database_up: [DATABASE_UP_HELP, 1],
    zenith_database_bytes: ['The size of the schema', bytes],
    zenith_workers: ['Live processes that run jobs', workers],
    zenith_jobs_running: ['Jobs in flight', running],
    zenith_jobs_waiting: ['Jobs that are pending or will retry', waitingJobs],
    zenith_jobs_overdue_seconds: ['How long the longest-due job has been due, leaving out pauses by hand', overdueSec],
    zenith_jobs_dead: ['Jobs that need a person', deadJobs],
    zenith_jobs_unconfirmed: ['Dead jobs that may have taken effect', unconfirmed],
    zenith_subscriptions_paused: ['Subscriptions paused by their failures', paused],
    ...toTargetGauges(targets),
    zenith_targets_omitted: ['Targets that have something to report, but are past the limit', omitted],
    ...(await readSourceGauges(db)),
  };
}

function toTargetGauges(targets: Target[]): Readings {
  const each = (field: Exclude<keyof Target, 'tenant' | 'kind' | 'code'>): Sample[] =>
    targets.map(({ tenant, kind, code, ...figures }) => [{ tenant, kind, code }, Number(figures[field])]);
  return {
    zenith_target_dead: ["A target's jobs that need a person", each('dead')],
    zenith_target_waiting: [
      "A target's jobs that are pending or will retry, and its feed's unread events",
      each('waiting'),
    ],
    zenith_target_oldest_seconds: [
      "How long a target's longest-due job has been due, or its feed unread",
      each('oldestSec'),
    ],
    zenith_target_paused: ['Whether a target or its connector is paused, by failures or by a person', each('paused')],
    zenith_target_paused_by_hand: [
      'Whether a person has paused a target, or disabled its connector',
      each('pausedByHand'),
    ],
  };
}

async function readSourceGauges(db: Queryable): Promise<Readings> {
  const sources = await db.query<HealthRow & { tenantId: string; code: string }>(
    sql`select * from ${SOURCES_WITH_HEALTH} where enabled`,
  );
  const each = (measure: (source: HealthRow) => number | null): Sample[] =>
    sources.flatMap((source): Sample[] => {
      const value = measure(source);
      return value === null ? [] : [[{ tenant: source.tenantId, code: source.code }, value]];
    });
  return {
    zenith_source_failing: ['Whether a source has an error', each(({ lastError }) => Number(lastError !== null))],
    zenith_source_behind_seconds: [
      "How far a source's polling is behind its engine",
      each(({ behindSec }) => behindSec),
    ],
    zenith_source_problems: ['Instances whose events cannot be published yet', each(({ problems }) => problems)],
    zenith_source_heard_timestamp_seconds: [
      'When a source last heard from its engine',
      each(({ heardAt }) => heardAt && heardAt.getTime() / 1000),
    ],
  };
}

export function metricsRoute(db: Queryable, metrics: Metrics): Route {
  return route({
    method: 'GET',
    path: '/metrics',
    name: 'getMetrics',
    summary: 'Prometheus metrics',
    access: 'platform',
    reply: z.never(),
    produces: 'text/plain',
    async handle() {
      const readings = await readDatabaseGauges(db).catch((error): Readings => {
        if (error instanceof DatabaseUnavailable) return { zenith_database_up: [DATABASE_UP_HELP, 0] };
        throw error;
      });
      readings.process_resident_memory_bytes = ['The memory of this process', process.memoryUsage.rss()];
      const registry = Registry.merge([metrics.registry]);
      for (const [name, [help, value]] of Object.entries(readings)) {
        const samples: Sample[] = Array.isArray(value) ? value : [[{}, value ?? 0]];
        const gauge = new Gauge({
          name,
          help,
          labelNames: Object.keys(samples[0]?.[0] ?? { tenant: '' }),
          registers: [registry],
        });
        for (const sample of samples) gauge.set(...sample);
      }
      return new Response(await registry.metrics(), { headers: { 'Content-Type': registry.contentType } });
    },
  });
}

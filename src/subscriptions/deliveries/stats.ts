// Delivery statistics: counted in memory, saved by the minute, and read as the overview's time series.

import { z } from 'zod';
import { visibleTo } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { shownTime } from '../../api/fields.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { errorFields, type Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import type { Queryable } from '../../db/database.ts';
import { type Sql, sql, toJson } from '../../db/sql.ts';
import type { AttemptResult } from '../../jobs/ledger.ts';
import { DELIVERY_JOB } from '../router.ts';

const FLUSH_MS = 2_000;

interface Counts {
  tenantId: string;
  succeeded: number;
  failed: number;
  totalMs: number;
}

export class DeliveryStats {
  #countsByTenant = new Map<string, Counts>();
  readonly #flushLoop: Loop;

  constructor(
    private readonly db: Queryable,
    private readonly log: Log,
  ) {
    this.#flushLoop = new Loop('Saving delivery statistics', FLUSH_MS, log, () => this.#flush());
  }

  count({ job: { jobType, tenantId }, outcome: { kind, recorded }, durationMs = 0 }: AttemptResult): void {
    // Only a write to a feed records itself, and that counts when its receiver acknowledges it.
    if (jobType !== DELIVERY_JOB || recorded || kind === 'skipped' || kind === 'released') return;
    const counts = this.#countsByTenant.get(tenantId) ?? { tenantId, succeeded: 0, failed: 0, totalMs: 0 };
    counts[kind === 'delivered' ? 'succeeded' : 'failed'] += 1;
    counts.totalMs += durationMs;
    this.#countsByTenant.set(tenantId, counts);
  }

  start(): void {
    this.#flushLoop.start();
  }

  async stop(): Promise<void> {
    await this.#flushLoop.stop();
    await this.#flush().catch((error) =>
      this.log.warn(errorFields(error), 'The last delivery statistics were not saved'),
    );
  }

  async #flush(): Promise<void> {
    const rows = [...this.#countsByTenant.values()];
    if (rows.length === 0) return;
    this.#countsByTenant = new Map();
    // Rows are written in the order of their tenants, so that two processes do not deadlock.
    await this.db.query(sql`
      insert into zenith_bus.delivery_stats as saved (minute, tenant_id, succeeded, failed, total_ms)
      select date_trunc('minute', now()), *
      from json_to_recordset(${toJson(rows)}) as counts ("tenantId" text, succeeded integer, failed integer, "totalMs" bigint)
      order by "tenantId"
      on conflict (minute, tenant_id) do update
      set succeeded = saved.succeeded + excluded.succeeded, failed = saved.failed + excluded.failed,
          total_ms = saved.total_ms + excluded.total_ms`);
  }
}

/** Keeps a day more than the overview's longest range. */
export async function deleteOldStats(db: Queryable): Promise<void> {
  await db.query(sql`delete from zenith_bus.delivery_stats where minute < now() - interval '8 days'`);
}

const RANGES = {
  hour: { length: '1 hour', step: '1 minute' },
  day: { length: '1 day', step: '30 minutes' },
  week: { length: '7 days', step: '3 hours' },
};

export const seriesPoint = z.object({
  at: shownTime,
  succeeded: z.int(),
  failed: z.int(),
  averageMs: z.int().nullable(),
});
nameSchemas({ SeriesPoint: seriesPoint });

export function overviewRoute(db: Queryable): Route {
  return route({
    method: 'GET',
    path: '/api/workflows/overview',
    name: 'getOverview',
    summary: 'Delivery attempts, failures and latency over the last hour, day or week',
    access: 'workflow:event-delivery:view',
    query: tenantQuery.extend({ range: z.enum(['hour', 'day', 'week']).default('day') }),
    reply: z.array(seriesPoint),
    handle({ caller, query }) {
      const { length, step } = RANGES[query.range];
      const bin = (time: Sql): Sql => sql`date_bin(${step}, ${time}, 'epoch')`;
      const first = bin(sql`now() - ${length}::interval + ${step}::interval`);
      return db.query<z.input<typeof seriesPoint>>(sql`
        select at, coalesce(succeeded, 0) as succeeded, coalesce(failed, 0) as failed,
               (total_ms / nullif(succeeded + failed, 0))::integer as average_ms
        from generate_series(${first}, now(), ${step}::interval) at
        left join (
          select ${bin(sql`minute`)} as at, sum(succeeded) as succeeded, sum(failed) as failed,
                 sum(total_ms) as total_ms
          from zenith_bus.delivery_stats where minute >= ${first} and ${visibleTo(caller, 'tenant_id', query.tenantId)}
          group by 1
        ) sums using (at)
        order by at`);
    },
  });
}

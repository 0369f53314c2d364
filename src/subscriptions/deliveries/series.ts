// The overview's time series. Workers count in memory and add to the table now and then, off the hot path.
import { z } from 'zod';
import { visibleTo } from '../../api/caller.ts';
import { shownTime } from '../../api/fields.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import type { Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import type { Queryable } from '../../db/database.ts';
import { type Sql, sql, toJson } from '../../db/sql.ts';
import type { Result } from '../../jobs/ledger.ts';

const FLUSH_MS = 2_000;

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

interface Tally {
  tenantId: string;
  succeeded: number;
  failed: number;
  totalMs: number;
}

export class DeliveryTally {
  #tallies = new Map<string, Tally>();
  readonly #flushing: Loop;

  constructor(
    private readonly db: Queryable,
    log: Log,
  ) {
    this.#flushing = new Loop('Saving delivery statistics', FLUSH_MS, log, () => this.#flush());
  }

  count({ job: { jobType, tenantId }, outcome: { kind }, durationMs = 0 }: Result): void {
    if (jobType !== 'webhook_delivery' || kind === 'skipped' || kind === 'released') return;
    const tally = this.#tallies.get(tenantId) ?? { tenantId, succeeded: 0, failed: 0, totalMs: 0 };
    tally[kind === 'delivered' ? 'succeeded' : 'failed'] += 1;
    tally.totalMs += durationMs;
    this.#tallies.set(tenantId, tally);
  }

  start(): void {
    this.#flushing.start();
  }

  async stop(): Promise<void> {
    await this.#flushing.stop();
    await this.#flush().catch(() => {});
  }

  async #flush(): Promise<void> {
    const tallies = [...this.#tallies.values()];
    if (tallies.length === 0) return;
    this.#tallies = new Map();
    await this.db.query(sql`
      insert into zenith_bus.delivery_stats as so_far (minute, tenant_id, succeeded, failed, total_ms)
      select date_trunc('minute', now()), *
      from json_to_recordset(${toJson(tallies)}) as tally ("tenantId" text, succeeded integer, failed integer, "totalMs" bigint)
      order by "tenantId"
      on conflict (minute, tenant_id) do update
      set succeeded = so_far.succeeded + excluded.succeeded, failed = so_far.failed + excluded.failed,
          total_ms = so_far.total_ms + excluded.total_ms`);
  }
}

export async function deleteOldStats(db: Queryable): Promise<void> {
  await db.query(sql`delete from zenith_bus.delivery_stats where minute < now() - interval '8 days'`);
}

export function seriesRoute(db: Queryable): Route {
  return route({
    method: 'GET',
    path: '/api/workflows/overview',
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
          select ${bin(sql`minute`)} as at, sum(succeeded) as succeeded, sum(failed) as failed, sum(total_ms) as total_ms
          from zenith_bus.delivery_stats where minute >= ${first} and ${visibleTo(caller, 'tenant_id', query.tenantId)}
          group by 1
        ) sums using (at)
        order by at`);
    },
  });
}

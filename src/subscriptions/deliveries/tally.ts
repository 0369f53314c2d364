import type { Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import type { Queryable } from '../../db/database.ts';
import { sql, toJson } from '../../db/sql.ts';
import type { AttemptResult } from '../../jobs/ledger.ts';

const FLUSH_MS = 2_000;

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

  count({ job: { jobType, tenantId }, outcome: { kind }, durationMs = 0 }: AttemptResult): void {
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

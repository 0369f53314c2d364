// A job that `runNow` has started has passed no claim, so it asks its gate itself before it sends.

import { setTimeout as sleep } from 'node:timers/promises';
import { steadyNow } from '../base/time.ts';
import type { Queryable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { milliseconds, sql } from '../db/sql.ts';
import type { ClaimedJob } from './job.ts';

const POLL_MS = 25;

/**
 * Waits until few enough of the jobs before it are in flight. False if the gate is paused, or that takes too long. At a
 * gate that is slow but healthy, the slow start holds it no longer than `maxWaitMs`.
 */
export async function waitForTurn(db: Queryable, { id, gate }: ClaimedJob, maxWaitMs: number): Promise<boolean> {
  for (const deadline = steadyNow() + maxWaitMs; ; await sleep(POLL_MS)) {
    const isLast = steadyNow() >= deadline;
    const isHealthy = sql`failures = 0 and parked_jobs = '{}' and last_success_at > now() - ${milliseconds(maxWaitMs)}`;
    const { isOpen, isDue } = await one<{ isOpen: boolean; isDue: boolean }>(
      db,
      sql`
      select ${fn('is_open')}(gates) as is_open, (select count(*) from ${fn('in_flight_at')}(key) where id < ${id}) < case
        when paused_until is not null then 1 when ${isLast} and ${isHealthy} then max_concurrency
        else least(${fn('ramp_of')}(gates), max_concurrency) end as is_due
      from zenith_bus.gates where key = ${gate}`,
    );
    if (!isOpen || isDue || isLast) return isOpen && isDue;
  }
}

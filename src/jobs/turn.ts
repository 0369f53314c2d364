// A job that `runNow` has started has passed no claim, so it asks its gate itself before it sends.

import { setTimeout as sleep } from 'node:timers/promises';
import { steadyNow } from '../base/time.ts';
import type { Queryable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { sql } from '../db/sql.ts';
import type { ClaimedJob } from './job.ts';

const POLL_MS = 25;

/** Waits until few enough of the jobs before it are in flight. False if the gate is paused, or that takes too long. */
export async function waitForTurn(db: Queryable, { id, gate }: ClaimedJob, maxWaitMs: number): Promise<boolean> {
  for (const deadline = steadyNow() + maxWaitMs; steadyNow() < deadline; await sleep(POLL_MS)) {
    const { isOpen, isDue } = await one<{ isOpen: boolean; isDue: boolean }>(
      db,
      sql`
      select ${fn('is_open')}(gates) as is_open,
        (select count(*) from ${fn('in_flight_at')}(key) where id < ${id})
          < case when paused_until is null then least(${fn('ramp_of')}(gates), max_concurrency) else 1 end as is_due
      from zenith_bus.gates where key = ${gate}`,
    );
    if (!isOpen || isDue) return isOpen;
  }
  return false;
}

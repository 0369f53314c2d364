// When the database's clock goes back, waits that began before that would last longer by the same amount. This fixes them.

import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { one } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { sql } from '../db/sql.ts';
import type { Ledger } from './ledger.ts';

/** A check reads every job that is not yet due, so with many of those it runs less often. */
const REST_PER_RUN_TIME = 100;
const MAX_INTERVAL_MS = 30_000;

export function clockWatch({ db, settings }: Ledger, log: Log): Loop {
  let dueAt = 0;
  return new Loop('Watching the clock', Math.min(settings.leaseMs / 4, MAX_INTERVAL_MS), log, async () => {
    const startedAt = performance.now();
    if (startedAt < dueAt) return;
    const { count } = await one<{ count: number }>(
      db,
      sql`select ${fn('restart_waits')}(${settings.leaseMs}) as count`,
    );
    if (count > 0) log.warn({ count }, "The database's clock has gone back, so waits have been counted anew from now");
    dueAt = startedAt + Math.min(REST_PER_RUN_TIME * (performance.now() - startedAt), MAX_INTERVAL_MS);
  });
}

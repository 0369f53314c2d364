// A gate's breaker: failures pause the gate (see breaker.sql), and these end the pause.

import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { Gate } from './gates.ts';

/** The requests that a target starts with in flight, as in gates.sql and breaker.sql. */
export const FIRST_RAMP = 4;

/** Five failed jobs pause a gate, for a cooldown that doubles from the first retry delay to five minutes. */
export function breakerRules(retryBaseMs: number): Partial<Gate> {
  return { ramp: FIRST_RAMP, failureThreshold: 5, cooldownMs: retryBaseMs, maxCooldownMs: 5 * 60 * 1000 };
}

/** For the alias `gate`. One refusal may concern one event, but three in a row concern the target. */
export const KEEPS_FAILING = sql`gate.failed_attempts >= 3`;

/** Ends a pause that failures caused. */
export async function resetBreaker(tx: Queryable, key: string): Promise<void> {
  await tx.query(sql`
    update zenith_bus.gates set failures = 0, failed_jobs = '{}', parked_jobs = '{}', failed_attempts = 0, cooldowns = 0,
      paused_until = null, probe_passed = false, on_trial = false
    where key = ${key}`);
}

/** Ends the cooldown of paused gates early, because a person may have fixed the cause. */
export async function probeNow(tx: Queryable, keys: string[]): Promise<void> {
  await tx.query(sql`
    update zenith_bus.gates set paused_until = now()
    where key in (
      select key from zenith_bus.gates where key = any (${keys}) and paused_until > now()
      order by key for no key update)`);
}

// A gate's breaker: failures pause the gate (see breaker.sql), and these end the pause.

import type { Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { milliseconds, sql } from '../db/sql.ts';
import type { Gate } from './gates.ts';
import { isParentAtHand } from './gates.ts';
import type { Ledger } from './ledger.ts';

/** Five failures in a row pause a gate, for a cooldown that doubles from the first retry delay to five minutes. */
export function breakerRules(retryBaseMs: number): Partial<Gate> {
  return { failureThreshold: 5, cooldownMs: retryBaseMs, maxCooldownMs: 5 * 60 * 1000 };
}

/** For the alias `gate`. One refusal may concern one event, but three in a row concern the target. */
export const KEEPS_FAILING = sql`gate.failed_attempts >= 3`;

/** Ends a pause that failures caused. */
export async function resetBreaker(tx: Queryable, key: string): Promise<void> {
  await tx.query(sql`
    update zenith_bus.gates set failures = 0, failed_attempts = 0, cooldowns = 0, paused_until = null, probe_passed = false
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

export interface Probe {
  key: string;
  /** An hour has passed since a real job was tried, so one is tried whatever the probe would say. */
  overdue: boolean;
  lease: string;
}

/** Takes the probes that are due. Moving `paused_until` is the lease: if this process dies, they fall due again. */
export function claimProbes({ db, settings }: Ledger, limit: number): Promise<Probe[]> {
  return db.query(sql`
    update zenith_bus.gates set paused_until = now() + ${milliseconds(settings.leaseMs)}
    where key in (
      select key from zenith_bus.gates gate
      where probed and not probe_passed and not paused_by_hand and paused_until <= now() and ${isParentAtHand(settings)}
      order by paused_until limit ${limit} for no key update skip locked)
    returning key, tried_at < now() - interval '1 hour' as overdue, paused_until::text as lease`);
}

/** A probe that passes lets one real job through. One that fails starts a longer cooldown. */
export async function settleProbe(db: Queryable, probe: Probe, passed: boolean): Promise<void> {
  const change = passed
    ? sql`probe_passed = true, paused_until = now()`
    : sql`cooldowns = cooldowns + 1, paused_until = now() + ${fn('cooldown')}(gates, cooldowns + 1)`;
  await db.query(sql`update zenith_bus.gates set ${change} where key = ${probe.key} and paused_until = ${probe.lease}`);
}

// Asks whether the receiver of a paused gate is up again, by requests that change nothing, before a job is risked.

import type { Log } from '../base/log.ts';
import { Poller } from '../base/loop.ts';
import { fn } from '../db/functions.ts';
import { POLL_MS } from '../db/signals.ts';
import { milliseconds, sql } from '../db/sql.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { isParentAtHand } from './gates.ts';
import type { Ledger } from './ledger.ts';

const MAX_PROBES_IN_FLIGHT = 64;
/** One of two servers that is still down passes this many once in a thousand times. */
const CLEAN_PROBES = 10;
/** What a gateway answers for a receiver that is down. */
const GATEWAY_FAILURES = [502, 503, 504];

/** Says whether the receiver of the gate with this key is back. `id` is the number in the key. */
export type ProbeGate = (id: number, key: string) => Promise<boolean>;

interface Probe {
  key: string;
  /** An hour has passed since a real job was tried, so one is tried whatever the probe would say. */
  overdue: boolean;
  lease: string;
}

/** A refusal by the guard passes too, so that a real attempt puts the cause on record. */
export function isBack({ kind, responseStatus }: Outcome): boolean {
  return (
    kind === 'delivered' ||
    kind === 'permanent' ||
    (responseStatus !== undefined && !GATEWAY_FAILURES.includes(responseStatus))
  );
}

/** Gives the first probe that fails, or else the last. Behind a balancer, a single one may miss the bad server. */
export async function probeRepeatedly(probe: () => Promise<Outcome>): Promise<Outcome> {
  for (let count = 1; ; count += 1) {
    const outcome = await probe();
    if (count === CLEAN_PROBES || !isBack(outcome) || outcome.responseStatus === undefined) return outcome;
  }
}

export class Prober extends Poller<Probe> {
  /** `probes` are by the word that a gate's key begins with. */
  constructor(
    private readonly ledger: Ledger,
    private readonly probes: Record<string, ProbeGate>,
    log: Log,
  ) {
    super('Probing paused targets', POLL_MS, MAX_PROBES_IN_FLIGHT, log);
  }

  /** Moving `paused_until` is the lease: if this process dies, the probe falls due again. */
  protected claim(limit: number): Promise<Probe[]> {
    const { db, settings } = this.ledger;
    return db.query(sql`
      update zenith_bus.gates set paused_until = now() + ${milliseconds(settings.leaseMs)}
      where key in (
        select key from zenith_bus.gates gate
        where probed and not probe_passed and not paused_by_hand and paused_until <= now() and ${isParentAtHand(settings)}
        order by paused_until limit ${limit} for no key update skip locked)
      returning key, tried_at < now() - interval '1 hour' as overdue, paused_until::text as lease`);
  }

  /** A probe that passes lets one real job through. One that fails starts a longer cooldown. */
  protected async run({ key, overdue, lease }: Probe): Promise<void> {
    const [kind = '', id] = key.split(':');
    const passed = overdue || (await this.probes[kind]?.(Number(id), key));
    const change = passed
      ? sql`probe_passed = true, paused_until = now()`
      : sql`cooldowns = cooldowns + 1, paused_until = now() + ${fn('cooldown')}(gates, cooldowns + 1)`;
    await this.ledger.db.query(
      sql`update zenith_bus.gates set ${change} where key = ${key} and paused_until = ${lease}`,
    );
  }
}

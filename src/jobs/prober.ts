// Asks whether the receiver of a paused gate is up again, by requests that change nothing, before a job is risked.

import type { Log } from '../base/log.ts';
import { Poller } from '../base/loop.ts';
import { steadyNow } from '../base/time.ts';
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

/** After this long without a real job, one is tried whatever a probe would say. */
const MAX_REST_MS = 60 * 60 * 1000;

interface Probe {
  key: string;
  /** Unknown outcomes caused the pause, so a trial that comes too soon would park another job. */
  hasParked: boolean;
  /** How long ago a real job was last tried. */
  restedMs: number;
  lease: string;
}

export interface PausedGate extends Omit<Probe, 'lease'> {
  /** Probes as often as this pause needs, and gives the first that fails, or else the last. */
  repeat(probe: () => Promise<Outcome>): Promise<Outcome>;
}

/** Says whether the gate's receiver is back. `id` is the number in its key. */
export type ProbeGate = (id: number, gate: PausedGate) => Promise<boolean>;

/** A refusal by the guard passes too, so that a real attempt puts the cause on record. */
export function isBack({ kind, responseStatus }: Outcome): boolean {
  return (
    kind === 'delivered' ||
    kind === 'permanent' ||
    (responseStatus !== undefined && !GATEWAY_FAILURES.includes(responseStatus))
  );
}

/** Behind a balancer, a single probe may miss the bad server. More must not use up a rate limit, or the lease. */
async function probeRepeatedly(probe: () => Promise<Outcome>, times: number, maxMs: number): Promise<Outcome> {
  for (let [count, deadline] = [1, steadyNow() + maxMs]; ; count += 1) {
    const outcome = await probe();
    const { responseStatus = 429 } = outcome;
    if (count === times || !isBack(outcome) || responseStatus === 429 || steadyNow() > deadline) return outcome;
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
      returning key, parked_jobs <> '{}' as has_parked, extract(epoch from now() - tried_at)::float8 * 1000 as rested_ms,
        paused_until::text as lease`);
  }

  /** A probe that passes lets one real job through. One that fails starts a longer cooldown. */
  protected async run({ lease, ...gate }: Probe): Promise<void> {
    const { key, hasParked, restedMs } = gate;
    const [kind = '', id] = key.split(':');
    const repeat: PausedGate['repeat'] = (probe) =>
      probeRepeatedly(probe, hasParked ? CLEAN_PROBES : 1, this.ledger.settings.leaseMs / 2);
    const passed = restedMs > MAX_REST_MS || (await this.probes[kind]?.(Number(id), { ...gate, repeat }));
    const change = passed
      ? sql`probe_passed = true, paused_until = now()`
      : sql`cooldowns = cooldowns + 1, paused_until = now() + ${fn('cooldown')}(gates, cooldowns + 1)`;
    await this.ledger.db.query(
      sql`update zenith_bus.gates set ${change} where key = ${key} and paused_until = ${lease}`,
    );
  }
}

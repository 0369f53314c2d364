// Gates hold jobs back: see migrations/002_jobs.sql for their columns and gates.sql for their effect.

import type { Queryable } from '../db/database.ts';
import { assignments, type Sql, sql, values } from '../db/sql.ts';
import type { Repeat } from './job.ts';

export interface Gate {
  key: string;
  name?: string;
  /** Decides which workers claim its jobs: the job type's name, unless the type has `queues`. A parent's binds too. */
  queue?: string;
  parent?: string | null;
  enabled?: boolean;
  maxAttempts?: number;
  repeat?: Repeat;
  deadHoldsOrder?: boolean;
  maxConcurrency?: number;
  maxPerTenant?: number;
  rateMax?: number | null;
  rateWindowMs?: number;
  pausedByHand?: boolean;
  /** Null turns the slow start off. */
  ramp?: number | null;
  failureThreshold?: number | null;
  cooldownMs?: number;
  maxCooldownMs?: number;
  probed?: boolean;
  /** Its receiver can be asked whether it acted: see confirmer.ts. */
  confirms?: boolean;
}

/** Creates the gate, or changes the rules that are given. */
export async function saveGate(tx: Queryable, gate: Gate): Promise<void> {
  const { key: _key, ...rules } = gate;
  await tx.query(
    sql`insert into zenith_bus.gates ${values(gate)} on conflict (key) do update set ${assignments(rules)}`,
  );
}

/** Creates the gate if it is missing, without waiting for one that is in use. */
export async function ensureGate(tx: Queryable, gate: Gate & { queue: string }): Promise<void> {
  const found = await tx.query(sql`select key from zenith_bus.gates where key = ${gate.key}`);
  if (found.length > 0) return;
  // Queued work can outlive its connector.
  const parent = sql`(select key from zenith_bus.gates where key = ${gate.parent})`;
  await tx.query(sql`insert into zenith_bus.gates ${values({ ...gate, parent })} on conflict do nothing`);
}

export async function deleteGate(tx: Queryable, key: string): Promise<void> {
  await tx.query(sql`delete from zenith_bus.gates where key = ${key}`);
}

export function subscriptionGate(id: number): string {
  return `subscription:${id}`;
}

/** The same key in a statement. */
export function subscriptionGateSql(id: Sql): Sql {
  return sql`('subscription:' || ${id})`;
}

/** Zero for any other gate. */
export function subscriptionOfGate(key: string): number {
  return Number(/^subscription:(\d+)$/.exec(key)?.[1] ?? 0);
}

/** What people call the target of the gate with this key. One without a name goes by its connector's. */
export function targetName(key: Sql): Sql {
  return sql`(
    select coalesce(name, (select name from zenith_bus.gates where key = own.parent))
    from zenith_bus.gates own where key = ${key})`;
}

/** For the alias `gate`: its parent, if it has one, is neither paused by hand nor left to other workers. */
export function isParentAtHand({ parentQueues }: { parentQueues: string[] }): Sql {
  return sql`not exists (
    select from zenith_bus.gates parent where key = gate.parent and (paused_by_hand or queue <> all (${parentQueues}::text[]) and queue is not null))`;
}

/** The gate with this key, or its parent, is paused by a person or by its breaker. */
export function isPaused(key: Sql): Sql {
  return sql`exists (
    select from zenith_bus.gates own, lateral (select * from zenith_bus.gates where key in (own.key, own.parent) offset 0) gate
    where own.key = ${key} and (gate.paused_by_hand or gate.paused_until is not null))`;
}

/** Sets what a repeat would do at every gate behind this one. */
export async function setRepeatBehind(tx: Queryable, parent: string, repeat: Repeat): Promise<void> {
  await tx.query(sql`update zenith_bus.gates set repeat = ${repeat} where parent = ${parent}`);
}

/** Changes the gates whose keys begin so. `change` assigns to their columns. */
export async function updateGates(tx: Queryable, keyPrefix: string, change: Sql): Promise<void> {
  await tx.query(sql`update zenith_bus.gates set ${change} where key like ${`${keyPrefix}%`}`);
}

/** No claim starts a job at this gate until the transaction ends. */
export async function lockGate(tx: Queryable, key: string): Promise<void> {
  await tx.query(sql`select key from zenith_bus.gates where key = ${key} for no key update`);
}

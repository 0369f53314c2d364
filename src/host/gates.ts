// Jobs that call the host stand in one line for each operation. The line exists once some process has offered it.

import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { breakerRules } from '../jobs/breaker.ts';
import type { Gate } from '../jobs/gates.ts';
import { saveGate } from '../jobs/gates.ts';
import type { HostOperation, HostPort } from './host.ts';

const QUEUED_OPERATIONS = ['startWorkflow', 'updateField', 'workflowResult', 'actOnTask'] as const;
const IN_FLIGHT = { maxConcurrency: 48, maxPerTenant: 16 };

export function hostGate(operation: HostOperation): string {
  return `host:${operation}`;
}

/** The queues, among those of these operations, that this process can serve. */
export function hostQueues(host: HostPort, ...operations: HostOperation[]): string[] {
  return operations.filter((operation) => host.offers(operation)).map(hostGate);
}

export interface HostRules {
  hostDeduplicates: boolean;
  retryBaseMs: number;
}

/** A line of calls into the host's code, wherever that runs. */
export function gateOfCalls(key: string, { hostDeduplicates }: HostRules): Gate & { queue: string } {
  return { key, queue: key, repeat: hostDeduplicates ? 'deduplicated' : 'unsafe', ...IN_FLIGHT };
}

export function operationGate(operation: HostOperation, rules: HostRules): Gate & { queue: string } {
  // A task's decision that is parked must not hold one from a later round.
  const deadHoldsOrder = operation !== 'actOnTask';
  return { ...gateOfCalls(hostGate(operation), rules), ...breakerRules(rules.retryBaseMs), deadHoldsOrder };
}

export async function recordHost(db: Queryable, host: HostPort, rules: HostRules): Promise<void> {
  for (const operation of QUEUED_OPERATIONS) {
    if (host.offers(operation)) await saveGate(db, operationGate(operation, rules));
  }
}

/** Whether any process, here or elsewhere, has ever offered the operation. */
export async function isOfferedAnywhere(db: Queryable, operation: HostOperation): Promise<boolean> {
  return (await db.query(sql`select key from zenith_bus.gates where key = ${hostGate(operation)}`)).length > 0;
}

// Jobs that call the host, or a source, have one gate for each operation. The host's exists once some process has
// offered that operation.

import { NO_TENANT } from '../api/caller.ts';
import type { Queryable } from '../db/database.ts';
import { type Sql, sql } from '../db/sql.ts';
import { breakerRules } from '../jobs/breaker.ts';
import { ensureGate, type Gate, saveGate, setRepeatBehind } from '../jobs/gates.ts';
import type { HostOperation, HostPort } from './host.ts';

const QUEUED_OPERATIONS = ['getInstance', 'startWorkflow', 'updateField', 'workflowResult', 'actOnTask'] as const;
const IN_FLIGHT = { maxConcurrency: 48, maxPerTenant: 16 };

export function hostGate(operation: HostOperation, sourceId?: number): string {
  return sourceId ? `source:${sourceId}:${operation}` : `host:${operation}`;
}

/** The same key in a statement. */
export function hostGateSql(operation: HostOperation, sourceId: Sql): Sql {
  return sql`(coalesce('source:' || nullif(${sourceId}, 0), 'host') || ${`:${operation}`})`;
}

/** The queues of those of these operations that this process can serve. */
export function hostQueues(host: HostPort, ...operations: HostOperation[]): string[] {
  return [...operations.flatMap((each) => (host.offers(each) ? hostGate(each) : [])), ...(host.sourceQueues ?? [])];
}

export interface HostGateOptions {
  hostDeduplicates: boolean;
  retryBaseMs: number;
}

/** The gate for calls into the host's code, in this process or over HTTP. */
export function buildHostCallGate(key: string, { hostDeduplicates }: HostGateOptions): Gate & { queue: string } {
  return { key, queue: key, repeat: hostDeduplicates ? 'deduplicated' : 'unsafe', ...IN_FLIGHT };
}

export function buildOperationGate(operation: HostOperation, rules: HostGateOptions): Gate & { queue: string } {
  // A parked decision on a task must not hold back a decision from a later round.
  const deadHoldsOrder = operation !== 'actOnTask';
  const gate = { ...buildHostCallGate(hostGate(operation), rules), ...breakerRules(rules.retryBaseMs), deadHoldsOrder };
  return operation === 'getInstance'
    ? { ...gate, repeat: 'harmless', ramp: null, maxConcurrency: 16, maxPerTenant: 8 }
    : gate;
}

/** Creates or updates the gates of the operations that this process offers. */
export async function saveHostGates(db: Queryable, host: HostPort, rules: HostGateOptions): Promise<void> {
  for (const operation of QUEUED_OPERATIONS) {
    if (!host.offers(operation)) continue;
    const gate = buildOperationGate(operation, rules);
    await saveGate(db, gate);
    await setRepeatBehind(db, gate.key, gate.repeat ?? 'unsafe');
  }
}

/** Creates a gate behind the operation's, for one of its callers. */
export async function ensureCallerGate(tx: Queryable, operation: HostOperation, gate: Gate): Promise<void> {
  const parent = hostGate(operation);
  const [{ repeat = 'unsafe' } = {}] = await tx.query<Gate>(
    sql`select repeat from zenith_bus.gates where key = ${parent}`,
  );
  await ensureGate(tx, { ...gate, parent, queue: parent, repeat, maxConcurrency: IN_FLIGHT.maxConcurrency });
}

/** Whether any process, here or elsewhere, has ever offered the operation. */
export async function isOfferedAnywhere(db: Queryable, operation: HostOperation): Promise<boolean> {
  return (await db.query(sql`select key from zenith_bus.gates where key = ${hostGate(operation)}`)).length > 0;
}

/** Whether a source that may publish for this tenant offers it. */
export async function isOfferedBySource(db: Queryable, operation: HostOperation, tenantId: string): Promise<boolean> {
  const found = await db.query(sql`
    select id from zenith_bus.sources join zenith_bus.gates gate on key = ${hostGateSql(operation, sql`id`)} collate "C"
    where tenant_id in (${tenantId}, ${NO_TENANT}) and deleted_at is null and gate.enabled limit 1`);
  return found.length > 0;
}

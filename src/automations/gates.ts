// The gates of a rule's webhook actions. Actions share a gate if they go to the same server, and agree on whether the
// receiver deduplicates and whether it has a `confirmUrl`.
import { connectorGate, readConnectors } from '../connectors/connector.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { breakerRules } from '../jobs/breaker.ts';
import { ensureGate } from '../jobs/gates.ts';
import type { Action, ActionOf } from './schema.ts';

const MAX_WEBHOOKS_IN_FLIGHT = 16;
const DEDUPLICATED_SUFFIX = ' deduplicated';

function gateKey(ruleId: number, { connectorId, url, confirmUrl, receiverDeduplicates }: ActionOf<'webhook'>): string {
  const suffix = (confirmUrl ? ' confirms' : '') + (receiverDeduplicates ? DEDUPLICATED_SUFFIX : '');
  return `automation:${ruleId}:${connectorId ?? URL.parse(url)?.host}${suffix}`;
}

export async function ensureWebhookGate(
  tx: Queryable,
  rule: { id: number; name: string; tenantId: string },
  action: ActionOf<'webhook'>,
  retryBaseMs: number,
): Promise<string> {
  const [key, connectorId] = [gateKey(rule.id, action), action.connectorId ?? null];
  // A shared connector's breaker ignores a tenant's failures, so only with the tenant's own connector can this gate do
  // without a breaker.
  const hasOwnConnector = (await readConnectors(tx, [connectorId])).get(connectorId ?? 0)?.tenantId === rule.tenantId;
  await ensureGate(tx, {
    key,
    name: rule.name,
    queue: 'automation_action',
    maxConcurrency: MAX_WEBHOOKS_IN_FLIGHT,
    parent: connectorId ? connectorGate(connectorId) : undefined,
    repeat: action.receiverDeduplicates ? 'deduplicated' : 'unsafe',
    confirms: Boolean(action.confirmUrl),
    ...(!hasOwnConnector && breakerRules(retryBaseMs)),
  });
  return key;
}

/**
 * Turns automatic repeats off at the gates that the rule no longer says are deduplicated, and on at those that it does.
 * Waiting runs keep their frozen rule, so this is how a user who learns that a receiver does not deduplicate stops the
 * repeats.
 */
export async function updateWebhookGates(tx: Queryable, ruleId: number, actions: Action[]): Promise<void> {
  const keys = actions.flatMap((action) => (action.type === 'webhook' ? gateKey(ruleId, action) : []));
  await tx.query(sql`
    update zenith_bus.gates set repeat = case when key = any (${keys}) then 'deduplicated' else 'unsafe' end
    where key like ${`automation:${ruleId}:%${DEDUPLICATED_SUFFIX}`}`);
}

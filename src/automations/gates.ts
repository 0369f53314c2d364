// The gates of a rule's webhook actions. Actions share one if they go to one server under the same promises.
import { connectorGate, readConnectors } from '../connectors/connector.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { breakerRules } from '../jobs/breaker.ts';
import { ensureGate } from '../jobs/gates.ts';
import type { Action, ActionOf } from './schema.ts';

const MAX_WEBHOOKS_IN_FLIGHT = 16;
const DEDUPLICATED = ' deduplicated';

function gateKey(ruleId: number, { connectorId, url, confirmUrl, receiverDeduplicates }: ActionOf<'webhook'>): string {
  const promises = (confirmUrl ? ' confirms' : '') + (receiverDeduplicates ? DEDUPLICATED : '');
  return `automation:${ruleId}:${connectorId ?? URL.parse(url)?.host}${promises}`;
}

export async function ensureWebhookGate(
  tx: Queryable,
  rule: { id: number; name: string; tenantId: string },
  action: ActionOf<'webhook'>,
  retryBaseMs: number,
): Promise<string> {
  const [key, connectorId] = [gateKey(rule.id, action), action.connectorId ?? null];
  // A shared connector's breaker does not count a tenant's failures.
  const isOwn = (await readConnectors(tx, [connectorId])).get(connectorId ?? 0)?.tenantId === rule.tenantId;
  await ensureGate(tx, {
    key,
    name: rule.name,
    queue: 'automation_action',
    maxConcurrency: MAX_WEBHOOKS_IN_FLIGHT,
    parent: connectorId ? connectorGate(connectorId) : undefined,
    repeat: action.receiverDeduplicates ? 'deduplicated' : 'unsafe',
    confirms: Boolean(action.confirmUrl),
    ...(!isOwn && breakerRules(retryBaseMs)),
  });
  return key;
}

/** Runs keep their frozen rule, but one who learns that a receiver does not deduplicate must be able to stop repeats. */
export async function updateWebhookGates(tx: Queryable, ruleId: number, actions: Action[]): Promise<void> {
  const keys = actions.flatMap((action) => (action.type === 'webhook' ? gateKey(ruleId, action) : []));
  await tx.query(sql`
    update zenith_bus.gates set repeat = case when key = any (${keys}) then 'deduplicated' else 'unsafe' end
    where key like ${`automation:${ruleId}:%${DEDUPLICATED}`}`);
}

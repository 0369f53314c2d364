// Each action of a rule has a gate of its own, so that its health and its incidents are its own.

import { connectorGate } from '../connectors/connector.ts';
import type { Queryable } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';
import { ensureCallerGate, hostGate } from '../host/gates.ts';
import { breakerRules } from '../jobs/breaker.ts';
import { ensureGate, updateGates } from '../jobs/gates.ts';
import { hashJsonValue } from '../json/canonical.ts';
import type { Action } from './schema.ts';

const MAX_WEBHOOKS_IN_FLIGHT = 16;
const DEDUPLICATED = ' deduplicated';

interface Rule {
  id: number;
  name: string;
  tenantId: string;
  actions: Action[];
}

/** A gate's key without what tells its action from others. It has whatever decides the gate's rules. */
function keyStem(ruleId: number, action: Action): string {
  if (action.type !== 'webhook') return `automation:${ruleId}:${action.type}`;
  const { connectorId, url, confirmUrl, receiverDeduplicates } = action;
  const suffix = (confirmUrl ? ' confirms' : '') + (receiverDeduplicates ? DEDUPLICATED : '');
  return `automation:${ruleId}:${connectorId ?? URL.parse(url)?.host}${suffix}`;
}

/** The key follows what the action sends, and not its position, so that no other action's success can end its incident. */
export function nameGate({ id, name, actions }: Rule, index: number): { key: string; name: string } {
  const action = actions[index] as Action;
  const sent = hashJsonValue({ ...action, onFailure: null, successWhen: null, headers: null }).slice(0, 8);
  return { key: `${keyStem(id, action)} #${sent}`, name: actions.length > 1 ? `${name} #${index + 1}` : name };
}

export async function ensureActionGate(
  tx: Queryable,
  rule: Rule,
  index: number,
  retryBaseMs: number,
  sourceId?: number,
): Promise<string> {
  const [action, named] = [rule.actions[index] as Action, nameGate(rule, index)];
  const gate = { ...named, queue: 'automation_action' };
  if (action.type === 'startWorkflow' || action.type === 'updateField') {
    if (sourceId) return hostGate(action.type, sourceId);
    await ensureCallerGate(tx, action.type, { ...named, ...breakerRules(retryBaseMs) });
  } else if (action.type === 'sendMessage') await ensureGate(tx, { ...gate, repeat: 'harmless' });
  // A newer release saved this action. Its job waits for a process of that release.
  else if (action.type !== 'webhook') await ensureGate(tx, gate);
  else {
    const { connectorId } = action;
    await ensureGate(tx, {
      ...gate,
      maxConcurrency: MAX_WEBHOOKS_IN_FLIGHT,
      parent: connectorId ? connectorGate(connectorId) : undefined,
      repeat: action.receiverDeduplicates ? 'deduplicated' : 'unsafe',
      confirms: Boolean(action.confirmUrl),
      ...breakerRules(retryBaseMs),
      probed: true,
    });
  }
  return gate.key;
}

/**
 * Renames a rule's gates or marks them as replaced, and turns automatic repeats on or off as its receivers are now said to
 * deduplicate. Waiting runs keep their frozen rule, so this is how a user who learns better reaches them.
 */
export async function updateActionGates(tx: Queryable, rule: Rule): Promise<void> {
  const stems = rule.actions.map((action) => keyStem(rule.id, action)).filter((stem) => stem.endsWith(DEDUPLICATED));
  const gates = rule.actions.map((_, index) => nameGate(rule, index));
  const currentName = sql`(${toJson(Object.fromEntries(gates.map(({ key, name }) => [key, name])))}::json ->> key)`;
  const beforeDeduplicating = rule.actions.flatMap((action) => {
    if (action.type !== 'webhook' || !action.receiverDeduplicates) return [];
    const { receiverDeduplicates: _on, ...without } = action;
    return [without, { ...without, receiverDeduplicates: false }].map(
      (before) => nameGate({ ...rule, actions: [before] }, 0).key,
    );
  });
  const change = sql`
    name = coalesce(${currentName}, name), is_replaced = ${currentName} is null, repeat = case
      when repeat = 'harmless' or queue <> 'automation_action' then repeat
      when key = any (${beforeDeduplicating}::text[]) or split_part(key, ' #', 1) = any (${stems}::text[]) then 'deduplicated' else 'unsafe' end`;
  await updateGates(tx, `automation:${rule.id}:`, change);
}

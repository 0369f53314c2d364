// A chain is the rules that matched one event, frozen at its dispatch. Each action of it becomes a job in its turn.
import { showHostId } from '../api/host-id.ts';
import { Cache } from '../base/cache.ts';
import { unique } from '../base/collections.ts';
import { connectorGate } from '../connectors/connector.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { sql, toJson, values } from '../db/sql.ts';
import type { OpenedEvent } from '../events/dispatched.ts';
import { hostGate } from '../host/gates.ts';
import { breakerRules } from '../jobs/breaker.ts';
import { enqueueJobs } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { placeOf } from '../secrets/places.ts';
import { openHeaders } from './headers.ts';
import { type Action, type AutomationRow, parseActions } from './schema.ts';
import type { Variables } from './template.ts';

const MAX_WEBHOOKS_IN_FLIGHT = 16;
const MAX_CACHED_BYTES = 2 ** 20;

export interface FrozenRule {
  id: number;
  name: string;
  actions: Action[];
}

export interface Chain {
  eventSeq: number;
  tenantId: string;
  rules: FrozenRule[];
  updatedFields: string;
}

export function chainHeadersPlace(eventSeq: number): string {
  return placeOf('automation_chains.headers', eventSeq);
}

export class Chains {
  /** For each tenant, the definitions that have enabled rules. */
  readonly #ruled = new Cache<string, Set<string>>(MAX_CACHED_BYTES, (ids) => [...ids].join().length);

  constructor(
    private readonly db: Queryable,
    private readonly cipher: Cipher,
    private readonly retryBaseMs: number,
  ) {}

  /** Whether `freeze` could find a rule for one of these events, by the configuration at `version` or later. */
  async mayMatch(dispatched: OpenedEvent[], version: string): Promise<boolean> {
    const events = dispatched.filter(({ type }) => type.startsWith('instance.'));
    const tenantIds = events.map((event) => event.tenantId);
    const ruled = await this.#ruled.read(version, tenantIds, async (missing) => {
      const rows = await this.db.query<{ tenant: string; ids: string[] }>(sql`
        select tenant, to_json(array(
          select distinct definition_id from zenith_bus.automations where tenant_id = tenant and status = 'enabled')) as ids
        from unnest(${missing}::text[]) tenant`);
      return new Map(rows.map(({ tenant, ids }) => [tenant, new Set(ids)]));
    });
    return events.some(({ tenantId, definitionId }) => ruled.get(tenantId)?.has(definitionId));
  }

  /** Part of the reliable fan-out. A rule matches only its own tenant, since definition ids are per tenant. */
  async freeze(tx: Writable, dispatched: OpenedEvent[]): Promise<void> {
    const events = dispatched.filter(({ type }) => type.startsWith('instance.'));
    if (events.length === 0) return;
    const candidates = await tx.query<AutomationRow>(sql`
      select * from zenith_bus.automations
      where status = 'enabled' and tenant_id = any (${unique(events.map((event) => event.tenantId))})
        and definition_id = any (${unique(events.map((event) => event.definitionId))})
      order by sort, id`);

    for (const { seq: eventSeq, type, tenantId, definitionId } of events) {
      const rows = candidates.filter(
        (row) => row.tenantId === tenantId && row.definitionId === definitionId && `instance.${row.trigger}` === type,
      );
      if (rows.length === 0) continue;
      const rules = rows.map((row) => ({ id: row.id, name: row.name, actions: parseActions(row) }));
      const headers = this.cipher.sealJson(
        rows.map((row) => openHeaders(row, this.cipher)),
        chainHeadersPlace(eventSeq),
      );
      const frozen = await tx.query(sql`
        insert into zenith_bus.automation_chains ${values({ eventSeq, rules: stringifyExact(rules), headers })}
        on conflict do nothing returning event_seq`);
      if (frozen.length > 0) await this.enqueue(tx, { eventSeq, tenantId, rules, updatedFields: '{}' }, 0, 0);
    }
  }

  /** Makes the job of one action, unless it has been made before or there is no such action. */
  async enqueue(
    tx: Writable,
    { eventSeq, tenantId, rules, updatedFields }: Chain,
    ruleIndex: number,
    actionIndex: number,
  ): Promise<void> {
    const rule = rules[ruleIndex];
    const action = rule?.actions[actionIndex];
    if (!rule || !action) return;
    const gate = await this.#gateOf(tx, rule, action);
    const idempotencyKey = `automation:${ruleIndex}:${actionIndex}`;
    const [jobId] = await enqueueJobs(tx, [{ jobType: 'automation_action', gate, tenantId, eventSeq, idempotencyKey }]);
    if (!jobId) return;

    const steps = toJson(actionIndex > 0 ? await readStartedInstances(tx, eventSeq, ruleIndex) : {});
    const run = { jobId, eventSeq, ruleIndex, actionIndex, updatedFields, steps };
    const names = { automationId: rule.id, automationName: rule.name, actionType: action.type };
    await tx.query(sql`insert into zenith_bus.automation_runs ${values({ ...run, ...names })}`);
  }

  async #gateOf(tx: Queryable, rule: FrozenRule, action: Action): Promise<string> {
    if (action.type === 'sendMessage') return 'automation:messages';
    if (action.type === 'startWorkflow' || action.type === 'updateField') return hostGate(action.type);
    if (action.type !== 'webhook') {
      // A newer release saved this action. Its job waits here until such a process claims it.
      await ensureGate(tx, { key: 'automation:other', queue: 'automation_action' });
      return 'automation:other';
    }

    const { connectorId, url } = action;
    const key = `automation:${rule.id}:${connectorId ?? URL.parse(url)?.host}`;
    const limits = connectorId ? { parent: connectorGate(connectorId) } : breakerRules(this.retryBaseMs);
    await ensureGate(tx, {
      key,
      name: rule.name,
      queue: 'automation_action',
      maxConcurrency: MAX_WEBHOOKS_IN_FLIGHT,
      ...limits,
    });
    return key;
  }
}

async function readStartedInstances(tx: Queryable, eventSeq: number, ruleIndex: number): Promise<Variables['steps']> {
  const started = await tx.query<{ actionIndex: number; targetInstanceId: string }>(sql`
    select action_index, target_instance_id from zenith_bus.automation_runs
    where event_seq = ${eventSeq} and rule_index = ${ruleIndex} and target_instance_id is not null`);
  return Object.fromEntries(started.map((run) => [run.actionIndex, { instanceId: showHostId(run.targetInstanceId) }]));
}

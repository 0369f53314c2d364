// A chain is the rules that matched one event, frozen at its dispatch. Each action of it becomes a job in its turn.

import { hash } from 'node:crypto';
import { showHostId } from '../api/host-id.ts';
import { Cache } from '../base/cache.ts';
import { groupBy } from '../base/collections.ts';
import { MIB } from '../base/memory.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { sql, toJson, values } from '../db/sql.ts';
import type { DefinitionKey } from '../events/definitions.ts';
import { definitionKey } from '../events/definitions.ts';
import type { OpenedEvent } from '../events/dispatched.ts';
import type { Origin } from '../events/first-send.ts';
import { firstSend } from '../events/first-send.ts';
import { hostGate } from '../host/gates.ts';
import { enqueueJobs } from '../jobs/enqueue.ts';
import { ensureGate } from '../jobs/gates.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import type { Variables } from '../templates/variables.ts';
import { ensureWebhookGate } from './gates.ts';
import { openHeaders } from './headers.ts';
import { type Action, type AutomationRow, parseActions } from './schema.ts';
import type { SealedUrls } from './urls.ts';
import { openUrls } from './urls.ts';

const MAX_CACHED_BYTES = 4 * MIB;
/** A chain takes several statements, and so about as long to write as this many deliveries, beside its text. */
const CHAIN_ROWS = 40;
const BYTES_PER_ROW = 500;

export interface FrozenRule {
  id: number;
  name: string;
  actions: Action[];
  /** What each action's operation key is derived from. A chain from before keys were derived has neither. */
  targets?: string[];
  createdAt?: number;
  /** In which its templates write times, so that a retry makes the same request. Older templates wrote none. */
  zone?: string;
}

export interface Chain extends Origin {
  eventSeq: number;
  rules: FrozenRule[];
}

export function chainHeadersPlace(eventSeq: number): string {
  return aadFor('automation_chains.headers', eventSeq);
}

export function chainUrlsPlace(eventSeq: number): string {
  return aadFor('automation_chains.urls', eventSeq);
}

function triggerKey({ type, definitionId }: { type: string; definitionId: string }): string {
  return `${type} ${definitionId}`;
}

export class Chains {
  /** For each tenant, the size of its enabled rules by `triggerKey`. */
  readonly #ruled = new Cache<string, Map<string, number>>(MAX_CACHED_BYTES, (sizes) => 200 * sizes.size);

  constructor(
    private readonly db: Queryable,
    private readonly cipher: Cipher,
    private readonly retryBaseMs: number,
    private readonly zone: string,
  ) {}

  /**
   * Gives the function that says how much `freeze` would write for one of these events, counted as rows, by the
   * configuration at `version` or later. Zero means that it would find no rule.
   */
  async weigh(events: OpenedEvent[], version: string): Promise<(event: OpenedEvent) => number> {
    const tenantIds = events.filter(({ type }) => type.startsWith('instance.')).map((event) => event.tenantId);
    const ruled = await this.#ruled.read(version, tenantIds, async (missing) => {
      const rows = await this.db.query<DefinitionKey & { type: string; bytes: number }>(sql`
        select tenant_id, definition_id, 'instance.' || trigger as type, sum(octet_length(actions)) as bytes
        from zenith_bus.automations where tenant_id = any (${missing}) and status = 'enabled' group by 1, 2, 3`);
      const own = groupBy(rows, (row) => row.tenantId);
      return new Map(missing.map((id) => [id, new Map(own.get(id)?.map((row) => [triggerKey(row), row.bytes]))]));
    });
    return (event) => {
      const bytes = ruled.get(event.tenantId)?.get(triggerKey(event));
      return bytes ? CHAIN_ROWS + bytes / BYTES_PER_ROW : 0;
    };
  }

  /** Part of the reliable fan-out. A rule matches only its own tenant, since definition ids are per tenant. */
  async freeze(tx: Writable, dispatched: OpenedEvent[]): Promise<void> {
    const events = dispatched.filter(({ type }) => type.startsWith('instance.'));
    if (events.length === 0) return;
    const wanted = events.map(({ tenantId, definitionId, type }) => ({ tenantId, definitionId, type }));
    const found = await tx.query<AutomationRow & { type: string }>(sql`
      select rule.*, type
      from (select distinct * from json_to_recordset(${toJson(wanted)}) as given ("tenantId" text, "definitionId" text, type text)) wanted
      join zenith_bus.automations rule on (tenant_id, definition_id, 'instance.' || trigger) = ("tenantId", "definitionId", type)
      where status = 'enabled' order by sort, id`);
    const keyOf = (of: DefinitionKey & { type: string }): string => `${of.type} ${definitionKey(of)}`;
    const matching = groupBy(found, keyOf);
    for (const event of events) {
      const rows = matching.get(keyOf(event));
      if (rows) await this.#freezeOne(tx, event, rows);
    }
  }

  async #freezeOne(tx: Writable, event: OpenedEvent, rows: AutomationRow[]): Promise<void> {
    const { seq: eventSeq, tenantId, eventId, sameKeysBefore } = event;
    const urls = rows.map((row) => openUrls(row, this.cipher));
    const rules = rows.map((row, index): FrozenRule => {
      const actions = parseActions(row);
      return {
        id: row.id,
        name: row.name,
        actions,
        targets: targetsOf(actions, urls[index]),
        createdAt: row.createdAt.getTime(),
        zone: this.zone,
      };
    });
    const fields = {
      eventSeq,
      rules: stringifyExact(rules),
      headers: this.cipher.sealJson(
        rows.map((row) => openHeaders(row, this.cipher)),
        chainHeadersPlace(eventSeq),
      ),
      urls: this.cipher.sealJson(urls, chainUrlsPlace(eventSeq)),
    };
    const frozen = await tx.query(
      sql`insert into zenith_bus.automation_chains ${values(fields)} on conflict do nothing returning event_seq`,
    );
    if (frozen.length > 0) await this.enqueue(tx, { eventSeq, tenantId, eventId, sameKeysBefore, rules }, 0, 0);
  }

  /** Makes the job of one action, unless it has been made before or there is no such action. */
  async enqueue(tx: Writable, chain: Chain, ruleIndex: number, actionIndex: number): Promise<void> {
    const { eventSeq, tenantId, rules } = chain;
    const rule = rules[ruleIndex];
    const action = rule?.actions[actionIndex];
    if (!rule || !action) return;
    const gate = await this.#gateOf(tx, tenantId, rule, action);
    const idempotencyKey = `automation:${ruleIndex}:${actionIndex}`;
    const target = rule.targets?.[actionIndex];
    const randomKey = chain.sameKeysBefore ? ({ doubt: 'other_key' } as const) : {};
    const key =
      action.type !== 'sendMessage' &&
      (target ? firstSend(chain, `rule ${rule.id} ${target}`, rule.createdAt) : randomKey);
    const payload = { holdsBack: action.onFailure === 'continue' ? 0 : rule.actions.length - actionIndex - 1 };
    const [jobId] = await enqueueJobs(tx, [
      { jobType: 'automation_action', gate, tenantId, eventSeq, idempotencyKey, payload, ...key },
    ]);
    if (!jobId) return;

    const steps = toJson(actionIndex > 0 ? await readStartedInstances(tx, eventSeq, ruleIndex) : {});
    const updatedFields = sql`(select updated_fields from zenith_bus.automation_chains where event_seq = ${eventSeq})`;
    const run = { jobId, eventSeq, ruleIndex, actionIndex, updatedFields, steps };
    const names = { automationId: rule.id, automationName: rule.name, actionType: action.type };
    await tx.query(sql`insert into zenith_bus.automation_runs ${values({ ...run, ...names })}`);
  }

  async #gateOf(tx: Queryable, tenantId: string, rule: FrozenRule, action: Action): Promise<string> {
    if (action.type === 'sendMessage') return 'automation:messages';
    if (action.type === 'startWorkflow' || action.type === 'updateField') return hostGate(action.type);
    if (action.type !== 'webhook') {
      // A newer release saved this action. Its job waits here until such a process claims it.
      await ensureGate(tx, { key: 'automation:other', queue: 'automation_action' });
      return 'automation:other';
    }

    return ensureWebhookGate(tx, { id: rule.id, name: rule.name, tenantId }, action, this.retryBaseMs);
  }
}

/** Tells each action by what it does, not by where it stands. Of two that do the same, the second says that it is. */
function targetsOf(actions: Action[], urls: SealedUrls | undefined): string[] {
  // These say what to make of a result, and so are no part of the write.
  const aside = {
    onFailure: undefined,
    successWhen: undefined,
    confirmUrl: undefined,
    receiverDeduplicates: undefined,
  };
  const contents = actions.map((action, index) =>
    hash('sha256', stringifyExact({ ...action, ...urls?.[index], ...aside }), 'base64url'),
  );
  return contents.map(
    (content, index) => `${content} ${contents.slice(0, index).filter((other) => other === content).length}`,
  );
}

async function readStartedInstances(tx: Queryable, eventSeq: number, ruleIndex: number): Promise<Variables['steps']> {
  const started = await tx.query<{ actionIndex: number; targetInstanceId: string }>(sql`
    select action_index, target_instance_id from zenith_bus.automation_runs
    where event_seq = ${eventSeq} and rule_index = ${ruleIndex} and target_instance_id is not null`);
  return Object.fromEntries(started.map((run) => [run.actionIndex, { instanceId: showHostId(run.targetInstanceId) }]));
}

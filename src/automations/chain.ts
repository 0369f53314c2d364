// A chain is a copy of the rules that matched one event, frozen when the event is dispatched. Its actions run one at a
// time, each as a job.

import { hash } from 'node:crypto';
import { formatHostId } from '../api/host-id.ts';
import { Cache } from '../base/cache.ts';
import { groupBy } from '../base/collections.ts';
import { MIB } from '../base/memory.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { sql, toJson, values } from '../db/sql.ts';
import type { EventRow, Origin } from '../events/accept.ts';
import type { DefinitionKey } from '../events/definitions.ts';
import { definitionKey } from '../events/definitions.ts';
import type { OpenedEvent } from '../events/opened.ts';
import type { EventIdentity } from '../jobs/enqueue.ts';
import { enqueueJobs, firstSend } from '../jobs/enqueue.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import type { Variables } from '../templates/variables.ts';
import { ensureActionGate } from './gates.ts';
import { openHeaders } from './headers.ts';
import { type Action, type AutomationRow, parseActions } from './schema.ts';
import type { SealedUrls } from './urls.ts';
import { openUrls } from './urls.ts';

const MAX_CACHED_BYTES = 4 * MIB;
/** Writing a chain takes several statements, which cost about as much as writing this many delivery rows. */
const ROWS_PER_CHAIN = 40;
/** This many bytes of a chain's rules cost about as much to write as one more row. */
const BYTES_PER_ROW = 500;

export interface FrozenRule {
  id: number;
  name: string;
  actions: Action[];
  /**
   * For each action, the text that its operation key is derived from. Older chains lack this and `createdAt`,
   * and their jobs get random keys.
   */
  targets?: string[];
  createdAt?: number;
  /**
   * The time zone in which templates format times, frozen so that a retry makes the same request. Older chains lack it,
   * and their templates format no times.
   */
  zone?: string;
}

export interface Chain extends EventIdentity {
  eventSeq: number;
  sourceId: number | undefined;
  rules: FrozenRule[];
}

export function chainHeadersAad(eventSeq: number): string {
  return aadFor('automation_chains.headers', eventSeq);
}

export function chainUrlsAad(eventSeq: number): string {
  return aadFor('automation_chains.urls', eventSeq);
}

function triggerKey({ type, definitionId }: { type: string; definitionId: string }): string {
  return `${type} ${definitionId}`;
}

function mayTrigger({ type, fact }: { type: string; fact: Origin }): boolean {
  return type.startsWith('instance.') && !fact.imported;
}

export class Chains {
  /** For each tenant, the size in bytes of its enabled rules, by `triggerKey`. */
  readonly #ruleBytes = new Cache<string, Map<string, number>>(MAX_CACHED_BYTES, (sizes) => 200 * sizes.size);

  constructor(
    private readonly db: Queryable,
    private readonly cipher: Cipher,
    private readonly retryBaseMs: number,
    private readonly zone: string,
  ) {}

  /**
   * Returns a function that estimates, in rows, how much `freeze` would write for one of these events. It uses the
   * configuration at `version` or later. Zero means that no rule matches.
   */
  async weigh(events: OpenedEvent[], version: string): Promise<(event: OpenedEvent) => number> {
    const tenantIds = events.filter(mayTrigger).map((event) => event.tenantId);
    const ruleBytes = await this.#ruleBytes.read(version, tenantIds, async (missing) => {
      const rows = await this.db.query<DefinitionKey & { type: string; bytes: number }>(sql`
        select tenant_id, definition_id, 'instance.' || trigger as type, sum(octet_length(actions)) as bytes
        from zenith_bus.automations where tenant_id = any (${missing}) and status = 'enabled' group by 1, 2, 3`);
      const rowsByTenant = groupBy(rows, (row) => row.tenantId);
      return new Map(
        missing.map((id) => [id, new Map(rowsByTenant.get(id)?.map((row) => [triggerKey(row), row.bytes]))]),
      );
    });
    return (event) => {
      const bytes = mayTrigger(event) && ruleBytes.get(event.tenantId)?.get(triggerKey(event));
      return bytes ? ROWS_PER_CHAIN + bytes / BYTES_PER_ROW : 0;
    };
  }

  /** False only if the rules in memory are of `version`, and none of them matches. */
  mayMatch(event: EventRow, version: string): boolean {
    if (!mayTrigger({ type: event.type, fact: event })) return false;
    return this.#ruleBytes.peek(version, event.tenantId)?.has(triggerKey(event)) ?? true;
  }

  /**
   * Stores each event's chain and enqueues its first action, in the fan-out's transaction. A rule matches only events
   * of its own tenant, since definition ids are unique only within a tenant.
   */
  async freeze(tx: Writable, dispatched: OpenedEvent[]): Promise<void> {
    const events = dispatched.filter(mayTrigger);
    if (events.length === 0) return;
    const wanted = events.map(({ tenantId, definitionId, type }) => ({ tenantId, definitionId, type }));
    const found = await tx.query<AutomationRow & { type: string }>(sql`
      select rule.*, type
      from (select distinct * from json_to_recordset(${toJson(wanted)}) as given ("tenantId" text, "definitionId" text, type text)) wanted
      join zenith_bus.automations rule on (tenant_id, definition_id, 'instance.' || trigger) = ("tenantId", "definitionId", type)
      where status = 'enabled' order by sort, id`);
    const matchKey = (item: DefinitionKey & { type: string }): string => `${item.type} ${definitionKey(item)}`;
    const rulesByKey = groupBy(found, matchKey);
    for (const event of events) {
      const rows = rulesByKey.get(matchKey(event));
      if (rows) await this.#freezeChain(tx, event, rows);
    }
  }

  async #freezeChain(tx: Writable, event: OpenedEvent, rows: AutomationRow[]): Promise<void> {
    const { seq: eventSeq, tenantId, eventId, sourceId, sameKeysBefore } = event;
    const urls = rows.map((row) => openUrls(row, this.cipher));
    const rules = rows.map((row, index): FrozenRule => {
      const actions = parseActions(row);
      return {
        id: row.id,
        name: row.name,
        actions,
        targets: identifyActions(actions, urls[index]),
        createdAt: row.createdAt.getTime(),
        zone: this.zone,
      };
    });
    const fields = {
      eventSeq,
      rules: stringifyExact(rules),
      headers: this.cipher.sealJson(
        rows.map((row) => openHeaders(row, this.cipher)),
        chainHeadersAad(eventSeq),
      ),
      urls: this.cipher.sealJson(urls, chainUrlsAad(eventSeq)),
    };
    // If the dispatch runs again, the chain that it froze the first time stays.
    const frozen = await tx.query(
      sql`insert into zenith_bus.automation_chains ${values(fields)} on conflict do nothing returning event_seq`,
    );
    if (frozen.length > 0)
      await this.enqueue(tx, { eventSeq, tenantId, eventId, sourceId, sameKeysBefore, rules }, 0, 0);
  }

  /** Enqueues the job of one action, unless the job exists or the chain has no such action. */
  async enqueue(tx: Writable, chain: Chain, ruleIndex: number, actionIndex: number): Promise<void> {
    const { eventSeq, tenantId, rules } = chain;
    const rule = rules[ruleIndex];
    const action = rule?.actions[actionIndex];
    if (!rule || !action) return;
    const gate = await ensureActionGate(tx, { ...rule, tenantId }, actionIndex, this.retryBaseMs, chain.sourceId);
    const idempotencyKey = `automation:${ruleIndex}:${actionIndex}`;
    const target = rule.targets?.[actionIndex];
    const isOutside = action.type !== 'sendMessage';
    const key =
      isOutside && target
        ? firstSend(chain, `rule ${rule.id} ${target}`, rule.createdAt)
        : { doubt: isOutside && chain.sameKeysBefore ? ('other_key' as const) : undefined };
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
}

/**
 * Identifies each action by a hash of its content rather than by its position, so that reordering a rule does not
 * change its operation keys. Identical actions are numbered, so that each has its own key.
 */
function identifyActions(actions: Action[], urls: SealedUrls | undefined): string[] {
  // These fields only say how to treat a result, so editing them must not change the operation key.
  const ignoredFields = {
    onFailure: undefined,
    successWhen: undefined,
    confirmUrl: undefined,
    receiverDeduplicates: undefined,
  };
  const hashes = actions.map((action, index) =>
    hash('sha256', stringifyExact({ ...action, ...urls?.[index], ...ignoredFields }), 'base64url'),
  );
  return hashes.map(
    (digest, index) => `${digest} ${hashes.slice(0, index).filter((other) => other === digest).length}`,
  );
}

async function readStartedInstances(tx: Queryable, eventSeq: number, ruleIndex: number): Promise<Variables['steps']> {
  const started = await tx.query<{ actionIndex: number; targetInstanceId: string }>(sql`
    select action_index, target_instance_id from zenith_bus.automation_runs
    where event_seq = ${eventSeq} and rule_index = ${ruleIndex} and target_instance_id is not null`);
  return Object.fromEntries(
    started.map((run) => [run.actionIndex, { instanceId: formatHostId(run.targetInstanceId) }]),
  );
}

// Creating, changing and deleting automation rules.

import { audit, fieldsIn } from '../access/audit.ts';
import { type Caller, checkSameTenant, tenantFor } from '../api/caller.ts';
import type { Saved } from '../api/saved.ts';
import { invalidField } from '../base/errors.ts';
import { applyChange } from '../base/merge.ts';
import { type Text, text } from '../base/text.ts';
import { checkAddress, resolveUrl } from '../connectors/http/endpoint.ts';
import { namedConnector } from '../connectors/types.ts';
import { type Database, one, type Queryable } from '../db/database.ts';
import { assignments, sql, values } from '../db/sql.ts';
import { isOfferedAnywhere } from '../host/gates.ts';
import type { HostPort } from '../host/host.ts';
import { stringifyExact } from '../json/raw.ts';
import { type HeaderMap, maskValues } from '../outbound/fields.ts';
import type { Guard } from '../outbound/guard.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { checkNoCircle } from './circles.ts';
import { openHeaders, sealHeaders, unmaskWebhooks, type Webhook } from './headers.ts';
import { type Action, type ActionOf, type AutomationChange, type AutomationRow, parseActions } from './schema.ts';
import { urlSkeleton } from './template.ts';
import { findAutomation } from './views.ts';

type Settings = Pick<AutomationRow, 'definitionId' | 'name' | 'trigger' | 'sort' | 'status'>;
const DEFAULTS: Settings = { definitionId: '', name: '', trigger: 'approved', sort: 0, status: 'enabled' };

export class Automations {
  constructor(
    private readonly db: Database,
    private readonly cipher: Cipher,
    private readonly guard: Guard,
    private readonly host: HostPort,
  ) {}

  async create(caller: Caller, input: AutomationChange): Promise<Saved> {
    const tenantId = tenantFor(caller, input.tenantId);
    const warnings = await this.#check(tenantId, input.actions);
    return this.db.transaction(async (tx) => {
      const fields = { ...applyChange(DEFAULTS, input), tenantId, actions: '[]' };
      const row = await one<AutomationRow>(tx, sql`insert into zenith_bus.automations ${values(fields)} returning *`);
      await this.#store(tx, row, input);
      await audit(tx, caller, 'automation.create', row, applyChange(DEFAULTS, input));
      return { id: row.id, warnings };
    });
  }

  async update(caller: Caller, id: number, change: AutomationChange): Promise<Saved> {
    const seen = await findAutomation(this.db, caller, id);
    checkSameTenant(seen, change.tenantId);
    const warnings = await this.#check(seen.tenantId, change.actions);
    return this.db.transaction(async (tx) => {
      await this.#store(tx, await findAutomation(tx, caller, id, sql`for update`), change);
      await audit(tx, caller, 'automation.update', seen, {
        ...applyChange(DEFAULTS, seen, change),
        fields: fieldsIn(change),
      });
      return { id, warnings };
    });
  }

  delete(caller: Caller, id: number): Promise<void> {
    return this.db.transaction(async (tx) => {
      const row = await findAutomation(tx, caller, id, sql`for update`);
      await tx.query(sql`delete from zenith_bus.automations where id = ${id}`);
      await audit(tx, caller, 'automation.delete', row, { name: row.name });
    });
  }

  /** The checks that may wait on the network, and so come before the transaction. */
  async #check(tenantId: string, actions: Action[] = []): Promise<Text[]> {
    const warnings: Text[] = [];
    for (const [index, action] of actions.entries()) {
      const field = `actions[${index}]`;
      if (action.type === 'webhook') {
        const url = await urlOf(this.db, tenantId, action, field);
        warnings.push(...(await checkAddress(this.guard, `${field}.url`, url)));
      } else if (
        action.type !== 'sendMessage' &&
        !this.host.offers(action.type) &&
        !(await isOfferedAnywhere(this.db, action.type))
      ) {
        const why = text(
          `no host offers ${action.type}. Set ZENITH_HOST_URL and ZENITH_HOST_SECRET, or give createBus a host.${action.type}`,
          `没有宿主提供 ${action.type}。请设置 ZENITH_HOST_URL 和 ZENITH_HOST_SECRET，或向 createBus 传入 host.${action.type}`,
        );
        throw invalidField(`${field}.type`, why, 'host_not_offered');
      }
    }
    return warnings;
  }

  async #store(tx: Queryable, before: AutomationRow, change: AutomationChange): Promise<void> {
    const actions = change.actions && {
      actions: stringifyExact(
        change.actions.map((action) =>
          action.type === 'webhook' ? { ...action, headers: maskValues(action.headers) } : action,
        ),
      ),
      headers: sealHeaders(before.id, await this.#unmaskHeaders(tx, before, change.actions), this.cipher),
    };
    const fields = { ...applyChange(DEFAULTS, before, change), ...actions };
    await tx.query(
      sql`update zenith_bus.automations set ${assignments(fields)}, updated_at = now() where id = ${before.id}`,
    );
    await checkNoCircle(tx, before.tenantId, fields.definitionId);
  }

  async #unmaskHeaders(tx: Queryable, before: AutomationRow, actions: Action[]): Promise<HeaderMap[]> {
    const webhooksOf = async (list: Action[], headers?: HeaderMap[]): Promise<Webhook[]> => {
      const webhooks: Webhook[] = [];
      for (const [index, action] of list.entries()) {
        if (action.type !== 'webhook') continue;
        const url = await urlOf(tx, before.tenantId, action, '');
        webhooks.push({ index, action, url, headers: headers ? (headers[index] ?? {}) : action.headers });
      }
      return webhooks;
    };
    const stored = await webhooksOf(parseActions(before), openHeaders(before, this.cipher) ?? []);
    const unmasked = unmaskWebhooks(await webhooksOf(actions), stored);
    return actions.map((_action, index) => unmasked.get(index) ?? {});
  }
}

async function urlOf(db: Queryable, tenantId: string, action: ActionOf<'webhook'>, field: string): Promise<URL> {
  const connector = await namedConnector(db, tenantId, action.connectorId, ['http'], `${field}.connectorId`);
  return resolveUrl({ tenantId, url: urlSkeleton(action.url), connector }, `${field}.url`);
}

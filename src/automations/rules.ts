// Saving and reading automation rules.

import type { z } from 'zod';
import { audit, fieldsIn } from '../access/audit.ts';
import { type Caller, checkSameTenant, tenantFor, visibleTo } from '../api/caller.ts';
import { hostId } from '../api/fields.ts';
import { listQuery, type Page, readPage } from '../api/paging.ts';
import type { Saved } from '../api/saved.ts';
import { invalidField } from '../base/errors.ts';
import { applyChange } from '../base/merge.ts';
import { type Text, text } from '../base/text.ts';
import type { ConnectorUser } from '../connectors/connector.ts';
import { checkAddress, resolveUrl } from '../connectors/http/endpoint.ts';
import { namedConnector } from '../connectors/types.ts';
import { type Database, findOne, one, type Queryable } from '../db/database.ts';
import { assignments, empty, equals, sql, values } from '../db/sql.ts';
import { isProvided } from '../host/gates.ts';
import type { HostPort } from '../host/host.ts';
import { stringifyExact } from '../json/raw.ts';
import { type HeaderMap, maskValues } from '../outbound/fields.ts';
import type { Guard } from '../outbound/guard.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { placeOf } from '../secrets/places.ts';
import { checkNoCircle } from './circles.ts';
import { unmaskWebhooks, type Webhook } from './masks.ts';
import {
  type Action,
  type ActionOf,
  type AutomationChange,
  type AutomationRow,
  type AutomationView,
  parseActions,
  ruleStatus,
  trigger,
} from './schema.ts';
import { urlSkeleton } from './template.ts';

export const automationQuery = listQuery.extend({
  definitionId: hostId.optional(),
  trigger: trigger.optional(),
  status: ruleStatus.optional(),
});

type Settings = Pick<AutomationRow, 'definitionId' | 'name' | 'trigger' | 'sort' | 'status'>;
const DEFAULTS: Settings = { definitionId: '', name: '', trigger: 'approved', sort: 0, status: 'enabled' };

/** Each action's header values, by its position. Undefined when they do not decrypt. */
export function openHeaders(row: AutomationRow, cipher: Cipher): HeaderMap[] | undefined {
  return cipher.openJson(row.headers, placeOf('automations.headers', row.id));
}

export class Rules {
  constructor(
    private readonly db: Database,
    private readonly cipher: Cipher,
    private readonly guard: Guard,
    private readonly host: HostPort,
  ) {}

  async list(caller: Caller, query: z.output<typeof automationQuery>): Promise<Page<AutomationView>> {
    const where = [
      visibleTo(caller, 'tenant_id', query.tenantId),
      equals('definition_id', query.definitionId),
      equals('trigger', query.trigger),
      equals('status', query.status),
    ];
    const page = await readPage<AutomationRow>(this.db, { from: sql`zenith_bus.automations`, where }, query);
    return { ...page, list: page.list.map(show) };
  }

  async get(caller: Caller, id: number): Promise<AutomationView> {
    return show(await find(this.db, caller, id));
  }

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
    const seen = await find(this.db, caller, id);
    checkSameTenant(seen, change.tenantId);
    const warnings = await this.#check(seen.tenantId, change.actions);
    return this.db.transaction(async (tx) => {
      await this.#store(tx, await find(tx, caller, id, sql`for update`), change);
      await audit(tx, caller, 'automation.update', seen, {
        ...applyChange(DEFAULTS, seen, change),
        fields: fieldsIn(change),
      });
      return { id, warnings };
    });
  }

  delete(caller: Caller, id: number): Promise<void> {
    return this.db.transaction(async (tx) => {
      const row = await find(tx, caller, id, sql`for update`);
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
        warnings.push(
          ...(await checkAddress(this.guard, `${field}.url`, await urlOf(this.db, tenantId, action, field))),
        );
      } else if (
        action.type !== 'sendMessage' &&
        !this.host.offers(action.type) &&
        !(await isProvided(this.db, action.type))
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
      headers: this.cipher.sealJson(
        await this.#unmaskHeaders(tx, before, change.actions),
        placeOf('automations.headers', before.id),
      ),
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

function show(row: AutomationRow): AutomationView {
  return { ...row, actions: parseActions(row) };
}

function find(db: Queryable, caller: Caller, id: number, lock = empty): Promise<AutomationRow> {
  return findOne(
    db,
    text('automation', '自动化规则'),
    sql`select * from zenith_bus.automations where id = ${id} and ${visibleTo(caller, 'tenant_id')} ${lock}`,
  );
}

async function urlOf(db: Queryable, tenantId: string, action: ActionOf<'webhook'>, field: string): Promise<URL> {
  const connector = await namedConnector(db, tenantId, action.connectorId, ['http'], `${field}.connectorId`);
  return resolveUrl({ tenantId, url: urlSkeleton(action.url), connector }, `${field}.url`);
}

export async function automationsUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  const rows = await db.query<AutomationRow>(
    sql`select * from zenith_bus.automations where strpos(actions, ${`"connectorId":${connectorId}`}) > 0`,
  );
  return rows.flatMap(({ name, tenantId, ...row }) =>
    parseActions(row).flatMap((action) =>
      action.type === 'webhook' && action.connectorId === connectorId
        ? [
            {
              kind: 'automation',
              name,
              tenantId,
              url: urlSkeleton(action.url),
              hasHeaders: Object.keys(action.headers).length > 0,
            },
          ]
        : [],
    ),
  );
}

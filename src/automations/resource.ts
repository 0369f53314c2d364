// Creating, changing and deleting automation rules.

import type { Resource, SlowCheck } from '../access/resource.ts';
import { validate } from '../api/validate.ts';
import { applyChange, groupBy } from '../base/collections.ts';
import { conflict, invalidField } from '../base/errors.ts';
import { MIB } from '../base/memory.ts';
import { text } from '../base/text.ts';
import { readReferencedConnector } from '../connectors/connector.ts';
import { resolveUrl } from '../connectors/endpoint.ts';
import type { ConnectorDeps } from '../connectors/resource.ts';
import type { ConnectorTypes } from '../connectors/types.ts';
import { one, type Queryable } from '../db/database.ts';
import { assignments, sql, values } from '../db/sql.ts';
import { isOfferedAnywhere, isOfferedBySource } from '../host/gates.ts';
import type { HostPort } from '../host/host.ts';
import { stringifyExact } from '../json/raw.ts';
import { checkRequestOptions, URL_FIELDS, type UrlField } from '../requests/options.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { maskValues } from '../secrets/mask.ts';
import { toUrlSkeleton } from '../templates/render.ts';
import { updateActionGates } from './gates.ts';
import { openHeaders, type ResolvedWebhook, sealHeaders, unmaskHeaders } from './headers.ts';
import {
  type Action,
  type ActionOf,
  type AutomationChange,
  type AutomationRow,
  actionList,
  parseActions,
} from './schema.ts';
import { createWebhookUnmasker, maskUrls, openUrls, ruleUrlsAad } from './urls.ts';

type Settings = Pick<AutomationRow, 'definitionId' | 'name' | 'trigger' | 'sort' | 'status'>;
const DEFAULTS: Settings = { definitionId: '', name: '', trigger: 'approved', sort: 0, status: 'enabled' };

/** Limits on the enabled rules that one event can match. Every action of a chain loads all its rules. */
const MAX_CHAIN_RULES = 200;
const MAX_CHAIN_BYTES = 2 * MIB;

export function automationResource(deps: ConnectorDeps, host: HostPort): Resource<AutomationRow, AutomationChange> {
  const { cipher, http, types } = deps;
  return {
    name: 'automation',
    noun: text('automation', '自动化规则'),
    table: 'automations',
    maxPerTenant: 10_000,
    codeSource: (row) => row.name,
    export: (row) => ({ ...applyChange(DEFAULTS, row), actions: parseActions(row) }),
    secrets: (row) => ({
      'actions.headers': openHeaders(row, cipher)?.flatMap(Object.values) ?? [],
      'actions.query': openUrls(row, cipher)?.flatMap(Object.values) ?? [],
    }),

    async slowChecks(db, { tenantId, change }) {
      const checks: SlowCheck[] = [];
      for (const [index, action] of change.actions?.entries() ?? []) {
        const field = `actions[${index}]`;
        if (action.type === 'webhook') {
          const webhook = await resolveWebhook(db, types, tenantId, action, index);
          for (const name of URL_FIELDS) {
            const url = webhook[name];
            if (url) checks.push(() => http.checkOnSave(`${field}.${name}`, url));
          }
        } else if (
          action.type !== 'sendMessage' &&
          !host.offers(action.type) &&
          !(await isOfferedAnywhere(db, action.type)) &&
          !(await isOfferedBySource(db, action.type, tenantId))
        ) {
          const message = text(
            `no host offers ${action.type}. Set ZENITH_HOST_URL and ZENITH_HOST_SECRET, or give createBus a host.${action.type}`,
            `没有宿主提供 ${action.type}。请设置 ZENITH_HOST_URL 和 ZENITH_HOST_SECRET，或向 createBus 传入 host.${action.type}`,
          );
          throw invalidField(`${field}.type`, message, 'host_not_offered');
        }
      }
      return checks;
    },

    async apply(tx, { tenantId, before, kept, change }) {
      const settings = applyChange(DEFAULTS, kept ?? {}, change);
      // A new row is inserted without its actions, since sealing their secrets needs the row's id.
      const stored =
        before ??
        (await one<AutomationRow>(
          tx,
          sql`insert into zenith_bus.automations ${values({ ...settings, tenantId, actions: '[]' })} returning *`,
        ));
      const actions = change.actions && (await unmaskActions(tx, tenantId, change.actions, stored, deps));
      const fields = { ...settings, ...(actions && sealActions(stored.id, actions, cipher)) };
      const row = await one<AutomationRow>(
        tx,
        sql`update zenith_bus.automations set ${assignments(fields)}, updated_at = now() where id = ${stored.id} returning *`,
      );
      await checkChainSize(tx, row, before);
      await checkNoCycle(tx, tenantId, row.definitionId);
      await updateActionGates(tx, { ...row, actions: parseActions(row) });
      return row;
    },
  };
}

/** Returns the given actions with the stored secrets in place of their masks. */
async function unmaskActions(
  tx: Queryable,
  tenantId: string,
  given: Action[],
  row: AutomationRow,
  { cipher, types }: ConnectorDeps,
): Promise<Action[]> {
  async function resolveWebhooks(actions: Action[]): Promise<ResolvedWebhook[]> {
    const webhooks: ResolvedWebhook[] = [];
    for (const [index, action] of actions.entries()) {
      if (action.type === 'webhook') webhooks.push(await resolveWebhook(tx, types, tenantId, action, index));
    }
    return webhooks;
  }
  const [masked, urls, headers] = [parseActions(row), openUrls(row, cipher), openHeaders(row, cipher)];
  const unmaskUrl = createWebhookUnmasker(await resolveWebhooks(masked), urls);
  const unmaskedUrls = new Map((await resolveWebhooks(given)).map((webhook) => [webhook.index, unmaskUrl(webhook)]));
  // Validate again, since an unmasked value may refer to an action that has been removed.
  const actions = validate(
    actionList,
    mapWebhooks(given, (index) => unmaskedUrls.get(index) ?? {}),
    ['actions'],
  );

  const stored = mapWebhooks(masked, (index) => ({ ...urls?.[index], headers: headers?.[index] ?? {} }));
  const unmaskedHeaders = unmaskHeaders(await resolveWebhooks(actions), await resolveWebhooks(stored));
  return mapWebhooks(actions, (index) => ({ headers: unmaskedHeaders.get(index) }));
}

/** Returns the columns that store these actions: the masked JSON, and the sealed headers and URLs. */
function sealActions(id: number, given: Action[], cipher: Cipher): Pick<AutomationRow, 'actions' | 'headers' | 'urls'> {
  const { actions, urls } = maskUrls(id, given, cipher);
  return {
    actions: stringifyExact(mapWebhooks(actions, (_index, { headers }) => ({ headers: maskValues(headers) }))),
    headers: sealHeaders(
      id,
      actions.map((action) => (action.type === 'webhook' ? action.headers : {})),
      cipher,
    ),
    urls: cipher.sealJson(urls, ruleUrlsAad(id)),
  };
}

function mapWebhooks(
  actions: Action[],
  change: (index: number, action: ActionOf<'webhook'>) => Partial<ActionOf<'webhook'>>,
): Action[] {
  return actions.map((action, index) => (action.type === 'webhook' ? { ...action, ...change(index, action) } : action));
}

/**
 * Rules that were saved before the limit existed may exceed it. They can still be edited, as long as they do not grow.
 */
async function checkChainSize(tx: Queryable, row: AutomationRow, before: AutomationRow | undefined): Promise<void> {
  const wasInChain =
    before?.status === 'enabled' && before.definitionId === row.definitionId && before.trigger === row.trigger;
  const { count, bytes } = await one<{ count: number; bytes: number }>(
    tx,
    sql`
      select count(*), coalesce(sum(octet_length(actions)), 0) as bytes from zenith_bus.automations
      where tenant_id = ${row.tenantId} and definition_id = ${row.definitionId} and trigger = ${row.trigger} and status = 'enabled'`,
  );
  const isOver = wasInChain
    ? bytes > MAX_CHAIN_BYTES && row.actions.length > before.actions.length
    : bytes > MAX_CHAIN_BYTES || count > MAX_CHAIN_RULES;
  if (row.status !== 'enabled' || !isOver) return;
  throw conflict(
    'limit_reached',
    text(
      `A definition may have at most ${MAX_CHAIN_RULES} enabled rules for one trigger, of 2 MiB together.`,
      `同一流程的同一触发时机最多启用 ${MAX_CHAIN_RULES} 条规则，合计不超过 2 MiB。`,
    ),
  );
}

async function resolveWebhook(
  db: Queryable,
  types: ConnectorTypes,
  tenantId: string,
  action: ActionOf<'webhook'>,
  index: number,
): Promise<ResolvedWebhook> {
  const prefix = `actions[${index}].`;
  const connector = await readReferencedConnector(db, tenantId, action.connectorId, ['http'], `${prefix}connectorId`);
  checkRequestOptions(action, tenantId, connector, prefix);
  const resolve = (url: string, field: UrlField): URL =>
    resolveUrl(types, { tenantId, url, connector }, prefix + field);
  const confirmUrl = action.confirmUrl ? resolve(action.confirmUrl, 'confirmUrl') : undefined;
  return { index, action, url: resolve(toUrlSkeleton(action.url), 'url'), confirmUrl };
}

/**
 * Refuses the tenant's saved rules if starting an instance of this definition would start another of it, without end.
 * Call it under the resource's lock, since two concurrent saves could each add half of a cycle.
 */
async function checkNoCycle(tx: Queryable, tenantId: string, definitionId: string): Promise<void> {
  const rows = await tx.query<AutomationRow>(
    sql`select * from zenith_bus.automations
        where tenant_id = ${tenantId} and trigger = 'created' and status = 'enabled'`,
  );
  const rulesByDefinition = groupBy(rows, (row) => row.definitionId);

  // A breadth-first search: a Map's iterator also visits the entries that are added during the loop.
  const paths = new Map([[definitionId, [definitionId]]]);
  for (const [from, path] of paths) {
    for (const action of (rulesByDefinition.get(from) ?? []).flatMap(parseActions)) {
      if (action.type !== 'startWorkflow') continue;
      const to = String(action.definitionId);
      const cycle = [...path, to].join(' → ');
      if (to === definitionId) {
        throw invalidField(
          'actions',
          text(`these definitions would start each other for ever: ${cycle}`, `这些流程会无限循环地互相发起：${cycle}`),
          'circular_rules',
        );
      }
      if (!paths.has(to)) paths.set(to, [...path, to]);
    }
  }
}

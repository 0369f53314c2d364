// Turns Zenith Admin's subscriptions, connectors and automations into the entries of a configuration file.

import type { z } from 'zod';
import { validate } from '../../api/validate.ts';
import { newAutomation } from '../../automations/schema.ts';
import { mapValues } from '../../base/collections.ts';
import { messageOf } from '../../base/errors.ts';
import type { Entry } from '../../config/kinds.ts';
import { newConnector } from '../../connectors/schema.ts';
import { isRecord } from '../../json/raw.ts';
import { MASK } from '../../secrets/mask.ts';
import { SOURCES_PATH } from '../../sources/schema.ts';
import { newSubscription } from '../../subscriptions/schema.ts';

export type Row = Entry & { id: number; name: string; tenantId: number | null };
type Kind = 'connectors' | 'subscriptions' | 'automations';

const BUILT_IN_VARIABLES = ['instanceId', 'title', 'status', 'initiator', 'initiatorId'];
const DEFAULT_BODY = Object.fromEntries([...BUILT_IN_VARIABLES, 'formData'].map((name) => [name, `{{${name}}}`]));
const CREDENTIALS: Record<string, string[]> = {
  bearer: ['token'],
  basic: ['username', 'password'],
  apiKey: ['apiKey'],
};
const CONNECTOR_RULES = [
  ...['name', 'code', 'type', 'status', 'timeoutMs', 'circuitBreakerEnabled', 'failureThreshold', 'cooldownSec'],
  ...['rateLimitEnabled', 'rateLimitWindowSec', 'rateLimitMax'],
];

export function convertConfig(rows: Record<Kind, Row[]>): { config: Entry; notes: string[] } {
  const [sections, notes] = [new Map<number | null, Partial<Record<Kind, Entry[]>>>(), [] as string[]];
  const carried = new Map<unknown, Row>();

  function carry(kind: Kind, schema: z.ZodType, convert: (row: Row, note: (words: string) => void) => Entry): void {
    for (const row of rows[kind]) {
      const subject = `${kind.slice(0, -1)} "${row.name}"`;
      try {
        const { connector, ...entry } = convert(row, (words) => notes.push(`Changed: ${subject}: ${words}.`));
        validate(schema, entry);
        const section = sections.get(row.tenantId) ?? {};
        sections.set(row.tenantId, {
          ...section,
          [kind]: [...(section[kind] ?? []), withoutEmpty({ ...entry, connector })],
        });
        if (kind === 'connectors') carried.set(row.id, row);
      } catch (error) {
        notes.push(`Not carried over: ${subject}: ${messageOf(error)}.`);
      }
    }
  }
  carry('connectors', newConnector, convertConnector);
  carry('subscriptions', newSubscription, (row) => convertSubscription(row, carried.get(row.connectorId)));
  carry('automations', newAutomation, convertAutomation);

  const tenants = [...sections].filter(([tenantId]) => tenantId !== null);
  return {
    config: { ...sections.get(null), ...(tenants.length > 0 && { tenants: Object.fromEntries(tenants) }) },
    notes,
  };
}

function withoutEmpty(entry: Entry): Entry {
  return Object.fromEntries(
    Object.entries(entry).filter(([, value]) => value !== null && value !== undefined && value !== ''),
  );
}

function pick(row: Entry, names: string[]): Entry {
  return withoutEmpty(Object.fromEntries(names.map((name) => [name, row[name]])));
}

function convertConnector(row: Row, note: (words: string) => void): Entry {
  const [config, rules] = [row.config as Entry, pick(row, CONNECTOR_RULES)];
  if (row.retryMax) note('retryMax is dropped, since here each subscription has its own attempts');
  if (row.type === 'wecom' || row.type === 'dingtalk' || row.type === 'feishu') {
    const url = new URL(String(config.baseUrl));
    for (const [name, value] of Object.entries(config.query ?? {})) url.searchParams.set(name, String(value));
    return { ...rules, credentials: { webhookUrl: url.href } };
  }
  if (row.type !== 'http' && row.type !== 'webhook')
    throw new Error(`one of type ${row.type} holds no server or account, so make it here`);
  if (config.method && config.method !== 'POST')
    note(`its method ${config.method} is dropped, since deliveries are POSTs`);
  const credentials = CREDENTIALS[String(config.authType)]?.map((name) => [name, MASK]);
  return {
    ...rules,
    config: pick(config, ['baseUrl', 'headers', 'query', 'authType', 'apiKeyHeader']),
    credentials: credentials && Object.fromEntries(credentials),
  };
}

function convertSubscription(row: Row, connector: Row | undefined): Entry {
  const url = new URL(String(row.url));
  if (url.pathname.includes(`${SOURCES_PATH}/`)) throw new Error('it is the one that feeds the bus');
  if (
    row.connectorId &&
    (connector?.tenantId !== row.tenantId ||
      URL.parse(String((connector.config as Entry).baseUrl))?.origin !== url.origin ||
      !['http', 'webhook'].includes(String(connector.type)))
  )
    throw new Error("its connector is not an HTTP one of its tenant's with the same origin");
  const fields = pick(row, ['name', 'description', 'definitionId', 'events', 'url', 'secret', 'headers']);
  // With no secret it signs nothing, whatever its mode.
  return {
    code: `subscription-${row.id}`,
    ...fields,
    connector: connector?.code,
    signMode: row.secret ? row.signMode : 'none',
    enabled: false,
  };
}

function convertAutomation(row: Row): Entry {
  const actions = (row.actions as Entry[]).map((action) => {
    if (action.type === 'updateField')
      throw new Error('Zenith Admin has no API for updateField, so leave this rule there');
    const converted = convertTemplates(withoutEmpty(action)) as Entry;
    const body = action.type === 'webhook' &&
      !action.bodyTemplate &&
      action.method !== 'GET' && { bodyTemplate: DEFAULT_BODY };
    return { ...converted, ...body, onFailure: 'continue' };
  });
  return {
    code: `automation-${row.id}`,
    ...pick(row, ['name', 'definitionId', 'trigger', 'sort']),
    status: 'disabled',
    actions,
  };
}

/** There a form's field goes by its bare key, and is empty if it is missing. */
function convertTemplates(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(convertTemplates);
  if (isRecord(value)) return mapValues(value, convertTemplates);
  if (typeof value !== 'string') return value;
  return value.replace(/\{\{\s*([^{}\s]+)\s*\}\}/g, (written, name) =>
    BUILT_IN_VARIABLES.includes(name) ? written : `{{formData.${name} ?? ''}}`,
  );
}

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
type Note = (words: string) => void;

const BUILT_IN_VARIABLES = ['instanceId', 'title', 'status', 'initiator', 'initiatorId'];
const DEFAULT_BODY = Object.fromEntries([...BUILT_IN_VARIABLES, 'formData'].map((name) => [name, `{{${name}}}`]));
const DEFAULT_TITLE = '由「{{title}}」触发';
const VARIABLE = /\{\{\s*([^{}\s]+)\s*\}\}/g;
const STRING_OR_VARIABLE = new RegExp(`"(?:[^"\\\\]|\\\\.)*"|${VARIABLE.source}`, 'g');
const CREDENTIALS: Record<string, string[]> = {
  bearer: ['token'],
  basic: ['username', 'password'],
  apiKey: ['apiKey'],
};
const CONNECTOR_RULES = [
  'name',
  'code',
  'type',
  'status',
  'timeoutMs',
  'circuitBreakerEnabled',
  'failureThreshold',
  'cooldownSec',
];
const RATE_LIMIT = ['rateLimitEnabled', 'rateLimitWindowSec', 'rateLimitMax'];
const MAX_TIMEOUT_MS = 60_000;

export function convertConfig(rows: Record<Kind, Row[]>, origin: string): { config: Entry; notes: string[] } {
  const [sections, notes] = [new Map<number | null, Partial<Record<Kind, Entry[]>>>(), [] as string[]];
  const carried = new Map<unknown, Row>();

  function carry(kind: Kind, schema: z.ZodType, convert: (row: Row, note: Note) => Entry): void {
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
  carry('automations', newAutomation, (row, note) => convertAutomation(row, note, origin));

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

function convertConnector(row: Row, note: Note): Entry {
  // There a rateLimitMax of 0, which is the default, means no limit.
  const isLimited = row.rateLimitEnabled && row.rateLimitMax;
  const [config, rules] = [row.config as Entry, pick(row, [...CONNECTOR_RULES, ...(isLimited ? RATE_LIMIT : [])])];
  if (Number(row.timeoutMs) > MAX_TIMEOUT_MS) {
    rules.timeoutMs = MAX_TIMEOUT_MS;
    note(`its timeout is cut to ${MAX_TIMEOUT_MS} ms`);
  }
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
  if (row.connectorId && !connector) throw new Error('its connector was not carried over');
  if (
    connector &&
    (connector.tenantId !== row.tenantId ||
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

function convertAutomation(row: Row, note: Note, origin: string): Entry {
  const actions = (row.actions as Entry[]).map((action) => ({
    ...withoutEmpty(convertAction(withoutEmpty(action), note, origin)),
    onFailure: 'continue',
  }));
  return {
    code: `automation-${row.id}`,
    ...pick(row, ['name', 'definitionId', 'trigger', 'sort']),
    status: 'disabled',
    actions,
  };
}

function convertAction({ bodyTemplate, buttons, ...action }: Entry, note: Note, origin: string): Entry {
  const converted = convertTemplates(action) as Entry;
  switch (action.type) {
    case 'updateField':
      throw new Error('Zenith Admin has no API for updateField, so leave this rule there');
    case 'startWorkflow':
      return { titleTemplate: DEFAULT_TITLE, ...converted };
    case 'sendMessage':
      return {
        ...converted,
        buttons: (buttons as Entry[] | undefined)?.map((each) => convertButton(each, note, origin)),
      };
    default:
      if (action.method === 'GET') return converted;
      return { ...converted, bodyTemplate: bodyTemplate ? convertBody(String(bodyTemplate)) : DEFAULT_BODY };
  }
}

/** There a button may have only a path, since the message is read in its own pages. */
function convertButton(button: Entry, note: Note, origin: string): Entry {
  if (URL.canParse(String(button.url))) return button;
  const url = new URL(String(button.url), origin).href;
  note(`its button now leads to ${url}, so correct that if people open another address`);
  return { ...button, url };
}

/** There a variable is pasted into the JSON's text, so the quotes around it decide its type. Here its value does. */
function convertBody(template: string): string {
  return template.replace(STRING_OR_VARIABLE, (written, bareName) => {
    if (bareName) return `"{{${toReference(bareName, 'null')}}}"`;
    return written.replace(VARIABLE, (_variable, name) => `{{${toReference(name)} | text}}`);
  });
}

function convertTemplates(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(convertTemplates);
  if (isRecord(value)) return mapValues(value, convertTemplates);
  return typeof value === 'string' ? value.replace(VARIABLE, (_variable, name) => `{{${toReference(name)}}}`) : value;
}

/** There a form's field goes by its bare key, and is empty if it is missing. */
function toReference(name: string, fallback = "''"): string {
  return BUILT_IN_VARIABLES.includes(name) ? name : `formData.${name} ?? ${fallback}`;
}

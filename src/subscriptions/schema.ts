import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import {
  blankAsNull,
  editable,
  flag,
  id,
  name,
  optionalCode,
  shownHostId,
  shownTenant,
  shownTime,
  storedText,
} from '../api/fields.ts';
import { definitionId, hostId } from '../api/host-id.ts';
import { listQuery } from '../api/paging.ts';
import { addIssue } from '../api/validate.ts';
import { unique } from '../base/collections.ts';
import { text } from '../base/text.ts';
import { eventType } from '../events/schema.ts';
import { headerMap, MAX_URL_LENGTH, parseHttpUrl } from '../outbound/fields.ts';
import { filterLanguage, responseLanguage } from '../requests/expressions.ts';
import { bodyFormat, bodyTemplate } from '../requests/options.ts';

const ordering = z.enum(['none', 'instance']);
const url = storedText(MAX_URL_LENGTH)
  .min(1)
  .transform((given) => parseHttpUrl(given)?.href ?? given);
const mode = z.enum(['push', 'pull']);
const MAX_TEMPLATE_LENGTH = 64 * 1024;

export const templateField = bodyTemplate.nullable().transform((template, context) => {
  if (!template || template.length <= MAX_TEMPLATE_LENGTH) return template ?? null;
  return addIssue(context, text('may have at most 65,536 characters', '最多 65,536 个字符'));
});
const signMode = z.enum(['hmacSha256', 'none']);

export const subscriptionHealth = z.object({
  state: z.enum(['ok', 'failing', 'paused']),
  pausedByHand: z.boolean(),
  pausedUntil: shownTime.nullable(),
  backlog: z.int(),
  dead: z.int(),
  lastSuccessAt: shownTime.nullable(),
});
nameSchemas({ SubscriptionHealth: subscriptionHealth });

export const subscriptionView = z.object({
  id: z.int(),
  code: z.string(),
  version: z.string(),
  tenantId: shownTenant,
  name: z.string(),
  description: z.string().nullable(),
  definitionId: shownHostId.nullable(),
  definitionName: z.string().nullable(),
  events: z.array(eventType),
  mode,
  /** Null for a pull subscription. */
  url: z.string().nullable(),
  connectorId: z.int().nullable(),
  signMode,
  secretMasked: z.string().nullable(),
  headers: z.record(z.string(), z.string()),
  enabled: z.boolean(),
  receiverDeduplicates: z.boolean(),
  maxAttempts: z.int(),
  maxConcurrency: z.int(),
  ordering,
  filter: z.string().nullable(),
  bodyFormat,
  bodyTemplate: z.string().nullable(),
  successWhen: z.string().nullable(),
  confirmUrl: z.string().nullable(),
  standardWebhooks: z.boolean(),
  /** Set while an earlier secret still signs too: when the last of those stops. */
  previousSecretUntil: shownTime.nullable(),
  health: subscriptionHealth,
  warnings: z.array(z.string()).optional(),
  createdAt: shownTime,
  updatedAt: shownTime,
});
export type SubscriptionView = z.input<typeof subscriptionView>;

const fields = z.object({
  tenantId: hostId.nullable(),
  code: optionalCode,
  name,
  description: storedText(256).nullable(),
  definitionId: blankAsNull(definitionId),
  events: z.array(eventType).min(1).transform(unique),
  mode,
  /** Empty for a pull subscription. */
  url: blankAsNull(url).transform((given) => given ?? ''),
  connectorId: id.nullable(),
  signMode,
  secret: storedText(256).nullable(),
  headers: headerMap.nullable(),
  enabled: z.boolean(),
  receiverDeduplicates: z.boolean(),
  maxAttempts: z.int().min(1).max(50),
  maxConcurrency: z.int().min(1).max(256),
  ordering: ordering.nullable().transform((given) => given ?? 'none'),
  filter: filterLanguage.field,
  bodyFormat: bodyFormat.nullable().transform((given) => given ?? 'json'),
  bodyTemplate: templateField,
  successWhen: responseLanguage.field,
  confirmUrl: blankAsNull(url),
  standardWebhooks: z.boolean(),
});

export const subscriptionChange = editable(fields.partial(), subscriptionView);
export const newSubscription = editable(
  fields.partial().extend(fields.pick({ name: true, events: true }).shape),
  subscriptionView,
);
export type SubscriptionChange = z.output<typeof subscriptionChange>;

export const subscriptionQuery = listQuery.extend({
  keyword: storedText(256).optional(),
  definitionId: definitionId.optional(),
  enabled: flag.optional(),
  state: z.enum(['failing', 'paused']).optional(),
});

/** The fields that a user sets, apart from the secrets. */
export type SubscriptionSettings = Omit<z.output<typeof fields>, 'tenantId' | 'code' | 'secret' | 'headers'>;

export const DEFAULT_SETTINGS: SubscriptionSettings = {
  name: '',
  description: null,
  definitionId: null,
  events: [],
  mode: 'push',
  url: '',
  connectorId: null,
  signMode: 'hmacSha256',
  enabled: true,
  receiverDeduplicates: false,
  maxAttempts: 12,
  maxConcurrency: 32,
  ordering: 'none',
  filter: null,
  bodyFormat: 'json',
  bodyTemplate: null,
  successWhen: null,
  confirmUrl: null,
  standardWebhooks: false,
};

export interface SubscriptionRow extends SubscriptionSettings {
  id: number;
  code: string;
  version: string;
  tenantId: string;
  /** `secret`, `headers`, `urls` and `previousSecret` are sealed. */
  secret: string | null;
  headers: string | null;
  /** `url` and `confirmUrl` with their query values, if they have any. */
  urls: string | null;
  previousSecret: string | null;
  previousSecretUntil: Date | null;
  createdAt: Date;
  updatedAt: Date;
  deletedAt: Date | null;
}

const OTHER_COLUMNS: Exclude<keyof SubscriptionRow, keyof SubscriptionSettings>[] = [
  'id',
  'code',
  'version',
  'tenantId',
  'secret',
  'headers',
  'urls',
  'previousSecret',
  'previousSecretUntil',
  'createdAt',
  'updatedAt',
  'deletedAt',
];
const KNOWN_COLUMNS = new Set([...Object.keys(DEFAULT_SETTINGS), ...OTHER_COLUMNS]);

/**
 * Returns the name of an option that only a newer release knows, if the row sets one. Ignoring it could send the wrong
 * request.
 */
export function findUnknownOption(row: SubscriptionRow): string | undefined {
  if (!signMode.safeParse(row.signMode).success) return `signMode ${row.signMode}`;
  if (!bodyFormat.safeParse(row.bodyFormat).success) return `bodyFormat ${row.bodyFormat}`;
  if (!mode.safeParse(row.mode).success) return `mode ${row.mode}`;
  return Object.entries(row).find(
    ([name, value]) => !KNOWN_COLUMNS.has(name) && value !== null && value !== false,
  )?.[0];
}

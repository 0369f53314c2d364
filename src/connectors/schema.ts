import { z } from 'zod';
import { editable, name, shownTenant, shownTime, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery } from '../api/paging.ts';
import { CONNECTOR_KINDS } from './connector.ts';

const type = storedText(32);
const status = z.enum(['enabled', 'disabled']);

const rules = z.object({
  name,
  code: name,
  shared: z.boolean(),
  status,
  timeoutMs: z.int().min(100).max(60_000),
  rateLimitEnabled: z.boolean(),
  rateLimitWindowSec: z.int().min(1).max(86_400),
  rateLimitMax: z.int().min(1).max(100_000),
  circuitBreakerEnabled: z.boolean(),
  failureThreshold: z.int().min(1).max(1_000),
  cooldownSec: z.int().min(1).max(86_400),
});
export type ConnectorRules = z.infer<typeof rules>;

export const DEFAULT_RULES: ConnectorRules = {
  name: '',
  code: '',
  shared: false,
  status: 'enabled',
  timeoutMs: 10_000,
  rateLimitEnabled: false,
  rateLimitWindowSec: 1,
  rateLimitMax: 10,
  circuitBreakerEnabled: true,
  failureThreshold: 5,
  cooldownSec: 60,
};

export const connectorView = rules.extend({
  id: z.int(),
  version: z.string(),
  tenantId: shownTenant,
  type: z.string(),
  kind: z.enum(CONNECTOR_KINDS),
  config: z.record(z.string(), z.unknown()),
  hasCredentials: z.boolean(),
  /** For a chat app that reports button presses. It is only a path if the bus does not know its public URL. */
  callbackUrl: z.string().nullable(),
  certExpiresAt: shownTime.nullable(),
  breakerState: z.enum(['closed', 'open', 'halfOpen']),
  /** The latest calls have failed, whether or not that has opened the breaker. */
  failing: z.boolean(),
  warnings: z.array(z.string()).optional(),
  createdAt: shownTime,
  updatedAt: shownTime,
});
export type ConnectorView = z.input<typeof connectorView>;

/** `config` and `credentials` are checked by the connector's type, once they are merged with what is stored. */
const fields = rules.extend({
  tenantId: hostId.nullable(),
  type,
  config: z.record(z.string(), z.unknown()),
  credentials: z.record(z.string(), z.string().nullable()).nullable(),
  /** Keeps none of the stored credentials. */
  replaceCredentials: z.boolean(),
});

export const connectorChange = editable(fields.partial(), connectorView);
export const newConnector = editable(fields.partial().extend({ name, code: name, type }), connectorView);
export type ConnectorChange = z.output<typeof connectorChange>;

export const connectorQuery = listQuery.extend({
  keyword: storedText(256).optional(),
  type: type.optional(),
  status: status.optional(),
});

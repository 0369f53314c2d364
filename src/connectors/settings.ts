// Merges a change of a connector's config and credentials with the stored ones. Stored secrets are never carried over
// to a new server.

import { z } from 'zod';
import { validate } from '../api/validate.ts';
import { mapValues } from '../base/collections.ts';
import type { Issue } from '../base/errors.ts';
import { invalidField, invalidInput } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { maskValues } from '../secrets/mask.ts';
import { checkNotMasked, ORIGIN_CHANGED, unmaskValues } from '../secrets/unmask.ts';
import type { Connector, ConnectorSecrets } from './connector.ts';
import { type Description, SEALED_MAPS, shapeOf } from './description.ts';
import type { Address, ConnectorType } from './destination.ts';
import type { ConnectorChange } from './schema.ts';

interface Values {
  config: Record<string, unknown>;
  credentials: Record<string, string>;
}

export interface ConnectorSettings {
  /** With secret values masked. */
  config: Record<string, unknown>;
  secrets: ConnectorSecrets;
  addresses: Address[];
  /** Stored credentials that a change of address has removed, since they were not given again. */
  dropped: string[];
}

/**
 * `stored` is undefined for a new connector, and for one whose secrets cannot be decrypted. With `replacesAll`, nothing
 * of the stored config is kept, and if the change lists credentials, only those are kept.
 */
export function mergeSettings(
  type: Pick<ConnectorType, keyof Description | 'check' | 'addresses'>,
  change: Pick<ConnectorChange, 'config' | 'credentials' | 'replaceCredentials'>,
  storedConfig: Record<string, unknown>,
  stored: Pick<Connector, 'config' | 'credentials'> | undefined,
  replacesAll = false,
): ConnectorSettings {
  const carried = carryOver(type, storedConfig, change.config ?? {});
  const [base, listed] = replacesAll ? [{}, change.credentials] : [carried ?? storedConfig, undefined];
  // A blank credential keeps the stored one. `credentials: null` removes them all.
  const kept =
    change.credentials === null || change.replaceCredentials || carried
      ? {}
      : Object.fromEntries(Object.entries(stored?.credentials ?? {}).filter(([name]) => !listed || name in listed));
  const given = Object.fromEntries(Object.entries(change.credentials ?? {}).filter(([, value]) => value?.trim()));
  for (const [name, value] of Object.entries(given)) checkNotMasked(`credentials.${name}`, value ?? '');
  const check = (credentials: object): Values => parseSettings(type, { ...base, ...change.config }, credentials);

  let { config, credentials } = check({ ...kept, ...given });
  const addresses = type.addresses(config, credentials);
  const originChanged =
    !!stored &&
    serializeTrust(type, config, addresses) !==
      serializeTrust(type, stored.config, type.addresses(stored.config, stored.credentials));
  if (originChanged && Object.keys(kept).length > 0) {
    if (Object.keys(given).length === 0)
      throw invalidField(
        'credentials',
        mapValues(ORIGIN_CHANGED, (message) => `${Object.keys(kept).join(', ')}: ${message}`),
      );
    ({ config, credentials } = check(given));
  }

  const storedValues = (stored?.config ?? {}) as Record<string, HeaderMap>;
  const secretConfig = Object.fromEntries(
    SEALED_MAPS.filter((part) => config[part]).map((part) => [
      part,
      unmaskValues(`config.${part}`, config[part] as HeaderMap, storedValues[part] ?? {}, originChanged),
    ]),
  );
  return {
    config: { ...config, ...mapValues(secretConfig, maskValues) },
    secrets: { credentials, config: secretConfig },
    addresses,
    dropped: Object.keys(kept).filter((name) => !(name in credentials)),
  };
}

export function parseSettings(
  type: Description & Pick<ConnectorType, 'check'>,
  config: Values['config'],
  credentials: object,
): Values {
  const { settings, variants } = type;
  const choice =
    variants &&
    validate(settings[variants.by]?.schema as z.ZodType<string>, config[variants.by], ['config', variants.by]);
  const shape = shapeOf(type, choice);
  // Null empties a setting, which for one that cannot be null means its default.
  const given = Object.entries(config).filter(
    ([name, value]) => value !== null || !isOnlyOptional(shape.config.shape[name]),
  );
  const values = validate(z.object(shape), { config: Object.fromEntries(given), credentials }) as Values;
  const missing = Object.entries(settings).flatMap(([name, { part, when, isNeeded }]): Issue[] => {
    const other = when && values.config[when.setting];
    if (!isNeeded || !other || (when.is ?? other) !== other || (values[part][name] ?? '') !== '') return [];
    const reason = when.is
      ? text(`is required for ${when.setting} ${when.is}`, `${when.setting} 为 ${when.is} 时必填`)
      : text(`is required with ${when.setting}`, `填写了 ${when.setting} 时必填`);
    return [{ path: `${part}.${name}`, text: reason }];
  });
  if (missing.length > 0) throw invalidInput(missing);
  type.check?.(values.config, values.credentials);
  return values;
}

function isOnlyOptional(schema: z.ZodType | undefined): boolean {
  return schema?.safeParse(undefined).success === true && !schema.safeParse(null).success;
}

/** If a change chooses another variant, gives the part of the stored config that still applies. */
function carryOver(
  { settings, variants }: Description,
  stored: Values['config'],
  change: Values['config'],
): Values['config'] | undefined {
  const choice = String(change[variants?.by ?? '']);
  if (!variants || choice === stored[variants.by] || !Object.hasOwn(variants.of, choice)) return undefined;
  const next = { ...settings, ...variants.of[choice] };
  return Object.fromEntries(Object.entries(stored).filter(([name]) => next[name] && !next[name].decidesTrust));
}

/** Everything that decides who receives the credentials, as a text that can be compared. */
function serializeTrust({ settings, variants }: Description, config: unknown, [main]: Address[]): string {
  const values = [settings, ...Object.values(variants?.of ?? {})]
    .flatMap(Object.entries)
    .map(([name, { decidesTrust }]) => (decidesTrust && (config as Values['config'])[name]) || null);
  return JSON.stringify([main && formatOrigin(main.url), ...values]);
}

/** `URL.origin` is "null" for smtp: and other schemes that browsers do not know. */
export function formatOrigin(url: URL): string {
  return `${url.protocol}//${url.host}`;
}

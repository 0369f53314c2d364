// Merges a change of a connector's config and credentials with the stored ones. Stored secrets are never carried over
// to a new server.

import { validate } from '../api/validate.ts';
import { mapValues } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { maskValues } from '../secrets/mask.ts';
import { checkNotMasked, ORIGIN_CHANGED, unmaskValues } from '../secrets/unmask.ts';
import type { Connector, ConnectorSecrets } from './connector.ts';
import type { Address, ConnectorType } from './destination.ts';
import type { ConnectorChange } from './schema.ts';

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
  type: ConnectorType,
  change: ConnectorChange,
  storedConfig: Record<string, unknown>,
  stored: Connector | undefined,
  replacesAll = false,
): ConnectorSettings {
  const carried = type.carryOver?.(storedConfig, change.config ?? {});
  const [base, listed] = replacesAll ? [{}, change.credentials] : [carried ?? storedConfig, undefined];
  // A blank credential keeps the stored one. `credentials: null` removes them all.
  const kept =
    change.credentials === null || change.replaceCredentials || carried
      ? {}
      : Object.fromEntries(Object.entries(stored?.credentials ?? {}).filter(([name]) => !listed || name in listed));
  const given = Object.fromEntries(Object.entries(change.credentials ?? {}).filter(([, value]) => value?.trim()));
  for (const [name, value] of Object.entries(given)) checkNotMasked(`credentials.${name}`, value ?? '');
  const check = (credentials: object): { config: Record<string, unknown>; credentials: Record<string, string> } =>
    validate(type.settings, { config: { ...base, ...change.config }, credentials }) as ReturnType<typeof check>;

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
    (type.secretFields ?? []).map((part) => [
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

/** Everything that decides who receives the credentials, as a text that can be compared. */
function serializeTrust({ trustFields = [] }: ConnectorType, config: unknown, [main]: Address[]): string {
  const values = trustFields.map((field) => (config as Record<string, unknown>)[field] || null);
  return JSON.stringify([main && formatOrigin(main.url), ...values]);
}

/** `URL.origin` is "null" for smtp: and other schemes that browsers do not know. */
export function formatOrigin(url: URL): string {
  return `${url.protocol}//${url.host}`;
}

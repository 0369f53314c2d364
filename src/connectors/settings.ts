// Merges a change of a connector's config and credentials with what is stored, keeping secrets where they belong.
import { validate } from '../api/validate.ts';
import { mapValues } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { maskValues } from '../secrets/mask.ts';
import { checkNotMasked, ORIGIN_CHANGED, unmaskValues } from '../secrets/unmask.ts';
import type { Connector, ConnectorSecrets, ConnectorType } from './connector.ts';
import type { ConnectorChange } from './schema.ts';

/** The parts of any config whose values are secret. */
const SECRET_CONFIG = ['headers', 'query'];

export interface ConnectorSettings {
  /** With secret values masked. */
  config: Record<string, unknown>;
  secrets: ConnectorSecrets;
  address: { field: string; url: URL };
}

/** `stored` is undefined for a new connector, and for one whose secrets do not decrypt. */
export function mergeSettings(
  type: ConnectorType,
  change: ConnectorChange,
  storedConfig: Record<string, unknown>,
  stored: Connector | undefined,
): ConnectorSettings {
  // A blank credential keeps the stored one. Null in place of them all removes them.
  const kept = change.credentials === null ? {} : ((stored?.credentials ?? {}) as Record<string, string>);
  const given = Object.fromEntries(Object.entries(change.credentials ?? {}).filter(([, value]) => value?.trim()));
  for (const [name, value] of Object.entries(given)) checkNotMasked(`credentials.${name}`, value ?? '');
  const check = (credentials: object): { config: Record<string, unknown>; credentials: Record<string, string> } =>
    validate(type.settings, { config: { ...storedConfig, ...change.config }, credentials }) as ReturnType<typeof check>;

  let { config, credentials } = check({ ...kept, ...given });
  const address = type.address(config, credentials);
  const originChanged =
    !!stored && originOf(address.url) !== originOf(type.address(stored.config, stored.credentials).url);
  if (originChanged && Object.keys(kept).length > 0) {
    if (Object.keys(given).length === 0) throw invalidField('credentials', ORIGIN_CHANGED);
    ({ config, credentials } = check(given));
  }

  const storedValues = (stored?.config ?? {}) as Record<string, HeaderMap>;
  const secretConfig = Object.fromEntries(
    SECRET_CONFIG.filter((part) => part in config).map((part) => [
      part,
      unmaskValues(`config.${part}`, config[part] as HeaderMap, storedValues[part] ?? {}, originChanged),
    ]),
  );
  return {
    config: { ...config, ...mapValues(secretConfig, maskValues) },
    secrets: { credentials, config: secretConfig },
    address,
  };
}

/** `URL.origin` is "null" for smtp: and other schemes that browsers do not know. */
function originOf(url: URL): string {
  return `${url.protocol}//${url.host}`;
}

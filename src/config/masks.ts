// The secrets of a configuration file. In a file, a mask always means "keep the stored secret". The API says that in
// other ways for some fields, so this converts between the two.

import { isDeepStrictEqual } from 'node:util';
import { mapValues } from '../base/collections.ts';
import { IS_REQUIRED, invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import { URL_FIELDS } from '../requests/options.ts';
import { looksMasked, MASK, mapQuery } from '../secrets/mask.ts';
import { NOTHING_STORED } from '../secrets/unmask.ts';
import type { AnyResource, Entry, Kind, Path, Row } from './kinds.ts';

/**
 * The fields of a file that hold secrets. Only these are exported as references, and only in these are references read.
 * A `*` stands for each key or item. In a field that ends in "url", the secrets are the query's values.
 */
export const SECRET_FIELDS: Record<string, string[]> = {
  connectors: ['credentials.*', 'config.headers.*', 'config.query.*'],
  sources: ['credentials.*'],
  subscriptions: ['secret', 'headers.*', 'url', 'confirmUrl'],
  automations: ['actions.*.headers.*', 'actions.*.url', 'actions.*.confirmUrl'],
};

type MapSecret = (value: unknown, path: Path, isUrl: boolean) => unknown;

export function mapSecretFields(kindKey: string, entry: Entry, change: MapSecret): Entry {
  function walk(value: unknown, pattern: string[], path: Path): unknown {
    const step = pattern[path.length];
    if (step === undefined) return change(value, path, /url$/i.test(pattern.at(-1) ?? ''));
    const enter = (item: unknown, key: string | number): unknown =>
      step === '*' || step === key ? walk(item, pattern, [...path, key]) : item;
    return Array.isArray(value) ? value.map(enter) : isRecord(value) ? mapValues(value, enter) : value;
  }
  const patterns = Object.hasOwn(SECRET_FIELDS, kindKey) ? (SECRET_FIELDS[kindKey] ?? []) : [];
  return patterns.reduce((changed, pattern) => walk(changed, pattern.split('.'), []) as Entry, entry);
}

/** Exports a row, and adds a mask for each secret that the API does not show at all. */
export function exportWithMasks(kind: Kind, resource: AnyResource, row: Row): Entry {
  const { secret, headers, credentials } = resource.secrets?.(row) ?? {};
  const masked = (values: unknown): object | undefined =>
    isRecord(values) && Object.keys(values).length > 0 ? mapValues(values, () => MASK) : undefined;
  const fields = {
    ...resource.export(row),
    secret: secret && MASK,
    headers: masked(headers),
    credentials: masked(credentials),
  };
  return removeMaskTags(kind, fields);
}

/** The mask in a rule's URL may end in a tag, which differs between installations. */
function removeMaskTags(kind: Kind, fields: Entry): Entry {
  return mapSecretFields(kind.key, fields, (url, _path, isUrl) =>
    isUrl && typeof url === 'string' ? mapQuery(url, (value) => (value.startsWith(MASK) ? MASK : value)) : url,
  );
}

/** Converts the masks of a validated entry to the forms that the API takes. */
export function toApiMasks(kind: Kind, resource: AnyResource, change: Entry, before: Row | undefined): Entry {
  const { credentials, secret, actions } = change;
  const stored = (before && resource.secrets?.(before)) ?? {};
  const keep = (value: unknown, name: string): unknown => {
    if (value !== MASK) return value;
    if (isRecord(stored.credentials) && stored.credentials[name]) return null;
    throw invalidField(`credentials.${name}`, before ? NOTHING_STORED : IS_REQUIRED);
  };
  return {
    ...change,
    secret: secret === MASK ? undefined : secret,
    credentials: isRecord(credentials) ? mapValues(credentials, keep) : credentials,
    actions: Array.isArray(actions) && before ? restoreMaskTags(kind, actions, resource.export(before)) : actions,
  };
}

const AMBIGUOUS_WEBHOOK = text(
  'some of the stored webhooks differ only in their secrets, so with this change their secrets must be given again',
  '已保存的 Webhook 中有仅密钥不同的项，因此本次修改需要重新提供它们的密钥',
);

/**
 * A mask gets its tag back only if its webhook action is still at the same position. Otherwise a secret could go to
 * another action that differs only in its secrets.
 */
function restoreMaskTags(kind: Kind, actions: Entry[], stored: Entry): Entry[] {
  const identifyCall = ({ url, method, bodyTemplate, connectorId }: Entry): string =>
    url ? stringifyExact([String(url).split('?')[0], method, bodyTemplate ?? null, connectorId ?? null]) : '';
  const [tagged = [], plain = []] = [stored, removeMaskTags(kind, stored)].map((rule) => rule.actions as Entry[]);
  const calls = plain.map(identifyCall);
  if (!isDeepStrictEqual(actions.map(identifyCall), calls)) {
    const isAmbiguous = (action: Entry): boolean =>
      calls.filter((call) => call && call === identifyCall(action)).length > 1;
    const at = actions.findIndex((action) => isAmbiguous(action) && looksMasked(stringifyExact(action)));
    if (at >= 0) throw invalidField(`actions[${at}]`, AMBIGUOUS_WEBHOOK);
  }
  return actions.map((action, at) => {
    const isKept = (field: string): boolean =>
      identifyCall(action) === calls[at] && !!action[field] && action[field] === plain[at]?.[field];
    return { ...action, ...Object.fromEntries(URL_FIELDS.filter(isKept).map((field) => [field, tagged[at]?.[field]])) };
  });
}

// The query values of a rule's webhook URLs, which are stored sealed and shown masked.
// Actions have no ids, and two often differ only in a token. So where one name has several values in a rule,
// each mask ends in a tag, as in `****3fa9c1`, and stands for its value wherever the action is moved or copied.

import { groupBy } from '../base/collections.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { looksMasked, MASK, mapQuery, queryOf } from '../secrets/mask.ts';
import { placeOf } from '../secrets/places.ts';
import { HAS_MASK, NOTHING_STORED, ORIGIN_CHANGED, refuseQueryValue } from '../secrets/unmask.ts';
import type { Webhook } from './headers.ts';
import type { Action, AutomationRow } from './schema.ts';

const ONLY_REFERENCES = /^(?:\{\{[^{}]*\}\})+$/;

/** By the position of its action, each whole URL that has something masked. */
export type SealedUrls = (string | null)[];

export function urlsPlace(ruleId: number): string {
  return placeOf('automations.urls', ruleId);
}

export function openUrls(row: AutomationRow, cipher: Cipher): SealedUrls | undefined {
  return cipher.openJson(row.urls, urlsPlace(row.id));
}

export function maskUrls(ruleId: number, given: Action[], cipher: Cipher): { actions: Action[]; urls: SealedUrls } {
  const secrets = given
    .flatMap((action) => (action.type === 'webhook' ? queryOf(action.url) : []))
    .filter(({ value }) => !ONLY_REFERENCES.test(value));
  const byName = groupBy(secrets, ({ name }) => name);
  function maskOf(value: string, name: string): string {
    if (ONLY_REFERENCES.test(value)) return value;
    const isAlone = byName.get(name)?.every((other) => other.value === value);
    return isAlone ? MASK : MASK + cipher.fingerprint(value, urlsPlace(ruleId));
  }
  const actions = given.map((action) =>
    action.type === 'webhook' ? { ...action, url: mapQuery(action.url, maskOf) } : action,
  );
  const urls = given.map((action) =>
    action.type === 'webhook' && queryOf(action.url).some(({ value }) => !ONLY_REFERENCES.test(value))
      ? action.url
      : null,
  );
  return { actions, urls };
}

/** Gives the function that puts the stored values back in a URL. `stored` are the rule's webhooks, still masked. */
export function urlUnmasker(stored: Webhook[], urls: SealedUrls = []): (given: Webhook) => string {
  const known = stored.flatMap(({ index, action, url: { origin } }) => {
    const masks = queryOf(action.url);
    return queryOf(urls[index] ?? '').map(({ name, value }, at) => ({
      written: name + masks[at]?.value,
      value,
      origin,
    }));
  });
  const byMask = groupBy(known, ({ written }) => written);
  return ({ index, action, url }) =>
    mapQuery(action.url, (value, name) => {
      if (!looksMasked(value)) return value;
      const candidates = byMask.get(name + value);
      const kept = candidates?.find(({ origin }) => origin === url.origin);
      const isMask = /^\*{4}([0-9a-f]{6})?$/.test(value);
      const why = candidates ? ORIGIN_CHANGED : isMask ? NOTHING_STORED : HAS_MASK;
      return kept?.value ?? refuseQueryValue(`actions[${index}].url`, name, why);
    });
}

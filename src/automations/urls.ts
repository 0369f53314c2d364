// The query values of a rule's webhook URLs, which are stored sealed and shown masked.
// Actions have no ids, and two often differ only in a token. So where one name has several values in a rule,
// each mask ends in a tag, as in `****3fa9c1`, and stands for its value wherever the action is moved or copied.

import { groupBy } from '../base/collections.ts';
import { URL_FIELDS, type UrlField } from '../requests/options.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { looksMasked, MASK, mapQuery, queryOf } from '../secrets/mask.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { HAS_MASK, NOTHING_STORED, ORIGIN_CHANGED, refuseQueryValue } from '../secrets/unmask.ts';
import type { Webhook } from './headers.ts';
import type { Action, AutomationRow } from './schema.ts';

const ONLY_REFERENCES = /^(?:\{\{[^{}]*\}\})+$/;

export type Urls = Partial<Record<UrlField, string>>;

/** By the position of its action, each whole URL that has something masked. */
export type SealedUrls = Urls[];

export function urlsPlace(ruleId: number): string {
  return aadFor('automations.urls', ruleId);
}

export function openUrls(row: AutomationRow, cipher: Cipher): SealedUrls | undefined {
  return cipher.openJson(row.urls, urlsPlace(row.id));
}

/** An action's URLs, each as `change` has it. One that it gives nothing for is left out. */
function mapUrls(action: Action, change: (url: string, field: UrlField) => string | undefined): Urls {
  const urls: Urls = {};
  for (const field of URL_FIELDS) {
    const changed = action.type === 'webhook' && action[field] && change(action[field], field);
    if (changed) urls[field] = changed;
  }
  return urls;
}

export function maskUrls(ruleId: number, given: Action[], cipher: Cipher): { actions: Action[]; urls: SealedUrls } {
  const secretsOf = (url: string): ReturnType<typeof queryOf> =>
    queryOf(url).filter(({ value }) => !ONLY_REFERENCES.test(value));
  const urls = given.map((action) => mapUrls(action, (url) => (secretsOf(url).length > 0 ? url : undefined)));
  const byName = groupBy(urls.flatMap(Object.values).flatMap(secretsOf), ({ name }) => name);
  function maskOf(value: string, name: string): string {
    if (ONLY_REFERENCES.test(value)) return value;
    const isAlone = byName.get(name)?.every((other) => other.value === value);
    return isAlone ? MASK : MASK + cipher.fingerprint(value, urlsPlace(ruleId));
  }
  return { actions: given.map((action) => ({ ...action, ...mapUrls(action, (url) => mapQuery(url, maskOf)) })), urls };
}

/** Gives the function that puts the stored values back in URLs. `stored` are the rule's webhooks, still masked. */
export function urlUnmasker(stored: Webhook[], urls: SealedUrls = []): (given: Webhook) => Urls {
  const known = stored.flatMap((webhook) =>
    URL_FIELDS.flatMap((field) => {
      const masks = queryOf(webhook.action[field] ?? '');
      return queryOf(urls[webhook.index]?.[field] ?? '').map(({ name, value }, at) => ({
        written: name + masks[at]?.value,
        value,
        origin: webhook[field]?.origin,
      }));
    }),
  );
  const byMask = groupBy(known, ({ written }) => written);
  return (webhook) =>
    mapUrls(webhook.action, (url, field) =>
      mapQuery(url, (value, name) => {
        if (!looksMasked(value)) return value;
        const candidates = byMask.get(name + value);
        const kept = candidates?.find(({ origin }) => origin === webhook[field]?.origin);
        const isMask = /^\*{4}([0-9a-f]{6})?$/.test(value);
        const why = candidates ? ORIGIN_CHANGED : isMask ? NOTHING_STORED : HAS_MASK;
        return kept?.value ?? refuseQueryValue(`actions[${webhook.index}].${field}`, name, why);
      }),
    );
}

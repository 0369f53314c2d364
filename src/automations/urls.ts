// The query values of a rule's webhook URLs, which are stored sealed and shown masked.
// Actions have no ids, and two often differ only in a token. So if a parameter has several values in one rule, each
// mask ends in a fingerprint, as in `****3fa9c1`. The mask then identifies its value even if the action is moved or
// copied.

import { groupBy } from '../base/collections.ts';
import { URL_FIELDS, type UrlField } from '../requests/options.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { MASK, mapQuery, parseQuery } from '../secrets/mask.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { createUrlUnmasker } from '../secrets/unmask.ts';
import type { ResolvedWebhook } from './headers.ts';
import type { Action, AutomationRow } from './schema.ts';

const ONLY_REFERENCES = /^(?:\{\{[^{}]*\}\})+$/;

export type Urls = Partial<Record<UrlField, string>>;

/** For each action, by its index, the unmasked text of the URLs that have a masked value. */
export type SealedUrls = Urls[];

export function ruleUrlsAad(ruleId: number): string {
  return aadFor('automations.urls', ruleId);
}

export function openUrls(row: AutomationRow, cipher: Cipher): SealedUrls | undefined {
  return cipher.openJson(row.urls, ruleUrlsAad(row.id));
}

/** Applies `change` to each URL of an action. A URL for which it returns undefined is left out. */
function mapUrls(action: Action, change: (url: string, field: UrlField) => string | undefined): Urls {
  const urls: Urls = {};
  for (const field of URL_FIELDS) {
    const changed = action.type === 'webhook' && action[field] && change(action[field], field);
    if (changed) urls[field] = changed;
  }
  return urls;
}

export function maskUrls(ruleId: number, given: Action[], cipher: Cipher): { actions: Action[]; urls: SealedUrls } {
  const findSecrets = (url: string): ReturnType<typeof parseQuery> =>
    parseQuery(url).filter(({ value }) => !ONLY_REFERENCES.test(value));
  const urls = given.map((action) => mapUrls(action, (url) => (findSecrets(url).length > 0 ? url : undefined)));
  const byName = groupBy(urls.flatMap(Object.values).flatMap(findSecrets), ({ name }) => name);
  function maskValue(value: string, name: string): string {
    if (ONLY_REFERENCES.test(value)) return value;
    const hasOneValue = byName.get(name)?.every((other) => other.value === value);
    return hasOneValue ? MASK : MASK + cipher.fingerprint(value, ruleUrlsAad(ruleId));
  }
  return {
    actions: given.map((action) => ({ ...action, ...mapUrls(action, (url) => mapQuery(url, maskValue)) })),
    urls,
  };
}

/** Returns a function that replaces the masks in a webhook's URLs. `stored` are the rule's saved webhooks. */
export function createWebhookUnmasker(
  stored: ResolvedWebhook[],
  urls: SealedUrls = [],
): (given: ResolvedWebhook) => Urls {
  const unmask = createUrlUnmasker(
    stored.flatMap((webhook) =>
      URL_FIELDS.map((field) => ({
        masked: webhook.action[field] ?? '',
        plain: urls[webhook.index]?.[field] ?? '',
        origin: webhook[field]?.origin,
      })),
    ),
  );
  return (webhook) =>
    mapUrls(webhook.action, (url, field) => unmask(`actions[${webhook.index}].${field}`, url, webhook[field]?.origin));
}

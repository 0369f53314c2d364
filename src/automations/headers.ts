// The header values of a rule's webhook actions, which are stored sealed and shown masked.

import { unique } from '../base/collections.ts';
import { stringifyExact } from '../json/raw.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { unmaskValues } from '../secrets/unmask.ts';
import type { ActionOf, AutomationRow } from './schema.ts';

export interface ResolvedWebhook {
  index: number;
  action: ActionOf<'webhook'>;
  /** The action's URLs, resolved against its connector. */
  url: URL;
  confirmUrl?: URL;
}

/** Two webhooks with the same identity make the same request, apart from their headers. */
function requestIdentity({ action: { url, method, bodyTemplate, connectorId } }: ResolvedWebhook): string {
  return stringifyExact([url, method, bodyTemplate, connectorId]);
}

/**
 * Returns the unmasked headers of each given webhook, by its index. Actions have no ids and can be reordered, so each
 * mask must be matched to the stored action that it came from. If the match is ambiguous, the user must enter the value
 * again.
 */
export function unmaskHeaders(given: ResolvedWebhook[], stored: ResolvedWebhook[]): Map<number, HeaderMap> {
  const unchanged = new Set(given.map(requestIdentity));
  const edited = stored.filter((old) => !unchanged.has(requestIdentity(old)));

  return new Map(
    given.map((webhook) => {
      const identical = stored.filter((old) => requestIdentity(old) === requestIdentity(webhook));
      // From the closest match to the loosest. The first tier that has any candidate is used.
      const candidates = [
        given.length === stored.length ? identical.filter((old) => old.index === webhook.index) : [],
        identical,
        edited.filter((old) => old.url.href === webhook.url.href),
        edited.filter((old) => old.url.origin === webhook.url.origin),
      ].find((tier) => tier.length > 0);
      // Stored values are reused only if all the candidates have the same headers.
      const distinctHeaders = unique((candidates ?? edited).map((old) => JSON.stringify(old.action.headers)));
      const headers = distinctHeaders.length === 1 ? JSON.parse(distinctHeaders[0] ?? '{}') : {};
      return [
        webhook.index,
        unmaskValues(`actions[${webhook.index}].headers`, webhook.action.headers, headers, !candidates),
      ];
    }),
  );
}

/** Returns each action's header values, by its index, or undefined if they cannot be opened. */
export function openHeaders(row: AutomationRow, cipher: Cipher): HeaderMap[] | undefined {
  return cipher.openJson(row.headers, aadFor('automations.headers', row.id));
}

export function sealHeaders(id: number, headers: HeaderMap[], cipher: Cipher): string {
  return cipher.sealJson(headers, aadFor('automations.headers', id));
}

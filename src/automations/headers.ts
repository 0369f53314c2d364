// The header values of a rule's webhook actions, which are stored sealed and shown masked.

import { unique } from '../base/collections.ts';
import { stringifyExact } from '../json/raw.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { unmaskValues } from '../secrets/unmask.ts';
import type { ActionOf, AutomationRow } from './schema.ts';

export interface Webhook {
  index: number;
  action: ActionOf<'webhook'>;
  /** Where they lead. */
  url: URL;
  confirmUrl?: URL;
}

function likeness({ action: { url, method, bodyTemplate, connectorId } }: Webhook): string {
  return stringifyExact([url, method, bodyTemplate, connectorId]);
}

/**
 * Each given webhook's real headers, by its index. Actions have no ids and can be moved, so a mask has to be matched
 * to the stored action that it came from. Where the match is in doubt, the value must be entered again.
 */
export function unmaskWebhooks(given: Webhook[], stored: Webhook[]): Map<number, HeaderMap> {
  const unchanged = new Set(given.map(likeness));
  const edited = stored.filter((old) => !unchanged.has(likeness(old)));

  return new Map(
    given.map((webhook) => {
      const same = stored.filter((old) => likeness(old) === likeness(webhook));
      const candidates = [
        given.length === stored.length ? same.filter((old) => old.index === webhook.index) : [],
        same,
        edited.filter((old) => old.url.href === webhook.url.href),
        edited.filter((old) => old.url.origin === webhook.url.origin),
      ].find((tier) => tier.length > 0);
      const agreed = unique((candidates ?? edited).map((old) => JSON.stringify(old.action.headers)));
      const headers = agreed.length === 1 ? JSON.parse(agreed[0] ?? '{}') : {};
      return [
        webhook.index,
        unmaskValues(`actions[${webhook.index}].headers`, webhook.action.headers, headers, !candidates),
      ];
    }),
  );
}

/** Each action's header values, by its position. Undefined when they do not decrypt. */
export function openHeaders(row: AutomationRow, cipher: Cipher): HeaderMap[] | undefined {
  return cipher.openJson(row.headers, aadFor('automations.headers', row.id));
}

export function sealHeaders(id: number, headers: HeaderMap[], cipher: Cipher): string {
  return cipher.sealJson(headers, aadFor('automations.headers', id));
}

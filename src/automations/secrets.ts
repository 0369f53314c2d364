// The header values and query values of a rule's webhook actions, which are stored sealed and shown masked.

import { unique } from '../base/collections.ts';
import { stringifyExact } from '../json/raw.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { hasMask, maskUrl, maskValues } from '../secrets/mask.ts';
import { placeOf } from '../secrets/places.ts';
import { unmaskUrl, unmaskValues } from '../secrets/unmask.ts';
import type { Action, ActionOf, AutomationRow } from './schema.ts';
import { parseActions } from './schema.ts';

/** By the position of its action, each whole URL that has something masked. */
export type SealedUrls = (string | null)[];

export interface Webhook {
  index: number;
  /** With its secrets as they were given, or as they are stored. */
  action: ActionOf<'webhook'>;
  /** Where it leads. */
  url: URL;
}

function maskedContent({ action: { url, method, bodyTemplate, connectorId } }: Webhook): string {
  return stringifyExact([maskUrl(url), method, bodyTemplate, connectorId]);
}

/**
 * Each given webhook with its real secrets, by its index. Actions have no ids and can be moved, so a mask has to be
 * matched to the stored action that it came from. Where the match is in doubt, the value must be entered again.
 */
export function unmaskWebhooks(given: Webhook[], stored: Webhook[]): Map<number, Action> {
  const unchanged = new Set(given.map(maskedContent));
  const edited = stored.filter((old) => !unchanged.has(maskedContent(old)));
  const isInPlace = (old: Webhook): boolean =>
    given.some((webhook) => webhook.index === old.index && maskedContent(webhook) === maskedContent(old));
  const nothingMoved = given.length === stored.length || stored.every(isInPlace);

  return new Map(
    given.map((webhook) => {
      const { index, action, url } = webhook;
      const same = stored.filter((old) => maskedContent(old) === maskedContent(webhook));
      const candidates = [
        nothingMoved ? same.filter((old) => old.index === index) : [],
        same,
        edited.filter((old) => old.url.origin + old.url.pathname === url.origin + url.pathname),
        edited.filter((old) => old.url.origin === url.origin),
      ].find((tier) => tier.length > 0);
      const agreed = <Part>(partOf: (old: ActionOf<'webhook'>) => Part): Part | undefined => {
        const parts = (candidates ?? edited).map((old) => partOf(old.action));
        return unique(parts.map((part) => JSON.stringify(part))).length === 1 ? parts[0] : undefined;
      };
      const field = `actions[${index}]`;
      const headers = unmaskValues(`${field}.headers`, action.headers, agreed((old) => old.headers) ?? {}, !candidates);
      return [
        index,
        { ...action, headers, url: unmaskUrl(`${field}.url`, action.url, agreed((old) => old.url) ?? '', !candidates) },
      ];
    }),
  );
}

/** Each action's header values, by its position. Undefined when they do not decrypt. */
export function openHeaders(row: AutomationRow, cipher: Cipher): HeaderMap[] | undefined {
  return cipher.openJson(row.headers, placeOf('automations.headers', row.id));
}

export function openUrls(row: AutomationRow, cipher: Cipher): SealedUrls | undefined {
  return cipher.openJson(row.urls, placeOf('automations.urls', row.id));
}

/** A stored rule's actions with their secrets. Where they do not decrypt, it has no headers and a masked URL. */
export function openActions(row: AutomationRow, cipher: Cipher): Action[] {
  const [headers, urls] = [openHeaders(row, cipher), openUrls(row, cipher)];
  return parseActions(row).map((action, index) => {
    if (action.type !== 'webhook') return action;
    return { ...action, url: urls?.[index] ?? action.url, headers: headers?.[index] ?? {} };
  });
}

export function maskUrls(actions: Action[]): { actions: Action[]; urls: SealedUrls } {
  return {
    actions: actions.map((action) => (action.type === 'webhook' ? { ...action, url: maskUrl(action.url) } : action)),
    urls: actions.map((action) => (action.type === 'webhook' && hasMask(maskUrl(action.url)) ? action.url : null)),
  };
}

/** The columns that hold these actions. */
export function sealActions(
  id: number,
  given: Action[],
  cipher: Cipher,
): Pick<AutomationRow, 'actions' | 'headers' | 'urls'> {
  const { actions, urls } = maskUrls(given);
  const headers = actions.map((action) => (action.type === 'webhook' ? action.headers : {}));
  return {
    actions: stringifyExact(
      actions.map((action) =>
        action.type === 'webhook' ? { ...action, headers: maskValues(action.headers) } : action,
      ),
    ),
    headers: cipher.sealJson(headers, placeOf('automations.headers', id)),
    urls: cipher.sealJson(urls, placeOf('automations.urls', id)),
  };
}

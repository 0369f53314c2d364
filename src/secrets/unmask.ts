// A request may send back the masks that a reply showed, to keep the stored values. Masks are refused if the target's
// origin has changed, or anyone who may edit could read the values by pointing the URL at a server of their own.

import { groupBy, mapValues } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { looksMasked, MASK, mapQuery, parseQuery } from './mask.ts';

export const ORIGIN_CHANGED: Text = text(
  'the address now leads to another server, so enter this value again or remove it',
  '地址已指向其他服务器，请重新填写该值或将其删除',
);
export const NOTHING_STORED = text(
  'the stored value cannot be kept here; enter it again',
  '无法沿用已保存的值，请重新填写',
);
export const HAS_MASK = text(
  `holds the mask ${MASK}; replace the whole value, or leave it as it was`,
  `含有掩码 ${MASK}；请整体替换该值，或保持原样`,
);

export function checkNotMasked(field: string, value: string): void {
  if (looksMasked(value)) throw invalidField(field, HAS_MASK);
}

export function unmaskValues(
  field: string,
  given: Record<string, string>,
  stored: Record<string, string>,
  originChanged: boolean,
): Record<string, string> {
  return mapValues(given, (value, name) => {
    if (value !== MASK) checkNotMasked(`${field}.${name}`, value);
    if (value !== MASK) return value;
    const kept = Object.entries(stored).find(([storedName]) => storedName.toLowerCase() === name.toLowerCase());
    if (kept && !originChanged) return kept[1];
    throw invalidField(`${field}.${name}`, kept ? ORIGIN_CHANGED : NOTHING_STORED);
  });
}

/** A mask stands for the stored value of that name. If a name repeats, it must occur as often as in the stored URL. */
export function unmaskUrl(field: string, given: string, stored: string, originChanged: boolean): string {
  const [givenByName, storedByName] = [given, stored].map((url) => groupBy(parseQuery(url), ({ name }) => name));
  const seen = new Map<string, number>();
  return mapQuery(given, (value, name) => {
    const position = seen.get(name) ?? 0;
    seen.set(name, position + 1);
    const refuse = (reason: Text): never => refuseQueryValue(field, name, reason);
    if (value !== MASK) return looksMasked(value) ? refuse(HAS_MASK) : value;
    const candidates = storedByName?.get(name);
    const kept = candidates?.length === givenByName?.get(name)?.length ? candidates?.[position]?.value : undefined;
    if (kept === undefined) return refuse(NOTHING_STORED);
    return originChanged ? refuse(ORIGIN_CHANGED) : kept;
  });
}

export function refuseQueryValue(field: string, name: string, reason: Text): never {
  throw invalidField(
    field,
    mapValues(reason, (message) => `${name}${MASK}: ${message}`),
  );
}

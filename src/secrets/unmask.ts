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
const HAS_MASK = text(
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

/** A saved URL, as it is shown and as it is sent. */
export interface StoredUrl {
  masked: string;
  plain: string;
  origin: string | undefined;
}

/**
 * Gives the function that replaces the masks in a URL's query, each by the value that was saved for that origin with
 * that name and mask. If there are several such values, the name must occur as often as they do.
 */
export function createUrlUnmasker(
  stored: StoredUrl[],
): (field: string, given: string, origin: string | undefined) => string {
  const values = stored.flatMap(({ masked, plain, origin }) => {
    const masks = parseQuery(masked);
    return parseQuery(plain).map(({ name, value }, index) => ({ pair: name + masks[index]?.value, value, origin }));
  });
  const byPair = groupBy(values, ({ pair }) => pair);
  return (field, given, origin) => {
    const givenByName = groupBy(parseQuery(given), ({ name }) => name);
    const seen = new Map<string, number>();
    return mapQuery(given, (mask, name) => {
      const [pair, position] = [name + mask, seen.get(name) ?? 0];
      seen.set(name, position + 1);
      if (!looksMasked(mask)) return mask;
      const kept = (byPair.get(pair) ?? []).filter((each) => each.origin === origin).map(({ value }) => value);
      const match =
        new Set(kept).size === 1 ? kept[0] : kept.length === givenByName.get(name)?.length ? kept[position] : undefined;
      if (match !== undefined) return match;
      const reason =
        byPair.has(pair) && kept.length === 0
          ? ORIGIN_CHANGED
          : /^\*{4}([\da-f]{6})?$/.test(mask)
            ? NOTHING_STORED
            : HAS_MASK;
      throw invalidField(
        field,
        mapValues(reason, (message) => `${name}${MASK}: ${message}`),
      );
    });
  };
}

// Most JSON has no duplicate key and no number that a double would change. `JSON.parse` reads that exactly,
// and four times as fast as parse.ts, which reads the rest and words the errors.

const NUMBER = /[\d.eE+-]+/y;

export interface PlainJson {
  value: unknown;
}

/** Undefined unless the text is valid and plain. */
export function parsePlain(source: string, maxDepth: number): PlainJson | undefined {
  const keys = countWrittenKeys(source, maxDepth);
  if (keys === undefined) return undefined;
  try {
    const value: unknown = JSON.parse(source);
    return countKeys(value) === keys ? { value } : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined if the text is too deep, or has a number that a double would change. */
function countWrittenKeys(source: string, maxDepth: number): number | undefined {
  let [keys, depth] = [0, 0];
  for (let at = 0; at < source.length; at += 1) {
    const character = source[at] as string;
    if (character === '"') {
      at = endOfString(source, at);
    } else if (character === ':') {
      keys += 1;
    } else if (character === '{' || character === '[') {
      depth += 1;
      if (depth > maxDepth) return undefined;
    } else if (character === '}' || character === ']') {
      depth -= 1;
    } else if (character === '-' || (character >= '0' && character <= '9')) {
      NUMBER.lastIndex = at;
      const written = NUMBER.exec(source)?.[0] ?? '';
      if (String(Number(written)) !== written) return undefined;
      at += written.length - 1;
    }
  }
  return keys;
}

/** The first quote that has an even number of backslashes before it. */
export function endOfString(source: string, start: number): number {
  for (let at = source.indexOf('"', start + 1); at >= 0; at = source.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (source[at - 1 - backslashes] === '\\') backslashes += 1;
    if (backslashes % 2 === 0) return at;
  }
  return source.length;
}

function countKeys(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const members = Array.isArray(value) ? value : Object.values(value);
  let count = members === value ? 0 : members.length;
  for (const member of members) count += countKeys(member);
  return count;
}

/** About how much memory a JSON text takes once parsed. Each item of a list or an object costs far more than its text. */
export function parsedBytesOf(source: string): number {
  let items = 0;
  for (let at = source.indexOf(','); at >= 0; at = source.indexOf(',', at + 1)) items += 1;
  for (let at = source.indexOf('['); at >= 0; at = source.indexOf('[', at + 1)) items += 1;
  for (let at = source.indexOf('{'); at >= 0; at = source.indexOf('{', at + 1)) items += 1;
  return 2 * source.length + 32 * items;
}

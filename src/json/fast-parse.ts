// Most JSON has no duplicate key and no number that a double would change. `JSON.parse` reads such text exactly, and
// four times as fast as parse.ts, which reads the rest and reports the errors.

const NUMBER = /[\d.eE+-]+/y;

/** Returns undefined unless the text is valid and `JSON.parse` reads it exactly. */
export function tryFastParse(source: string, maxDepth: number): { value: unknown } | undefined {
  const keys = countWrittenKeys(source, maxDepth);
  if (keys === undefined) return undefined;
  try {
    const value: unknown = JSON.parse(source);
    // `JSON.parse` drops a duplicate key, which leaves fewer keys than the text has.
    return countKeys(value) === keys ? { value } : undefined;
  } catch {
    return undefined;
  }
}

/** Returns undefined if the text is too deep, or has a number that a double would change. */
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

/** The offset of a string's closing quote, which is the first with an even number of backslashes before it. */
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

/** Estimates the memory that a JSON text takes once parsed. Each item or member costs far more than its text. */
export function estimateParsedBytes(source: string): number {
  let items = 0;
  for (let at = source.indexOf(','); at >= 0; at = source.indexOf(',', at + 1)) items += 1;
  for (let at = source.indexOf('['); at >= 0; at = source.indexOf('[', at + 1)) items += 1;
  for (let at = source.indexOf('{'); at >= 0; at = source.indexOf('{', at + 1)) items += 1;
  return 2 * source.length + 32 * items;
}

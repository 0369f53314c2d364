// Most JSON has no duplicate key and no number that a double would change. `JSON.parse` reads that exactly,
// and four times as fast as parse.ts, which reads the rest and words the errors.

/** A longer text could fill the memory before a caller that counts its items can refuse it. */
const MAX_LENGTH = 2 * 2 ** 20;
const NUMBER = /[\d.eE+-]+/y;

export interface PlainJson {
  value: unknown;
  /** The offsets of the outermost brackets, and of the commas between them. */
  cuts: number[];
}

/** Undefined unless the text is valid and plain. */
export function parsePlain(source: string, maxDepth: number): PlainJson | undefined {
  const found = source.length <= MAX_LENGTH && survey(source, maxDepth);
  if (!found) return undefined;
  try {
    const value: unknown = JSON.parse(source);
    return countKeys(value) === found.keys ? { value, cuts: found.cuts } : undefined;
  } catch {
    return undefined;
  }
}

function survey(source: string, maxDepth: number): { keys: number; cuts: number[] } | undefined {
  const cuts: number[] = [];
  let [keys, depth] = [0, 0];
  for (let at = 0; at < source.length; at += 1) {
    const character = source[at] as string;
    if (character === '"') {
      at = endOfString(source, at);
    } else if (character === ':') {
      keys += 1;
    } else if (character === ',') {
      if (depth === 1) cuts.push(at);
    } else if (character === '{' || character === '[') {
      depth += 1;
      if (depth > maxDepth) return undefined;
      if (depth === 1) cuts.push(at);
    } else if (character === '}' || character === ']') {
      if (depth === 1) cuts.push(at);
      depth -= 1;
    } else if (character === '-' || (character >= '0' && character <= '9')) {
      NUMBER.lastIndex = at;
      const written = NUMBER.exec(source)?.[0] ?? '';
      if (String(Number(written)) !== written) return undefined;
      at += written.length - 1;
    }
  }
  return { keys, cuts };
}

/** The first quote that has an even number of backslashes before it. */
function endOfString(source: string, start: number): number {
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

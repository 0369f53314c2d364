// The items of a JSON array, cut out one at a time, so that a long array is never parsed or held as a whole.

import { endOfString } from './fast-parse.ts';
import { MAX_DEPTH, MalformedJson, parseExact } from './parse.ts';

export interface JsonItem {
  /** The item exactly as it was written. */
  source: string;
  /** The item's index in the array. It is empty if the text is not an array. */
  path: number[];
  parse(): unknown;
}

/** A text that is not an array yields one item: the whole text. */
export function* splitJsonItems(source: string): Generator<JsonItem> {
  let cut = source.search(/[^ \t\n\r]/);
  if (source[cut] !== '[') return yield itemAt(source, 0, source.length, []);

  for (let index = 0; index === 0 || source[cut] === ','; index += 1) {
    const start = cut + 1;
    cut = endOfItem(source, start);
    const isEmptyArray = index === 0 && source[cut] === ']' && /^[ \t\n\r]*$/.test(source.slice(start, cut));
    if (!isEmptyArray) yield itemAt(source, start, cut, [index]);
  }
  if (source[cut] !== ']') throw relocateError(source, cut, new MalformedJson('close bracket expected', 1, 1));
  const more = source.slice(cut + 1).search(/[^ \t\n\r]/);
  if (more >= 0) throw relocateError(source, cut + 1 + more, new MalformedJson('end of file expected', 1, 1));
}

/** The offset of the comma or bracket after an item or a member, or else the end of the text. */
export function endOfItem(source: string, start: number): number {
  let depth = 0;
  for (let at = start; at < source.length; at += 1) {
    const character = source[at];
    if (character === '"') at = endOfString(source, at);
    else if (character === '{' || character === '[') depth += 1;
    else if (character === '}' || character === ']') depth -= 1;
    if (depth < 0 || (depth === 0 && character === ',')) return at;
  }
  return source.length;
}

function itemAt(source: string, start: number, end: number, path: number[]): JsonItem {
  const written = source.slice(start, end);
  function parse(): unknown {
    try {
      return parseExact(written, MAX_DEPTH, path);
    } catch (error) {
      throw error instanceof MalformedJson ? relocateError(source, start, error) : error;
    }
  }
  return { source: written.trim(), path, parse };
}

/** Converts an error's position from the text that starts at `offset` to the whole text. */
function relocateError(source: string, offset: number, { problem, line, column }: MalformedJson): MalformedJson {
  let [linesBefore, lineStart] = [0, 0];
  for (let at = source.indexOf('\n'); at >= 0 && at < offset; at = source.indexOf('\n', at + 1)) {
    linesBefore += 1;
    lineStart = at + 1;
  }
  return new MalformedJson(problem, linesBefore + line, line > 1 ? column : offset - lineStart + column);
}

// Edits to JSON text that leave every other byte as it was written.

import { endOfString } from './fast-parse.ts';
import { endOfItem } from './items.ts';

/** An object or array that is open at some point of the text. */
interface Level {
  isObject: boolean;
  /** Where its current member starts, with the comma before it. */
  memberStart: number;
  hasKey: boolean;
  keptAny: boolean;
}

/** Inserts members at the start of an object. The object must not be empty, or have any of these keys. */
export function prependMembers(source: string, members: Record<string, unknown>): string {
  const added = JSON.stringify(members).slice(1, -1);
  return added ? `{${added},${source.slice(1)}` : source;
}

/** Removes from valid JSON each member whose path `shouldRemove` accepts. It does not recurse, so any depth is safe. */
export function removeMembers(source: string, shouldRemove: (path: readonly string[]) => boolean): string {
  const levels: Level[] = [];
  const path: string[] = [];
  let [edited, copiedUpTo] = ['', 0];

  for (let at = 0; at < source.length; at += 1) {
    const [character, level] = [source[at], levels.at(-1)];
    if (character === '{' || character === '[') {
      levels.push({ isObject: character === '{', memberStart: at + 1, hasKey: false, keptAny: false });
    } else if (level && (character === ',' || character === '}' || character === ']')) {
      if (level.hasKey) path.pop();
      Object.assign(level, { memberStart: at, hasKey: false });
      if (character !== ',') levels.pop();
    } else if (character === '"') {
      const keyStart = at;
      at = endOfString(source, at);
      if (!level?.isObject || level.hasKey) continue;
      path.push(JSON.parse(source.slice(keyStart, at + 1)));
      level.hasKey = true;
      if (!shouldRemove(path)) {
        level.keptAny = true;
        continue;
      }
      // A member is removed with the comma before it, or if it is the first, with the comma after it.
      const end = endOfItem(source, at + 1);
      edited += source.slice(copiedUpTo, level.keptAny ? level.memberStart : keyStart);
      copiedUpTo = !level.keptAny && source[end] === ',' ? end + 1 : end;
      at = end - 1;
    }
  }
  return edited + source.slice(copiedUpTo);
}

import { printParseErrorCode, visit } from 'jsonc-parser';
import { BusError, invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { parsePlain } from './plain.ts';
import { RawJson } from './raw.ts';

export const MAX_DEPTH = 64;

export interface JsonItem {
  value: unknown;
  /** The item exactly as it was written. */
  source: string;
}

export class MalformedJson extends BusError {
  constructor(
    readonly problem: string,
    readonly line: number,
    column: number,
  ) {
    const why = text(
      `Invalid JSON at line ${line}, column ${column}: ${problem}`,
      `JSON 格式有误：第 ${line} 行第 ${column} 列（${problem}）`,
    );
    super(400, 'invalid_json', why, [{ path: '', text: why }]);
  }
}

type Container = unknown[] | Record<string, unknown>;

/**
 * Strict JSON. Unlike `JSON.parse`, it refuses duplicate keys and deep nesting, says where an error is,
 * and gives a number that a double would change (`9007199254740993`, `10.50`) as a `RawJson`.
 */
export function parseExact(source: string, maxDepth = MAX_DEPTH): unknown {
  return parsePlain(source, maxDepth)?.value ?? walk(source, maxDepth);
}

/** For text from outside that may well not be JSON. */
export function parseOrUndefined(source: string): unknown {
  try {
    return parseExact(source);
  } catch {
    return undefined;
  }
}

/** The items of a JSON array, or the one value that is not an array. `onItem` may throw to stop early. */
export function parseItems(source: string, onItem: (item: JsonItem) => void): void {
  const isArray = isArrayText(source);
  const plain = isArray && parsePlain(source, MAX_DEPTH + 1);
  if (plain) {
    for (const [index, value] of (plain.value as unknown[]).entries()) {
      onItem({ value, source: source.slice((plain.cuts[index] ?? 0) + 1, plain.cuts[index + 1]).trim() });
    }
  } else if (isArray) {
    walk(source, MAX_DEPTH + 1, onItem);
  } else {
    onItem({ value: parseExact(source), source: source.trim() });
  }
}

export function isArrayText(source: string): boolean {
  return /^\s*\[/.test(source);
}

export function formatPath(path: readonly PropertyKey[]): string {
  return path.map((step, at) => (typeof step === 'number' ? `[${step}]` : `${at ? '.' : ''}${String(step)}`)).join('');
}

function walk(source: string, maxDepth: number, onItem?: (item: JsonItem) => void): unknown {
  const root: unknown[] = [];
  const open: Container[] = [];
  let current: Container = root;
  let key = '';
  let itemStart = 0;

  const add = (value: unknown): void => {
    if (Array.isArray(current)) current.push(value);
    else if (key === '__proto__') Object.defineProperty(current, key, { value, enumerable: true, writable: true });
    else current[key] = value;
  };
  const begin = (container: Container, offset: number): void => {
    if (open.length === maxDepth) throw tooDeep();
    if (open.length === 1) itemStart = offset;
    add(container);
    open.push(current);
    current = container;
  };
  const end = (offset: number): void => {
    const value = current;
    current = open.pop() ?? root;
    if (open.length === 1) onItem?.({ value, source: source.slice(itemStart, offset + 1) });
  };

  visit(
    source,
    {
      onObjectBegin: (offset) => begin({}, offset),
      onArrayBegin: (offset) => begin([], offset),
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty(name, _offset, _length, _line, _column, path) {
        if (Object.hasOwn(current, name)) throw duplicateKey([...path(), name]);
        key = name;
      },
      onLiteralValue(literal: unknown, offset, length) {
        const written = source.slice(offset, offset + length);
        const value = typeof literal === 'number' && String(literal) !== written ? new RawJson(written) : literal;
        add(value);
        if (open.length === 1) onItem?.({ value, source: written });
      },
      onError(code, _offset, _length, line, column) {
        throw new MalformedJson(
          printParseErrorCode(code)
            .replace(/\B[A-Z]/g, ' $&')
            .toLowerCase(),
          line + 1,
          column + 1,
        );
      },
    },
    { disallowComments: true },
  );
  return root[0];
}

function tooDeep(): BusError {
  const why = text(`The JSON is nested more than ${MAX_DEPTH} levels deep`, `JSON 嵌套超过 ${MAX_DEPTH} 层`);
  return invalidField('', why, 'too_deep');
}

function duplicateKey(path: PropertyKey[]): BusError {
  return invalidField(formatPath(path), text('duplicate key; keep only one', '键重复，请只保留一个'), 'duplicate_key');
}

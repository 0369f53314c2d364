import { printParseErrorCode, visit } from 'jsonc-parser';
import { BusError, invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { tryFastParse } from './fast-parse.ts';
import { RawJson } from './raw.ts';

export const MAX_DEPTH = 64;

export class MalformedJson extends BusError {
  constructor(
    readonly problem: string,
    readonly line: number,
    readonly column: number,
  ) {
    const reason = text(
      `Invalid JSON at line ${line}, column ${column}: ${problem}`,
      `JSON 格式有误：第 ${line} 行第 ${column} 列（${problem}）`,
    );
    super(400, 'invalid_json', reason, [{ path: '', text: reason }]);
  }
}

type Container = unknown[] | Record<string, unknown>;

/**
 * Strict JSON. Unlike `JSON.parse`, it refuses duplicate keys and deep nesting, says where an error is,
 * and gives a number that a double would change (`9007199254740993`, `10.50`) as a `RawJson`.
 * `path` says where the text stands in a larger one, for errors.
 */
export function parseExact(source: string, maxDepth = MAX_DEPTH, path: PropertyKey[] = []): unknown {
  return tryFastParse(source, maxDepth)?.value ?? parseByVisitor(source, maxDepth, path);
}

/** For text from outside systems, which is often not JSON. */
export function parseOrUndefined(source: string): unknown {
  try {
    return parseExact(source);
  } catch {
    return undefined;
  }
}

export function formatPath(path: readonly PropertyKey[]): string {
  return path.map((step, at) => (typeof step === 'number' ? `[${step}]` : `${at ? '.' : ''}${String(step)}`)).join('');
}

function parseByVisitor(source: string, maxDepth: number, outerPath: PropertyKey[]): unknown {
  const root: unknown[] = [];
  const open: Container[] = [];
  let current: Container = root;
  let key = '';

  const add = (value: unknown): void => {
    if (Array.isArray(current)) current.push(value);
    else if (key === '__proto__') Object.defineProperty(current, key, { value, enumerable: true, writable: true });
    else current[key] = value;
  };
  const begin = (container: Container): void => {
    if (open.length === maxDepth) throw tooDeep();
    add(container);
    open.push(current);
    current = container;
  };
  const end = (): void => {
    current = open.pop() ?? root;
  };

  visit(
    source,
    {
      onObjectBegin: () => begin({}),
      onArrayBegin: () => begin([]),
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty(name, _offset, _length, _line, _column, path) {
        if (Object.hasOwn(current, name)) throw duplicateKey([...outerPath, ...path(), name]);
        key = name;
      },
      onLiteralValue(literal: unknown, offset, length) {
        const written = source.slice(offset, offset + length);
        add(typeof literal === 'number' && String(literal) !== written ? new RawJson(written) : literal);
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
  const reason = text(`The JSON is nested more than ${MAX_DEPTH} levels deep`, `JSON 嵌套超过 ${MAX_DEPTH} 层`);
  return invalidField('', reason, 'too_deep');
}

function duplicateKey(path: PropertyKey[]): BusError {
  return invalidField(formatPath(path), text('duplicate key; keep only one', '键重复，请只保留一个'), 'duplicate_key');
}

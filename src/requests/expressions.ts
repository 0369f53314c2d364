// CEL expressions over JSON: a subscription's `filter` and `successWhen`.
import { type Context, createContext, Script } from 'node:vm';
import { type ASTNode, Environment } from '@marcbachmann/cel-js';
import type { z } from 'zod';
import { blankAsNull, storedText } from '../api/fields.ts';
import { addIssue } from '../api/validate.ts';
import { mapValues } from '../base/collections.ts';
import { codeOf } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { isRecord, toPlain } from '../json/raw.ts';

const MAX_LENGTH = 1_000;
const DEADLINE_MS = 50;
const TOO_SLOW = { missing: false, error: `it took longer than ${DEADLINE_MS} ms` };
/** Without a loop, the work is at most the expression's length times the data's. Below this, no deadline is needed. */
const MAX_UNTIMED_WORK = 2_000_000;
/** `matches` can take seconds on thirty characters, and the other two can double a value at each step. */
const FORBIDDEN = ['matches', 'map', 'bind'];
const LOOPS = ['all', 'exists', 'exists_one', 'filter'];

export type Evaluation = boolean | { missing: boolean; error: string };
export type Expression = (variables: Record<string, CelObject>) => Evaluation;

/** A JSON object as expressions read it. `size` is about the length of its text. */
export interface CelObject {
  value: unknown;
  size: number;
}

/** Expressions over a fixed set of variables, each of which is a JSON object. */
class ExpressionLanguage {
  readonly #environment = new Environment();
  readonly #context = createContext();

  constructor(private readonly variables: string[]) {
    for (const name of variables) this.#environment.registerVariable(name, 'map');
  }

  get field(): z.ZodType<string | null, string | null> {
    return blankAsNull(
      storedText(MAX_LENGTH).superRefine((source, context) => {
        const problem = this.#findProblem(source);
        if (problem) addIssue(context, problem);
      }),
    );
  }

  /** Compile once for each batch. After an expression has timed out, it fails at once for the rest of that batch. */
  compile(source: string): Expression {
    const run = this.#environment.parse(source);

    const loops = LOOPS.some((name) => source.includes(name));
    let timedOut = false;
    return (variables) => {
      const values = mapValues(variables, ({ value }) => value);
      const size = Object.values(variables).reduce((sum, variable) => sum + variable.size, 0);
      try {
        if (timedOut) return TOO_SLOW;
        const result =
          loops || size * source.length > MAX_UNTIMED_WORK
            ? runWithDeadline(() => run(values), this.#context)
            : run(values);
        return typeof result === 'boolean' ? result : { missing: false, error: 'the result is not true or false' };
      } catch (error) {
        timedOut = isTimeout(error);
        if (timedOut) return TOO_SLOW;
        return {
          missing: ['no_such_key', 'index_out_of_bounds'].includes(codeOf(error) ?? ''),
          error: summarizeError(error),
        };
      }
    };
  }

  /** The fields that an expression reads, each as a list of keys. */
  listFields(source: string): string[][] {
    return collectPaths(this.#environment.parse(source).ast).filter(([root = '']) => this.variables.includes(root));
  }

  #findProblem(source: string): Text | undefined {
    const { valid, type, error } = this.#environment.check(source);
    if (!valid) {
      return text(
        `is not a valid CEL expression: ${summarizeError(error)}`,
        `不是有效的 CEL 表达式：${summarizeError(error)}`,
      );
    }
    if (type !== 'bool' && type !== 'dyn') return text('must be true or false', '结果须为 true 或 false');
    return findSlowPart(this.#environment.parse(source).ast, false);
  }
}

function summarizeError(error: unknown): string {
  return (error as { summary?: string }).summary ?? (error as Error).message;
}

function findSlowPart(node: unknown, inLoop: boolean): Text | undefined {
  if (Array.isArray(node)) return node.map((child) => findSlowPart(child, inLoop)).find(Boolean);
  if (typeof node !== 'object' || node === null) return undefined;
  const { op, args } = node as ASTNode;
  if (op !== 'rcall' && op !== 'call') return findSlowPart(args, inLoop);

  const [name, ...operands] = args;
  if (FORBIDDEN.includes(name)) {
    return text(`may not use ${name}(), which could stall the service`, `不能使用 ${name}()，它可能使服务卡住`);
  }
  if (!LOOPS.includes(name)) return findSlowPart(operands, inLoop);
  if (inLoop) return text('may not have one loop inside another', '不能嵌套循环');
  return findSlowPart(operands[0], false) ?? findSlowPart(operands[1], true);
}

function collectPaths(node: unknown): string[][] {
  if (Array.isArray(node)) return node.flatMap(collectPaths);
  if (typeof node !== 'object' || node === null || !('op' in node)) return [];
  const path = toPath(node as ASTNode);
  return path ? [path] : collectPaths((node as ASTNode).args);
}

/** The keys of a node such as `a.b` or `a['b']`. */
function toPath({ op, args }: ASTNode): string[] | undefined {
  if (op === 'id') return [args];
  if (op !== '.' && op !== '[]') return undefined;
  const [parent, key] = [
    toPath(args[0]),
    typeof args[1] === 'string' ? args[1] : args[1].op === 'value' && args[1].args,
  ];
  return parent && typeof key === 'string' ? [...parent, key] : undefined;
}

/** Converts JSON for expressions. Objects become Maps, without their null members. */
export function toCelObject(object: object): CelObject {
  let size = 0;
  function convert(value: unknown): unknown {
    size += typeof value === 'string' ? value.length : 8;
    if (Array.isArray(value)) return value.map(convert);
    if (!isRecord(value)) return toPlain(value);
    let map: Map<string, unknown> | undefined;
    for (const [key, member] of Object.entries(value)) {
      if (member === null || member === undefined) continue;
      map ??= new Map();
      map.set(key, convert(member));
    }
    return map ?? EMPTY;
  }
  const value = convert(object);
  return { value, size };
}

/** All empty objects share this Map, because a Map takes 200 bytes of memory and `{},` only three of input. */
const EMPTY = new Map();

const CALL = new Script('work()');

/**
 * Stops synchronous work at a deadline, which only V8 can do. After a timeout the work gets a second try, in case the
 * whole process was stalled.
 */
function runWithDeadline(work: () => unknown, context: Context): unknown {
  context.work = work;
  try {
    return CALL.runInContext(context, { timeout: DEADLINE_MS });
  } catch (error) {
    if (!isTimeout(error)) throw error;
    return CALL.runInContext(context, { timeout: DEADLINE_MS });
  }
}

function isTimeout(error: unknown): boolean {
  return (error as { code?: string }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
}

export const filterLanguage = new ExpressionLanguage(['event', 'instance']);
export const responseLanguage = new ExpressionLanguage(['response']);

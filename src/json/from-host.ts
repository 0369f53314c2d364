// Serialises the host's JavaScript values, and refuses those that JSON would silently empty or change.
import { invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { formatPath } from './parse.ts';
import { stringifyExact } from './raw.ts';

export function stringifyHostValue(value: unknown): string {
  checkSerializable(value, [], new Set());
  return stringifyExact(value);
}

/** Whether the value is an object literal or has no prototype. It may come from another realm. */
export function isPlainObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value);
}

function checkSerializable(value: unknown, path: PropertyKey[], ancestors: Set<unknown>): void {
  const problem = ancestors.has(value) ? text('refers to itself', '存在循环引用') : findProblem(value);
  if (problem) throw invalidField(formatPath(path), problem);
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return;

  ancestors.add(value);
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    path.push(key);
    checkSerializable(member, path, ancestors);
    path.pop();
  }
  ancestors.delete(value);
}

function findProblem(value: unknown): Text | undefined {
  if (typeof value === 'number' || value instanceof Date) {
    return Number.isFinite(Number(value))
      ? undefined
      : text(`is ${value}, which JSON cannot hold`, `JSON 无法表示 ${value}`);
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value) || isPlainObject(value)) return undefined;
  if ('toJSON' in value || Object.keys(value).length > 0) return undefined;
  const kind = value.constructor.name;
  return text(`JSON would turn this ${kind} into {}; give a plain object`, `${kind} 会被 JSON 写成 {}，请传入普通对象`);
}

// {{references}} in an action's text, JSON and URLs. A value is only ever data: it is never expanded or parsed again.
import { mapValues } from '../base/collections.ts';
import { MIB } from '../base/memory.ts';
import { type Text, text } from '../base/text.ts';
import { isRecord, toText } from '../json/raw.ts';

const REFERENCE = /\{\{([^{}]*)\}\}/g;
const WHOLE_REFERENCE = /^\{\{([^{}]*)\}\}$/;
const SYSTEM_NAMES = ['instanceId', 'title', 'status', 'initiator', 'initiatorId'] as const;

export interface Variables {
  system: Record<(typeof SYSTEM_NAMES)[number], unknown>;
  formData: Record<string, unknown>;
  /** By the position of the action in its rule. */
  steps: Record<string, { instanceId: unknown }>;
}

/** The action cannot be rendered from this input, and never will be. */
export class RenderError extends Error {}

export const MAX_RENDERED_BYTES = 8 * MIB;

/** Counts what the values of one template add up to, and stops at the limit. */
function counter(): (rendered: string) => string {
  let bytes = 0;
  return (rendered) => {
    bytes += Buffer.byteLength(rendered);
    if (bytes > MAX_RENDERED_BYTES) throw new RenderError('The rendered template would be over the limit of 8 MiB');
    return rendered;
  };
}

function pathOf(reference: string): string[] {
  const path = reference.trim().split('.');
  return SYSTEM_NAMES.some((name) => name === path[0]) ? ['system', ...path] : path;
}

function lookUp(reference: string, variables: Variables): unknown {
  return pathOf(reference).reduce<unknown>((value, key) => {
    const isContainer = isRecord(value) || (Array.isArray(value) && key !== 'length');
    if (isContainer && Object.hasOwn(value as object, key)) return (value as Record<string, unknown>)[key];
    throw new RenderError(`The variable {{${reference.trim()}}} is missing`);
  }, variables);
}

/** `write` gives what stands in the text for a value. */
export function renderText(template: string, variables: Variables, write = counter()): string {
  return template.replace(REFERENCE, (_written, reference) => write(toText(lookUp(reference, variables))));
}

/** Renders every string in a JSON value. One that is a single reference becomes that value, type and digits kept. */
export function renderValue(template: unknown, variables: Variables, count = counter()): unknown {
  if (Array.isArray(template)) return template.map((item) => renderValue(item, variables, count));
  if (isRecord(template)) return mapValues(template, (item) => renderValue(item, variables, count));
  if (typeof template !== 'string') return template;
  const whole = WHOLE_REFERENCE.exec(template)?.[1];
  if (whole === undefined) return renderText(template, variables, count);
  const value = lookUp(whole, variables);
  count(toText(value));
  return value;
}

/** The URL with a plain word for each reference: what the checks on saving look at. */
export function urlSkeleton(template: string): string {
  return template.replace(REFERENCE, 'x');
}

export function renderUrl(template: string, variables: Variables): string {
  const count = counter();
  const url = renderText(template, variables, (value) => count(encodeURIComponent(value.toWellFormed())));
  // Encoding cannot make "..", "." or nothing into an ordinary segment.
  const shapeOf = (written: string): string | undefined =>
    URL.parse(written, 'http://host/a/b/')?.pathname.replace(/[^/]+/g, 'x');
  if (shapeOf(url) === shapeOf(urlSkeleton(template))) return url;
  throw new RenderError('A value in the URL is empty, "." or "..", which would change its path');
}

/**
 * What is wrong with a template, or with any string in a JSON one.
 * `startedBy` lists the earlier startWorkflow actions.
 */
export function templateProblem(template: unknown, startedBy: number[]): Text | undefined {
  if (Array.isArray(template) || isRecord(template)) {
    return Object.values(template)
      .map((item) => templateProblem(item, startedBy))
      .find(Boolean);
  }
  if (typeof template !== 'string') return undefined;
  if (template.replace(REFERENCE, 'x').includes('{{')) return text('has a {{ that is never closed', '有未闭合的 {{');

  const unknown = [...template.matchAll(REFERENCE)].find(
    ([, reference = '']) => !isKnown(pathOf(reference), startedBy),
  )?.[0];
  if (!unknown) return undefined;
  const known = `${SYSTEM_NAMES.join(', ')}, formData.…, steps.N.instanceId`;
  return text(
    `${unknown} is not a variable. There are ${known} (N is an earlier startWorkflow action, from 0)`,
    `${unknown} 不是可用变量。可用：${known}（N 为之前“发起流程”动作的序号，从 0 开始）`,
  );
}

function isKnown([root, ...rest]: string[], startedBy: number[]): boolean {
  if (root === 'system') return SYSTEM_NAMES.some((name) => name === rest.join('.'));
  if (root === 'steps') return startedBy.some((index) => `${index}.instanceId` === rest.join('.'));
  return root === 'formData' && !rest.includes('');
}

/** References may stand only in a URL's path and in its query's values. */
export function urlProblem(template: string): Text | undefined {
  const fixedParts = (word: string): string => {
    const url = URL.parse(template.replace(REFERENCE, word), 'http://host/');
    return JSON.stringify(url && [url.protocol, url.username, url.password, url.host, [...url.searchParams.keys()]]);
  };
  if (fixedParts('1') === fixedParts('2') && fixedParts('a') === fixedParts('1')) return undefined;
  return text('may have variables only in its path and in query values', '变量只能出现在路径和查询参数的值中');
}

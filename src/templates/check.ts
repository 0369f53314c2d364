// Checks a template when it is saved.
import { type Text, text } from '../base/text.ts';
import { isRecord, toText } from '../json/raw.ts';
import { parseReference, REFERENCE, WHOLE_REFERENCE } from './reference.ts';
import { isEach } from './render.ts';
import { NOTIFICATION_NAMES, ROW_NAMES, SYSTEM_NAMES } from './variables.ts';

export interface Scope {
  /** For an automation: the positions of the earlier startWorkflow actions. */
  startedBy?: number[];
  isInRow?: boolean;
  isNotification?: boolean;
}

const EACH_USAGE = text(
  'must write rows as {"$each": "{{formData.items}}", "$as": …}, with no other key',
  '明细行的写法须为 {"$each": "{{formData.items}}", "$as": …}，不能有其他键',
);

/** Returns the first problem in a text template, or in any string of a JSON template. */
export function findTemplateProblem(template: unknown, scope: Scope): Text | undefined {
  if (isEach(template)) {
    if (Object.keys(template).length > 2 || !WHOLE_REFERENCE.test(toText(template.$each))) return EACH_USAGE;
    return findTemplateProblem(template.$each, scope) ?? findTemplateProblem(template.$as, { ...scope, isInRow: true });
  }
  if (Array.isArray(template) || isRecord(template)) {
    return findFirstProblem(Object.values(template), (item) => findTemplateProblem(item, scope));
  }
  if (typeof template !== 'string') return undefined;
  if (template.replace(REFERENCE, 'x').includes('{{')) return text('has a {{ that is never closed', '有未闭合的 {{');

  return findFirstProblem(template.matchAll(REFERENCE), ([written, source = '']) => {
    const { path, problem } = parseReference(source);
    if (problem) return text(`${written}: ${problem.en}`, `${written}：${problem['zh-CN']}`);
    return isKnownVariable(path, scope) ? undefined : unknownVariable(written, scope);
  });
}

function findFirstProblem<Item>(
  items: Iterable<Item>,
  findProblem: (item: Item) => Text | undefined,
): Text | undefined {
  for (const item of items) {
    const problem = findProblem(item);
    if (problem) return problem;
  }
  return undefined;
}

function isKnownVariable(
  [root = '', ...rest]: string[],
  { startedBy = [], isInRow = false, isNotification = false }: Scope,
): boolean {
  if (root === 'notification') return isNotification && NOTIFICATION_NAMES.some((name) => name === rest.join('.'));
  if (root === 'system') return SYSTEM_NAMES.some((name) => name === rest.join('.'));
  if (root === 'steps') return startedBy.some((index) => `${index}.instanceId` === rest.join('.'));
  if (ROW_NAMES.includes(root)) return isInRow && (root === 'item' ? rest[0] !== '' : rest.length === 0);
  return ['formData', 'event', 'instance'].includes(root) && rest[0] !== '';
}

function unknownVariable(written: string, { startedBy, isNotification }: Scope): Text {
  const [names, rowNames] = [`${SYSTEM_NAMES.join(', ')}, formData.…, event.…, instance.…`, ROW_NAMES.join(', ')];
  if (isNotification) {
    const all = [...NOTIFICATION_NAMES.map((name) => `notification.${name}`), names].join(', ');
    return text(`${written} is not a variable. There are ${all}`, `${written} 不是可用变量。可用：${all}`);
  }
  const steps = startedBy
    ? text(
        ', and steps.N.instanceId (N is an earlier startWorkflow action, from 0)',
        '，以及 steps.N.instanceId（N 为之前“发起流程”动作的序号，从 0 开始）',
      )
    : text('', '');
  return text(
    `${written} is not a variable. There are ${names}${steps.en}. Inside $as there are also ${rowNames}`,
    `${written} 不是可用变量。可用：${names}${steps['zh-CN']}。$as 内还可用 ${rowNames}`,
  );
}

/**
 * References may appear only in a URL's path and query values. This substitutes different words, and checks that no
 * other part of the URL changes.
 */
export function findUrlProblem(template: string): Text | undefined {
  const fixedParts = (word: string): string => {
    const url = URL.parse(template.replace(REFERENCE, word), 'http://host/');
    return JSON.stringify(url && [url.protocol, url.username, url.password, url.host, [...url.searchParams.keys()]]);
  };
  if (fixedParts('1') === fixedParts('2') && fixedParts('a') === fixedParts('1')) return undefined;
  return text('may have variables only in its path and in query values', '变量只能出现在路径和查询参数的值中');
}

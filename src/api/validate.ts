import { z } from 'zod';
import { IS_REQUIRED, type Issue, invalidInput, MAX_ISSUES } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { formatPath } from '../json/parse.ts';

/** For `.refine(check, issueMessage(…))`: a validation message in both languages. */
export function issueMessage(en: string, zh: string): { error: string; params: Text } {
  return { error: en, params: text(en, zh) };
}

/** For `.transform((value, context) => addIssue(context, …))`: reports a message in both languages. */
export function addIssue(context: z.RefinementCtx, message: Text, path: PropertyKey[] = []): never {
  context.addIssue({ code: 'custom', message: message.en, params: message, path });
  return z.NEVER;
}

/** Parses input, or throws a 400 that names each wrong field under `path`. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  path: PropertyKey[] = [],
): z.output<Schema> {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  throw invalidInput(
    result.error.issues.slice(0, MAX_ISSUES).flatMap((issue) => toIssues(issue, [...path, ...issue.path])),
  );
}

function toIssues(issue: z.core.$ZodIssue, path: PropertyKey[]): Issue[] {
  if (issue.code === 'unrecognized_keys') {
    const message = text('unknown field; check its spelling', '未知字段，请检查拼写');
    return issue.keys.map((key) => ({ path: formatPath([...path, key]), text: message }));
  }
  if (issue.code === 'invalid_key') return issue.issues.flatMap((inner) => toIssues(inner, path));
  return [{ path: formatPath(path), text: describeIssue(issue) }];
}

const TYPE_MESSAGES: Record<string, Text> = {
  string: text('must be a string', '须为文本'),
  number: text('must be a number', '须为数字'),
  int: text('must be a whole number', '须为整数'),
  boolean: text('must be true or false', '须为 true 或 false'),
  array: text('must be an array', '须为列表'),
  object: text('must be an object', '须为对象'),
  record: text('must be an object', '须为对象'),
};
const FORMAT_MESSAGES: Record<string, Text> = {
  time: text('must be a time of day, such as 09:00', '须为时刻，如 09:00'),
  regex: text('has characters that are not allowed', '含有不允许的字符'),
};
const NOT_VALID = text('is not in a form that is accepted here', '格式不正确');

/** Says what is wrong with a field, so that a person who fills in a form can correct it. */
function describeIssue(issue: z.core.$ZodIssue): Text {
  if (issue.code === 'custom' && issue.params) return issue.params as Text;
  if (issue.input === undefined) return IS_REQUIRED;
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === null ? IS_REQUIRED : (TYPE_MESSAGES[issue.expected] ?? NOT_VALID);
    case 'invalid_format':
      return FORMAT_MESSAGES[issue.format] ?? NOT_VALID;
    case 'invalid_value':
      return describeOptions(issue.values);
    case 'invalid_union':
      return 'options' in issue && Array.isArray(issue.options) ? describeOptions(issue.options) : NOT_VALID;
    case 'too_small':
      if (issue.origin === 'string' && issue.minimum === 1) return IS_REQUIRED;
      if (issue.inclusive === false) return text(`must be over ${issue.minimum}`, `须大于 ${issue.minimum}`);
      return describeLimit(issue, issue.minimum, text('at least', '至少'));
    case 'too_big':
      return describeLimit(issue, issue.maximum, text('at most', '最多'));
    default:
      return NOT_VALID;
  }
}

function describeOptions(values: unknown[]): Text {
  const list = values.map(String).join(', ');
  return text(`must be one of ${list}`, `须为以下之一：${list}`);
}

function describeLimit(
  { origin, exact }: { origin: string; exact?: boolean },
  limit: number | bigint,
  side: Text,
): Text {
  const { en, 'zh-CN': zh } = exact ? text('exactly', '须为') : side;
  const count = limit.toLocaleString('en');
  if (origin === 'string') return text(`must be ${en} ${count} characters`, `${zh} ${count} 个字符`);
  if (origin === 'array')
    return text(`must have ${en} ${count} ${limit === 1 ? 'item' : 'items'}`, `${zh} ${count} 项`);
  return text(`must be ${en} ${count}`, `${zh}为 ${count}`);
}

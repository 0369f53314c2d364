import { z } from 'zod';
import { type Issue, invalidInput, MAX_ISSUES } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { formatPath } from '../json/parse.ts';
import { wordsFor } from './issue-words.ts';

/** For `.refine(check, issueMessage(…))`: a validation message in both languages. */
export function issueMessage(en: string, zh: string): { error: string; params: Text } {
  return { error: en, params: text(en, zh) };
}

/** The same for `.transform((value, context) => addIssue(context, …))`. */
export function addIssue(context: z.RefinementCtx, why: Text, path: PropertyKey[] = []): never {
  context.addIssue({ code: 'custom', message: why.en, params: why, path });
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
    result.error.issues.slice(0, MAX_ISSUES).flatMap((issue) => explain(issue, [...path, ...issue.path])),
  );
}

function explain(issue: z.core.$ZodIssue, path: PropertyKey[]): Issue[] {
  if (issue.code === 'unrecognized_keys') {
    const why = text('unknown field; check its spelling', '未知字段，请检查拼写');
    return issue.keys.map((key) => ({ path: formatPath([...path, key]), text: why }));
  }
  if (issue.code === 'invalid_key') return issue.issues.flatMap((inner) => explain(inner, path));
  return [{ path: formatPath(path), text: wordsFor(issue) }];
}
